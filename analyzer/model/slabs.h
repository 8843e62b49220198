/* Zeroed places of one size, which never move and are used again. Each begins a cache line. */
#ifndef MODEL_SLABS_H
#define MODEL_SLABS_H

#include <stddef.h>

enum {
    CACHE_LINE = 64
};

struct slab {
    struct slab *next;
    char *start;
    char *unused;
    char *end;
};

struct slabs {
    size_t size;
    struct slab *first;
    struct slab *last;
    void *spare; /* each links to the next in its first word */
};

/* As g_malloc0(), for memory that is visited at random: a large piece gets huge pages where it can. */
void *slabs_allocate(size_t size);

struct slabs *slabs_create(void);
void slabs_destroy(struct slabs *slabs);
/* `size` is the same in every call. */
void *slabs_take(struct slabs *slabs, size_t size);
void slabs_give_back(struct slabs *slabs, void *place);

/* Also visits the places that were given back, which are zero but for their first word. `break` does not end
 * the loop. */
#define SLABS_EACH(type, name, slabs) \
    for (const struct slab *slab_ = (slabs)->first; slab_; slab_ = slab_->next) \
        for (__typeof__(type) *name = (void *)slab_->start; (const char *)(name) < slab_->unused; \
             (name) = (void *)((char *)(name) + (slabs)->size))

#endif
