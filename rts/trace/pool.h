/* The chunks that writers fill and the flusher drains, in a shared mapping of LOG.buf.
 *
 * A chunk goes free -> claimed -> open -> closed -> free. Its writer takes every step but the last, which is
 * the flusher's. The flusher grows the pool, and so does a writer that may neither wait nor drop. The memory
 * is never unmapped, so a late writer cannot crash.
 */
#ifndef POOL_H
#define POOL_H

#include "evtrace.h"
#include "format.h"
#include "held.h"
#include "os.h"

enum {
    POOL_SLAB_CHUNKS = 16,
    POOL_MAX_CHUNKS = FORMAT_MAX_STREAMS + 16 * POOL_SLAB_CHUNKS
};

/* What the process knows about a chunk beside what the file holds. */
struct berth {
    _Atomic uint32_t state;
    _Atomic uint64_t ticket; /* the order in which chunks were opened */
    struct evt_chunk *chunk;
    const evt_cap *writer;
    /* The flusher's own. */
    uint64_t drained_cursor;
    uint64_t drained_ticks;
    uint64_t seen_cursor;
    uint32_t seen_stream;
    bool seen_closed;
    bool seen_busy;
};

struct pool {
    struct lock growth; /* over adding chunks and retiring */
    struct held file;
    struct buffer_header *header;
    struct berth *berths;
    _Atomic uint32_t count;
    _Atomic uint32_t streams;
    _Atomic uint32_t closed;
    _Atomic uint32_t max_closed; /* writers wait rather than close more */
    _Atomic uint32_t waiting;
    _Atomic uint32_t work;  /* signalled for the flusher */
    _Atomic uint32_t freed; /* signalled for writers */
    _Atomic uint64_t tickets;
    _Atomic bool retired;
    _Atomic bool in_file;
};

/* With a NULL `log_path`, or when no space can be reserved, the chunks are anonymous memory. */
bool pool_open(struct pool *pool, const char *log_path, const uint8_t run_id[FORMAT_RUN_ID_SIZE]);
void pool_set_clock(struct pool *pool, const struct calibration *calibration, uint64_t alive_ns);

/* Writers. NULL when there is no free chunk and the call may not wait, or the pool has been retired.
 * They have signals blocked, but wait with the mask `while_waiting`, or not at all if that is NULL. */
struct berth *pool_claim(struct pool *pool, const sigset_t *while_waiting, uint64_t *waited_ns);
/* Only looks, so that dropping an event takes no system call. */
bool pool_has_room(const struct pool *pool);
/* Takes a free chunk whatever the backlog, or else adds one. NULL when the pool cannot grow. */
struct berth *pool_claim_at_once(struct pool *pool);
/* Opens `next`, whose chunk has its header, in place of `previous`, which may be NULL. */
void pool_switch(struct pool *pool, struct berth *previous, struct berth *next);

/* The flusher. Lists chunks with each stream's in order, and notes their cursors. `out` has room for all. */
size_t pool_collect(struct pool *pool, bool definitions, bool with_open, struct berth **out);
void pool_recycle(struct pool *pool, struct berth *berth);
void pool_grow_if_short(struct pool *pool);
/* Returns the most chunks that may then wait for the flusher. */
uint32_t pool_limit_backlog(struct pool *pool, uint64_t chunks);
void pool_visit_open(struct pool *pool, void (*visit)(void *context, struct evt_chunk *chunk), void *context);

/* Parts the chunks from the file, which stays for the caller to remove or close, and releases waiting
 * writers. */
void pool_retire(struct pool *pool);
/* The same in a forked child, where another thread may have been adding chunks. */
void pool_retire_in_child(struct pool *pool);
void pool_await_retirement(struct pool *pool);

#endif
