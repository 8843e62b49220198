/* The program's counters and its sparks over time. The state is a struct gauges; the options are a size_t,
 * the buckets of each series. */
#ifndef ANALYSES_GAUGES_H
#define ANALYSES_GAUGES_H

#include "analyses/sparks.h"
#include "model/series.h"

enum {
    GAUGES_MAX_COUNTERS = 24
};

/* A signed value. Its series hold it in an unsigned form, in which 0 means that it was not set. */
struct gauge {
    const struct name *name;
    const struct process *process;
    struct series lowest;
    struct series highest;
    struct series last;
};

struct gauge_range {
    double lowest;
    double highest;
    double last;
};

/* False when it was not set in the buckets that begin within the stretch. */
bool gauge_over(const struct gauge *gauge, uint64_t begin_ns, uint64_t end_ns, struct gauge_range *out);

struct gauges {
    struct gauge counters[GAUGES_MAX_COUNTERS]; /* the first to be set */
    size_t counter_count;
    bool has_more_counters;
    struct gauge pool;                /* sparks that wait, on all capabilities */
    const struct series *spark_fates; /* at finish: by enum spark_fate */

    size_t buckets;
    size_t latest_at;
    uint64_t pooled;
    struct series from_events[SPARK_FATES];
    struct series from_counters[SPARK_FATES];
};

extern const struct analysis gauges_analysis;

#endif
