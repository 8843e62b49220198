/* The longest hold-up at each moment, so that a short and rare one stays visible at any scale. Its state is a
 * struct stalls; its options are a size_t, the buckets of each series. */
#ifndef ANALYSES_STALLS_H
#define ANALYSES_STALLS_H

#include "model/model.h"
#include "model/series.h"

enum stall {
    STALL_MINOR_PAUSE, /* of generation 0, or of an unknown one */
    STALL_MAJOR_PAUSE,
    STALL_SYNC,
    STALL_IDLE, /* no capability ran or collected */
    STALL_LIMIT
};

enum {
    STALL_BINS_PER_DECADE = 8,
    STALL_BINS = 20 * STALL_BINS_PER_DECADE
};

struct stalls {
    struct series longest[STALL_LIMIT];    /* over the whole of each stall */
    uint64_t bins[STALL_IDLE][STALL_BINS]; /* how many, by the logarithm of their length */
    struct histogram pauses;
    struct histogram syncs;
    bool has_unknown_generation; /* as in an incremental collector's steps */

    size_t buckets;
    size_t busy_lanes;
    uint64_t idle_since_ns; /* 0 until something has run */
};

extern const struct analysis stalls_analysis;

#endif
