/* Turns chunks into blocks in the log, without decoding them, and counts what the log would not take.
 * Used by the starting thread until the flusher runs, and then by the flusher alone. */
#ifndef SEALER_H
#define SEALER_H

#include "block.h"
#include "header.h"
#include "logfile.h"
#include "names.h"
#include "pool.h"

/* Restated definitions and labels do not pass through the pool, and have the last two stream ids. */
enum {
    SEALER_FIRST_OWN_STREAM = FORMAT_MAX_STREAMS - 2
};

struct stream_account {
    uint64_t position; /* where the next block starts */
    uint64_t last_ns;
    uint64_t unwritten;
    uint64_t dropped;
    uint64_t reported; /* the losses that the log knows of */
    uint64_t earlier;  /* those of them that earlier files have told */
    uint16_t cap;
    uint8_t role;
    uint8_t noisy_blocks; /* for block_pack() */
};

struct sealer {
    struct logfile log;
    const struct calibration *calibration;
    ZSTD_CCtx *zstd;
    uint32_t stream_limit;
    uint64_t slots;       /* sealed so far */
    uint64_t latest_ns;   /* of any event so far */
    uint64_t event_bytes; /* written so far for the program's own events */
    uint64_t start_ns;    /* of the present file */
    uint64_t floor_ns;    /* no later event is given an earlier time */
    bool has_losses;
    bool lost_definitions;
    struct checkpoints index;
    struct stream_account streams[FORMAT_MAX_STREAMS];
    struct evt_chunk own;
    uint8_t planes[2 * EVT_CHUNK_SLOTS];
    uint8_t out[MAX_OF(MAX_OF(BLOCK_BOUND(EVT_CHUNK_SLOTS, EVT_CHUNK_DATA), PART_END_MAX), HEADER_ROOM(1))];
};

/* A file that is set aside while the next one is made. */
struct sealer_file {
    uint64_t start_ns;
    struct logfile log;
    struct checkpoints index;
    struct stream_account own[FORMAT_MAX_STREAMS - SEALER_FIRST_OWN_STREAM];
    bool lost_definitions;
};

/* NULL when out of memory. The log is for the caller to open. */
struct sealer *sealer_create(const struct calibration *calibration);
void sealer_destroy(struct sealer *sealer);

#define SEALER_ALL UINT64_MAX

/* Seals the chunk's events up to the cursor that pool_collect() saw, if they come before `until_tick`. False
 * when that leaves some. */
bool sealer_drain(struct sealer *sealer, struct berth *berth, uint64_t until_tick);

/* Leaves a stream's losses in its chunk, for a reader to find after a crash. */
void sealer_note_losses(void *context, struct evt_chunk *chunk);

/* What is then passed to sealer_restate() is written as blocks of this role at this time. Returns its
 * context. */
void *sealer_begin_restating(struct sealer *sealer, enum stream_role role, uint64_t time_ns);
emission_sink sealer_restate;
void sealer_end_restating(struct sealer *sealer);

/* Just after a mark. The caller then opens `log` anew, and either moves on, which ends and closes the
 * previous file, or takes that back. */
void sealer_set_aside(struct sealer *sealer, struct sealer_file *previous, uint64_t start_ns);
/* An empty block for each stream tells where it stands, so that the buffers can be read after a crash. */
bool sealer_restate_positions(struct sealer *sealer);
void sealer_move_on(struct sealer *sealer, struct sealer_file *previous);
void sealer_take_back(struct sealer *sealer, const struct sealer_file *previous);

/* Writes the losses that the log does not know of, and then the mark or the end. */
bool sealer_mark(struct sealer *sealer, struct mark mark, uint64_t now_ns);
bool sealer_end(struct sealer *sealer, uint64_t time_ns);

#endif
