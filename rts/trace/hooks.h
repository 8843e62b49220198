/* The lists of hooks. They change under hooks_lock, and dispatch.c walks them without it, as a reader. A
 * removed hook keeps its link until no reader can be on it. */
#ifndef HOOKS_H
#define HOOKS_H

#include "evtrace_hooks.h"
#include "readers.h"

struct hook {
    struct hook *_Atomic next;
    _Atomic uint64_t events[EVT_KIND_LIMIT / 64]; /* emptied at removal */
    evt_hook_function *run;
    void *_Atomic data;
    uint64_t thread;
    void (*release)(void *data);
    evt_tracepoint *tracepoint; /* that it serves, which is then its data; or NULL */
    uint64_t serial;
    uint64_t removed_epoch;
    struct hook *next_removed;
    bool is_releasing;
    bool is_ours; /* its data is the library's, which a collector must not see */
};

struct evt_tracepoint {
    evt_tracepoint_spec spec;  /* its data is read and written atomically */
    struct hook *_Atomic hook; /* NULL while it is disabled */
    size_t holders;            /* its creator, and its hooks until they are released */
    bool is_destroyed;
    evt_tracepoint *newer;
    evt_tracepoint *older;
};

enum hook_list {
    HOOKS_OF_THREADS,
    HOOKS_OF_PROCESS,
    HOOK_LISTS
};

extern __attribute__((visibility("hidden"))) struct hook *_Atomic hooks_lists[HOOK_LISTS];
extern struct lock hooks_lock;
/* Set when the calling thread removes a hook from inside one, and so must release it afterwards. */
extern __attribute__((visibility("hidden"))) THREAD_LOCAL bool hooks_owed;

/* Under hooks_lock. */
struct hook *hooks_insert(const evt_hook *spec, evt_tracepoint *tracepoint);
void hooks_retire(const struct hook *hook);
uint64_t hooks_last_serial(void);
void tracepoints_visit(void *(*visit)(void *data, void *context), void *context);

/* Without the lock: releases the removed hooks that no thread can be running. */
void hooks_collect(void);

static inline bool events_are_empty(evt_events events)
{
    return (events.bits[0] | events.bits[1]) == 0;
}

#endif
