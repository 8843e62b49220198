/* Capabilities. They last for the life of the process, and each log gives them new streams on first use. */
#ifndef CAPS_H
#define CAPS_H

#include "evtrace.h"
#include "format.h"
#include "os.h"

/* One stream's writer. Each has a cache line of its own. */
struct writer {
    _Alignas(64) struct evt_cap head;
    struct berth *berth;
    uint32_t generation; /* of the session to which `berth` belongs */
    bool dropping;
};

enum {
    /* An event raised inside another, by a signal handler, goes to the capability's second writer. */
    CAP_WRITERS = 2
};

struct cap {
    struct writer writers[CAP_WRITERS];
    uint16_t number;
    uint8_t role;
    bool is_shared; /* written under caps_shared_lock */
    bool is_leased; /* by a thread, as opposed to opened by a runtime */
};

/* Guards the global and the definitions capabilities, and the tables of names. */
extern struct lock caps_shared_lock;
extern struct cap caps_definitions;
extern struct cap caps_restated;

static inline struct cap *cap_of(evt_cap *cap)
{
    return (struct cap *)cap;
}

/* In a forked child, where only the calling thread remains. */
void caps_reset_in_child(void);

#endif
