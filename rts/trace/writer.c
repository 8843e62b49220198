#include "writer.h"

#include "block.h"
#include "console.h"
#include "gates.h"

#include <errno.h>

static void count_dropped(struct evt_chunk *chunk)
{
    __atomic_fetch_add(&chunk->dropped, 1, __ATOMIC_RELAXED);
}

/* NULL when there is none to be had. */
static struct berth *claim_chunk(struct session *session, const struct cap *cap, const struct writer *writer,
                                 bool is_vital, uint64_t *waited_ns)
{
    const struct evt_chunk *before = writer->berth ? writer->berth->chunk : NULL;
    uint32_t stream = before ? before->stream : session->pool.streams++;
    if (stream >= SEALER_FIRST_OWN_STREAM)
        return NULL;
    bool waits = !session->options.drop || cap->role == ROLE_RESTATED;
    /* A stream needs a chunk to count its losses in, and later events need every definition. */
    bool may_drop = before && cap->role == ROLE_EVENTS && !is_vital;
    struct berth *next = waits || may_drop ? NULL : pool_claim_at_once(&session->pool);
    if (!next)
        next = pool_claim(&session->pool, waits || !may_drop, waited_ns);
    if (!next)
        return NULL;
    struct evt_chunk *chunk = next->chunk;
    chunk->position =
        before ? before->position + (__atomic_load_n(&before->cursor, __ATOMIC_RELAXED) >> 32) : 0;
    chunk->dropped = chunk->dropped_before = before ? __atomic_load_n(&before->dropped, __ATOMIC_RELAXED) : 0;
    chunk->unwritten = before ? __atomic_load_n(&before->unwritten, __ATOMIC_RELAXED) : 0;
    chunk->drained = 0;
    chunk->stream = stream;
    chunk->cap = cap->number;
    chunk->role = cap->role;
    next->writer = &writer->head;
    return next;
}

/* Writes the event at the start of a new chunk, at `*tick` or after any wait. False when it is dropped. */
static bool append_to_next_chunk(struct session *session, const struct cap *cap, struct writer *writer,
                                 uint64_t *tick, const struct emission *emission)
{
    uint64_t waited_ns = 0;
    struct berth *previous = writer->berth;
    struct berth *next = claim_chunk(session, cap, writer, emission->tag == EVT_KIND_trace_dump, &waited_ns);
    if (!next)
        return false;
    /* Marks stay behind a busy writer only once the flusher can see it. */
    if (!previous)
        pool_switch(&session->pool, NULL, next);
    bool is_late = (waited_ns > 0 || !previous) && session->clock.kind != CLOCK_KIND_CALLER;
    uint64_t now = is_late ? clock_tick(&session->clock) : 0;
    next->chunk->base_tick = *tick = MAX_OF(*tick, now);
    if (is_late && waited_ns > 0 && cap->role == ROLE_EVENTS)
        chunk_append(next->chunk, 0,
                     &(struct emission){ EVT_KIND_trace_stall, &schema_builtin[EVT_KIND_trace_stall],
                                         &(evt_value){ .u = waited_ns } });
    chunk_append(next->chunk, 0, emission);
    writer->berth = next;
    writer->head.chunk = next->chunk;
    /* Only now, since after a crash an empty chunk would not tell the losses that the previous one did. */
    if (previous)
        pool_switch(&session->pool, previous, next);
    return true;
}

static void append(struct session *session, const struct cap *cap, struct writer *writer, bool read_clock,
                   const struct emission *emission)
{
    if (writer->generation != session->generation) {
        writer->generation = session->generation;
        writer->berth = NULL;
        __atomic_store_n(&writer->head.last_tick, 0, __ATOMIC_RELAXED);
        __atomic_store_n(&writer->head.span_limit, session->flusher.dumps.span_limit_ticks, __ATOMIC_RELAXED);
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
        writer->dropping = !append_to_next_chunk(session, cap, writer, &tick, emission);
        if (writer->dropping && writer->berth)
            count_dropped(writer->head.chunk);
        errno = saved_errno;
    } else {
        chunk_append(writer->head.chunk, tick - writer->head.last_tick, emission);
    }
    /* Spans on the global capability read it without the lock. */
    __atomic_store_n(&writer->head.last_tick, tick, __ATOMIC_RELAXED);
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

void writer_send(struct session *session, struct cap *cap, bool read_clock, const struct emission *emission)
{
    if (session->options.to_stderr) {
        console_print(session, cap, emission);
    } else if (cap->is_shared) {
        lock_take(&caps_shared_lock);
        writer_record(session, cap, read_clock, emission);
        lock_give(&caps_shared_lock);
    } else {
        writer_record(session, cap, read_clock, emission);
    }
}
