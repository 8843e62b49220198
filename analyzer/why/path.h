/* The critical path of one delay, found by walking the trail backwards.
 *
 * Whenever the thread that is followed had waited for another, the walk crosses to that other. For a thread
 * or a span it crosses back where that thread's own wait began. Every nanosecond is put down to exactly one
 * step.
 */
#ifndef WHY_PATH_H
#define WHY_PATH_H

#include "model/top.h"
#include "why/tally.h"
#include "why/trail.h"

struct delay {
    uint64_t length_ns; /* first, to rank by */
    uint64_t begin_ns;
    uint64_t thread;
    const struct name *span; /* or NULL */
    bool is_run;             /* the whole window, whichever threads that involves */
    bool is_cut;
};

/* A stay on one thread within one span. */
struct step {
    uint64_t length_ns;
    uint64_t begin_ns;
    uint64_t thread;
    uint64_t span;
    uint8_t mostly; /* enum doing */
};

struct path {
    uint64_t parts_ns[DOING_LIMIT]; /* of the delay's own thread, or for the run of the path; they add up */
    struct tally *waits;            /* the own thread's waits, by who ended them and their object */
    struct tally *spent;            /* the path, by thread and span */
    struct top steps;               /* the longest */
    uint64_t crossings;
};

void path_walk(struct path *path, const struct model *model, struct spool *records, const struct delay *delay,
               size_t steps);
void path_release(struct path *path);

#endif
