/* Hooks, tracepoints and probes: events delivered inside the process, with or without a log. docs/hooks.md is
 * the guide.
 *
 *     evt_hook hook = { .run = count_call, .data = &calls, .events = evt_events_of(EVT_KIND_method_call) };
 *     evt_hook_add(&hook);
 *     evt_hook_remove(count_call);
 *     evt_hooks_wait(); // `calls` may now go
 *
 * Any thread may call these at any time, also from a hook, but not from a signal handler. Those that return
 * int give 0 or an errno value.
 */
#ifndef EVTRACE_HOOKS_H
#define EVTRACE_HOOKS_H

#include "evtrace.h"

#ifdef EVTRACE_DISABLE
#pragma GCC system_header /* the empty functions leave their parameters unused */
#endif

/* A set of event kinds. */
typedef struct evt_events {
    uint64_t bits[EVT_KIND_LIMIT / 64];
} evt_events;

/* Valid only during the call of a hook. */
typedef struct evt_event {
    evt_cap *cap;
    enum evt_kind kind;
    const void *fields;
} evt_event;

/* The fields of an event of a known kind, by name: EVT_FIELDS(event, thread_run)->thread */
#define EVT_FIELDS(event, name) ((const struct evt_fields_##name *)(event)->fields)

/* An event in a VM's terms. What it lacks is "", 0 or NULL. The strings last as long as the process. */
typedef struct evt_place {
    enum evt_kind kind;
    const char *event;
    const char *file;
    uint32_t line;
    const char *method;
    const char *class_name; /* of the method */
    const char *type;       /* the class of the exception or the new object */
    const void *receiver;
    const void *frame;
} evt_place;

/* Runs on the thread that emits. It must return: a result other than 0 skips the remaining hooks and becomes
 * the result of EVT(). */
typedef int evt_hook_function(const evt_event *event, void *data);

typedef struct evt_hook {
    evt_hook_function *run;
    void *data;
    evt_events events;
    uint64_t thread;             /* as evt_this_thread() gives it; 0 for the whole process */
    void (*release)(void *data); /* optional; called once, after removal, when no thread can be in `run` */
} evt_hook;

typedef struct evt_tracepoint evt_tracepoint;
typedef int evt_tracepoint_function(evt_tracepoint *tracepoint, void *data);

typedef struct evt_tracepoint_spec {
    evt_tracepoint_function *run;
    void *data;
    evt_events events;
    void (*release)(void *data); /* optional; as a hook's, once the tracepoint is destroyed */
} evt_tracepoint_spec;

typedef struct evt_balance_check evt_balance_check;

static inline evt_events evt_events_with(evt_events events, enum evt_kind kind)
{
    events.bits[kind / 64] |= UINT64_C(1) << kind % 64;
    return events;
}

static inline evt_events evt_events_of(enum evt_kind kind)
{
    evt_events none = { { 0, 0 } };
    return evt_events_with(none, kind);
}

/* Every kind of these EVT_CLASS_* bits. */
static inline evt_events evt_events_in(uint32_t classes)
{
    evt_events events = { { 0, 0 } };
#pragma push_macro("EVENT")
#undef EVENT
#define EVENT(id, name, class, sentence, fields) \
    events.bits[(id) / 64] |= (uint64_t)((classes & EVT_CLASS_##class) != 0) << (id) % 64;
#include "events.def"
#undef EVENT
#pragma pop_macro("EVENT")
    return events;
}

#ifdef __cplusplus
extern "C" {
#endif

/* clang-format off */

/* Copies `hook`. A thread's hooks run before the process's, and newer ones first. Events raised while a hook
 * runs are recorded, but reach no hook. Fails with EINVAL for no function or no events, or with ENOMEM. */
EVT_FUNCTION(int, evt_hook_add, (const evt_hook *hook), 0)

/* These never wait, and return the number removed. Other threads may still be running those hooks. */
EVT_FUNCTION(size_t, evt_hook_remove, (evt_hook_function *run), 0)
EVT_FUNCTION(size_t, evt_hook_remove_with, (evt_hook_function *run, const void *data), 0)
/* Those of one thread, or for 0 every one. It disables tracepoints too. */
EVT_FUNCTION(size_t, evt_hook_remove_all, (uint64_t thread), 0)

/* Returns once every hook removed so far is released. Fails with EDEADLK in a hook or a release function. */
EVT_FUNCTION(int, evt_hooks_wait, (void), 0)

/* An enabled tracepoint is one hook. */
EVT_FUNCTION(size_t, evt_hooks_active, (void), 0)
/* Those removed, but not yet released. It first releases those that it can. */
EVT_FUNCTION(size_t, evt_hooks_pending, (void), 0)

/* For a collector: replaces the data of each tracepoint, and of each hook that is not yet released, by what
 * `visit` returns. `visit` must call nothing in this header. */
EVT_FUNCTION(void, evt_hooks_visit, (void *(*visit)(void *data, void *context), void *context), )

/* The caller's green thread if there is one, or else an id of its OS thread that is never reused. */
EVT_FUNCTION(uint64_t, evt_this_thread, (void), 0)
/* For a runtime with green threads: `find` gives the id of the one that runs on the caller, or 0. */
EVT_FUNCTION(void, evt_set_thread_finder, (uint64_t (*find)(void)), )

/* Between these, the calling OS thread's events reach no hook or probe, and the log leaves out its VM events
 * on `cap`. Scopes nest. */
EVT_FUNCTION(void, evt_suppress_begin, (evt_cap *cap), )
EVT_FUNCTION(void, evt_suppress_end, (void), )

/* Safe in a signal handler. */
EVT_FUNCTION(void, evt_event_place, (const evt_event *event, evt_place *place), )

/* Starts disabled. NULL for no function or no events, or without memory. */
EVT_FUNCTION(evt_tracepoint *, evt_tracepoint_create, (const evt_tracepoint_spec *spec), NULL)
/* For one thread, or with 0 for all. Fails with EBUSY if it is enabled for another choice, or with ENOMEM. */
EVT_FUNCTION(int, evt_tracepoint_enable, (evt_tracepoint *tracepoint, uint64_t thread), 0)
/* Returns whether it was enabled. */
EVT_FUNCTION(bool, evt_tracepoint_disable, (evt_tracepoint *tracepoint), false)
EVT_FUNCTION(bool, evt_tracepoint_is_enabled, (const evt_tracepoint *tracepoint), false)
/* Disables it too. Callbacks that are still running may go on using it. */
EVT_FUNCTION(void, evt_tracepoint_destroy, (evt_tracepoint *tracepoint), )
/* The event for which the caller is in this tracepoint's callback. Anywhere else: NULL, and EPERM. */
EVT_FUNCTION(const evt_event *, evt_tracepoint_event, (const evt_tracepoint *tracepoint), NULL)
EVT_FUNCTION(int, evt_tracepoint_place, (const evt_tracepoint *tracepoint, evt_place *place), 0)

/* Checkers for test suites. Each end returns the number of faults, which it has described on stderr. */

/* A leak is a hook or tracepoint that was added or enabled since the beginning, and is still active. */
EVT_FUNCTION(uint64_t, evt_leak_check_begin, (void), 0)
EVT_FUNCTION(size_t, evt_leak_check_end, (uint64_t begin), 0)

/* A fault is a return that does not match the latest open call of its thread and fiber. With `mid_stack`, a
 * return when no call is open is none. Without memory the check is NULL, which is one fault. */
EVT_FUNCTION(evt_balance_check *, evt_balance_check_begin, (bool mid_stack), NULL)
EVT_FUNCTION(size_t, evt_balance_check_end, (evt_balance_check *check), 0)

/* Fires the probe evtrace:application, and nothing else. Safe in a signal handler. */
EVT_FUNCTION(void, evt_probe, (const char *name, const char *data), )

/* clang-format on */

#ifdef __cplusplus
}
#endif

/* True while a tool is attached to that probe, to skip preparing its data. */
#define EVT_PROBE_ENABLED() ((uint16_t)EVT_GATE(EVT_KIND_other) != 0)

#endif
