#include "rotation.h"

#include "opening.h"
#include "session.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct lock rotation_lock;

static void remove_part(void *log, uint64_t number)
{
    char path[FAMILY_PATH_SIZE];
    logfile_remove_finished(family_part_name(path, log, number));
}

static void remove_leftovers(struct rotation *rotation, bool with_parts)
{
    char path[FAMILY_PATH_SIZE];
    for (uint64_t number = 0; number < FAMILY_RING_FILES; number++)
        logfile_remove_finished(family_ring_name(path, rotation->path, number));
    if (with_parts)
        family_list_parts(rotation->path, remove_part, rotation->path);
}

void rotation_begin(struct session *session, bool replaces)
{
    struct rotation *rotation = &session->flusher.rotation;
    const struct logfile *log = &session->flusher.sealer->log;
    const struct options *options = &session->options;
    uint64_t file_size = options->ring_size ? options->ring_size / ROTATION_SEGMENTS : options->rotate_size;
    if (!log->is_regular || !realpath(session->path, rotation->path)) {
        if (file_size)
            os_warn("%s is not a file, so it gets every event, with no ring or rotation", session->path);
        return;
    }
    if (replaces)
        remove_leftovers(rotation, options->rotate_size > 0);
    rotation->file_size = MIN_OF(file_size, logfile_size_limit() / 2);
    rotation->is_ring = options->ring_size > 0;
    rotation->number = 1;
    if (rotation->file_size > 0)
        pool_limit_backlog(&session->pool, rotation->file_size / 8 / EVT_CHUNK_SIZE);
    *rotation_segment(rotation, 1) =
        (struct segment){ 0, log->size, session->classes, log->file.identity.st_ino };
}

void rotation_note_chunk(struct session *session, uint64_t bytes)
{
    struct rotation *rotation = &session->flusher.rotation;
    if (rotation->file_size == 0)
        return;
    /* All that waits for the flusher goes into the present file, so it must be small beside one. */
    rotation->chunk_bytes = MAX_OF(bytes + 1, rotation->chunk_bytes - rotation->chunk_bytes / 64);
    uint32_t chunks = pool_limit_backlog(&session->pool, rotation->file_size / 8 / rotation->chunk_bytes);
    rotation->backlog_bytes = (chunks + 1) * rotation->chunk_bytes;
}

bool rotation_is_due(const struct session *session, uint64_t drained_bytes)
{
    const struct rotation *rotation = &session->flusher.rotation;
    const struct sealer *sealer = session->flusher.sealer;
    uint64_t coming = rotation->backlog_bytes + MIN_OF(drained_bytes, rotation->file_size / 8);
    /* However much is restated, a file has room for events too. Otherwise restating would go on for ever. */
    return rotation->file_size > 0 && sealer->log.size + coming >= rotation->file_size &&
           sealer->event_bytes - rotation->event_bytes_before >= rotation->file_size / 2 &&
           os_clock_ns(CLOCK_MONOTONIC) >= rotation->retry_ns;
}

/* Puts the draft at the log's path, and the file that was there at `archive`. */
static bool exchange(const struct rotation *rotation, const char *draft, const char *archive)
{
    /* Renaming over a file would make some file systems write the new one out at once. */
    if (rotation->is_ring && rotation->number > FAMILY_RING_FILES)
        unlink(archive);
    else if (rotation->is_ring)
        logfile_remove_finished(archive);
    if (access(archive, F_OK) == 0) {
        errno = EEXIST;
        return false;
    }
    if (rename(draft, archive) != 0)
        return false;
    if (renameat2(AT_FDCWD, archive, AT_FDCWD, rotation->path, RENAME_EXCHANGE) == 0)
        return true;
    /* This file system cannot exchange, or the present file has been removed. */
    return rename(archive, draft) == 0 && (rename(rotation->path, archive) == 0 || errno == ENOENT) &&
           rename(draft, rotation->path) == 0;
}

static bool switch_files(struct session *session, struct segment *next)
{
    struct rotation *rotation = &session->flusher.rotation;
    struct sealer *sealer = session->flusher.sealer;
    char archive[FAMILY_PATH_SIZE];
    struct stat present;
    if (stat(rotation->path, &present) == 0 && present.st_ino != sealer->log.file.identity.st_ino) {
        errno = EEXIST;
        return false;
    }
    struct sealer_file previous;
    sealer_set_aside(sealer, &previous, next->start_ns);
    bool made = logfile_create_draft(&sealer->log, rotation->path) &&
                opening_write_header(session, &sealer->log, next);
    if (made) {
        next->first_part = sealer->log.size;
        next->inode = sealer->log.file.identity.st_ino;
        made = opening_restate_run(session, next->start_ns);
    }
    (rotation->is_ring ? family_ring_name : family_part_name)(archive, rotation->path, rotation->number);
    if (made && exchange(rotation, sealer->log.file.path, archive)) {
        memcpy(sealer->log.file.path, rotation->path, sizeof rotation->path);
        snprintf(previous.log.file.path, sizeof previous.log.file.path, "%.*s", PATH_MAX - 1, archive);
        sealer_move_on(sealer, &previous);
        return true;
    }
    int error = errno;
    held_unlink(&sealer->log.file);
    sealer_take_back(sealer, &previous);
    errno = error;
    return false;
}

void rotation_advance(struct session *session, uint64_t start_ns)
{
    struct rotation *rotation = &session->flusher.rotation;
    struct segment next = { .start_ns = start_ns, .classes = session->classes };
    lock_take(&rotation_lock);
    bool switched = switch_files(session, &next);
    int error = errno;
    lock_give(&rotation_lock);
    if (!switched) {
        if (!rotation->warned)
            os_warn("cannot move %s on to a new file: %s; it goes on growing", rotation->path,
                    strerror(error));
        rotation->warned = true;
        rotation->retry_ns = os_clock_ns(CLOCK_MONOTONIC) + NS_PER_S;
        return;
    }
    *rotation_segment(rotation, ++rotation->number) = next;
    rotation->event_bytes_before = session->flusher.sealer->event_bytes;
    uint64_t keep = session->options.rotate_keep;
    if (keep > 0 && rotation->number > keep)
        remove_part(rotation->path, rotation->number - keep);
}
