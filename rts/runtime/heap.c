#include "heap.h"

#include <stdlib.h>

enum {
    LEAST_MAJOR_BLOCKS = 32,
    FILLING_NS = 8000 /* a block, on the virtual clock */
};

static struct {
    pthread_mutex_t mutex; /* over taking blocks; the rest happens with the world stopped */
    struct block *spare;
    struct block *old;
    struct block *condemned;
    size_t blocks;
    size_t spare_blocks;
    size_t old_blocks;
    size_t old_blocks_after_major;
} heap = { .mutex = PTHREAD_MUTEX_INITIALIZER };

static size_t nursery_limit(void)
{
    return rt.options.nursery_bytes / BLOCK_SIZE;
}

static struct block *pop(struct block **list)
{
    struct block *block = *list;
    if (block)
        *list = block->next;
    return block;
}

static void push(struct block **list, struct block *block)
{
    block->next = *list;
    *list = block;
}

static struct block *take_block(struct block **list, bool is_old)
{
    pthread_mutex_lock(&heap.mutex);
    struct block *block = pop(&heap.spare);
    heap.spare_blocks -= block != NULL;
    heap.blocks += block == NULL;
    if (is_old)
        heap.old_blocks++;
    if (!block && !(block = aligned_alloc(BLOCK_SIZE, BLOCK_SIZE)))
        machine_fail("out of memory for the heap");
    ASAN_UNPOISON_MEMORY_REGION(block, BLOCK_SIZE);
    *block = (struct block){ .free = block->words, .unscanned = block->words, .is_old = is_old };
    push(list, block);
    pthread_mutex_unlock(&heap.mutex);
    return block;
}

struct block *heap_take_old_block(void)
{
    return take_block(&heap.old, true);
}

/* The thread may come back on another capability. */
static __attribute__((noinline)) void make_room(rt_thread *self, size_t count, rt_value *fields)
{
    RT_KEEP_ARRAY(self, fields, count);
    machine_charge(FILLING_NS);
    rt_safepoint(self);
    while (!block_has_room(self->cap->nursery, 1 + count)) {
        struct cap *cap = self->cap;
        if (cap->nursery_blocks < nursery_limit()) {
            take_block(&cap->nursery, false);
            cap->nursery_blocks++;
        } else {
            cap->stopped_for_gc = true;
            scheduler_stop(self, EVT_STOP_HEAP_OVERFLOW);
        }
    }
}

rt_value rt_tuple(rt_thread *self, size_t count, rt_value *fields)
{
    if (count > RT_MAX_FIELDS)
        machine_fail("a tuple has at most 255 fields");
    if (!block_has_room(self->cap->nursery, 1 + count))
        make_room(self, count, fields);
    struct cap *cap = self->cap;
    rt_value *object = cap->nursery->free;
    cap->nursery->free += 1 + count;
    cap->counters.allocated_bytes += (1 + count) * sizeof *object;
    object[0] = rt_number(count);
    for (size_t i = 0; i < count; i++)
        object[1 + i] = fields[i];
    return (rt_value)object;
}

void heap_remember_update(struct cap *cap, rt_value thunk)
{
    if (!block_of(thunk)->is_old)
        return;
    if (cap->updated_count == cap->updated_room) {
        cap->updated_room = 2 * cap->updated_room + 64;
        cap->updated_thunks = reallocarray(cap->updated_thunks, cap->updated_room, sizeof thunk);
        if (!cap->updated_thunks)
            machine_fail("out of memory");
    }
    cap->updated_thunks[cap->updated_count++] = thunk;
}

bool heap_needs_major(void)
{
    return heap.old_blocks >= MAX(2 * heap.old_blocks_after_major, LEAST_MAJOR_BLOCKS);
}

static void condemn(struct block **list)
{
    for (struct block *block = NULL; (block = pop(list));) {
        block->is_condemned = true;
        push(&heap.condemned, block);
    }
}

void heap_condemn(bool is_major)
{
    FOR_EACH_CAP (cap) {
        condemn(&cap->nursery);
        cap->nursery_blocks = 0;
    }
    if (!is_major)
        return;
    condemn(&heap.old);
    heap.old_blocks = 0;
}

static void verify_value(rt_value value)
{
    if (!is_reference(value))
        return;
    const struct block *block = block_of(value);
    const rt_value *object = (const rt_value *)value;
    if (block->is_condemned || !block->is_old || object >= block->free || is_reference(object[0]))
        machine_fail("the heap refers to an object that was not copied");
}

void heap_verify(evt_cap *trace)
{
    uint64_t objects = 0;
    for (const struct block *block = heap.old; block; block = block->next)
        for (const rt_value *at = block->words; at < block->free; at += 1 + rt_number_of(*at), objects++)
            for (size_t i = 1; i <= rt_number_of(*at); i++)
                verify_value(at[i]);
    evt_debug(trace, rt.sanity_topic, "%" PRIu64 " objects in %zu blocks refer only to live objects", objects,
              heap.old_blocks);
}

struct heap_figures heap_free_condemned(bool is_major)
{
    /* Enough is kept to refill the nurseries, and the rest goes back to the C library. */
    for (struct block *block = NULL; (block = pop(&heap.condemned));) {
        if (heap.spare_blocks < rt.cap_count * nursery_limit() + LEAST_MAJOR_BLOCKS) {
            ASAN_POISON_MEMORY_REGION(block->words, BLOCK_SIZE - sizeof *block);
            push(&heap.spare, block);
            heap.spare_blocks++;
        } else {
            free(block);
            heap.blocks--;
        }
    }
    if (is_major)
        heap.old_blocks_after_major = heap.old_blocks;
    return (struct heap_figures){ heap.blocks * BLOCK_SIZE, heap.old_blocks * BLOCK_SIZE };
}

void heap_free_all(void)
{
    heap_condemn(true);
    condemn(&heap.spare);
    while (heap.condemned)
        free(pop(&heap.condemned));
    FOR_EACH_CAP (cap)
        free(cap->updated_thunks);
}
