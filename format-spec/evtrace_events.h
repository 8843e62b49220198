/* The vocabulary that writers and readers share: event kinds, classes, field types and enumerations. */
#ifndef EVTRACE_EVENTS_H
#define EVTRACE_EVENTS_H

#define EVT_PUBLIC __attribute__((visibility("default")))

/* Between the tracer and `evtrace record`: the tracer's ELF note, the variable that names the recorder's
 * folder, and the file in it that lists the logs, each path ending in NUL. */
#define EVT_NOTE_NAME "evtrace"
#define EVT_RECORD_VARIABLE "EVTRACE_RECORD"
#define EVT_RECORD_LIST "logs"

#pragma push_macro("EVENT")
#undef EVENT
enum evt_kind {
    EVT_KIND_other = 0, /* known only from a log's own schema */
#define EVENT(id, name, class, sentence, fields) EVT_KIND_##name = (id),
#include "events.def"
#undef EVENT
    EVT_KIND_LIMIT = 128
};
#pragma pop_macro("EVENT")

/* X(NAME, word, bit, description) */
#define EVT_CLASSES(X) \
    X(SCHED, sched, 0, "threads running, stopping, waking and migrating") \
    X(THREAD, thread, 1, "thread creation, labels, fibers and exceptions") \
    X(GC, gc, 2, "collections and heap figures") \
    X(SPARK, spark, 3, "sparks and their fates") \
    X(USER, user, 4, "messages, markers, spans, counters and declared events") \
    X(MSG, msg, 5, "messages between processes") \
    X(CALL, call, 6, "calls and returns (costly)") \
    X(LINE, line, 7, "source lines (costly)") \
    X(ALLOC, alloc, 8, "object creation and freeing (costly)") \
    X(INSN, insn, 9, "VM instructions (costly)") \
    X(DEBUG, debug, 10, "the runtime's debug messages") \
    X(META, meta, 11, "facts about the process and the tracer")

enum evt_class {
#define EVT_CLASS_BIT(NAME, word, bit, description) EVT_CLASS_##NAME = 1 << (bit),
    EVT_CLASSES(EVT_CLASS_BIT)
#undef EVT_CLASS_BIT
    EVT_CLASS_DEFAULT = EVT_CLASS_CALL - 1,
    EVT_CLASS_ALL = EVT_CLASS_DEBUG - 1
};

/* X(NAME, word, number, phrase). Numbers are permanent. */
#define EVT_STOP_REASONS(X) \
    X(NONE, none, 0, "no reason given") \
    X(HEAP_OVERFLOW, heap_overflow, 1, "heap overflow") \
    X(STACK_OVERFLOW, stack_overflow, 2, "stack overflow") \
    X(YIELD, yield, 3, "yielding") \
    X(BLOCKED, blocked, 4, "blocked") \
    X(FINISHED, finished, 5, "finished") \
    X(FOREIGN, foreign, 6, "making a foreign call") \
    X(LOCK, lock, 7, "blocked on a lock") \
    X(CHANNEL, channel, 8, "blocked on a channel") \
    X(SLEEP, sleep, 9, "sleeping") \
    X(IO, io, 10, "blocked on I/O") \
    X(JOIN, join, 11, "joining a thread") \
    X(CONDITION, condition, 12, "waiting on a condition") \
    X(MESSAGE, message, 13, "waiting for a message") \
    X(MVAR, mvar, 14, "blocked on an MVar") \
    X(MVAR_READ, mvar_read, 15, "blocked reading an MVar") \
    X(BLACK_HOLE, black_hole, 16, "blocked on a black hole") \
    X(STM, stm, 17, "blocked in an STM retry") \
    X(THROW_TO, throw_to, 18, "blocked in throwTo") \
    X(IO_READ, io_read, 19, "blocked on a read") \
    X(IO_WRITE, io_write, 20, "blocked on a write")

enum evt_stop_reason {
#define EVT_STOP_NUMBER(NAME, word, number, phrase) EVT_STOP_##NAME = (number),
    EVT_STOP_REASONS(EVT_STOP_NUMBER)
#undef EVT_STOP_NUMBER
    EVT_STOP_LIMIT
};

enum evt_thread_state {
    EVT_THREAD_UNKNOWN,
    EVT_THREAD_RUNNABLE,
    EVT_THREAD_RUNNING,
    EVT_THREAD_BLOCKED, /* includes a foreign call: the reason tells */
    EVT_THREAD_FINISHED,
    EVT_THREAD_LIMIT
};

/* `texts` is strings that each end in NUL; `list` is little-endian 32-bit numbers. */
/* clang-format off */
#define EVT_FIELD_TYPES(X) \
    X(count) X(bytes) X(ns) X(int) X(float) X(address) X(thread) X(object) X(cap) X(symbol) X(reason) \
    X(state) X(transient) X(text) X(texts) X(list)
/* clang-format on */

enum evt_field_type {
#define EVT_FIELD_NUMBER(word) EVT_FIELD_##word,
    EVT_FIELD_TYPES(EVT_FIELD_NUMBER)
#undef EVT_FIELD_NUMBER
    EVT_FIELD_LIMIT
};

#define EVT_FIELD_IS_TEXT(type) ((type) >= EVT_FIELD_text)

enum {
    EVT_NO_CAP = 0xFFFF,
    EVT_MAX_FIELDS = 32,
    EVT_MAX_TEXT = 65535 /* bytes of text in one event; more is cut, and marked so */
};

#endif
