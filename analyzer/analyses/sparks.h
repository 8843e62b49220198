/* The fates of sparks, for an analysis that wants them while the log is still being read. */
#ifndef ANALYSES_SPARKS_H
#define ANALYSES_SPARKS_H

#include "model/model.h"

/* In the order of the counters' fields. */
enum spark_fate {
    SPARK_CREATED,
    SPARK_DUD,
    SPARK_OVERFLOWED,
    SPARK_CONVERTED,
    SPARK_COLLECTED,
    SPARK_FIZZLED,
    SPARK_FATES
};

struct spark_fates {
    uint64_t counts[SPARK_FATES];
    bool from_events;    /* rather than from counters */
    uint64_t counted_ns; /* when counters were last written */
};

/* A capability's latest counters. Starts zeroed. */
struct spark_counters {
    bool is_known;
    uint64_t counts[SPARK_FATES];
};

/* Takes in a spark_counters event of `lane`, and returns what it adds. */
struct spark_fates spark_counters_advance(struct spark_counters *latest, const struct lane *lane,
                                          const evlog_event *event);
/* SPARK_FATES for a kind of event that tells none. */
enum spark_fate spark_fate_of(enum evt_kind kind);

/* Before any event. Adds nothing to the results. */
const struct sparks *sparks_watch(struct model *model);
struct spark_fates sparks_so_far(const struct sparks *sparks, const struct model *model);

static inline uint64_t sparks_total(const struct spark_fates *fates)
{
    return fates->counts[SPARK_CREATED] + fates->counts[SPARK_DUD] + fates->counts[SPARK_OVERFLOWED];
}

#endif
