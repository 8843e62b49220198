#define ZSTD_STATIC_LINKING_ONLY
#include "block.h"

struct slot_sum block_split_slots(const uint16_t *restrict slots, size_t count, uint8_t *restrict planes)
{
    /* 2^16 slots of 15 bits fit the 32-bit sums, which lets the inner loop vectorise. */
    enum {
        STRIDE = 1 << 16
    };
    struct slot_sum sum = { 0, (uint32_t)count };
    for (size_t start = 0; start < count; start += STRIDE) {
        uint32_t all = 0;
        uint32_t longs = 0;
        uint32_t long_count = 0;
        for (size_t i = start; i < MIN_OF(count, start + STRIDE); i++) {
            uint16_t is_long = slots[i] >> EVT_SLOT_BITS;
            uint16_t units = slots[i] & (EVT_SLOT_LONG - 1);
            planes[i] = (uint8_t)slots[i];
            planes[count + i] = (uint8_t)(slots[i] >> 8);
            all += units;
            longs += (uint16_t)(units & -is_long);
            long_count += is_long;
        }
        sum.ticks += all - longs + ((uint64_t)longs << EVT_SLOT_BITS);
        sum.events -= long_count;
    }
    return sum;
}

struct effort {
    int level;
    int hash_log;
};

/* Time deltas are noise with a skewed distribution: searching them for matches costs more than it saves, so
 * they are left to the entropy coder. */
static const struct effort for_noise = { -4096, 6 };
/* That takes a bit for each byte, where a run of zeros takes one match. */
static const struct effort for_runs = { 1, 6 };
static const struct effort for_records = { -2, 12 };

static bool is_nearly_all_zero(const uint8_t *bytes, size_t size)
{
    enum {
        SAMPLE = 2048,
        ONE_IN = 128
    };
    size_t looked_at = MIN_OF(size, SAMPLE);
    uint32_t others = 0;
    for (size_t i = 0; i < looked_at; i++)
        others += bytes[i] != 0;
    return others <= looked_at / ONE_IN;
}

static uint8_t *pack_frame(ZSTD_CCtx *zstd, struct effort effort, const uint8_t *bytes, size_t size,
                           uint8_t *out)
{
    if (!out || size == 0)
        return out;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, effort.level);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, effort.hash_log);
    /* Each match takes time, and a short one saves little. */
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, ZSTD_MINMATCH_MAX);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
    size_t packed = ZSTD_compress2(zstd, out, ZSTD_COMPRESSBOUND(size), bytes, size);
    return ZSTD_isError(packed) ? NULL : out + packed;
}

/* Where matches leave more than half, the entropy coder alone does nearly as well, in under half the time. */
static uint8_t *pack_records(ZSTD_CCtx *zstd, const uint8_t *data, size_t size, uint8_t *noisy_blocks,
                             uint8_t *out)
{
    enum {
        TELLING_SIZE = 16384,
        UNTIL_NEXT_TRY = 15
    };
    uint8_t *end = pack_frame(zstd, *noisy_blocks > 0 ? for_noise : for_records, data, size, out);
    if (*noisy_blocks > 0)
        --*noisy_blocks;
    else if (end && size >= TELLING_SIZE && (size_t)(end - out) > size / 2)
        *noisy_blocks = UNTIL_NEXT_TRY;
    return end;
}

uint8_t *block_put_head(uint8_t *out, const struct block_head *head)
{
    uint8_t *at = put_le(out, head->process, 2);
    at = put_le(at, head->cap, 2);
    at = put_le(at, head->stream, 2);
    at = put_le(at, head->role, 2);
    at = put_le(at, head->slots, 4);
    at = put_le(at, head->data_size, 4);
    at = put_le(at, head->position, 8);
    at = put_le(at, head->lost, 8);
    at = put_le(at, head->base_ns, 8);
    at = put_le(at, head->last_ns, 8);
    return put_le(at, head->rate, 8);
}

size_t block_pack(ZSTD_CCtx *zstd, const struct block_head *head, const uint8_t *planes, const uint8_t *data,
                  uint8_t *noisy_blocks, uint8_t *out)
{
    uint8_t *body = block_put_head(out + FORMAT_FRAME_SIZE, head);
    uint8_t *at = pack_frame(zstd, for_noise, planes, head->slots, body);
    const uint8_t *high = planes + head->slots;
    at =
        pack_frame(zstd, is_nearly_all_zero(high, head->slots) ? for_runs : for_noise, high, head->slots, at);
    at = pack_records(zstd, data, head->data_size, noisy_blocks, at);
    return at ? part_seal(out, PART_BLOCK, BLOCK_HEAD_SIZE, (size_t)(at - body)) : 0;
}

bool block_parse_head(struct cursor *in, struct block_head *head)
{
    head->process = (uint16_t)cursor_le(in, 2);
    head->cap = (uint16_t)cursor_le(in, 2);
    head->stream = (uint16_t)cursor_le(in, 2);
    uint64_t role = cursor_le(in, 2);
    head->role = (uint8_t)role;
    head->slots = (uint32_t)cursor_le(in, 4);
    head->data_size = (uint32_t)cursor_le(in, 4);
    head->position = cursor_le(in, 8);
    head->lost = cursor_le(in, 8);
    head->base_ns = cursor_le(in, 8);
    head->last_ns = cursor_le(in, 8);
    head->rate = cursor_le(in, 8);
    return !in->failed && role < ROLE_LIMIT && head->slots <= FORMAT_MAX_SLOTS &&
           head->data_size <= FORMAT_MAX_DATA && (head->cap < FORMAT_MAX_CAPS || head->cap == EVT_NO_CAP) &&
           (head->slots > 0 || head->data_size == 0) && head->base_ns <= head->last_ns &&
           head->last_ns <= INT64_MAX;
}

bool block_unpack(ZSTD_DCtx *zstd, const struct block_head *head, const uint8_t *body, size_t size,
                  uint8_t *out)
{
    size_t expected = block_unpacked_size(head);
    return ZSTD_decompressDCtx(zstd, out, expected, body, size) == expected;
}
