#include "writer.h"

#include "block.h"
#include "gates.h"

#include <errno.h>

static void count_dropped(struct evt_chunk *chunk)
{
    __atomic_fetch_add(&chunk->dropped, 1, __ATOMIC_RELAXED);
}

/* Moves the writer to a new chunk, which starts at `*tick`. False when there is none to be had. */
static bool next_chunk(struct session *session, const struct cap *cap, struct writer *writer, uint64_t *tick)
{
    struct pool *pool = &session->pool;
    struct berth *previous = writer->berth;
    uint32_t stream = previous ? previous->chunk->stream : pool->streams++;
    /* A stream needs a chunk to count its losses in, and later events need every definition. */
    bool may_drop = session->options.drop && previous && cap->role == ROLE_EVENTS;
    uint64_t waited_ns = 0;
    struct berth *next = stream < SEALER_FIRST_OWN_STREAM ? pool_claim(pool, !may_drop, &waited_ns) : NULL;
    if (!next)
        return false;

    bool stalled = waited_ns > 0 && session->clock.kind != CLOCK_KIND_CALLER;
    if (stalled) {
        uint64_t now = clock_tick(&session->clock);
        *tick = MAX_OF(*tick, now);
    }
    struct evt_chunk *chunk = next->chunk;
    const struct evt_chunk *before = previous ? previous->chunk : NULL;
    chunk->base_tick = *tick;
    chunk->position =
        before ? before->position + (__atomic_load_n(&before->cursor, __ATOMIC_RELAXED) >> 32) : 0;
    chunk->dropped = next->dropped_before = before ? __atomic_load_n(&before->dropped, __ATOMIC_RELAXED) : 0;
    chunk->unwritten = before ? __atomic_load_n(&before->unwritten, __ATOMIC_RELAXED) : 0;
    chunk->drained = 0;
    chunk->stream = stream;
    chunk->cap = cap->number;
    chunk->role = cap->role;
    next->writer = &writer->head;
    if (stalled && cap->role == ROLE_EVENTS)
        chunk_append(chunk, 0,
                     &(struct emission){ EVT_KIND_trace_stall, &schema_builtin[EVT_KIND_trace_stall],
                                         &(evt_value){ .u = waited_ns } });
    writer->berth = next;
    writer->head.chunk = chunk;
    writer->head.last_tick = *tick;
    pool_switch(pool, previous, next);
    return true;
}

static void append(struct session *session, const struct cap *cap, struct writer *writer, bool read_clock,
                   const struct emission *emission)
{
    if (writer->generation != session->generation) {
        writer->generation = session->generation;
        writer->berth = NULL;
        writer->head.last_tick = 0;
    }
    uint64_t tick = writer->head.last_tick;
    if (cap->role != ROLE_EVENTS && session->clock.kind == CLOCK_KIND_CALLER) {
        /* The caller's clock may count its readings, which only the program's own events must do. */
        uint64_t latest = session->flusher.latest_ns;
        tick = MAX_OF(tick, latest);
    } else if (read_clock || !writer->berth || writer->dropping) {
        uint64_t now = clock_tick(&session->clock);
        tick = MAX_OF(tick, now);
    }
    if (!writer->berth || writer->dropping || tick - writer->head.last_tick > BLOCK_MAX_DELTA ||
        !chunk_has_room(writer->head.chunk, 2, emission_bound(emission))) {
        int saved_errno = errno;
        writer->dropping = !next_chunk(session, cap, writer, &tick);
        errno = saved_errno;
    }
    if (writer->dropping && writer->berth)
        count_dropped(writer->head.chunk);
    if (writer->dropping)
        return;
    chunk_append(writer->head.chunk, tick - writer->head.last_tick, emission);
    writer->head.last_tick = tick;
}

void writer_record(struct session *session, struct cap *cap, bool read_clock, const struct emission *emission)
{
    struct writer *writer = cap->writers;
    while (__atomic_load_n(&writer->head.key, __ATOMIC_RELAXED) == EVT_KEY_BUSY) {
        if (writer == &cap->writers[CAP_WRITERS - 1]) {
            if (writer->berth && writer->generation == session->generation)
                count_dropped(writer->head.chunk);
            return;
        }
        writer++;
    }
    evt_set_key(&writer->head, EVT_KEY_BUSY);
    append(session, cap, writer, read_clock || writer != cap->writers, emission);
    bool stays_inline = session->clock.kind == CLOCK_KIND_CYCLES && !cap->is_shared && !writer->dropping;
    evt_set_key(&writer->head, stays_inline ? gates_key(session->generation) : 0);
}
