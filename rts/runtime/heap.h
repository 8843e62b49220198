/* The heap: aligned blocks of objects, in two generations.
 *
 * An object is a header and then values. The header is rt_number() of their count, or a reference to the copy
 * that the collector has made. Whatever survives one collection is old. Only a thunk ever changes, so only
 * updated thunks can refer from the old generation to the young.
 */
#ifndef RUNTIME_HEAP_H
#define RUNTIME_HEAP_H

#include "inside.h"

enum {
    BLOCK_SIZE = 32 * 1024
};

struct block {
    struct block *next;
    struct block *next_unscanned;
    rt_value *free;
    rt_value *unscanned;
    bool is_old;
    bool is_condemned;
    rt_value words[];
};

static inline bool is_reference(rt_value value)
{
    return value != RT_NIL && !(value & 1);
}

static inline struct block *block_of(rt_value reference)
{
    return (struct block *)(reference & ~(rt_value)(BLOCK_SIZE - 1));
}

static inline bool block_has_room(const struct block *block, size_t words)
{
    return block && (size_t)((const rt_value *)((const char *)block + BLOCK_SIZE) - block->free) >= words;
}

struct heap_figures {
    uint64_t size_bytes;
    uint64_t old_bytes; /* in whole blocks */
};

/* heap.c */

void heap_remember_update(struct cap *cap, rt_value thunk);
bool heap_needs_major(void);
void heap_condemn(bool is_major);
struct block *heap_take_old_block(void);
/* Checks that nothing refers to a condemned block, and ends the program otherwise. */
void heap_verify(evt_cap *trace);
struct heap_figures heap_free_condemned(bool is_major);
void heap_free_all(void);

/* collector.c. The leader begins and ends; between them, each of `members` calls collector_work(). */

void collector_begin(bool is_major, uint64_t members);
void collector_work(struct cap *cap);
void collector_end(struct cap *leader);
/* Where an object is once copying is over, or RT_NIL if it is dead. */
rt_value collector_survivor(rt_value reference);

#endif
