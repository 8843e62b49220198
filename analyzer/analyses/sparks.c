/* The fates of sparks: from the capabilities' counters where the log has them, else from one event a spark.
 */
#include "analyses/stats.h"
#include "results/results.h"

static const struct metric_spec metrics[] = {
    { "spark.created", UNIT_COUNT, WORSE_NEITHER, "created", "Sparks put in a pool" },
    { "spark.dud", UNIT_COUNT, WORSE_HIGHER, "dud", "Sparks of values that were evaluated already" },
    { "spark.overflowed", UNIT_COUNT, WORSE_HIGHER, "overflowed", "Sparks for which the pool had no room" },
    { "spark.converted", UNIT_COUNT, WORSE_NEITHER, "converted", "Sparks that ran" },
    { "spark.collected", UNIT_COUNT, WORSE_HIGHER, "collected", "Sparks that the collector found unneeded" },
    { "spark.fizzled", UNIT_COUNT, WORSE_HIGHER, "fizzled",
      "Sparks whose value another thread evaluated first" },
    { "spark.total", UNIT_COUNT, WORSE_NEITHER, "in all", "Created, dud and overflowed sparks" },
    { "spark.steals", UNIT_COUNT, WORSE_NEITHER, "stolen", "Sparks that ran on another capability" },
    { NULL },
};

/* In the order of the counters' fields and of the first metrics. */
enum fate {
    CREATED,
    DUD,
    OVERFLOWED,
    CONVERTED,
    COLLECTED,
    FIZZLED,
    FATES
};

struct latest {
    bool is_known;
    uint64_t counts[FATES];
};

struct sparks {
    size_t latest_at;
    uint64_t counts[FATES];
};

static void start(void *state, struct model *model, const void *options)
{
    (void)options;
    ((struct sparks *)state)->latest_at = model_reserve_lane(model, sizeof(struct latest));
}

static void on_context(void *state, const struct model *model, const evlog_event *event)
{
    struct latest *latest =
        MODEL_DATA(struct latest, model_lane_of(model, event), ((struct sparks *)state)->latest_at);
    latest->is_known = true;
    memcpy(latest->counts, event->field, sizeof latest->counts);
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct sparks *sparks = state;
    const struct lane *lane = model_lane_of(model, event);
    const struct latest *latest = MODEL_DATA(struct latest, lane, sparks->latest_at);
    for (int fate = 0; fate < FATES && (latest->is_known || !lane->process->mid_run); fate++)
        sparks->counts[fate] += event->field[fate] - MIN(event->field[fate], latest->counts[fate]);
    on_context(state, model, event);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    const uint64_t *events = model->kind_counts;
    const uint64_t by_events[FATES] = {
        events[EVT_KIND_spark_create],   events[EVT_KIND_spark_dud],
        events[EVT_KIND_spark_overflow], events[EVT_KIND_spark_run] + events[EVT_KIND_spark_steal],
        events[EVT_KIND_spark_collect],  events[EVT_KIND_spark_fizzle]
    };
    if (!(model->classes & EVT_CLASS_SPARK))
        return;
    /* Counters are sampled, so in a window or after a crash the events know better. */
    bool has_events = false;
    for (int fate = 0; fate < FATES; fate++)
        has_events |= by_events[fate] > 0;
    const uint64_t *counts = has_events ? by_events : ((const struct sparks *)state)->counts;
    uint64_t total = counts[CREATED] + counts[DUD] + counts[OVERFLOWED];
    results_heading(out, total > 0 || has_events ? "Sparks" : NULL);
    for (int fate = 0; fate < FATES; fate++)
        results_metric(out, metrics, metrics[fate].name, value_whole(counts[fate]));
    results_metric(out, metrics, "spark.total", value_whole(total));
    results_metric(out, metrics, "spark.steals",
                   value_if(has_events || total == 0, value_whole(events[EVT_KIND_spark_steal])));
}

const struct analysis sparks_analysis = {
    .name = "sparks",
    .state_size = sizeof(struct sparks),
    .metrics = metrics,
    .start = start,
    .kinds = ANALYSIS_KINDS(EVT_KIND_spark_counters),
    .on_event = on_event,
    .on_context = on_context,
    .finish = finish,
};
