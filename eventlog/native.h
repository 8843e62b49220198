/* The source for our own format. native.c walks the parts, native_stream.c decodes the blocks that it
 * queues, native_seek.c finds a checkpoint, and native_tail.c adds what a crash left in LOG.buf. */
#ifndef NATIVE_H
#define NATIVE_H

#include "block.h"
#include "reader.h"

/* How to decode one tag. */
struct tag_plan {
    const struct type *type; /* NULL for an undefined tag */
    uint64_t head;           /* the second word of its evlog_event, less lane and flags */
    uint32_t plain_count;    /* its stored fields, if all are plain numbers in order; else UINT32_MAX */
};

/* A block, or a gap, that waits for its turn. */
struct pending {
    struct pending *next;
    struct block_head head;
    struct part part;
    uint64_t offset;
    uint64_t missing;     /* for a gap: the events lost, when that is known */
    uint64_t floor_ns;    /* of a chunk: no event is given an earlier time */
    uint32_t skip_events; /* of a chunk: those that the log has already */
    enum {
        PENDING_IN_FILE,
        PENDING_PACKED,
        PENDING_UNPACKED,
        PENDING_GAP
    } form;
    uint8_t bytes[];
};

struct native_stream {
    struct stream base;
    struct native *source;
    struct pending *first;
    struct pending *last;
    uint32_t id;
    uint16_t cap;
    uint8_t role;
    /* As of the last block queued. */
    bool seen;
    uint64_t position;
    uint64_t lost;
    uint64_t lost_earlier; /* what the run's earlier files have told */
    uint64_t lost_from_ns;
    uint64_t lost_to_ns;
    uint64_t lost_here; /* the part of `lost` that was met while reading */
    uint64_t last_ns;
    /* The block being decoded. */
    struct pending *current;
    uint8_t *unpacked;
    size_t unpacked_room;
    const uint8_t *planes;
    struct cursor data;
    uint32_t slot;
    uint64_t ticks;
    struct table_reader *table; /* when the block is one */
    uint64_t *run;
};

struct native {
    struct source base;
    uint64_t start_ns;   /* of this file */
    uint64_t first_part; /* the offset after the header */
    uint64_t offset;
    uint64_t queued_bytes;
    uint64_t entry_offset; /* of the checkpoint that reading began at, or 0 */
    bool at_entry;         /* it is the latest mark */
    bool mid_run;          /* streams do not start at position 0 */
    bool writer_gone;
    bool from_incomplete; /* converted from a log that was */
    bool has_fates;
    bool in_damage; /* bytes were skipped since the last mark */
    struct evlog_problem damage;
    uint64_t damage_end;
    uint64_t marks_since_damage;
    uint64_t unpacked_bytes; /* held by all streams */
    uint64_t last_ns;
    struct native_stream **streams; /* in the order of their ids */
    size_t stream_count;
    struct native_stream *gaps; /* one a process, for damage that names no stream */
    ZSTD_DCtx *zstd;
    uint8_t *packed;
    size_t packed_room;
    uint16_t gap_type;
    struct tag_plan tags[FORMAT_MAX_TYPES];
};

bool native_define_type(void *source, uint32_t tag, const struct type_spec *spec);

/* The stream that a block belongs to, or NULL when the block contradicts it. */
struct native_stream *native_stream_for(struct native *source, const struct block_head *head);
/* Takes over `block`. Notes what was lost before it. */
void native_stream_add(struct native_stream *stream, struct pending *block);
/* Marks a stretch in which any capability of the source may lack events. */
void native_add_gap(struct native *source, uint64_t from_ns, uint64_t to_ns);
void native_report_losses(struct native *source);
void native_release_streams(struct native *source);

/* Those of a file's end part; 0 for a pipe, or when it has none. */
uint32_t native_end_flags(struct input *input);
enum evlog_entry native_seek(struct source *source, uint64_t from_ns);

/* Files that share a run id. The next one's start is UINT64_MAX when none was given. */
bool native_is_alone(const struct native *source);
uint64_t native_next_start_ns(const struct native *source);
/* At a file's end: reports what lies between it and a next file that starts at `next_ns`. */
void native_report_hole(struct native *source, uint64_t next_ns);
/* Adds the earlier files of a flight recorder as sources. */
bool native_open_ring(struct native *source, char error[EVLOG_ERROR_SIZE]);
/* At a file's end, when following: moves the source to the run's next file, if there is one. */
bool native_follow_on(struct native *source);

enum tail {
    TAIL_NONE,
    TAIL_PARTIAL,
    TAIL_WHOLE
};

/* Queues the events that only LOG.buf holds. */
enum tail native_read_tail(struct native *source);

#endif
