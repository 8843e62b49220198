/* Asking the flusher to dump the flight recorder: by a call, a signal or a slow span. */
#ifndef DUMPS_H
#define DUMPS_H

#include "os.h"

struct session;

struct dumps {
    _Atomic uint32_t asking; /* threads between emitting a trigger and counting it in `asked` */
    _Atomic uint32_t asked;
    _Atomic uint32_t done;
    _Atomic uint32_t numbers[64]; /* of the dump that served each of the latest requests; 0 if it failed */
    uint32_t last_number;
    /* Slow spans. */
    int64_t span_limit_ticks;
    uint64_t rate;
    _Atomic uint64_t quiet_until_ns;
    _Atomic uint32_t for_spans;
};

/* Under the lifecycle lock: once the clock is calibrated, and at the stop. */
void dumps_begin(struct session *session);
void dumps_end(void);

/* The flusher. A ring that moved on while a trigger is on its way could leave that behind. Waits a moment. */
bool dumps_allow_rotation(struct dumps *dumps);

/* The flusher: dump `number` has served all requests up to `asked`. */
void dumps_answer(struct dumps *dumps, uint32_t asked, uint32_t number);

#endif
