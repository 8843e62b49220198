#include "model/slabs.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    FIRST_PLACES = 64, /* each further slab has twice as many, up to the limit */
    LARGEST_SLAB = 1 << 24,
    HUGE_PAGES_FROM = 1 << 22 /* bytes */
};

void *slabs_allocate(size_t size)
{
    char *memory = g_malloc0(size);
    if (size >= HUGE_PAGES_FROM)
        madvise(memory - (uintptr_t)memory % (uintptr_t)getpagesize(), size, MADV_HUGEPAGE);
    return memory;
}

struct slabs *slabs_create(void)
{
    return g_new0(struct slabs, 1);
}

void slabs_destroy(struct slabs *slabs)
{
    for (struct slab *slab = NULL; (slab = slabs->first); g_free(slab))
        slabs->first = slab->next;
    g_free(slabs);
}

static void add_slab(struct slabs *slabs)
{
    size_t bytes =
        slabs->last ? (size_t)(slabs->last->end - slabs->last->start) : FIRST_PLACES * slabs->size / 2;
    bytes *= bytes < LARGEST_SLAB ? 2 : 1;
    struct slab *slab = slabs_allocate(sizeof *slab + CACHE_LINE + bytes);
    char *start = (char *)(slab + 1) + -(uintptr_t)(slab + 1) % CACHE_LINE;
    *slab = (struct slab){ NULL, start, start, start + bytes };
    *(slabs->last ? &slabs->last->next : &slabs->first) = slab;
    slabs->last = slab;
}

void *slabs_take(struct slabs *slabs, size_t size)
{
    void **spare = slabs->spare;
    if (spare) {
        slabs->spare = g_steal_pointer(spare);
        return spare;
    }
    slabs->size = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if (!slabs->last || slabs->last->unused == slabs->last->end)
        add_slab(slabs);
    slabs->last->unused += slabs->size;
    return slabs->last->unused - slabs->size;
}

void slabs_give_back(struct slabs *slabs, void *place)
{
    *(void **)memset(place, 0, slabs->size) = slabs->spare;
    slabs->spare = place;
}
