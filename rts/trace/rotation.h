/* +trace-rotate and +trace-ring: moves the log on to a new file when the present one is full.
 *
 * The file being written is always at the log's own path, beside LOG.buf, and changes in one atomic exchange.
 * A ring is a rotation over a few files, which ring.c joins. All of this is the flusher's alone.
 */
#ifndef ROTATION_H
#define ROTATION_H

#include "family.h"
#include "os.h"

#include <sys/types.h>

struct session;

/* One file of the log. */
struct segment {
    uint64_t start_ns;
    uint64_t first_part; /* the offset after the header */
    uint32_t classes;
    ino_t inode;
};

enum {
    ROTATION_SEGMENTS = FAMILY_RING_FILES + 1
};

struct rotation {
    uint64_t file_size; /* 0 when the log stays in one file */
    uint64_t number;    /* of the present file, from 1 */
    uint64_t event_bytes_before;
    uint64_t chunk_bytes;
    uint64_t backlog_bytes;
    uint64_t retry_ns;
    bool is_ring;
    bool warned;
    struct segment segments[ROTATION_SEGMENTS]; /* the latest, by number */
    char path[PATH_MAX];                        /* with links resolved */
};

/* Held while two files are open, so that a forked child never keeps the lock on either. */
extern struct lock rotation_lock;

/* Once the log is open and has its header. `replaces` removes an earlier run's files of the same name. */
void rotation_begin(struct session *session, bool replaces);
/* Tells how many bytes a full chunk has lately come to, and a whole drain. */
void rotation_note_chunk(struct session *session, uint64_t bytes);
bool rotation_is_due(const struct session *session, uint64_t drained_bytes);
/* After a mark at `start_ns`. On failure the present file goes on. */
void rotation_advance(struct session *session, uint64_t start_ns);

static inline struct segment *rotation_segment(struct rotation *rotation, uint64_t number)
{
    return &rotation->segments[number % ROTATION_SEGMENTS];
}

#endif
