/* The scheduler: how the capabilities were used, and how long threads waited. */
#include "analyses/stats.h"
#include "results/results.h"
#include "words.h"

static const struct metric_spec metrics[] = {
    { "sched.caps", UNIT_COUNT, WORSE_NEITHER, NULL, "Capabilities" },
    { "sched.parallelism", UNIT_RATIO, WORSE_LOWER, "parallelism", "Threads running at once, on average" },
    { "sched.utilisation", UNIT_SHARE, WORSE_LOWER, NULL,
      "The share of the capabilities' lifetimes spent running threads" },
    { "sched.running_ns", UNIT_NS, WORSE_HIGHER, "running", "Time for which threads ran, summed" },
    { "sched.idle_ns", UNIT_NS, WORSE_HIGHER, NULL, "Time for which capabilities were idle, summed" },
    { "sched.threads", UNIT_COUNT, WORSE_NEITHER, "threads created", "Threads created" },
    { "sched.threads_finished", UNIT_COUNT, WORSE_NEITHER, "threads finished", "Threads that finished" },
    { "sched.switches", UNIT_COUNT, WORSE_HIGHER, "context switches", "Times that a thread began to run" },
    { "sched.blocks", UNIT_COUNT, WORSE_HIGHER, "blocked",
      "Times that a thread blocked, foreign calls aside" },
    { "sched.foreign_calls", UNIT_COUNT, WORSE_HIGHER, NULL,
      "Times that a thread stopped for a foreign call" },
    { "sched.wakeups", UNIT_COUNT, WORSE_HIGHER, "wake-ups", "Times that a blocked thread was woken" },
    { "sched.migrations", UNIT_COUNT, WORSE_HIGHER, "migrations", "Times that a thread was moved or stolen" },
    { "sched.tasks", UNIT_COUNT, WORSE_NEITHER, "OS tasks",
      "Operating-system threads that GHC's runtime started" },
    METRIC_DISTRIBUTION("sched.runqueue_wait",
                        "Time from runnable to running, less GC pauses except in Ruby"),
    METRIC_DISTRIBUTION("sched.wakeup_latency", "Time from a wake-up to running, less GC pauses"),
    { NULL },
};

static const struct column cap_columns[] = {
    { "name", "", UNIT_TEXT },
    { "process", NULL, UNIT_ID },
    { "cap", NULL, UNIT_ID },
    { "lifetime_ns", NULL, UNIT_NS },
    { "running_ns", "running", UNIT_NS },
    { "gc_ns", "GC", UNIT_NS },
    { "idle_ns", "idle", UNIT_NS },
    { "unknown_ns", "unknown", UNIT_NS },
    { "use", "use", UNIT_SHARE },
    { NULL },
};

static const struct column stop_columns[] = {
    { "reason", "stopped for", UNIT_TEXT },
    { "count", "count", UNIT_COUNT },
    { "blocked_ns", "waited", UNIT_NS },
    { NULL },
};

static void report_caps(const struct model *model, bool has_sched, struct results *out)
{
    g_autoptr(GPtrArray) caps = model_caps(model);
    struct table *table = results_table(out, "caps", NULL, cap_columns);
    uint64_t running_ns = 0;
    uint64_t idle_ns = 0;
    uint64_t lifetimes_ns = 0;
    for (guint i = 0; i < caps->len; i++) {
        const struct lane *lane = caps->pdata[i];
        const uint64_t *ns = lane->state_ns;
        uint64_t lifetime_ns = ns[LANE_RUNNING] + ns[LANE_GC] + ns[LANE_IDLE] + ns[LANE_UNKNOWN];
        uint64_t unknown_ns = ns[LANE_UNKNOWN] + (has_sched ? 0 : ns[LANE_IDLE]);
        g_autofree char *name = model_describe_lane(model, lane);
        TABLE_ADD(table, value_string(name),
                  value_if(model->processes->len > 1, value_whole(lane->process->index)),
                  value_whole(lane->cap), value_whole(lifetime_ns),
                  value_if(has_sched, value_whole(ns[LANE_RUNNING])),
                  value_if(model->classes & EVT_CLASS_GC, value_whole(ns[LANE_GC])),
                  value_if(has_sched, value_whole(ns[LANE_IDLE])),
                  value_if(unknown_ns > 0, value_whole(unknown_ns)),
                  value_if(has_sched, value_ratio(ns[LANE_RUNNING], lifetime_ns)));
        running_ns += ns[LANE_RUNNING];
        idle_ns += ns[LANE_IDLE];
        lifetimes_ns += lifetime_ns;
    }
    results_metric(out, metrics, "sched.caps", value_whole(caps->len));
    results_metric(out, metrics, "sched.utilisation",
                   value_if(has_sched, value_ratio(running_ns, lifetimes_ns)));
    results_metric(out, metrics, "sched.idle_ns", value_if(has_sched, value_whole(idle_ns)));
}

static bool is_a_wait(unsigned reason)
{
    return reason > EVT_STOP_YIELD && reason != EVT_STOP_FINISHED;
}

static void report_threads(const struct model *model, struct results *out)
{
    const struct totals *totals = &model->totals;
    uint64_t running_ns = totals->activity_ns[ACTIVITY_RUNNING];
    uint64_t blocks = 0;
    for (unsigned reason = 0; reason < EVT_STOP_LIMIT; reason++)
        blocks += is_a_wait(reason) && reason != EVT_STOP_FOREIGN ? totals->blocks[reason] : 0;
    results_metric(out, metrics, "sched.parallelism",
                   value_ratio(running_ns, model->end_ns - model->begin_ns));
    results_metric(out, metrics, "sched.running_ns", value_whole(running_ns));
    results_metric(
        out, metrics, "sched.threads",
        value_if(model->classes & EVT_CLASS_THREAD, value_whole(model->kind_counts[EVT_KIND_thread_create])));
    results_metric(out, metrics, "sched.threads_finished", value_whole(totals->blocks[EVT_STOP_FINISHED]));
    results_metric(out, metrics, "sched.switches", value_whole(model->kind_counts[EVT_KIND_thread_run]));
    results_metric(out, metrics, "sched.blocks", value_whole(blocks));
    results_metric(out, metrics, "sched.foreign_calls", value_whole(totals->blocks[EVT_STOP_FOREIGN]));
    results_metric(out, metrics, "sched.wakeups", value_whole(totals->wakeups));
    results_metric(out, metrics, "sched.migrations", value_whole(totals->migrations));
    uint64_t tasks = model->kind_counts[EVT_KIND_task_create];
    results_metric(out, metrics, "sched.tasks", value_if(tasks > 0, value_whole(tasks)));
}

static void report_waits(const struct totals *totals, struct results *out)
{
    struct histogram all = { 0 };
    histogram_merge(&all, &totals->queue_waits[0]);
    histogram_merge(&all, &totals->queue_waits[1]);
    struct table *waits = results_distributions(out);
    results_distribution(waits, metrics, "sched.runqueue_wait", "run-queue wait", &all);
    results_distribution(waits, metrics, "sched.wakeup_latency", "wake-up latency", &totals->queue_waits[1]);
    histogram_release(&all);

    struct table *stops = results_table(out, "stops", NULL, stop_columns);
    for (unsigned reason = 0; reason < EVT_STOP_LIMIT; reason++)
        if (totals->blocks[reason] > 0 || totals->blocked_ns[reason] > 0)
            TABLE_ADD(stops, value_string(words_reason(reason)), value_whole(totals->blocks[reason]),
                      value_if(is_a_wait(reason), value_whole(totals->blocked_ns[reason])));
    table_sort(stops, 1, 0);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    (void)state;
    bool has_sched = model->classes & EVT_CLASS_SCHED;
    results_heading(out, "Scheduler");
    if (has_sched)
        report_threads(model, out);
    report_caps(model, has_sched, out);
    if (model->selection.threads)
        results_note(
            out, "the capabilities' rows and the collections cover all threads, not only those selected.");
    if (has_sched)
        report_waits(&model->totals, out);
}

const struct analysis sched_analysis = { .metrics = metrics, .finish = finish };
