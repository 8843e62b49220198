#include "flusher.h"

#include "lineage.h"
#include "opening.h"
#include "ring.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The first marks come sooner, each improving the clock's calibration. */
#define FIRST_PERIOD_NS (4 * NS_PER_MS)
#define PERIOD_NS (250 * NS_PER_MS)
/* A mark stays behind events that may be on their way: by this much for a writer that has only just begun
 * one, */
#define IN_FLIGHT_NS UINT64_C(20000)
/* for one that may have been preempted before an EVT_SAME_TIME(), */
#define RECENT_NS (50 * NS_PER_MS)
/* and for one that is inside an event. */
#define BUSY_NS (400 * NS_PER_MS)
#define LISTED_SIZE (POOL_MAX_CHUNKS * sizeof(struct berth *))

enum {
    /* In a log of bounded size, marks stop when nothing happens, or they would push the last events out. */
    MAX_IDLE_MARKS = 4
};

static uint64_t now_ns(const struct session *session)
{
    if (session->clock.kind == CLOCK_KIND_CALLER)
        return session->flusher.sealer->latest_ns;
    return calibration_ns(&session->clock.calibration, clock_tick(&session->clock));
}

enum reach {
    REACH_CLOSED, /* the chunks that are full */
    REACH_ALL,
    REACH_NOW /* the events before this moment, on all capabilities alike, so that no effect lacks its cause
               */
};

/* Returns how many chunks of events it has listed. */
static size_t drain(struct session *session, enum reach reach)
{
    struct flusher *flusher = &session->flusher;
    struct pool *pool = &session->pool;
    bool cut = reach != REACH_CLOSED;
    bool is_exact = reach == REACH_NOW && session->clock.kind != CLOCK_KIND_CALLER;
    uint64_t until_tick = is_exact ? clock_tick(&session->clock) : SEALER_ALL;
    if (cut)
        flusher->cut_ns =
            is_exact ? calibration_ns(&session->clock.calibration, until_tick) : now_ns(session);
    /* Definitions are collected last and written first, so that they precede every use. */
    size_t events = pool_collect(pool, false, cut, flusher->listed);
    size_t count = events + pool_collect(pool, true, true, flusher->listed + events);
    uint64_t size_before = flusher->sealer->log.size;
    for (size_t i = 0; i < count; i++) {
        struct berth *berth = flusher->listed[(events + i) % count];
        if (!sealer_drain(flusher->sealer, berth, i < count - events ? SEALER_ALL : until_tick))
            continue;
        /* Before the chunk goes, its stream's next one must carry the losses. */
        if (berth->seen_closed && flusher->sealer->streams[berth->seen_stream].unwritten > 0)
            pool_visit_open(pool, sealer_note_losses, flusher->sealer);
        if (berth->seen_closed)
            pool_recycle(pool, berth);
        if (pool->waiting && i % 8 == 7)
            os_signal(&pool->freed);
    }
    flusher->drained_bytes = flusher->sealer->log.size - size_before;
    if (!cut && events > 0)
        rotation_note_chunk(session, flusher->drained_bytes / events);
    if (pool->waiting)
        os_signal(&pool->freed);
    return events;
}

/* Drains everything, and returns a time before which no event is still to come. */
static uint64_t cut(struct session *session, enum reach reach)
{
    struct flusher *flusher = &session->flusher;
    size_t count = drain(session, reach);
    uint64_t cut_ns = flusher->cut_ns;
    uint64_t lag_ns = IN_FLIGHT_NS;
    for (size_t i = 0; i < count; i++) {
        const struct berth *berth = flusher->listed[i];
        uint64_t quiet_ns = cut_ns - MIN_OF(cut_ns, flusher->sealer->streams[berth->seen_stream].last_ns);
        if (berth->seen_busy || quiet_ns < RECENT_NS)
            lag_ns = MAX_OF(lag_ns, MIN_OF(quiet_ns, BUSY_NS));
    }
    flusher->slots_at_cut = flusher->sealer->slots;
    uint64_t latest_ns = flusher->latest_ns;
    return MAX_OF(cut_ns - MIN_OF(cut_ns, lag_ns), latest_ns);
}

static void set_mark_time(struct session *session, uint64_t time_ns)
{
    session->flusher.latest_ns = time_ns;
    /* A caller's times are never changed, since they must repeat from run to run. */
    if (session->clock.kind != CLOCK_KIND_CALLER)
        session->flusher.sealer->floor_ns = time_ns;
}

static void cut_and_mark(struct session *session, enum reach reach)
{
    struct flusher *flusher = &session->flusher;
    struct sealer *sealer = flusher->sealer;
    struct mark mark = { cut(session, reach), 0 };
    set_mark_time(session, mark.time_ns);
    flusher->idle_marks = sealer->log.size == flusher->size_at_mark ? flusher->idle_marks + 1 : 0;
    if (flusher->rotation.file_size > 0 && flusher->idle_marks > MAX_IDLE_MARKS && !sealer->has_losses)
        return;
    /* A reader that starts one checkpoint early must find every event from this one's time on. */
    if ((sealer->slots >= flusher->checkpoint_slots || sealer->lost_definitions) &&
        mark.time_ns >= flusher->checkpoint_cut_ns)
        mark.flags = MARK_CHECKPOINT | (restater_request(&flusher->restater) ? MARK_STATES : 0);
    sealer_mark(sealer, mark, flusher->cut_ns);
    if (mark.flags) {
        flusher->checkpoint_cut_ns = flusher->cut_ns;
        opening_restate_names(session, mark.time_ns);
    }
    flusher->size_at_mark = sealer->log.size;
}

static void rotate(struct session *session)
{
    struct flusher *flusher = &session->flusher;
    uint64_t start_ns = cut(session, REACH_NOW);
    if (session->clock.kind != CLOCK_KIND_CALLER)
        start_ns = MAX_OF(MAX_OF(start_ns, flusher->cut_ns), flusher->sealer->latest_ns + 1);
    /* Readers put files in order by their starts. */
    start_ns = MAX_OF(start_ns, rotation_segment(&flusher->rotation, flusher->rotation.number)->start_ns + 1);
    set_mark_time(session, start_ns);
    flusher->checkpoint_cut_ns = flusher->cut_ns;
    if (sealer_mark(flusher->sealer, (struct mark){ start_ns, 0 }, flusher->cut_ns))
        rotation_advance(session, start_ns);
}

static void serve_dumps(struct session *session)
{
    struct dumps *dumps = &session->flusher.dumps;
    uint32_t asked = dumps->asked;
    if (asked == dumps->done)
        return;
    cut_and_mark(session, REACH_NOW);
    dumps_answer(dumps, asked, ring_dump(session, session->flusher.cut_ns));
}

static void end_log(struct session *session)
{
    struct sealer *sealer = session->flusher.sealer;
    struct held *buffers = &session->pool.file;
    serve_dumps(session);
    drain(session, REACH_ALL);
    uint64_t end_ns = now_ns(session);
    bool ended = sealer_end(sealer, end_ns);
    pool_retire(&session->pool);
    /* On a full disk the buffers' space makes room for the end. */
    if (!ended && buffers->is_open && ftruncate(held_fd(buffers), 0) == 0)
        ended = sealer_end(sealer, end_ns);
    held_unlink(buffers);
    held_close(buffers);
    if (ended && session->flusher.rotation.is_ring)
        ring_finish(session, end_ns);
    logfile_close(&sealer->log, false);
}

/* As libc does in a program's last thread. The flusher stays, to take the events of the exit handlers. */
static void *exit_for_program(void *unused)
{
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    exit(0);
}

static void keep_time(struct session *session, uint64_t period_ns)
{
    struct flusher *flusher = &session->flusher;
    clock_steer(&session->clock, period_ns);
    pool_set_clock(&session->pool, &session->clock.calibration, flusher->cut_ns);
    pthread_t thread;
    if (session_starter_has_exited() && lineage_only_ours_remain(1 + flusher->restater.started))
        os_spawn(&thread, "evtrace-exit", exit_for_program, NULL);
}

static void *run(void *argument)
{
    struct session *session = argument;
    struct flusher *flusher = &session->flusher;
    uint64_t period_ns = FIRST_PERIOD_NS;
    uint64_t due_ns = os_clock_ns(CLOCK_MONOTONIC) + period_ns;
    for (uint32_t seen = session->pool.work; !flusher->stopping; seen = session->pool.work) {
        uint32_t flushes = flusher->flushes_asked;
        uint64_t monotonic_ns = os_clock_ns(CLOCK_MONOTONIC);
        uint64_t slots_before = flusher->sealer->slots;
        bool is_due = monotonic_ns >= due_ns;
        pool_grow_if_short(&session->pool);
        if (is_due || flushes != flusher->flushes_done ||
            flusher->sealer->slots - flusher->slots_at_cut >= FLUSHER_CHECKPOINT_SLOTS)
            cut_and_mark(session, REACH_ALL);
        else
            drain(session, REACH_CLOSED);
        serve_dumps(session);
        if (rotation_is_due(session, flusher->drained_bytes) && dumps_allow_rotation(&flusher->dumps))
            rotate(session);
        if (flushes != flusher->flushes_done)
            os_publish(&flusher->flushes_done, flushes);
        if (is_due) {
            period_ns = MIN_OF(4 * period_ns, PERIOD_NS);
            due_ns = monotonic_ns + period_ns;
            keep_time(session, period_ns);
        }
        /* Writers wake this thread only as the count of closed chunks passes a mark, which it may have
         * missed. */
        if (session->pool.closed == 0 || flusher->sealer->slots == slots_before)
            os_wait(&session->pool.work, seen, due_ns - monotonic_ns);
    }
    end_log(session);
    return NULL;
}

bool flusher_start(struct session *session, bool replaces)
{
    struct flusher *flusher = &session->flusher;
    if (!opening_write_header(session, &flusher->sealer->log,
                              &(struct segment){ .classes = session->classes }))
        return false;
    rotation_begin(session, replaces);
    clock_calibrate(&session->clock);
    pool_set_clock(&session->pool, &session->clock.calibration, 0);
    dumps_begin(session);
    opening_restate_names(session, 0);
    flusher->listed = os_map(LISTED_SIZE);
    return flusher->listed && os_spawn(&flusher->thread, "evtrace-flush", run, session);
}

bool flusher_await(struct session *session, _Atomic uint32_t *done, uint32_t ticket)
{
    for (uint32_t seen = *done; (int32_t)(ticket - seen) > 0 && !session->pool.retired; seen = *done)
        os_wait(done, seen, 10 * NS_PER_MS);
    return (int32_t)(ticket - *done) <= 0;
}

void flusher_flush(struct session *session)
{
    uint32_t ticket = ++session->flusher.flushes_asked;
    os_signal(&session->pool.work);
    flusher_await(session, &session->flusher.flushes_done, ticket);
}

void flusher_ask_to_stop(struct session *session)
{
    session->flusher.stopping = true;
    os_signal(&session->pool.work);
}

void flusher_stop(struct session *session)
{
    struct flusher *flusher = &session->flusher;
    flusher_ask_to_stop(session);
    pthread_join(flusher->thread, NULL);
    munmap(flusher->listed, LISTED_SIZE);
    sealer_destroy(flusher->sealer);
}
