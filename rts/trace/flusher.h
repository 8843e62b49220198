/* The thread that moves chunks to the log, and writes its marks, checkpoints and end. */
#ifndef FLUSHER_H
#define FLUSHER_H

#include "restater.h"
#include "sealer.h"

struct session;

struct flusher {
    pthread_t thread;
    struct sealer *sealer;
    struct restater restater;
    struct berth **listed;
    _Atomic bool stopping;
    _Atomic uint32_t flushes_asked;
    _Atomic uint32_t flushes_done;
    _Atomic uint64_t latest_ns; /* of the last mark */
    uint64_t cut_ns;            /* when all streams were last drained */
    uint64_t slots_at_cut;
    uint64_t checkpoint_slots; /* the next checkpoint is due when so many are sealed */
};

/* Writes the header and the definitions so far. The caller holds caps_shared_lock. */
bool flusher_begin_log(struct session *session);
bool flusher_start(struct session *session);
void flusher_flush(struct session *session);
/* Drains what is left, ends the log and removes its buffers. */
void flusher_stop(struct session *session);

#endif
