#include "opening.h"

#include "header.h"
#include "invocation.h"
#include "labels.h"

#include <errno.h>
#include <unistd.h>

enum {
    /* Checkpoints are spaced so that they add little: by the streams that they cut and the bytes that they
     * take. */
    SLOTS_PER_STREAM = 4096,
    SLOTS_PER_RESTATED_BYTE = 256
};

bool opening_write_header(const struct session *session, struct logfile *log, const struct segment *segment)
{
    struct evlog_process process = { .origin = "evtrace",
                                     .program = program_invocation_short_name,
                                     .clock = clock_name(&session->clock),
                                     .buffers = session->pool.in_file ? "file" : "anonymous",
                                     .pid = (uint64_t)getpid(),
                                     .wall_ns = session->clock.wall_ns,
                                     .start_ns = segment->start_ns,
                                     .classes = segment->classes };
    struct header header = { .process_count = 1, .processes = &process, .with_builtin_types = true };
    memcpy(header.run_id, session->run_id, FORMAT_RUN_ID_SIZE);
    struct sealer *sealer = session->flusher.sealer;
    size_t size = header_pack_into(sealer->zstd, &header, sealer->out);
    return size > 0 && logfile_write(log, sealer->out, size, 0);
}

void opening_restate_names(struct session *session, uint64_t time_ns)
{
    struct sealer *sealer = session->flusher.sealer;
    uint64_t size = sealer->log.size;
    sealer->lost_definitions = false;
    names_restate(sealer_restate, sealer_begin_restating(sealer, ROLE_DEFINITIONS, time_ns));
    labels_restate(sealer_restate, sealer_begin_restating(sealer, ROLE_RESTATED, time_ns));
    sealer_end_restating(sealer);
    uint64_t spacing = MAX_OF((uint64_t)session->pool.streams * SLOTS_PER_STREAM,
                              (sealer->log.size - size) * SLOTS_PER_RESTATED_BYTE);
    session->flusher.checkpoint_slots = sealer->slots + MAX_OF(spacing, FLUSHER_CHECKPOINT_SLOTS);
}

bool opening_restate_run(struct session *session, uint64_t time_ns)
{
    struct flusher *flusher = &session->flusher;
    bool has_states = restater_request(&flusher->restater);
    if (!sealer_mark(flusher->sealer,
                     (struct mark){ time_ns, MARK_CHECKPOINT | (has_states ? MARK_STATES : 0) }, time_ns))
        return false;
    uint64_t wall_ns = session->clock.wall_ns;
    invocation_tell(wall_ns ? wall_ns + time_ns : 0, sealer_restate,
                    sealer_begin_restating(flusher->sealer, ROLE_RESTATED, time_ns));
    opening_restate_names(session, time_ns);
    /* A call that is still going on began in the previous file, so this one needs another. */
    if (!has_states && flusher->restater.started)
        flusher->checkpoint_slots = 0;
    return !flusher->sealer->lost_definitions && sealer_restate_positions(flusher->sealer);
}
