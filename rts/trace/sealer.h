/* Turns chunks into blocks in the log, without decoding them, and counts what the log would not take.
 * Used by the starting thread until the flusher runs, and then by the flusher alone. */
#ifndef SEALER_H
#define SEALER_H

#include "block.h"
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
    uint16_t cap;
    uint8_t role;
};

struct sealer {
    struct logfile log;
    const struct calibration *calibration;
    ZSTD_CCtx *zstd;
    uint32_t stream_limit;
    uint64_t slots;     /* sealed so far */
    uint64_t latest_ns; /* of any event so far */
    bool lost_definitions;
    struct checkpoints index;
    struct stream_account streams[FORMAT_MAX_STREAMS];
    struct evt_chunk own;
    uint8_t planes[2 * EVT_CHUNK_SLOTS];
    uint8_t out[MAX_OF(BLOCK_BOUND(EVT_CHUNK_SLOTS, EVT_CHUNK_DATA), PART_END_MAX)];
};

/* NULL when out of memory. The log is for the caller to open. */
struct sealer *sealer_create(const struct calibration *calibration);
void sealer_destroy(struct sealer *sealer);

/* Seals the chunk's events up to the cursor that pool_collect() saw. */
void sealer_drain(struct sealer *sealer, struct berth *berth);

/* Writes what `restate` passes to its sink, as blocks of this role at this time. */
void sealer_restate(struct sealer *sealer, enum stream_role role, uint64_t time_ns,
                    void (*restate)(emission_sink *sink, void *context));

/* Writes the losses that the log does not know of, and then the mark or the end. */
void sealer_mark(struct sealer *sealer, struct mark mark);
bool sealer_end(struct sealer *sealer, uint64_t time_ns);

#endif
