#include "writer.h"

#include "block.h"
#include "console.h"
#include "gates.h"

#include <errno.h>

static bool is_busy(const evt_cap *head)
{
    return __atomic_load_n(&head->key, __ATOMIC_RELAXED) == EVT_KEY_BUSY;
}

static void count_dropped(struct evt_chunk *chunk)
{
    __atomic_fetch_add(&chunk->dropped, 1, __ATOMIC_RELAXED);
}

/* A stream needs a chunk to count its losses in, and later events need every definition. */
static bool may_drop(const struct session *session, const struct cap *cap, const struct writer *writer,
                     const struct emission *emission)
{
    return session->options.drop && writer->berth && cap->role == ROLE_EVENTS &&
           emission->tag != EVT_KIND_trace_dump;
}

/* NULL when there is none to be had. */
static struct berth *claim_chunk(struct session *session, const struct cap *cap, const struct writer *writer,
                                 const struct emission *emission, const sigset_t *signals,
                                 uint64_t *waited_ns)
{
    const struct evt_chunk *before = writer->berth ? writer->berth->chunk : NULL;
    uint32_t stream = before ? before->stream : session->pool.streams++;
    if (stream >= SEALER_FIRST_OWN_STREAM)
        return NULL;
    bool waits = !session->options.drop || cap->role == ROLE_RESTATED;
    bool drops = may_drop(session, cap, writer, emission);
    struct berth *next = waits || drops ? NULL : pool_claim_at_once(&session->pool);
    if (!next)
        next = pool_claim(&session->pool, drops ? NULL : signals, waited_ns);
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
                                 uint64_t *tick, const struct emission *emission, const sigset_t *signals)
{
    uint64_t waited_ns = 0;
    struct berth *previous = writer->berth;
    struct berth *next = claim_chunk(session, cap, writer, emission, signals, &waited_ns);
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

/* The same with signals blocked, since a jump out of a handler would leave the pool's accounts half done. */
static bool move_on(struct session *session, const struct cap *cap, struct writer *writer, uint64_t *tick,
                    const struct emission *emission)
{
    int saved_errno = errno;
    sigset_t signals = os_block_signals();
    bool appended = append_to_next_chunk(session, cap, writer, tick, emission, &signals);
    os_restore_signals(&signals);
    errno = saved_errno;
    return appended;
}

static void append(struct session *session, const struct cap *cap, struct writer *writer, bool read_clock,
                   const struct emission *emission)
{
    if (writer->generation != session->generation) {
        writer->berth = NULL;
        __atomic_store_n(&writer->head.last_tick, 0, __ATOMIC_RELAXED);
        __atomic_store_n(&writer->head.span_limit, session->flusher.dumps.span_limit_ticks, __ATOMIC_RELAXED);
        /* Last, so that a jump out of a signal handler leaves all of this to be done again. */
        atomic_signal_fence(memory_order_seq_cst);
        writer->generation = session->generation;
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
        writer->dropping = (may_drop(session, cap, writer, emission) && !pool_has_room(&session->pool)) ||
                           !move_on(session, cap, writer, &tick, emission);
        if (writer->dropping && writer->berth)
            count_dropped(writer->head.chunk);
    } else {
        chunk_append(writer->head.chunk, tick - writer->head.last_tick, emission);
    }
    /* Spans on the global capability read it without the lock. */
    __atomic_store_n(&writer->head.last_tick, tick, __ATOMIC_RELAXED);
}

static void record_with(struct writer *writer, struct session *session, const struct cap *cap,
                        bool read_clock, const struct emission *emission)
{
    evt_set_key(&writer->head, EVT_KEY_BUSY);
    append(session, cap, writer, read_clock, emission);
    bool stays_inline = session->clock.kind == CLOCK_KIND_CYCLES && !cap->is_shared && !writer->dropping;
    evt_set_key(&writer->head, stays_inline ? gates_key(session->generation) : 0);
}

void writer_record(struct session *session, struct cap *cap, bool read_clock, const struct emission *emission)
{
    struct writer *writer = cap->writers;
    if (!is_busy(&writer->head)) {
        record_with(writer, session, cap, read_clock, emission);
        return;
    }
    /* No handler can interrupt this one, so it is there even if a jump has left the first busy for good. */
    sigset_t signals = os_block_signals();
    if (!is_busy(&(++writer)->head))
        record_with(writer, session, cap, true, emission);
    else if (writer->berth && writer->generation == session->generation)
        count_dropped(writer->head.chunk); /* raised by the caller's clock */
    os_restore_signals(&signals);
}

bool evt_cap_is_interrupted(const evt_cap *cap)
{
    return !((const struct cap *)cap)->is_shared && is_busy(cap);
}

void evt_cap_recover(evt_cap *cap)
{
    if (!evt_cap_is_interrupted(cap))
        return;
    const struct session *session = session_current();
    struct writer *writer = cap_of(cap)->writers;
    if (session && writer->berth && writer->generation == session->generation)
        count_dropped(cap->chunk);
    /* `last_tick` may be that of the unwritten event, so the next one begins a chunk, with a time of its own.
     */
    writer->dropping = true;
    evt_set_key(cap, 0);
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
