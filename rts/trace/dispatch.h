/* Sends an event to those who listen: the log, then a probe, then hooks. */
#ifndef DISPATCH_H
#define DISPATCH_H

#include "caps.h"
#include "evtrace_hooks.h"
#include "gates.h"
#include "readers.h"

/* How many suppressing scopes the calling thread is in. */
extern __attribute__((visibility("hidden"))) THREAD_LOCAL uint32_t dispatch_suppressed;

/* After writing on `cap` in such a scope, and as it begins: keeps later events off the inline path. */
static inline void dispatch_divert(evt_cap *cap)
{
    if (!cap_of(cap)->is_shared && __atomic_load_n(&cap->key, __ATOMIC_RELAXED) != EVT_KEY_BUSY)
        evt_set_key(cap, 0);
}

/* emit.c: to the log alone, if it takes this kind. */
void emit_to_log(evt_cap *cap, uint32_t kind, bool read_clock, const void *fields, size_t size);

/* probes.c */
void probes_fire(const evt_event *event);

/* places.c: a symbol's name, or "". */
const char *places_name(uint64_t id);

#endif
