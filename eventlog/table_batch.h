/* A table for each process, all of one stretch of time. Once filled, they are packed on a thread of the
 * batch's own, which owns it from table_batch_pack() until table_batch_await(). */
#ifndef TABLE_BATCH_H
#define TABLE_BATCH_H

#include "table_fill.h"

#include <pthread.h>
#include <semaphore.h>

struct batched_table {
    struct table_writer table;
    uint64_t position; /* in its stream */
};

struct table_batch {
    struct table_arena arena;
    bool restates;
    uint8_t *parts; /* the result */
    size_t parts_size;

    size_t parts_room;
    struct table_packer *packer;
    bool has_failed;
    bool has_thread;
    bool is_busy;
    pthread_t thread;
    sem_t handed_over;
    sem_t done;
    size_t process_count;
    struct batched_table processes[];
};

/* NULL when out of memory. */
struct table_batch *table_batch_create(size_t process_count);
void table_batch_destroy(struct table_batch *batch);

/* Turns the tables into parts, and empties them. Unless it `may_return`, it does so at once. */
void table_batch_pack(struct table_batch *batch, bool may_return);
/* False when memory ran out. */
bool table_batch_await(struct table_batch *batch);

#endif
