#include "why/tally.h"

#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = 4 * TALLY_ROOM
};

/* A path may visit millions of threads, and GLib's table is too slow to take them all. */
struct tally {
    size_t count;
    uint16_t slots[SLOTS]; /* a row's index plus 1 */
    struct tally_row rows[TALLY_ROOM];
};

static uint16_t *find_slot(struct tally *tally, const struct tally_row *row)
{
    uint64_t key = row->thread * 31 + row->detail * 65599 + (row->doing << 20);
    for (size_t at = key * UINT64_C(0x9E3779B97F4A7C15) >> 48;; at++) {
        uint16_t *slot = &tally->slots[at % SLOTS];
        const struct tally_row *known = *slot ? &tally->rows[*slot - 1] : NULL;
        if (!known ||
            (known->thread == row->thread && known->detail == row->detail && known->doing == row->doing))
            return slot;
    }
}

struct tally *tally_create(void)
{
    return g_new0(struct tally, 1);
}

void tally_destroy(struct tally *tally)
{
    g_free(tally);
}

static int compare_rows(const void *left, const void *right)
{
    const struct tally_row *a = left;
    const struct tally_row *b = right;
    int by_time = (a->ns < b->ns) - (a->ns > b->ns);
    return by_time ? by_time : (a->thread > b->thread) - (a->thread < b->thread);
}

const struct tally_row *tally_settle(struct tally *tally, size_t *count)
{
    qsort(tally->rows, tally->count, sizeof *tally->rows, compare_rows);
    *count = tally->count;
    return tally->rows;
}

/* Keeps those above the mean, which needs no sorting and is seldom more than half of them. */
static void thin(struct tally *tally)
{
    while (tally->count > TALLY_ROOM / 2) {
        uint64_t total_ns = 0;
        size_t kept = 0;
        for (size_t i = 0; i < tally->count; i++)
            total_ns += tally->rows[i].ns;
        uint64_t mean_ns = total_ns / tally->count;
        for (size_t i = 0; i < tally->count; i++) {
            tally->rows[kept] = tally->rows[i];
            kept += tally->rows[i].ns > mean_ns;
        }
        tally->count = kept;
    }
    memset(tally->slots, 0, sizeof tally->slots);
    for (size_t i = 0; i < tally->count; i++)
        *find_slot(tally, &tally->rows[i]) = (uint16_t)(i + 1);
}

void tally_add(struct tally *tally, struct tally_row row)
{
    if (tally->count == TALLY_ROOM)
        thin(tally);
    uint16_t *slot = find_slot(tally, &row);
    if (*slot) {
        tally->rows[*slot - 1].ns += row.ns;
        return;
    }
    tally->rows[tally->count++] = row;
    *slot = (uint16_t)tally->count;
}
