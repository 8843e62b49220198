#include "pool.h"

#include "logfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    FREE,
    CLAIMED,
    OPEN,
    CLOSED
};

enum {
    /* Waking the flusher costs microseconds, so it waits for this many chunks. */
    WAKE_AT = 8,
    MAX_SPARE = 64,
    MIN_FILE_CHUNKS = 4,
    MIN_BACKLOG = 2,
    BALLAST_SIZE = 8192
};

/* On a disk that is nearly full, most of the space is left to the log and to the program. */
static bool can_spare(int fd, uint64_t offset, uint64_t size)
{
    struct statvfs disk;
    return fd >= 0 && offset + size <= logfile_size_limit() &&
           (fstatvfs(fd, &disk) != 0 || disk.f_blocks == 0 ||
            offset + 2 * size <= disk.f_bavail * disk.f_frsize);
}

/* The space is reserved first: a store to a page that the disk has no room for would raise SIGBUS. */
static void *map_file(struct pool *pool, uint64_t offset, size_t size)
{
    int fd = held_fd(&pool->file);
    if (!can_spare(fd, offset, size))
        return NULL;
    void *start = fallocate(fd, 0, (off_t)offset, (off_t)size) == 0
                      ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset)
                      : MAP_FAILED;
    if (start == MAP_FAILED) {
        (void)!ftruncate(fd, (off_t)offset);
        return NULL;
    }
    madvise(start, size, MADV_RANDOM); /* reading ahead would only fill pages with zeroes */
    return start;
}

static void add_chunks(struct pool *pool, struct evt_chunk *chunks, uint32_t count, uint32_t state)
{
    for (struct berth *berth = pool->berths + pool->count, *end = berth + count; berth < end; berth++) {
        berth->chunk = chunks++;
        berth->state = state;
    }
    pool->count += count;
}

static bool add_file_chunks(struct pool *pool, uint32_t count, uint32_t state)
{
    struct evt_chunk *chunks = map_file(pool, BUFFER_HEADER_SIZE + (uint64_t)pool->count * EVT_CHUNK_SIZE,
                                        (size_t)count * EVT_CHUNK_SIZE);
    if (chunks)
        add_chunks(pool, chunks, count, state);
    return chunks != NULL;
}

static bool add_anonymous_chunks(struct pool *pool, uint32_t count, uint32_t state)
{
    struct evt_chunk *chunks = os_map((size_t)count * EVT_CHUNK_SIZE);
    if (!chunks)
        return false;
    pool->in_file = false;
    if (pool->header)
        pool->header->partial = 1;
    add_chunks(pool, chunks, count, state);
    return true;
}

/* An earlier run's buffers give way, and any other file does not. A run may have died just as it made them.
 */
static void remove_leftover(struct held *file, const char *path)
{
    char magic[FORMAT_MAGIC_SIZE];
    if (!held_open(file, path, O_RDONLY | O_NOFOLLOW))
        return;
    ssize_t size = pread(file->fd, magic, sizeof magic, 0);
    if (size == 0 || (size == sizeof magic && memcmp(magic, FORMAT_BUFFER_MAGIC, sizeof magic) == 0))
        held_unlink(file);
    held_close(file);
}

/* Before the file has any size, so that a later run always knows it. */
static bool mark_as_ours(int fd)
{
    return can_spare(fd, 0, FORMAT_MAGIC_SIZE) &&
           pwrite(fd, FORMAT_BUFFER_MAGIC, FORMAT_MAGIC_SIZE, 0) == FORMAT_MAGIC_SIZE;
}

static bool open_file(struct pool *pool, const char *log_path)
{
    /* Readers look beside the real file. Behind a link such as /dev/stdout, that is elsewhere. */
    char real[PATH_MAX];
    char path[PATH_MAX + sizeof FORMAT_BUFFER_SUFFIX];
    if (!realpath(log_path, real))
        return false;
    snprintf(path, sizeof path, "%s" FORMAT_BUFFER_SUFFIX, real);
    remove_leftover(&pool->file, path);
    if (!held_open(&pool->file, path, O_RDWR | O_CREAT | O_EXCL)) {
        if (errno == EEXIST)
            os_warn("%s is another file, so the buffers are in memory and a crash loses them", path);
        return false;
    }
    pool->header = mark_as_ours(pool->file.fd) ? map_file(pool, 0, BUFFER_HEADER_SIZE) : NULL;
    for (uint32_t count = POOL_SLAB_CHUNKS; pool->header && count >= MIN_FILE_CHUNKS; count /= 2)
        if (add_file_chunks(pool, count, FREE))
            return true;
    if (pool->header)
        munmap(pool->header, BUFFER_HEADER_SIZE);
    pool->header = NULL;
    /* A little space is held all the same, so that the log can tell its losses should the disk fill up. */
    int fd = held_fd(&pool->file);
    if (ftruncate(fd, 0) != 0 || !can_spare(fd, 0, BALLAST_SIZE) || !mark_as_ours(fd) ||
        fallocate(fd, 0, 0, BALLAST_SIZE) != 0) {
        held_unlink(&pool->file);
        held_close(&pool->file);
    }
    return false;
}

bool pool_open(struct pool *pool, const char *log_path, const uint8_t run_id[FORMAT_RUN_ID_SIZE])
{
    if (!(pool->berths = os_map(POOL_MAX_CHUNKS * sizeof *pool->berths)))
        return false;
    pool->max_closed = UINT32_MAX;
    pool->in_file = log_path && open_file(pool, log_path);
    if (!pool->in_file)
        return add_anonymous_chunks(pool, POOL_SLAB_CHUNKS, FREE);
    pool->header->version = FORMAT_VERSION;
    memcpy(pool->header->run_id, run_id, FORMAT_RUN_ID_SIZE);
    return true;
}

void pool_set_clock(struct pool *pool, const struct calibration *calibration, uint64_t alive_ns)
{
    if (!pool->header)
        return;
    uint64_t next = pool->header->current ^ 1;
    pool->header->calibrations[next] = *calibration;
    /* Whenever the process dies, `current` names a whole calibration. */
    __atomic_store_n(&pool->header->current, next, __ATOMIC_RELEASE);
    pool->header->alive_ns = alive_ns;
}

/* The lowest free chunk is the likeliest to be in the cache. */
static struct berth *claim_free(struct pool *pool)
{
    for (uint32_t i = 0, count = pool->count; i < count; i++) {
        uint32_t expected = FREE;
        /* Pairs with the store in pool_recycle(): the flusher is done with these bytes. */
        if (atomic_load_explicit(&pool->berths[i].state, memory_order_relaxed) == FREE &&
            atomic_compare_exchange_strong(&pool->berths[i].state, &expected, CLAIMED))
            return &pool->berths[i];
    }
    return NULL;
}

static struct berth *try_claim(struct pool *pool)
{
    return pool->closed < pool->max_closed ? claim_free(pool) : NULL;
}

bool pool_has_room(const struct pool *pool)
{
    for (uint32_t i = 0, count = pool->closed < pool->max_closed ? pool->count : 0; i < count; i++)
        if (atomic_load_explicit(&pool->berths[i].state, memory_order_relaxed) == FREE)
            return true;
    return false;
}

struct berth *pool_claim_at_once(struct pool *pool)
{
    struct berth *berth = claim_free(pool);
    if (berth)
        return berth;
    lock_take(&pool->growth);
    berth = &pool->berths[pool->count];
    bool grown =
        !pool->retired && pool->count < POOL_MAX_CHUNKS &&
        ((pool->in_file && add_file_chunks(pool, 1, CLAIMED)) || add_anonymous_chunks(pool, 1, CLAIMED));
    lock_give(&pool->growth);
    return grown ? berth : NULL;
}

struct berth *pool_claim(struct pool *pool, const sigset_t *while_waiting, uint64_t *waited_ns)
{
    struct berth *berth = try_claim(pool);
    if (berth || !while_waiting)
        return berth;
    uint64_t start_ns = os_clock_ns(CLOCK_MONOTONIC);
    pool->waiting++;
    for (uint32_t seen = pool->freed; !pool->retired && !(berth = try_claim(pool)); seen = pool->freed) {
        os_signal(&pool->work);
        os_restore_signals(while_waiting);
        os_wait(&pool->freed, seen, 100 * NS_PER_MS);
        os_block_signals();
    }
    pool->waiting--;
    *waited_ns = os_clock_ns(CLOCK_MONOTONIC) - start_ns;
    return berth;
}

void pool_switch(struct pool *pool, struct berth *previous, struct berth *next)
{
    uint32_t closed = previous ? ++pool->closed : 0;
    if (previous)
        previous->state = CLOSED;
    /* Taken after the close: whoever sees this ticket handed out also sees the previous chunk closed. */
    next->ticket = pool->tickets++;
    next->state = OPEN;
    uint32_t spare = pool->count - MIN_OF(pool->count, pool->streams);
    uint32_t most = pool->max_closed;
    if (closed == MIN_OF(WAKE_AT, MIN_OF(spare, most) / 2) || (!previous && spare < WAKE_AT))
        os_signal(&pool->work);
}

/* Closed chunks in the order of opening, then open ones. Few are closed at a time. */
static void insert_in_order(struct berth **list, size_t count, size_t *closed_count, struct berth *berth)
{
    list[count] = berth;
    if (!berth->seen_closed)
        return;
    size_t at = (*closed_count)++;
    list[count] = list[at];
    for (; at > 0 && list[at - 1]->ticket > berth->ticket; at--)
        list[at] = list[at - 1];
    list[at] = berth;
}

size_t pool_collect(struct pool *pool, bool definitions, bool with_open, struct berth **out)
{
    uint64_t tickets = pool->tickets;
    size_t count = 0;
    size_t closed_count = 0;
    for (struct berth *berth = pool->berths; berth < pool->berths + pool->count; berth++) {
        uint32_t state = berth->state;
        if (state < (with_open ? OPEN : CLOSED) || berth->ticket >= tickets ||
            (berth->chunk->role == ROLE_DEFINITIONS) != definitions)
            continue;
        berth->seen_stream = berth->chunk->stream;
        berth->seen_closed = state == CLOSED;
        berth->seen_busy = __atomic_load_n(&berth->writer->key, __ATOMIC_ACQUIRE) == EVT_KEY_BUSY;
        /* Pairs with the release in evt_close_record() and chunk_append(). */
        berth->seen_cursor = __atomic_load_n(&berth->chunk->cursor, __ATOMIC_ACQUIRE);
        insert_in_order(out, count++, &closed_count, berth);
    }
    return count;
}

void pool_recycle(struct pool *pool, struct berth *berth)
{
    __atomic_store_n(&berth->chunk->cursor, 0, __ATOMIC_RELEASE);
    berth->drained_cursor = berth->drained_ticks = 0;
    berth->state = FREE;
    pool->closed--;
}

/* Each stream keeps a chunk open, so in a pool that is `starving` of any more its writer would wait for ever.
 */
static void add_slab(struct pool *pool, bool starving)
{
    bool grown = pool->in_file && add_file_chunks(pool, POOL_SLAB_CHUNKS, FREE);
    if (!grown && (starving || !pool->header) && !add_anonymous_chunks(pool, POOL_SLAB_CHUNKS, FREE) &&
        starving) {
        os_warn("out of memory for buffers; events are being lost");
        pool->retired = true;
    }
}

void pool_grow_if_short(struct pool *pool)
{
    uint32_t spare = pool->count - MIN_OF(pool->count, pool->streams);
    bool is_short = spare < WAKE_AT || (spare < MAX_SPARE && pool->closed + WAKE_AT / 2 >= spare);
    if (!is_short)
        return;
    lock_take(&pool->growth);
    if (pool->count + POOL_SLAB_CHUNKS <= POOL_MAX_CHUNKS)
        add_slab(pool, spare == 0);
    lock_give(&pool->growth);
}

uint32_t pool_limit_backlog(struct pool *pool, uint64_t chunks)
{
    uint32_t most = (uint32_t)MAX_OF(MIN_OF(chunks, MAX_SPARE), MIN_BACKLOG);
    pool->max_closed = most;
    return most;
}

void pool_visit_open(struct pool *pool, void (*visit)(void *context, struct evt_chunk *chunk), void *context)
{
    for (struct berth *berth = pool->berths; berth < pool->berths + pool->count; berth++)
        if (berth->state >= OPEN)
            visit(context, berth->chunk);
}

void pool_retire(struct pool *pool)
{
    lock_take(&pool->growth);
    pool->retired = true;
    lock_give(&pool->growth);
    os_signal(&pool->freed);
    for (uint32_t first = 0, end = 1; first < pool->count; end++) {
        if (end < pool->count && pool->berths[end].chunk == pool->berths[end - 1].chunk + 1)
            continue;
        os_blank(pool->berths[first].chunk, (size_t)(end - first) * EVT_CHUNK_SIZE);
        first = end;
    }
    if (pool->header)
        munmap(pool->header, BUFFER_HEADER_SIZE);
    pool->header = NULL;
}

void pool_retire_in_child(struct pool *pool)
{
    pool->growth.state = 0;
    pool_retire(pool);
}

void pool_await_retirement(struct pool *pool)
{
    for (uint32_t seen = pool->freed; !pool->retired; seen = pool->freed)
        os_wait(&pool->freed, seen, 100 * NS_PER_MS);
}
