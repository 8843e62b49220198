/* Who did what when, as series of nanoseconds. Its state is a struct timeline, to be read after finish. */
#ifndef ANALYSES_TIMELINE_H
#define ANALYSES_TIMELINE_H

#include "model/model.h"
#include "model/series.h"
#include "model/top.h"

struct timeline_options {
    size_t buckets;        /* of each series */
    size_t threads;        /* how many of the busiest get a track; 0 for none */
    size_t thread_buckets; /* of their series; 0 for as many as the others */
};

struct cap_track {
    const struct lane *lane;
    struct series states[LANE_LIMIT]; /* LANE_IDLE stays empty: it is what the others leave */
};

struct thread_track {
    uint64_t busy_ns; /* running or runnable */
    uint64_t id;
    const struct name *label;
    struct series activities[ACTIVITY_LIMIT]; /* ACTIVITY_GC stays empty: see `paused` */
};

struct marker {
    uint64_t time_ns;
    const struct name *name;
};

enum {
    TIMELINE_MAX_MARKERS = 1000
};

struct timeline {
    GArray *caps;           /* of struct cap_track, by process and number */
    struct top threads;     /* of struct thread_track, by id; `seen` counts all threads */
    struct series paused;   /* summed over processes */
    struct series stopping; /* from a collection's request to its pause */
    GArray *markers;        /* the first ones */
    uint64_t marker_count;

    struct timeline_options options;
    size_t cap_at;
    size_t thread_at;
    size_t detailed_threads;
    size_t followed_threads;
    GPtrArray *spare_histories;
};

/* Threads that share a label also show their ids. To be freed. */
char *timeline_name_thread(const struct model *model, const struct timeline *timeline,
                           const struct thread_track *track);

extern const struct analysis timeline_analysis;
/* The same with thread tracks, which cost a call for each change of state. */
extern const struct analysis timeline_with_threads_analysis;

#endif
