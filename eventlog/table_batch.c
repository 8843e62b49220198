#include "table_batch.h"

enum {
    /* Processes share the arena, so with many their tables shrink, and memory does not follow their number.
     */
    MOST_ARENA = 8 * FORMAT_MAX_DATA
};

static void empty_arena(struct table_arena *arena)
{
    arena->rows_end = arena->start;
    arena->texts_start = arena->end;
}

struct table_batch *table_batch_create(size_t process_count)
{
    size_t size = MIN_OF(process_count * FORMAT_MAX_DATA, MOST_ARENA);
    struct table_batch *batch = calloc(1, sizeof *batch + process_count * sizeof batch->processes[0]);
    if (!batch)
        return NULL;
    batch->process_count = process_count;
    sem_init(&batch->handed_over, 0, 0);
    sem_init(&batch->done, 0, 0);
    if (!(batch->arena.start = malloc(size))) {
        table_batch_destroy(batch);
        return NULL;
    }
    batch->arena.end = batch->arena.start + size;
    empty_arena(&batch->arena);
    return batch;
}

static bool pack_table(struct table_batch *batch, uint16_t process, size_t records)
{
    struct block_head head = { .process = process,
                               .stream = (uint16_t)(2 * process + batch->restates),
                               .role = batch->restates ? ROLE_RESTATED : ROLE_EVENTS,
                               .position = batch->processes[process].position };
    if (!batch->packer && !(batch->packer = table_packer_create()))
        return false;
    size_t size = 0;
    const uint8_t *part =
        table_pack(batch->packer, &batch->processes[process].table, &batch->arena, records, &head, &size);
    if (!part || !grow_array(&batch->parts, &batch->parts_room, batch->parts_size + size, 1))
        return false;
    memcpy(batch->parts + batch->parts_size, part, size);
    batch->parts_size += size;
    return true;
}

static void pack(struct table_batch *batch)
{
    size_t records = 0;
    for (size_t i = 0; i < batch->process_count; i++)
        records += batch->processes[i].table.count;
    batch->parts_size = 0;
    for (size_t i = 0; i < batch->process_count; i++) {
        if (batch->processes[i].table.count > 0 && !pack_table(batch, (uint16_t)i, records))
            batch->has_failed = true;
        table_release(&batch->processes[i].table);
    }
    empty_arena(&batch->arena);
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        ;
}

static void *pack_each(void *argument)
{
    struct table_batch *batch = argument;
    for (await(&batch->handed_over); batch->is_busy; await(&batch->handed_over)) {
        pack(batch);
        sem_post(&batch->done);
    }
    return NULL;
}

void table_batch_pack(struct table_batch *batch, bool may_return)
{
    if (may_return && !batch->has_thread)
        batch->has_thread = pthread_create(&batch->thread, NULL, pack_each, batch) == 0;
    batch->is_busy = may_return && batch->has_thread;
    if (batch->is_busy)
        sem_post(&batch->handed_over);
    else
        pack(batch);
}

bool table_batch_await(struct table_batch *batch)
{
    if (batch->is_busy)
        await(&batch->done);
    batch->is_busy = false;
    return !batch->has_failed;
}

void table_batch_destroy(struct table_batch *batch)
{
    if (!batch)
        return;
    table_batch_await(batch);
    if (batch->has_thread) {
        sem_post(&batch->handed_over);
        pthread_join(batch->thread, NULL);
    }
    for (size_t i = 0; i < batch->process_count; i++)
        table_release(&batch->processes[i].table);
    sem_destroy(&batch->handed_over);
    sem_destroy(&batch->done);
    table_packer_destroy(batch->packer);
    free(batch->arena.start);
    free(batch->parts);
    free(batch);
}
