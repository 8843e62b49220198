/* The lengths of threads' turns on a capability. A log cannot say that the system took the processor away,
 * but a turn that was interrupted is longer than its neighbours by another process's time slice. */
#include "analyses/properties.h"

static const struct metric_spec metrics[] = {
    { "sched.steady_running_ns", UNIT_NS, WORSE_HIGHER, NULL,
      "Running time, with each turn of over 1 ms counted as a typical short one: a busy machine hardly "
      "changes it" },
    { "machine.spike_share", UNIT_SHARE, WORSE_NEITHER, NULL,
      "Running time in turns far longer than the one before, as when the system takes the processor away" },
    { NULL },
};

enum {
    LONG_NS = 1000000,
    LONGEST_SPIKE_NS = 50000000,
    SPIKE_FACTOR = 4,
    /* Short and long turns can be told apart when at most this part of the time lies near the border. */
    BORDER_PART = 4,
    ENOUGH_TURNS = 50
};

struct turns {
    size_t last_at;
    uint64_t short_count;
    uint64_t short_ns;
    double short_squares;
    uint64_t long_count;
    uint64_t border_ns;
    uint64_t spike_ns;
};

static void start(void *state, struct model *model, const void *options)
{
    (void)options;
    ((struct turns *)state)->last_at = model_reserve_lane(model, sizeof(uint64_t));
}

static void on_turn(void *state, const struct model *model, const struct thread *thread,
                    const struct interval *interval)
{
    (void)model;
    struct turns *turns = state;
    uint64_t *last_ns = MODEL_DATA(uint64_t, thread->lane, turns->last_at);
    uint64_t turn_ns = interval->end_ns - interval->begin_ns - interval->gc_ns;
    if (G_LIKELY(turn_ns < LONG_NS)) {
        turns->short_count++;
        turns->short_ns += turn_ns;
        turns->short_squares += (double)(int64_t)(turn_ns * turn_ns);
    } else {
        turns->long_count++;
        turns->spike_ns += turn_ns <= LONGEST_SPIKE_NS && turn_ns > SPIKE_FACTOR * *last_ns ? turn_ns : 0;
    }
    turns->border_ns += turn_ns > LONG_NS * 3 / 4 && turn_ns < LONG_NS * 4 / 3 ? turn_ns : 0;
    *last_ns = turn_ns;
}

static void finish(void *state, const struct model *model, struct results *out)
{
    const struct turns *turns = state;
    /* An interruption falls on a turn in proportion to its length, so the typical one is weighted so. */
    double typical_ns = turns->short_squares / (double)MAX(turns->short_ns, 1);
    bool is_telling = turns->short_count >= MAX(ENOUGH_TURNS, 2 * turns->long_count) &&
                      turns->border_ns <= turns->short_ns / BORDER_PART;
    results_metric(
        out, metrics, "sched.steady_running_ns",
        value_if(is_telling, value_whole(turns->short_ns + turns->long_count * (uint64_t)typical_ns)));
    results_metric(out, metrics, "machine.spike_share",
                   value_ratio(turns->spike_ns, model->totals.activity_ns[ACTIVITY_RUNNING]));
}

const struct analysis turns_analysis = {
    .state_size = sizeof(struct turns),
    .metrics = metrics,
    .start = start,
    .states = 1 << EVT_THREAD_RUNNING,
    .on_interval = on_turn,
    .finish = finish,
};
