/* libevlog: reads evtrace logs and GHC eventlogs as one stream of events in time order.
 *
 *     evlog_reader *reader = evlog_open(&path, 1, NULL, error);
 *     for (const evlog_event *event; (event = evlog_next(reader));)
 *         if (event->kind == EVT_KIND_thread_run)
 *             printf("%" PRIu64 "\n", EVLOG_FIELDS(event, thread_run)->thread);
 *     evlog_close(reader);
 *
 * One thread at a time may read. Types, lanes, processes and symbols never move, so another thread may look
 * up those of the events that it was handed. Damage never stops the reader: see evlog_outcome().
 */
#ifndef EVLOG_H
#define EVLOG_H

#include "evtrace_events.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct evlog_reader evlog_reader;

enum {
    EVLOG_ERROR_SIZE = 512,
    EVLOG_MAX_EVENT = 16 + 16 * EVT_MAX_FIELDS + EVT_MAX_TEXT + 1, /* bytes */
    EVLOG_MIN_BATCH = 2 * EVLOG_MAX_EVENT,
    EVLOG_MAX_LINE = 1 << 20,
    /* With several processes, thread, object and symbol ids carry their process's number above this bit. */
    EVLOG_PROCESS_SHIFT = 48,
    /* A run is held back for its thread's stop on another capability by at most this long. */
    EVLOG_HOLD_BACK_NS = 100000
};

/* Set on restated state and on gaps, which inform a reader but are not events. */
enum {
    EVLOG_NOT_EVENT = 1
};

/* Self-contained: copying evlog_event_size() bytes copies the event, its text included. */
typedef struct evlog_event {
    uint64_t time_ns;
    uint16_t lane;  /* for evlog_lane() */
    uint16_t type;  /* for evlog_type() */
    uint16_t words; /* the whole size, in units of 8 bytes */
    uint8_t kind;   /* enum evt_kind */
    uint8_t flags;
    __extension__ uint64_t field[];
} evlog_event;

/* A program may have macros of these names. */
#pragma push_macro("EVENT")
#pragma push_macro("FIELD")
#undef EVENT
#undef FIELD
#define FIELD(type, name) uint64_t name;
#define EVENT(id, name, class, sentence, fields) \
    __extension__ struct evlog_fields_##name { \
        fields uint64_t end_[0]; \
    };
#include "events.def"
#undef EVENT
#undef FIELD
#pragma pop_macro("EVENT")
#pragma pop_macro("FIELD")

/* The fields of an event of a known kind, by name. Those that the log lacks are 0. */
#define EVLOG_FIELDS(event, name) ((const struct evlog_fields_##name *)(const void *)(event)->field)

typedef struct evlog_text {
    const char *data;
    size_t size;
    bool cut; /* it was longer when it was recorded */
} evlog_text;

/* The bytes behind the value of a text, texts or list field. */
static inline evlog_text evlog_text_of(const evlog_event *event, uint64_t value)
{
    evlog_text text = { (const char *)event + (uint32_t)value, (value >> 32) & 0x7FFFFFFF, value >> 63 != 0 };
    return text;
}

static inline size_t evlog_event_size(const evlog_event *event)
{
    return (size_t)event->words * 8;
}

static inline const evlog_event *evlog_event_after(const evlog_event *event)
{
    return (const evlog_event *)((const uint64_t *)event + event->words);
}

#define EVLOG_FOREACH(event, batch, size) \
    for (const evlog_event *event = (const evlog_event *)(batch); \
         (const char *)(event) < (const char *)(batch) + (size); (event) = evlog_event_after(event))

struct evlog_field {
    const char *name;
    enum evt_field_type type;
    bool present; /* false for a field of the built-in event that this log does not record */
};

/* A built-in kind has its built-in fields first, in order, then any that the log adds. */
struct evlog_type {
    const char *name;
    enum evt_kind kind;
    uint32_t class_bit; /* enum evt_class */
    uint32_t field_count;
    struct evlog_field fields[EVT_MAX_FIELDS];
};

/* A capability of one process, or with EVT_NO_CAP the process as a whole. */
struct evlog_lane {
    uint16_t process;
    uint16_t cap;
};

/* An interned name, method or source position. The strings end in NUL, and are empty when not given. */
struct evlog_symbol {
    evlog_text name;
    evlog_text owner;
    evlog_text file;
    uint64_t line;
};

struct evlog_process {
    const char *path;    /* of the log that holds it */
    const char *format;  /* of that log: "evlog", "ghc" or "text" */
    const char *origin;  /* of the events: "evtrace" or "ghc"; a conversion keeps it */
    const char *program; /* strings are "" when unknown */
    const char *clock;   /* "cycles", "monotonic" or "caller" */
    const char *buffers; /* "file", which survives a crash, or "anonymous" */
    uint64_t version;
    uint64_t pid;
    uint64_t wall_ns;   /* Unix time of the process's time 0; 0 when unknown */
    uint64_t start_ns;  /* where the log begins, on the process's clock: above 0 in a slice */
    uint64_t born_ns;   /* when the process began: above 0 in a merged log */
    uint64_t classes;   /* recorded at the start; 0 when the log does not say */
    uint64_t offset_ns; /* added to its times to put it on the common timeline */
};

enum evlog_problem_kind {
    EVLOG_DAMAGED,    /* bytes that do not decode */
    EVLOG_TRUNCATED,  /* the log stops short, and events may be missing */
    EVLOG_ABRUPT_END, /* the program died while tracing; its buffers were read */
    EVLOG_RUNNING,    /* the program is still writing */
    EVLOG_LOST        /* the tracer counted events that it did not keep */
};

struct evlog_problem {
    enum evlog_problem_kind kind;
    uint16_t process;
    uint16_t cap;
    uint64_t offset;
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t events;
    char message[EVLOG_ERROR_SIZE];
};

struct evlog_outcome {
    bool complete;
    bool continues; /* the run went on after the last event, as after a rotated file or a dump */
    uint64_t lost_events;
    uint64_t end_ns;        /* how long the program is known to have lived, or 0 */
    size_t problem_count;   /* those listed */
    size_t problems_beyond; /* further ones, not listed */
    const struct evlog_problem *problems;
};

struct evlog_options {
    /* Reading may begin at a checkpoint before this time, rather than at the start. */
    uint64_t from_ns;
    /* Wait for a program that is still writing, and return what there is meanwhile. */
    bool follow;
};

/* Where reading began. */
enum evlog_entry {
    EVLOG_AT_START,
    EVLOG_AT_STATES,    /* at a checkpoint that restates thread states */
    EVLOG_AT_CHECKPOINT /* at one that does not: a thread is unknown until its next event */
};

/* "-" is standard input. `options` may be NULL. On failure returns NULL, and says why in `error`. */
EVT_PUBLIC evlog_reader *evlog_open(const char *const *paths, size_t count,
                                    const struct evlog_options *options, char error[EVLOG_ERROR_SIZE]);
EVT_PUBLIC void evlog_close(evlog_reader *reader);

/* The next event, valid until the next call, or NULL at the end. Skips records that are not events. */
EVT_PUBLIC const evlog_event *evlog_next(evlog_reader *reader);

/* Fills `batch` (8-byte aligned, at least EVLOG_MIN_BATCH bytes) with records, and returns the bytes used.
 * Returns 0 at the end, and when following a program that has nothing new: evlog_at_end() tells which. */
EVT_PUBLIC size_t evlog_read(evlog_reader *reader, void *batch, size_t capacity);
EVT_PUBLIC bool evlog_at_end(const evlog_reader *reader);

/* What was wrong with the part read so far. */
EVT_PUBLIC struct evlog_outcome evlog_outcome(const evlog_reader *reader);
/* The share of the input read so far, or a negative number when its size is unknown. */
EVT_PUBLIC double evlog_progress(const evlog_reader *reader);
EVT_PUBLIC enum evlog_entry evlog_entry(const evlog_reader *reader);

EVT_PUBLIC size_t evlog_type_count(const evlog_reader *reader); /* so far */
EVT_PUBLIC const struct evlog_type *evlog_type(const evlog_reader *reader, uint16_t type);
EVT_PUBLIC struct evlog_lane evlog_lane(const evlog_reader *reader, uint16_t lane);
EVT_PUBLIC size_t evlog_process_count(const evlog_reader *reader);
EVT_PUBLIC const struct evlog_process *evlog_process(const evlog_reader *reader, size_t process);
/* When a process's log ends, or UINT64_MAX while that is unknown. Only for the thread that reads. */
EVT_PUBLIC uint64_t evlog_process_end_ns(const evlog_reader *reader, size_t process);
/* NULL for 0, and for an id whose definition was lost. */
EVT_PUBLIC const struct evlog_symbol *evlog_symbol(const evlog_reader *reader, uint64_t id);

/* Before the first read: a process's time t becomes t + t * drift + offset_ns, in place of wall-clock
 * alignment. */
EVT_PUBLIC void evlog_align(evlog_reader *reader, size_t process, uint64_t offset_ns, double drift);

/* Write one line, newline included, to `out` (EVLOG_MAX_LINE bytes), and return its end. */
EVT_PUBLIC char *evlog_format_text(const evlog_reader *reader, const evlog_event *event, char *out);
EVT_PUBLIC char *evlog_format_json(const evlog_reader *reader, const evlog_event *event, char *out);

/* Writing. A writer takes records in time order, from one thread at a time. The first failure sticks. It
 * packs on threads of its own until it is closed. */
typedef struct evlog_writer evlog_writer;

/* How a writer finds the symbols that records use, as evlog_symbol() does. `find` may be NULL. */
struct evlog_symbols {
    const struct evlog_symbol *(*find)(const void *context, uint64_t id);
    const void *context;
};

/* All processes share one clock, so their offset_ns is not stored. NULL, with errno set, on failure. */
EVT_PUBLIC evlog_writer *evlog_writer_open(FILE *file, const struct evlog_process *processes, size_t count,
                                           struct evlog_symbols symbols);
/* `type` must last until the writer is closed. The event's own `type` and `lane` are ignored. */
EVT_PUBLIC bool evlog_write(evlog_writer *writer, const struct evlog_type *type, struct evlog_lane lane,
                            const evlog_event *event);
/* A built-in type with all its fields, or NULL. */
EVT_PUBLIC const struct evlog_type *evlog_writer_type(evlog_writer *writer, enum evt_kind kind);
/* What is written between these two is read only by a reader that skips ahead to `time_ns`, which must be
 * later than every record so far. */
EVT_PUBLIC void evlog_checkpoint_begin(evlog_writer *writer, uint64_t time_ns);
EVT_PUBLIC void evlog_checkpoint_end(evlog_writer *writer);
/* For one of several processes, which may have ended before the others. */
EVT_PUBLIC void evlog_writer_end_process(evlog_writer *writer, size_t process, uint64_t end_ns);
/* Ends the log as `outcome` says, or cleanly for NULL, and flushes the file. False, with errno set, if any
 * step failed. */
EVT_PUBLIC bool evlog_writer_close(evlog_writer *writer, const struct evlog_outcome *outcome);

#ifdef __cplusplus
}
#endif

#endif
