/* A log's clock: ticks as writers read them, and the line that turns ticks into nanoseconds since the start.
 */
#ifndef CLOCK_H
#define CLOCK_H

#include "evtrace.h"
#include "format.h"
#include "os.h"

enum clock_kind {
    CLOCK_KIND_CYCLES,
    CLOCK_KIND_MONOTONIC,
    CLOCK_KIND_CALLER
};

struct clock_sample {
    uint64_t tick;
    uint64_t ns; /* CLOCK_MONOTONIC */
};

struct clock {
    enum clock_kind kind;
    uint64_t (*caller_now)(void *data);
    void *caller_data;
    struct clock_sample start;
    uint64_t wall_ns;
    /* After the start, the flusher's alone. */
    struct clock_sample latest;
    struct calibration calibration;
};

/* `prefer_monotonic` is for the user who asks, and for output that cannot wait for a calibration. */
void clock_start(struct clock *clock, bool prefer_monotonic);
const char *clock_name(const struct clock *clock);

/* Measures the rate for the first time, some 100 microseconds or more after the start. */
void clock_calibrate(struct clock *clock);
/* Bends the line, without a break, so that it meets the monotonic clock again in `period_ns`. */
void clock_steer(struct clock *clock, uint64_t period_ns);
void clock_steer_by(struct clock *clock, struct clock_sample now, uint64_t period_ns);

static inline uint64_t clock_tick(const struct clock *clock)
{
    if (clock->kind == CLOCK_KIND_CYCLES)
        return evt_read_cycles();
    return clock->kind == CLOCK_KIND_CALLER ? clock->caller_now(clock->caller_data)
                                            : os_clock_ns(CLOCK_MONOTONIC);
}

#endif
