/* Parts: the checksummed frames of which a log is made. Each has a short head and a body. */
#ifndef PART_H
#define PART_H

#include "cursor.h"
#include "format.h"

struct part {
    uint8_t type;
    uint8_t head_size;
    uint32_t body_size;
    uint64_t body_check;
};

/* Everything before `time_ns` precedes this mark in the log. */
struct mark {
    uint64_t time_ns;
    uint32_t flags;
};

/* The checkpoints of a log, thinned evenly so that they fit. Starts zeroed. */
struct checkpoints {
    uint32_t count;
    uint32_t thinning; /* one in 2^thinning is kept */
    uint64_t seen;
    struct checkpoint {
        struct mark mark;
        uint64_t offset;
    } entries[FORMAT_MAX_INDEX];
};

enum {
    PART_MARK_HEAD = 12,
    PART_MARK_SIZE = FORMAT_FRAME_SIZE + PART_MARK_HEAD,
    PART_INDEX_ENTRY = PART_MARK_HEAD + 8,
    PART_END_MIN = PART_MARK_SIZE + 4,
    PART_END_MAX = PART_END_MIN + FORMAT_MAX_INDEX * PART_INDEX_ENTRY
};

static inline bool part_holds_records(const struct part *part)
{
    return part->type == PART_BLOCK || part->type == PART_TABLE;
}

static inline size_t part_size(const struct part *part)
{
    return (size_t)FORMAT_FRAME_SIZE + part->head_size + part->body_size;
}

void part_put_preamble(uint8_t out[FORMAT_PREAMBLE_SIZE]);

/* Frames the head and body that already follow `out`'s first FORMAT_FRAME_SIZE bytes. Returns the size. */
size_t part_seal(uint8_t *out, enum part_type type, size_t head_size, size_t body_size);

/* True when `bytes` start with a frame and head whose checksum holds. */
bool part_parse(const uint8_t *bytes, size_t available, struct part *part);
bool part_body_is_whole(const struct part *part, const uint8_t *body);

size_t part_put_mark(uint8_t out[PART_MARK_SIZE], struct mark mark);
struct mark part_get_mark(struct cursor *head);

void checkpoints_add(struct checkpoints *index, struct mark mark, uint64_t offset);

/* The end part: a mark whose flags say how the run ended, the index (which may be NULL), and its own size. */
size_t part_put_end(uint8_t *out, struct mark mark, const struct checkpoints *index);

/* How and when each process of a merged log ended. Takes less room than PART_END_MAX. */
size_t part_put_fates(uint8_t *out, const struct mark *fates, size_t count);

#endif
