/* The reader's inside, as a format's source sees it.
 *
 * A source is one open log. It owns streams, each a sequence of events sorted by time, and a horizon: the
 * time before which it has handed over everything. The merge draws on all streams up to the lowest horizon.
 */
#ifndef READER_H
#define READER_H

#include "input.h"
#include "symbols.h"
#include "text.h"

enum {
    READER_MAX_LANES = 65535,
    READER_MAX_TYPES = 65535,
    READER_MAX_PROBLEMS = 256,
    /* Streams decode about this much at a time, so that it stays in the first-level cache. */
    STREAM_RUN_SIZE = 8192,
    /* The merge reads this far, or twice as far, past any event's start. */
    STREAM_COPY_SIZE = 48,
    STREAM_RUN_ROOM = STREAM_RUN_SIZE + EVLOG_MAX_EVENT + 2 * STREAM_COPY_SIZE,
    MERGE_RUNNING_SLOTS = 4096
};

struct stream {
    /* Points `next` and `end` at more events, on the process's own clock. False when there are none for now.
     */
    bool (*refill)(struct stream *stream);
    evlog_event *next;
    evlog_event *end;
    uint16_t lane;
    uint16_t process;
    /* The merge's own. */
    bool queued;
    uint32_t rank;
    uint64_t floor_ns;
    const evlog_event *held;
};

struct source {
    /* Raises horizon_ns, to UINT64_MAX at the end. False when following a program that has nothing new. */
    bool (*advance)(struct source *source);
    /* Optional. Skips ahead to shortly before `from_ns`, on its processes' clock. */
    enum evlog_entry (*seek)(struct source *source, uint64_t from_ns);
    void (*release)(struct source *source);
    evlog_reader *reader;
    struct input input;
    uint64_t horizon_ns;
    uint64_t done_bytes;
    uint16_t first_process;
    uint16_t process_count;
    uint8_t run_id[FORMAT_RUN_ID_SIZE];
};

struct process {
    struct evlog_process info;
    double drift;
    uint64_t end_ns; /* on its own clock; 0 until that is known */
    uint32_t queued_streams;
    uint32_t lane_room;
    uint16_t *lanes; /* by cap + 1, which wraps EVT_NO_CAP to 0; holds lane + 1 */
    struct symbols symbols;
    char strings[];
};

struct merge {
    struct merge_entry {
        uint64_t time_ns;
        uint64_t rank; /* breaks ties */
        struct stream *stream;
    } * heap;
    size_t size;
    size_t room;
    /* For a tournament: the heap's streams by rank, and a tree of their keys. */
    struct contender {
        struct stream *stream;
        uint64_t following_key;
    } * contenders;
    size_t contender_room;
    bool contenders_hold;
    bool is_loose;
    uint64_t *bracket;
    size_t bracket_room;
    uint32_t streams_seen;
    uint32_t turns;
    uint32_t short_turns;                      /* lately */
    uint64_t running[MERGE_RUNNING_SLOTS + 1]; /* threads between run and stop, by id; one spare */
};

struct evlog_reader {
    struct evlog_options options;
    struct text_context text;
    enum evlog_entry entry;
    bool at_end;
    bool continues;
    bool out_of_memory;
    uint64_t lost_events;
    uint64_t end_ns;
    size_t source_count;
    size_t process_count;
    _Atomic size_t type_count;
    size_t lane_count;
    size_t problem_count;
    uint64_t *batch; /* for evlog_next() */
    size_t batch_size;
    size_t batch_at;
    struct merge merge;
    struct source *sources[FORMAT_MAX_PROCESSES];
    struct process *processes[FORMAT_MAX_PROCESSES];
    struct evlog_lane lanes[READER_MAX_LANES];
    struct type *types[READER_MAX_TYPES];
    struct evlog_problem problems[READER_MAX_PROBLEMS];
};

/* Each returns the index, or -1 past a limit or out of memory. Equal types and lanes share an index. */
int reader_add_type(evlog_reader *reader, const struct type_spec *spec);
int reader_add_lane(evlog_reader *reader, uint16_t process, uint16_t cap);
int reader_add_process(evlog_reader *reader, const struct evlog_process *info);

/* Times in `problem` are on its process's clock. The message is prefixed with the log's path. */
void reader_report(struct source *source, struct evlog_problem problem, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Writes a gap record of `type` at `out`, and returns its end. */
uint64_t *reader_put_gap(const evlog_reader *reader, uint64_t *out, uint16_t type, uint16_t lane,
                         uint64_t from_ns, struct evlog_fields_gap fields);
/* Counts a gap that the log itself holds. Those of one capability make one problem. */
void reader_note_gap(struct source *source, const evlog_event *gap);

/* A process's time on the common timeline. */
static inline uint64_t reader_common_ns(const struct process *process, uint64_t ns)
{
    if (process->drift != 0)
        ns += (uint64_t)(int64_t)((double)ns * process->drift);
    return ns + process->info.offset_ns;
}

/* Tells the merge that a stream may have events again. Only from within advance(). */
void merge_wake(evlog_reader *reader, struct stream *stream);

/* The formats. Each takes over `input`, and on failure says why in `error`; the reader releases the source.
 */
bool native_open(evlog_reader *reader, struct input *input, char error[EVLOG_ERROR_SIZE]);
bool ghc_open(evlog_reader *reader, struct input *input, char error[EVLOG_ERROR_SIZE]);
bool lines_open(evlog_reader *reader, struct input *input, char error[EVLOG_ERROR_SIZE]);
bool ghc_recognise(struct cursor start);
bool lines_recognise(struct cursor start);

/* For a format without a header: notes the pid or the wall-clock start, if `event` gives one. */
void reader_take_fact(struct evlog_process *info, const evlog_event *event);

/* Registers `size` zeroed bytes that start with a struct source, and moves `input` there. NULL on failure. */
void *reader_add_source(evlog_reader *reader, size_t size, struct input *input,
                        void (*release)(struct source *));

/* Writes "PATH: message" to `error`, and returns false. */
bool reader_refuse(char error[EVLOG_ERROR_SIZE], const char *path, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
