/* libevtrace: records a program's events. docs/embedding.md is the guide, and events.def lists the events.
 *
 *     evt_start(&argc, argv);
 *     EVT(evt_cap_self(), thread_run, .thread = 7);
 *     evt_stop();
 *
 * Everything may be called whether or not tracing is on. EVT(), evt_message() and the other emitting calls
 * are safe in a signal handler. Defining EVTRACE_DISABLE compiles all tracing out, and needs no library.
 */
#ifndef EVTRACE_H
#define EVTRACE_H

#include "evtrace_events.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A capability: a virtual processor. One thread at a time may emit on it. */
typedef struct evt_cap evt_cap;

/* An interned name, method or source position, valid for the life of the process. 0 is none. */
typedef uint32_t evt_symbol;

typedef struct evt_text {
    const char *data;
    size_t size;
} evt_text;

typedef struct evt_span {
    evt_symbol name;
    uint64_t begin_tick;
} evt_span;

/* One field of a declared event. */
typedef union evt_value {
    uint64_t u;
    int64_t i;
    double f;
    evt_text text;
} evt_value;

typedef struct evt_type evt_type;
typedef struct evt_topic evt_topic;

/* A debug message under construction. It needs no release. */
typedef struct evt_debug_line {
    evt_cap *cap;
    const evt_topic *topic;
    size_t size;
    char text[1024];
} evt_debug_line;

#ifdef EVTRACE_DISABLE
#pragma GCC system_header /* the empty functions leave their parameters unused */
#endif

#include "evtrace_inline.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Takes the +trace flags out of argv, after those in $EVTRACE, and starts tracing if there are any. Both
 * arguments may be NULL. Returns non-zero only for a bad flag, which it has reported. */
EVT_FUNCTION(int, evt_start, (int *argc, char **argv), 0)
/* The same for flags such as "+trace=gc +trace-out=gc.evlog". Starting while tracing does nothing. */
EVT_FUNCTION(int, evt_start_with, (const char *flags), 0)
/* Finishes the log. It also happens at exit. */
EVT_FUNCTION(void, evt_stop, (void), )
/* Returns once every event so far is in the log. */
EVT_FUNCTION(void, evt_flush, (void), )
/* With +trace-ring, emits trace_dump and writes the latest events as a log of their own. Returns true once
 * that is done, with its name in `path`, which may be NULL. */
EVT_FUNCTION(bool, evt_dump, (const char *cause, char *path, size_t size), false)
/* The log being written, or NULL. */
EVT_FUNCTION(const char *, evt_log_path, (void), NULL)

/* The classes being recorded, as EVT_CLASS_* bits; 0 when tracing is off. */
EVT_FUNCTION(uint32_t, evt_classes, (void), 0)
EVT_FUNCTION(void, evt_set_classes, (uint32_t classes), )

/* Later logs take their nanoseconds from `now`, which is called once for each event by the emitting thread,
 * and should not step back. NULL restores the machine's clock. */
EVT_FUNCTION(void, evt_set_clock, (uint64_t(*now)(void *data), void *data), )

/* `restate` tells what came before, so that a late start, a window or a rotated file reads alone. It emits
 * thread_status, thread_label, span_begin and method_call (each stack after its thread_status) on the
 * capability given. It runs on a thread of the tracer's, beside the program, and may take the program's
 * locks. NULL removes it, after waiting for a call in progress. */
EVT_FUNCTION(void, evt_set_restater, (void (*restate)(evt_cap *cap, void *data), void *data), )
/* A second one, for a library that traces on the program's behalf and must leave the first to it. */
EVT_FUNCTION(void, evt_set_adapter_restater, (void (*restate)(evt_cap *cap, void *data), void *data), )

/* The calling thread's own capability, leased on first use and returned when the thread exits. */
EVT_FUNCTION(evt_cap *, evt_cap_self, (void), NULL)
/* The free capability with the lowest number, for a runtime that hands capabilities from thread to thread. */
EVT_FUNCTION(evt_cap *, evt_cap_open, (void), NULL)
EVT_FUNCTION(void, evt_cap_close, (evt_cap * cap), )
/* For events of the whole process. Any thread may use it at any time, at the cost of a lock. */
EVT_FUNCTION(evt_cap *, evt_cap_global, (void), NULL)
EVT_FUNCTION(uint32_t, evt_cap_number, (const evt_cap *cap), 0)
/* True inside a signal handler that has interrupted an event on `cap`, and after a jump out of one. */
EVT_FUNCTION(bool, evt_cap_is_interrupted, (const evt_cap *cap), false)
/* Once such a jump has left every handler: counts that event as lost, and lets later ones be inline again. */
EVT_FUNCTION(void, evt_cap_recover, (evt_cap * cap), )

/* Interning is not for signal handlers. Equal arguments give equal symbols; `owner` and `file` may be NULL.
 */
EVT_FUNCTION(evt_symbol, evt_intern, (const char *name, const char *owner, const char *file, uint32_t line),
             0)

/* Declares an event of class user: evt_declare("request", "id:count path:text"). The types are count, int,
 * float, bytes, ns, address, thread, object, symbol and text. Reports a fault and returns NULL, which emits
 * nothing. */
EVT_FUNCTION(const evt_type *, evt_declare, (const char *name, const char *fields), NULL)
/* `values` has one member for each declared field. */
EVT_FUNCTION(void, evt_emit_declared, (evt_cap * cap, const evt_type *type, const evt_value *values), )

/* Registers a class of debug messages for +trace-debug= to select. Call it before evt_start(). */
EVT_FUNCTION(const evt_topic *, evt_debug_topic, (const char *name, const char *description), NULL)
EVT_FUNCTION(bool, evt_debug_enabled, (const evt_topic *topic), false)
/* A message about `cap`, or about the whole process when that is NULL. */
EVT_FUNCTION(EVT_PRINTF(3) void, evt_debug,
             (evt_cap * cap, const evt_topic *topic, const char *format, ...), )
/* The same in several calls. The message appears whole, at evt_debug_end(). */
EVT_FUNCTION(void, evt_debug_begin, (evt_debug_line * line, evt_cap *cap, const evt_topic *topic), )
EVT_FUNCTION(EVT_PRINTF(2) void, evt_debug_append, (evt_debug_line * line, const char *format, ...), )
EVT_FUNCTION(void, evt_debug_end, (evt_debug_line * line), )

#ifdef __cplusplus
}
#endif

/* Emits an event of events.def; fields left out are 0. The arguments are evaluated only if someone listens.
 */
#define EVT(cap, event, ...) EVT_EMIT(cap, event, true, __VA_ARGS__)
/* The same at the time of the capability's previous event, which saves reading the clock: a run straight
 * after a stop, say. */
#define EVT_SAME_TIME(cap, event, ...) EVT_EMIT(cap, event, false, __VA_ARGS__)
/* True when someone listens, to skip work that only tracing needs. */
#define EVT_ENABLED(event) (EVT_GATE(EVT_KIND_##event) != 0)

static inline evt_text evt_bytes(const char *data, size_t size)
{
    evt_text text = { data, size };
    return text;
}

/* For text fields: EVT(cap, thread_label, .thread = 7, .label = evt_string("worker")) */
static inline evt_text evt_string(const char *string)
{
    return evt_bytes(string, string ? strlen(string) : 0);
}

static inline evt_symbol evt_name(const char *name)
{
    return evt_intern(name, NULL, NULL, 0);
}

static inline void evt_message(evt_cap *cap, const char *text, size_t size)
{
    EVT(cap, user_message, .text = evt_bytes(text, size));
}

/* Names a moment, which --from and --to accept. */
static inline void evt_marker(evt_cap *cap, const char *name)
{
    EVT(cap, user_marker, .text = evt_string(name));
}

static inline void evt_counter(evt_cap *cap, evt_symbol name, int64_t value)
{
    EVT(cap, user_counter, .name = name, .value = value);
}

/* Spans nest, and belong to the thread that runs on `cap`, so one may end on another capability. */
static inline evt_span evt_span_begin(evt_cap *cap, evt_symbol name)
{
    evt_span span = { name, 0 };
    if (EVT_ENABLED(span_begin)) {
        EVT(cap, span_begin, .name = name);
        span.begin_tick = __atomic_load_n(&cap->last_tick, __ATOMIC_RELAXED);
    }
    return span;
}

static inline void evt_span_end(evt_cap *cap, evt_span span)
{
    if (EVT_ENABLED(span_end)) {
        EVT(cap, span_end, .name = span.name);
        uint64_t tick = __atomic_load_n(&cap->last_tick, __ATOMIC_RELAXED);
        if (__builtin_expect(
                (int64_t)(tick - span.begin_tick) > __atomic_load_n(&cap->span_limit, __ATOMIC_RELAXED), 0))
            evt_span_overran(span, tick);
    }
}

#endif
