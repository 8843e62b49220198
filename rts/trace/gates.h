/* The gates that EVT() tests. Each listener owns its own part of a gate, and stores only to that. */
#ifndef GATES_H
#define GATES_H

#include "evtrace.h"

union gate {
    uint64_t whole;
    struct {
        uint16_t semaphore; /* counted up by a debugger that attaches to the probe */
        uint8_t hooked;
        uint8_t layout;      /* EVT_LAYOUT while the kind is recorded */
        uint32_t generation; /* of the session that records it */
    } part;
};

extern union gate gates[EVT_KIND_LIMIT];

/* Opens the gates of these classes to a session, and closes the others. */
void gates_record(uint32_t classes, uint32_t generation);

static inline bool gates_is_recorded(uint32_t kind)
{
    return __atomic_load_n(&gates[kind].part.layout, __ATOMIC_ACQUIRE) != 0;
}

/* The key with which a capability takes the inline path. */
static inline uint64_t gates_key(uint32_t generation)
{
    return (uint64_t)generation << 32;
}

#endif
