#include "model/top.h"

struct top top_make(size_t item_size, size_t keep, GDestroyNotify clear)
{
    struct top top = { .items = g_array_new(false, false, (guint)item_size), .keep = keep };
    g_array_set_clear_func(top.items, clear);
    return top;
}

void top_release(struct top *top)
{
    g_clear_pointer(&top->items, g_array_unref);
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a < b) - (a > b);
}

void top_settle(struct top *top)
{
    g_array_sort(top->items, compare_keys);
    if (top->keep == 0 || top->items->len < top->keep)
        return;
    g_array_set_size(top->items, (guint)top->keep);
    top->is_full = true;
    memcpy(&top->bar, top->items->data + (top->keep - 1) * g_array_get_element_size(top->items),
           sizeof top->bar);
}

void top_add(struct top *top, const void *item)
{
    g_array_append_vals(top->items, item, 1);
    if (top->items->len == 2 * top->keep)
        top_settle(top);
}
