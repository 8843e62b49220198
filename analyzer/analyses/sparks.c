/* The fates of sparks: from the capabilities' counters where the log has them, else from one event a spark.
 */
#include "analyses/sparks.h"

#include "analyses/stats.h"
#include "results/results.h"

/* The first ones are in the order of enum spark_fate. */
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

struct latest {
    bool is_known;
    uint64_t counts[SPARK_FATES];
};

struct sparks {
    size_t latest_at;
    uint64_t counted_ns;
    uint64_t counts[SPARK_FATES];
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
    for (int fate = 0; fate < SPARK_FATES && (latest->is_known || !lane->process->mid_run); fate++)
        sparks->counts[fate] += event->field[fate] - MIN(event->field[fate], latest->counts[fate]);
    sparks->counted_ns = model->now_ns;
    on_context(state, model, event);
}

struct spark_fates sparks_so_far(const struct sparks *sparks, const struct model *model)
{
    static const enum spark_fate by_kind[] = { SPARK_CREATED,  SPARK_CONVERTED,  SPARK_CONVERTED,
                                               SPARK_FIZZLED,  SPARK_OVERFLOWED, SPARK_DUD,
                                               SPARK_COLLECTED };
    struct spark_fates fates = { .counted_ns = sparks->counted_ns };
    for (size_t type = 0, count = evlog_type_count(model->reader); type < count; type++) {
        size_t kind = model->type_counts[type] ? evlog_type(model->reader, (uint16_t)type)->kind : 0;
        if (kind < EVT_KIND_spark_create || kind > EVT_KIND_spark_collect)
            continue;
        fates.counts[by_kind[kind - EVT_KIND_spark_create]] += model->type_counts[type];
        fates.from_events = true;
    }
    /* Counters are sampled, so in a window or after a crash the events know better. */
    if (!fates.from_events)
        memcpy(fates.counts, sparks->counts, sizeof fates.counts);
    return fates;
}

static void finish(void *state, const struct model *model, struct results *out)
{
    if (!(model->classes & EVT_CLASS_SPARK))
        return;
    struct spark_fates fates = sparks_so_far(state, model);
    uint64_t total = sparks_total(&fates);
    results_heading(out, total > 0 || fates.from_events ? "Sparks" : NULL);
    for (int fate = 0; fate < SPARK_FATES; fate++)
        results_metric(out, metrics, metrics[fate].name, value_whole(fates.counts[fate]));
    results_metric(out, metrics, "spark.total", value_whole(total));
    results_metric(
        out, metrics, "spark.steals",
        value_if(fates.from_events || total == 0, value_whole(model->kind_counts[EVT_KIND_spark_steal])));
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

const struct sparks *sparks_watch(struct model *model)
{
    static struct analysis silent;
    silent = sparks_analysis;
    silent.finish = NULL;
    return model_watch(model, &silent, NULL);
}
