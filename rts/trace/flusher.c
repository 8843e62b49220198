#include "flusher.h"

#include "header.h"
#include "labels.h"
#include "session.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The first marks come sooner, each improving the clock's calibration. */
#define FIRST_PERIOD_NS (4 * NS_PER_MS)
#define PERIOD_NS (250 * NS_PER_MS)
/* A writer that is not yet seen to be busy may have read the clock this long ago. */
#define IN_FLIGHT_NS UINT64_C(20000)
#define LISTED_SIZE (POOL_MAX_CHUNKS * sizeof(struct berth *))

enum {
    CHECKPOINT_SLOTS = 1 << 20,
    /* Checkpoints are spaced so that they add little: by the streams that they cut and the bytes that they
     * take. */
    SLOTS_PER_STREAM = 4096,
    SLOTS_PER_RESTATED_BYTE = 256
};

static uint64_t now_ns(const struct session *session)
{
    if (session->clock.kind == CLOCK_KIND_CALLER)
        return session->flusher.sealer->latest_ns;
    return calibration_ns(&session->clock.calibration, clock_tick(&session->clock));
}

/* Drains closed chunks, and with `cut` open ones too. Returns a time before which nothing is left undrained.
 */
static uint64_t drain(struct session *session, bool cut)
{
    struct flusher *flusher = &session->flusher;
    struct pool *pool = &session->pool;
    uint64_t cut_ns = cut ? now_ns(session) : 0;
    uint64_t whole_ns = cut_ns - MIN_OF(cut_ns, IN_FLIGHT_NS);
    /* Definitions are collected last and written first, so that they precede every use. */
    size_t events = pool_collect(pool, false, cut, flusher->listed);
    size_t count = events + pool_collect(pool, true, true, flusher->listed + events);
    for (size_t i = 0; i < count; i++) {
        struct berth *berth = flusher->listed[(events + i) % count];
        sealer_drain(flusher->sealer, berth);
        if (berth->seen_busy) {
            uint64_t last_ns = flusher->sealer->streams[berth->chunk->stream].last_ns;
            whole_ns = MIN_OF(whole_ns, MAX_OF(last_ns, flusher->cut_ns));
        }
        if (berth->seen_closed)
            pool_recycle(pool, berth);
        if (pool->waiting && i % 8 == 7)
            os_signal(&pool->freed);
    }
    if (pool->waiting)
        os_signal(&pool->freed);
    if (cut)
        flusher->cut_ns = cut_ns;
    return whole_ns;
}

static void restate(struct session *session, uint64_t time_ns)
{
    struct sealer *sealer = session->flusher.sealer;
    uint64_t size = sealer->log.size;
    sealer->lost_definitions = false;
    sealer_restate(sealer, ROLE_DEFINITIONS, time_ns, names_restate);
    sealer_restate(sealer, ROLE_RESTATED, time_ns, labels_restate);
    uint64_t spacing = MAX_OF((uint64_t)session->pool.streams * SLOTS_PER_STREAM,
                              (sealer->log.size - size) * SLOTS_PER_RESTATED_BYTE);
    session->flusher.checkpoint_slots = sealer->slots + MAX_OF(spacing, CHECKPOINT_SLOTS);
}

static void cut_and_mark(struct session *session)
{
    struct flusher *flusher = &session->flusher;
    struct sealer *sealer = flusher->sealer;
    uint64_t whole_ns = drain(session, true);
    struct mark mark = { MAX_OF(whole_ns, flusher->latest_ns), 0 };
    if (sealer->slots >= flusher->checkpoint_slots || sealer->lost_definitions)
        mark.flags = MARK_CHECKPOINT | (restater_request(&flusher->restater) ? MARK_STATES : 0);
    flusher->latest_ns = mark.time_ns;
    flusher->slots_at_cut = sealer->slots;
    sealer_mark(sealer, mark);
    if (mark.flags)
        restate(session, mark.time_ns);
}

/* True when the program's threads have all left by pthread_exit(), so that only ours keep the process alive.
 */
static bool program_is_gone(const struct flusher *flusher)
{
    char status[1024] = "";
    int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, status, sizeof status - 1);
    close(fd);
    const char *field = size > 0 ? strrchr(status, ')') : NULL;
    if (!field || field[2] != 'Z')
        return false;
    for (int skipped = 0; field && skipped < 18; skipped++)
        field = strchr(field + 1, ' ');
    return field && strtol(field, NULL, 10) <= 2 + flusher->restater.started;
}

static void end_log(struct session *session)
{
    struct sealer *sealer = session->flusher.sealer;
    struct held *buffers = &session->pool.file;
    restater_stop(&session->flusher.restater);
    drain(session, true);
    uint64_t end_ns = now_ns(session);
    bool ended = sealer_end(sealer, end_ns);
    pool_retire(&session->pool);
    /* On a full disk the buffers' space makes room for the end. */
    if (!ended && buffers->is_open && ftruncate(held_fd(buffers), 0) == 0)
        sealer_end(sealer, end_ns);
    held_unlink(buffers);
    held_close(buffers);
    logfile_close(&sealer->log, false);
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
            flusher->sealer->slots - flusher->slots_at_cut >= CHECKPOINT_SLOTS)
            cut_and_mark(session);
        else
            drain(session, false);
        if (flushes != flusher->flushes_done) {
            flusher->flushes_done = flushes - 1;
            os_signal(&flusher->flushes_done);
        }
        if (is_due) {
            period_ns = MIN_OF(4 * period_ns, PERIOD_NS);
            due_ns = monotonic_ns + period_ns;
            clock_steer(&session->clock, period_ns);
            pool_set_clock(&session->pool, &session->clock.calibration, flusher->cut_ns);
            /* As the last thread, this one then runs the program's exit handlers, as libc would have. */
            if (session_starter_has_exited() && program_is_gone(flusher))
                break;
        }
        /* Writers wake this thread only as the count of closed chunks passes a mark, which it may have
         * missed. */
        if (session->pool.closed == 0 || flusher->sealer->slots == slots_before)
            os_wait(&session->pool.work, seen, due_ns - monotonic_ns);
    }
    end_log(session);
    return NULL;
}

bool flusher_begin_log(struct session *session)
{
    struct evlog_process process = { .origin = "evtrace",
                                     .program = program_invocation_short_name,
                                     .clock = clock_name(&session->clock),
                                     .buffers = session->pool.in_file ? "file" : "anonymous",
                                     .pid = (uint64_t)getpid(),
                                     .wall_ns = session->clock.wall_ns,
                                     .classes = session->classes };
    struct header header = { .process_count = 1, .processes = &process, .with_builtin_types = true };
    memcpy(header.run_id, session->run_id, FORMAT_RUN_ID_SIZE);
    size_t size = 0;
    uint8_t *bytes = header_pack(&header, &size);
    bool written = bytes && logfile_write(&session->flusher.sealer->log, bytes, size, 0);
    free(bytes);
    clock_calibrate(&session->clock);
    pool_set_clock(&session->pool, &session->clock.calibration, 0);
    if (written)
        restate(session, 0);
    return written;
}

bool flusher_start(struct session *session)
{
    struct flusher *flusher = &session->flusher;
    flusher->listed = os_map(LISTED_SIZE);
    return flusher->listed && os_spawn(&flusher->thread, "evtrace-flush", run, session);
}

void flusher_flush(struct session *session)
{
    struct flusher *flusher = &session->flusher;
    uint32_t mine = ++flusher->flushes_asked;
    os_signal(&session->pool.work);
    for (uint32_t done = flusher->flushes_done; (int32_t)(mine - done) > 0 && !session->pool.retired;
         done = flusher->flushes_done)
        os_wait(&flusher->flushes_done, done, 10 * NS_PER_MS);
}

void flusher_stop(struct session *session)
{
    struct flusher *flusher = &session->flusher;
    flusher->stopping = true;
    os_signal(&session->pool.work);
    if (!pthread_equal(flusher->thread, pthread_self()))
        pthread_join(flusher->thread, NULL);
    munmap(flusher->listed, LISTED_SIZE);
    sealer_destroy(flusher->sealer);
}
