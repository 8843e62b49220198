#include "analyses/gauges.h"

#define SIGN_BIT (UINT64_C(1) << 63)

struct latest {
    struct spark_counters counters;
    uint64_t remaining;
};

static struct gauge gauge_make(const struct gauges *gauges, const struct model *model)
{
    struct series most = series_make(SERIES_MAX, model->begin_ns, gauges->buckets);
    return (struct gauge){ .lowest = most,
                           .highest = most,
                           .last = series_make(SERIES_LAST, model->begin_ns, gauges->buckets) };
}

static void gauge_set(struct gauge *gauge, uint64_t time_ns, uint64_t value)
{
    uint64_t ordered = CLAMP(value ^ SIGN_BIT, 1, UINT64_MAX - 1);
    series_add(&gauge->lowest, time_ns, ~ordered);
    series_add(&gauge->highest, time_ns, ordered);
    series_add(&gauge->last, time_ns, ordered);
}

static double signed_value(uint64_t ordered)
{
    return (double)(int64_t)(ordered ^ SIGN_BIT);
}

static size_t first_bucket_from(const struct series *series, uint64_t time_ns)
{
    uint64_t since_ns = time_ns - series->origin_ns;
    return since_ns ? MIN(((since_ns - 1) >> series->shift) + 1, series->count) : 0;
}

bool gauge_over(const struct gauge *gauge, uint64_t begin_ns, uint64_t end_ns, struct gauge_range *out)
{
    uint64_t lowest = 0;
    uint64_t highest = 0;
    uint64_t last = 0;
    size_t end = gauge->last.buckets ? first_bucket_from(&gauge->last, end_ns) : 0;
    for (size_t i = first_bucket_from(&gauge->last, begin_ns); i < end; i++) {
        lowest = MAX(lowest, gauge->lowest.buckets[i]);
        highest = MAX(highest, gauge->highest.buckets[i]);
        last = gauge->last.buckets[i] ? gauge->last.buckets[i] : last;
    }
    *out = (struct gauge_range){ signed_value(~lowest), signed_value(highest), signed_value(last) };
    return last != 0;
}

static void gauge_release(struct gauge *gauge)
{
    series_release(&gauge->lowest);
    series_release(&gauge->highest);
    series_release(&gauge->last);
}

static void start(void *state, struct model *model, const void *options)
{
    struct gauges *gauges = state;
    gauges->buckets = *(const size_t *)options;
    gauges->latest_at = model_reserve_lane(model, sizeof(struct latest));
}

static void on_begin(void *state, const struct model *model)
{
    struct gauges *gauges = state;
    gauges->pool = gauge_make(gauges, model);
    for (int fate = 0; fate < SPARK_FATES; fate++)
        gauges->from_events[fate] = gauges->from_counters[fate] =
            series_make(SERIES_SUM, model->begin_ns, gauges->buckets);
}

static void set_counter(struct gauges *gauges, const struct model *model, const evlog_event *event)
{
    const struct name *name = model_symbol_name(model, EVLOG_FIELDS(event, user_counter)->name);
    const struct process *process = model_lane_of(model, event)->process;
    size_t i = 0;
    while (i < gauges->counter_count &&
           (gauges->counters[i].name != name || gauges->counters[i].process != process))
        i++;
    if (i == GAUGES_MAX_COUNTERS) {
        gauges->has_more_counters = true;
        return;
    }
    if (i == gauges->counter_count) {
        gauges->counters[gauges->counter_count++] = gauge_make(gauges, model);
        gauges->counters[i].name = name;
        gauges->counters[i].process = process;
    }
    gauge_set(&gauges->counters[i], model->now_ns, EVLOG_FIELDS(event, user_counter)->value);
}

static struct spark_fates advance(struct gauges *gauges, const struct lane *lane, const evlog_event *event)
{
    struct latest *latest = MODEL_DATA(struct latest, lane, gauges->latest_at);
    gauges->pooled += EVLOG_FIELDS(event, spark_counters)->remaining - latest->remaining;
    latest->remaining = EVLOG_FIELDS(event, spark_counters)->remaining;
    return spark_counters_advance(&latest->counters, lane, event);
}

static void on_context(void *state, const struct model *model, const evlog_event *event)
{
    if (event->kind == EVT_KIND_spark_counters && model_lane_of(model, event)->selected)
        advance(state, model_lane_of(model, event), event);
}

static void add_spark_counters(struct gauges *gauges, const struct model *model, const evlog_event *event)
{
    struct spark_fates more = advance(gauges, model_lane_of(model, event), event);
    for (int fate = 0; fate < SPARK_FATES; fate++)
        if (more.counts[fate] > 0)
            series_add(&gauges->from_counters[fate], model->now_ns, more.counts[fate]);
    gauge_set(&gauges->pool, model->now_ns, gauges->pooled);
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct gauges *gauges = state;
    if (event->kind == EVT_KIND_user_counter)
        set_counter(gauges, model, event);
    else if (event->kind == EVT_KIND_spark_counters)
        add_spark_counters(gauges, model, event);
    else
        series_add(&gauges->from_events[spark_fate_of(event->kind)], model->now_ns, 1);
}

/* As in `stats`, events count where there are any, since counters are only sampled. */
static void finish(void *state, const struct model *model, struct results *out)
{
    (void)model;
    (void)out;
    struct gauges *gauges = state;
    gauges->spark_fates = gauges->from_counters;
    for (int fate = 0; fate < SPARK_FATES; fate++)
        if (gauges->from_events[fate].buckets)
            gauges->spark_fates = gauges->from_events;
}

static void release(void *state)
{
    struct gauges *gauges = state;
    gauge_release(&gauges->pool);
    for (size_t i = 0; i < gauges->counter_count; i++)
        gauge_release(&gauges->counters[i]);
    for (int fate = 0; fate < SPARK_FATES; fate++) {
        series_release(&gauges->from_events[fate]);
        series_release(&gauges->from_counters[fate]);
    }
}

const struct analysis gauges_analysis = {
    .state_size = sizeof(struct gauges),
    .start = start,
    .on_begin = on_begin,
    .kinds = ANALYSIS_KINDS(EVT_KIND_user_counter, EVT_KIND_spark_counters, EVT_KIND_spark_create,
                            EVT_KIND_spark_dud, EVT_KIND_spark_overflow, EVT_KIND_spark_run,
                            EVT_KIND_spark_steal, EVT_KIND_spark_collect, EVT_KIND_spark_fizzle),
    .on_event = on_event,
    .on_context = on_context,
    .finish = finish,
    .release = release,
};
