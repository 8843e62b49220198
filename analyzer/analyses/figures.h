/* Running totals at the edges of even steps. The difference between two edges is what `stats --from --to`
 * reports for them. The state is a struct figures; the options are a size_t, the buckets of each series. */
#ifndef ANALYSES_FIGURES_H
#define ANALYSES_FIGURES_H

#include "model/model.h"
#include "model/series.h"
#include "model/top.h"

/* X(NAME, the page's word for it) */
#define TOTALS(X) \
    X(EVENTS, events) \
    X(SWITCHES, switches) \
    X(THREADS, threads) \
    X(COLLECTIONS, collections) \
    X(ALLOCATED, allocated) \
    X(PAUSED, paused) \
    X(RUNNING, running) \
    X(CAP_RUNNING, capRunning) \
    X(CAP_LIFETIME, capLifetime)

enum total {
#define TOTAL_NUMBER(NAME, word) TOTAL_##NAME,
    TOTALS(TOTAL_NUMBER)
#undef TOTAL_NUMBER
    TOTAL_LIMIT
};

/* What tally_sample() needs besides the model. Starts zeroed. */
struct tally {
    uint64_t ran_ns; /* in the runs that have ended: see tally_interval() */
    GArray *counted; /* the types of event that have a figure of their own */
    size_t types_met;
};

static inline void tally_interval(struct tally *tally, const struct thread *thread,
                                  const struct interval *interval)
{
    if (thread->state == EVT_THREAD_RUNNING)
        tally->ran_ns += interval->end_ns - interval->begin_ns - interval->gc_ns;
}

void tally_sample(struct tally *tally, const struct model *model, uint64_t totals[TOTAL_LIMIT]);
void tally_release(struct tally *tally);

enum {
    FIGURES_WAKERS = 4,
    FIGURES_WOKEN_THREADS = 1000
};

/* Who woke a thread. Wakers beyond the first few count in `wakeups` alone. */
struct woken {
    uint64_t wakeups;
    uint64_t id;
    struct waker {
        uint64_t id;
        uint64_t count;
        const struct name *label;
    } wakers[FIGURES_WAKERS];
};

struct figures {
    /* All have the same width of bucket. */
    struct series growth[TOTAL_LIMIT];
    struct series longest_pause; /* these two count where a pause ends */
    struct series longest_sync;
    struct series cut_pause; /* those under way at a bucket's end, so far, plus 1 */
    struct series cut_sync;
    struct series queued_ns; /* by all runnable threads */
    struct series most_queued;
    struct top woken; /* of struct woken */

    size_t buckets;
    size_t woken_at;
    size_t woken_count;
    struct tally tally;
    uint64_t totals[TOTAL_LIMIT];
    uint64_t sampled_ns;
    uint64_t queued;
    uint64_t peak_queued;
    uint64_t queued_base_ns; /* the time queued since sampled_ns is this + queued * now */
};

extern const struct analysis figures_analysis;

#endif
