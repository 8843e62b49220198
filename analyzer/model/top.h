/* The items with the largest keys, out of any number, in bounded memory. Ties go to the earlier item. */
#ifndef TOP_H
#define TOP_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* An item is a struct whose first member is its uint64_t key. */
struct top {
    GArray *items;
    size_t keep; /* 0 keeps all */
    uint64_t seen;
    uint64_t bar; /* once enough are kept, the key to beat */
    bool is_full;
};

/* `clear`, which may be NULL, is called on each item that was added and later drops out. */
struct top top_make(size_t item_size, size_t keep, GDestroyNotify clear);
void top_release(struct top *top);

/* Counts a candidate, and says whether it is worth adding. */
static inline bool top_wants(struct top *top, uint64_t key)
{
    top->seen++;
    return !top->is_full || key > top->bar;
}

void top_add(struct top *top, const void *item);

/* Sorts `items` from the largest down, and cuts them to `keep`. */
void top_settle(struct top *top);

#endif
