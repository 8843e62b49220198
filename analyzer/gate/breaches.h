/* The record of broken invariants: all are counted, and the first few of each keep their context.
 *
 * Capabilities' clocks tie and differ slightly, so some breaches are at first only suspected. An event on
 * another capability may still explain one, until its deadline.
 */
#ifndef GATE_BREACHES_H
#define GATE_BREACHES_H

#include "gate/excerpt.h"
#include "model/model.h"
#include "results/verdict.h"

/* X(NAME, name, what holds) */
#define INVARIANTS(X) \
    X(ONE_CAP, "one-capability", "a thread runs on one capability at a time") \
    X(ONE_THREAD, "one-thread", "a capability runs one thread at a time") \
    X(RUNNABLE, "runs-when-runnable", "a blocked thread is woken before it runs") \
    X(FINISHED, "finished-is-final", "a thread never runs after it finishes") \
    X(CREATED, "created-once", "a live thread is not created again") \
    X(STOP, "stop-follows-run", "a thread stops only where it runs") \
    X(PAUSE, "world-is-stopped", "nothing runs inside a stop-the-world pause") \
    X(PHASES, "phases-pair", "collections and other phases begin and end in pairs") \
    X(SPANS, "spans-pair", "spans begin and end in pairs") \
    X(CALLS, "calls-balance", "each return matches the innermost call") \
    X(SPARKS, "sparks-conserved", "each spark has one fate")

enum invariant {
#define INVARIANT_NUMBER(NAME, name, holds) INVARIANT_##NAME,
    INVARIANTS(INVARIANT_NUMBER)
#undef INVARIANT_NUMBER
    INVARIANT_LIMIT
};

enum {
    BREACH_EXAMPLES = 3
};

struct breach {
    enum invariant invariant;
    bool is_note; /* normal for this kind of log */
    uint64_t time_ns;
    uint64_t deadline_ns; /* of a suspicion */
    uint64_t key;
    const struct lane *lane;
    char *message;
    struct excerpt excerpt;
};

struct tally {
    uint64_t count;
    struct breach examples[BREACH_EXAMPLES];
};

/* Starts zeroed. */
struct breaches {
    struct trail trail;
    bool is_muted; /* outside the window or the filter */
    bool is_busy;  /* there are suspicions, or excerpts that want more events */
    GArray *suspicions;
    struct tally tallies[INVARIANT_LIMIT][2]; /* by is_note */
};

void breaches_follow(struct breaches *breaches, const evlog_event *event);

/* Before an event is examined. */
static inline void breaches_see(struct breaches *breaches, const evlog_event *event)
{
    if (G_UNLIKELY(breaches->is_busy))
        breaches_follow(breaches, event);
    trail_add(&breaches->trail, event);
}

/* Records a breach at the latest event; with a deadline, a suspicion. The caller fills in the members before
 * `message`. The words are put together only for an example: `thread`, if any, is their subject. */
void breaches_add(struct breaches *breaches, const struct model *model, struct breach breach,
                  const struct thread *thread, const char *format, ...) G_GNUC_PRINTF(5, 6);

/* Drops the suspicions with this key, except those raised on the lane `unless`. */
void breaches_excuse(struct breaches *breaches, enum invariant invariant, uint64_t key,
                     const struct lane *unless);

/* Adds a check for each invariant. From `doubtful_ns` on, a breach may be the work of missing events. */
void breaches_report(struct breaches *breaches, const evlog_reader *reader, uint64_t doubtful_ns,
                     struct verdict *verdict);
void breaches_release(struct breaches *breaches);

#endif
