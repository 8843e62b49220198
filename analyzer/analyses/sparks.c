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

struct sparks {
    size_t latest_at;
    uint64_t counted_ns;
    uint64_t counts[SPARK_FATES];
};

static void start(void *state, struct model *model, const void *options)
{
    (void)options;
    ((struct sparks *)state)->latest_at = model_reserve_lane(model, sizeof(struct spark_counters));
}

struct spark_fates spark_counters_advance(struct spark_counters *latest, const struct lane *lane,
                                          const evlog_event *event)
{
    struct spark_fates more = { 0 };
    for (int fate = 0; fate < SPARK_FATES && (latest->is_known || !lane->process->mid_run); fate++)
        more.counts[fate] = event->field[fate] - MIN(event->field[fate], latest->counts[fate]);
    latest->is_known = true;
    memcpy(latest->counts, event->field, sizeof latest->counts);
    return more;
}

enum spark_fate spark_fate_of(enum evt_kind kind)
{
    static const enum spark_fate by_kind[] = { SPARK_CREATED,  SPARK_CONVERTED,  SPARK_CONVERTED,
                                               SPARK_FIZZLED,  SPARK_OVERFLOWED, SPARK_DUD,
                                               SPARK_COLLECTED };
    return kind >= EVT_KIND_spark_create && kind <= EVT_KIND_spark_collect
               ? by_kind[kind - EVT_KIND_spark_create]
               : SPARK_FATES;
}

static struct spark_fates advance(const struct sparks *sparks, const struct model *model,
                                  const evlog_event *event)
{
    const struct lane *lane = model_lane_of(model, event);
    return spark_counters_advance(MODEL_DATA(struct spark_counters, lane, sparks->latest_at), lane, event);
}

static void on_context(void *state, const struct model *model, const evlog_event *event)
{
    advance(state, model, event);
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct sparks *sparks = state;
    struct spark_fates more = advance(sparks, model, event);
    for (int fate = 0; fate < SPARK_FATES; fate++)
        sparks->counts[fate] += more.counts[fate];
    sparks->counted_ns = model->now_ns;
}

struct spark_fates sparks_so_far(const struct sparks *sparks, const struct model *model)
{
    struct spark_fates fates = { .counted_ns = sparks->counted_ns };
    for (size_t type = 0, count = evlog_type_count(model->reader); type < count; type++) {
        enum spark_fate fate = model->type_counts[type]
                                   ? spark_fate_of(evlog_type(model->reader, (uint16_t)type)->kind)
                                   : SPARK_FATES;
        if (fate == SPARK_FATES)
            continue;
        fates.counts[fate] += model->type_counts[type];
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
