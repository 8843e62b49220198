/* Blocks: one stream's events over a stretch of time. A block decodes without its neighbours.
 *
 * Unpacked, it is the low bytes of all time slots, then their high bytes, then the tags and fields.
 */
#ifndef BLOCK_H
#define BLOCK_H

#include "part.h"

#include <zstd.h>

struct block_head {
    uint16_t process;
    uint16_t cap;
    uint16_t stream;
    uint8_t role;
    uint32_t slots;
    uint32_t data_size;
    uint64_t position; /* slots of this stream in earlier blocks */
    uint64_t lost;     /* events of this stream that were lost before this block */
    uint64_t base_ns;  /* an event's time is base_ns + ticks_to_ns(the slots up to its own, rate) */
    uint64_t last_ns;
    uint64_t rate;
};

enum {
    BLOCK_HEAD_SIZE = 56
};

struct slot_sum {
    uint64_t ticks;
    uint32_t events;
};

/* Splits slots into `planes` (2 * count bytes) and adds them up. */
struct slot_sum block_split_slots(const uint16_t *slots, size_t count, uint8_t *planes);

/* Writes the slots for an event `delta` ticks after the last, which must be below 2^30. Returns their end. */
static inline uint16_t *block_put_delta(uint16_t *slot, uint64_t delta)
{
    if (delta >= EVT_SLOT_LONG)
        *slot++ = (uint16_t)(EVT_SLOT_LONG | delta >> EVT_SLOT_BITS);
    *slot++ = (uint16_t)(delta & (EVT_SLOT_LONG - 1));
    return slot;
}

#define BLOCK_MAX_DELTA ((UINT64_C(1) << (2 * EVT_SLOT_BITS)) - 1)
#define BLOCK_BOUND(slots, data_size) \
    (FORMAT_FRAME_SIZE + BLOCK_HEAD_SIZE + 2 * ZSTD_COMPRESSBOUND(slots) + ZSTD_COMPRESSBOUND(data_size))

/* Writes the whole part to `out` (BLOCK_BOUND bytes) and returns its size, or 0 when zstd fails.
 * `noisy_blocks` is kept for each stream, and starts at 0. */
size_t block_pack(ZSTD_CCtx *zstd, const struct block_head *head, const uint8_t *planes, const uint8_t *data,
                  uint8_t *noisy_blocks, uint8_t *out);

uint8_t *block_put_head(uint8_t *out, const struct block_head *head);
/* False when the head is short or past a limit. */
bool block_parse_head(struct cursor *in, struct block_head *head);

static inline size_t block_unpacked_size(const struct block_head *head)
{
    return 2 * (size_t)head->slots + head->data_size;
}

bool block_unpack(ZSTD_DCtx *zstd, const struct block_head *head, const uint8_t *body, size_t size,
                  uint8_t *out);

#endif
