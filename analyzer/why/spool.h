/* Records that are written in order and read back last first. All but the latest block are in a temporary
 * file, so memory does not follow their number.
 *
 * Each number is followed by its length, so a record is read from its end, without a branch on any byte.
 */
#ifndef WHY_SPOOL_H
#define WHY_SPOOL_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    SPOOL_EXTRAS = 6,
    SPOOL_TAGS = 32,
    SPOOL_BLOCK_SIZE = 128 << 10,
    SPOOL_MOST_RECORD = 9 * (2 + SPOOL_EXTRAS)
};

/* Times never decrease. An extra that is zero costs no space. */
struct spooled {
    uint64_t time_ns;
    uint64_t thread;
    uint64_t extra[SPOOL_EXTRAS];
    uint8_t tag;
};

struct spool {
    size_t used;
    uint64_t time_ns; /* these two are the last record's */
    uint64_t thread;
    FILE *file;
    off_t file_size;
    char *error; /* why records were lost, or NULL */
    uint8_t block[SPOOL_BLOCK_SIZE + SPOOL_MOST_RECORD + 2 * sizeof(uint64_t)];
};

struct spool *spool_create(void);
void spool_destroy(struct spool *spool);
void spool_save_block(struct spool *spool);
bool spool_load_block(struct spool *spool);

/* Returns its length. */
static inline unsigned spool_put_number(uint8_t *out, uint64_t number)
{
    uint64_t little = GUINT64_TO_LE(number);
    memcpy(out, &little, sizeof little);
    return (71 - (unsigned)__builtin_clzll(number | 1)) / 8;
}

static inline uint64_t spool_take_number(const uint8_t **end, unsigned length)
{
    uint64_t little = 0;
    memcpy(&little, *end -= length, sizeof little);
    return GUINT64_FROM_LE(little) & UINT64_MAX >> (64 - 8 * length);
}

static inline __attribute__((always_inline)) void spool_write(struct spool *spool,
                                                              const struct spooled *record)
{
    if (G_UNLIKELY(spool->used >= SPOOL_BLOCK_SIZE))
        spool_save_block(spool);
    uint64_t step_ns = record->time_ns - spool->time_ns;
    uint64_t change = record->thread ^ spool->thread;
    uint8_t *out = spool->block + spool->used;
    unsigned extras = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < SPOOL_EXTRAS; i++) {
        if (record->extra[i] == 0)
            continue;
        unsigned length = spool_put_number(out, record->extra[i]);
        out[length] = (uint8_t)(i << 4 | length);
        out += length + 1;
        extras++;
    }
    unsigned step_length = spool_put_number(out, step_ns);
    unsigned change_length = spool_put_number(out + step_length, change);
    out += step_length + change_length;
    out[0] = (uint8_t)(step_length << 4 | change_length);
    out[1] = (uint8_t)(extras * SPOOL_TAGS + record->tag);
    spool->time_ns = record->time_ns;
    spool->thread = record->thread;
    spool->used = (size_t)(out + 2 - spool->block);
}

/* Removes the last record. False at the start, or after an error. */
static inline bool spool_take_back(struct spool *spool, struct spooled *record)
{
    if (G_UNLIKELY(spool->used == 0) && !spool_load_block(spool))
        return false;
    const uint8_t *end = spool->block + spool->used - 2;
    unsigned lengths = end[0];
    unsigned extras = end[1] / SPOOL_TAGS;
    *record = (struct spooled){ spool->time_ns, spool->thread, .tag = end[1] % SPOOL_TAGS };
    spool->thread ^= spool_take_number(&end, lengths % 16);
    spool->time_ns -= spool_take_number(&end, lengths / 16);
    while (extras-- > 0) {
        unsigned label = *--end;
        record->extra[label / 16] = spool_take_number(&end, label % 16);
    }
    spool->used = (size_t)(end - spool->block);
    return true;
}

#endif
