/* The thread that moves chunks to the log, and writes its marks, checkpoints and end. */
#ifndef FLUSHER_H
#define FLUSHER_H

#include "dumps.h"
#include "restater.h"
#include "rotation.h"
#include "sealer.h"

enum {
    FLUSHER_CHECKPOINT_SLOTS = 1 << 20
};

struct flusher {
    pthread_t thread;
    struct sealer *sealer;
    struct restater restater;
    struct rotation rotation;
    struct dumps dumps;
    struct berth **listed;
    _Atomic bool stopping;
    _Atomic uint32_t flushes_asked;
    _Atomic uint32_t flushes_done;
    _Atomic uint64_t latest_ns; /* of the last mark */
    uint64_t cut_ns;            /* when all streams were last drained */
    uint64_t slots_at_cut;
    uint64_t checkpoint_slots;  /* the next checkpoint is due when so many are sealed */
    uint64_t checkpoint_cut_ns; /* the last one's cut */
    uint64_t drained_bytes;     /* by the last drain */
    uint64_t size_at_mark;
    uint32_t idle_marks;
};

/* Writes the header and the definitions so far, and starts the thread. The caller holds caps_shared_lock.
 * `replaces` is true when the log takes the place of any earlier one of its name. */
bool flusher_start(struct session *session, bool replaces);
/* Waits until the flusher has advanced `done` to `ticket`. False when the log ended first. */
bool flusher_await(struct session *session, _Atomic uint32_t *done, uint32_t ticket);
void flusher_flush(struct session *session);
/* The flusher then drains what is left, ends the log, and retires and removes its buffers. */
void flusher_ask_to_stop(struct session *session);
/* The same, and waits for it. */
void flusher_stop(struct session *session);

#endif
