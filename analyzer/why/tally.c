#include "why/tally.h"

#include <stdlib.h>

enum {
    RECENT = 1024
};

struct tally {
    GHashTable *index;
    size_t count;
    struct tally_row *recent[RECENT]; /* a path keeps coming back to the same few rows */
    struct tally_row rows[TALLY_ROOM];
};

static guint hash_row(gconstpointer key)
{
    const struct tally_row *row = key;
    return (guint)((row->thread * 31 + row->detail * 65599 + (row->doing << 20)) *
                       UINT64_C(0x9E3779B97F4A7C15) >>
                   32);
}

static gboolean rows_match(gconstpointer left, gconstpointer right)
{
    const struct tally_row *a = left;
    const struct tally_row *b = right;
    return a->thread == b->thread && a->detail == b->detail && a->doing == b->doing;
}

struct tally *tally_create(void)
{
    struct tally *tally = g_new0(struct tally, 1);
    tally->index = g_hash_table_new(hash_row, rows_match);
    return tally;
}

void tally_destroy(struct tally *tally)
{
    g_hash_table_unref(tally->index);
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
        for (size_t i = 0; i < tally->count; i++)
            if (tally->rows[i].ns > total_ns / tally->count)
                tally->rows[kept++] = tally->rows[i];
        tally->count = kept;
    }
    memset(tally->recent, 0, sizeof tally->recent);
    g_hash_table_remove_all(tally->index);
    for (size_t i = 0; i < tally->count; i++)
        g_hash_table_add(tally->index, &tally->rows[i]);
}

void tally_add(struct tally *tally, struct tally_row row)
{
    struct tally_row **recent = &tally->recent[hash_row(&row) % RECENT];
    struct tally_row *known =
        *recent && rows_match(*recent, &row) ? *recent : g_hash_table_lookup(tally->index, &row);
    if (known) {
        known->ns += row.ns;
    } else {
        if (tally->count == TALLY_ROOM)
            thin(tally);
        known = &tally->rows[tally->count++];
        *known = row;
        g_hash_table_add(tally->index, known);
    }
    *recent = known;
}
