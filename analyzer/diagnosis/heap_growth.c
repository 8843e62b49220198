/* The live heap keeps rising. One that rises and then holds its level is merely large. */
#include "diagnosis/rule.h"

enum {
    KEPT_SAMPLES = 128,
    LEAST_SAMPLES = 3,
    LEAST_GROWTH = 2 << 20 /* bytes */
};

struct sample {
    uint64_t time_ns;
    uint64_t live;
};

/* Evenly thinned samples, which always end with the latest two. */
struct trend {
    struct sample samples[KEPT_SAMPLES + 2];
    size_t kept;
    uint64_t seen;
    unsigned thinnings;
    struct sample latest[2];
    uint64_t paused_ns; /* by the collections that measured them */
};

struct heap_growth {
    struct trend **trends; /* by process; NULL until it has a sample */
    size_t count;
};

static void start(void *state, struct model *model)
{
    struct heap_growth *rule = state;
    rule->count = model->processes->len;
    rule->trends = g_new0(struct trend *, rule->count);
}

static void keep(struct trend *trend, struct sample sample)
{
    if (trend->kept == KEPT_SAMPLES) {
        trend->kept /= 2;
        trend->thinnings++;
        for (size_t i = 0; i < trend->kept; i++)
            trend->samples[i] = trend->samples[2 * i];
    }
    trend->samples[trend->kept++] = sample;
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    if (event->kind != EVT_KIND_heap_live)
        return;
    struct trend **slot = &((struct heap_growth *)state)->trends[model_lane_of(model, event)->process->index];
    struct trend *trend = *slot = *slot ? *slot : g_new0(struct trend, 1);
    if (trend->seen >= 2 && (trend->seen - 2) % (UINT64_C(1) << trend->thinnings) == 0)
        keep(trend, trend->latest[0]);
    trend->seen++;
    trend->latest[0] = trend->latest[1];
    trend->latest[1] =
        (struct sample){ model->now_ns - model->begin_ns, EVLOG_FIELDS(event, heap_live)->bytes };
}

static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    (void)model;
    struct trend *trend = ((struct heap_growth *)state)->trends[collection->leader->process->index];
    if (trend && collection->has_live)
        trend->paused_ns += collection->end_ns - collection->begin_ns;
}

/* The first sample near the peak, if the heap was still growing then and never settled there; or NULL. */
static const struct sample *find_summit(const struct trend *trend, uint64_t elapsed_ns)
{
    const struct sample *first = trend->samples;
    const struct sample *end = first + trend->kept;
    uint64_t peak = 0;
    for (const struct sample *sample = first; sample < end; sample++)
        peak = MAX(peak, sample->live);
    const struct sample *summit = first;
    while (summit->live < peak - peak / 50)
        summit++;
    /* Collections come further apart as a heap grows, so the last may be well before the end. */
    if (summit - first + 1 < LEAST_SAMPLES || summit->time_ns < elapsed_ns / 4)
        return NULL;

    uint64_t early_most = first->live;
    uint64_t late_least = summit->live;
    for (const struct sample *sample = first; sample < end; sample++) {
        if (sample->time_ns <= summit->time_ns / 5 * 2)
            early_most = MAX(early_most, sample->live);
        else if (sample < summit && sample->time_ns >= summit->time_ns / 4 * 3)
            late_least = MIN(late_least, sample->live);
        else if (sample > summit && sample->live >= peak / 4 * 3 &&
                 sample->time_ns - summit->time_ns >= MIN(summit->time_ns / 3, elapsed_ns / 6))
            return NULL;
    }
    bool rose = late_least > early_most + early_most / 10 && summit->live >= early_most + LEAST_GROWTH;
    return rose ? summit : NULL;
}

static const char *advise(enum runtime runtime)
{
    return runtime == RUNTIME_GHC
               ? "If the program need not keep this data, it leaks. Run with +RTS -hT -l and see which band "
                 "grows "
                 "in 'evtrace heap'. Growing THUNK bands call for strict folds, fields or containers."
           : runtime == RUNTIME_RUBY ? "If the program need not keep this data, it leaks. Record with "
                                       "+trace=default,alloc to see where "
                                       "the objects that survive are made."
                                     : "If the program need not keep this data, it leaks. Look for a cache, "
                                       "queue or list that is only "
                                       "ever added to.";
}

static void report(struct inquest *inquest, const struct process *process, const struct trend *trend,
                   const struct sample *summit)
{
    const struct model *model = inquest->model;
    const struct sample *first = trend->samples;
    uint64_t growth = summit->live - first->live;
    uint64_t took_ns = summit->time_ns - first->time_ns;
    struct finding *finding = finding_add(inquest, "heap-growth", NULL);
    /* A major collection's work follows what is live. */
    finding->lost_ns = (uint64_t)((double)trend->paused_ns * (double)growth / (double)summit->live);
    finding->command = "heap";
    finding_frame(finding, model, model->begin_ns + first->time_ns, model->begin_ns + summit->time_ns);
    g_autofree char *whose = g_strdup_printf(" of process %u", process->index);
    finding->sentence = g_strdup_printf("The live heap%s grew from %s to %s in %s, and never levelled off.",
                                        model->processes->len > 1 ? whose : "", units_bytes(first->live).text,
                                        units_bytes(summit->live).text, units_ns(took_ns).text);
    finding_figure(finding, "first_live_bytes", "live at first", UNIT_BYTES, value_whole(first->live));
    finding_figure(finding, "peak_live_bytes", "live at the peak", UNIT_BYTES, value_whole(summit->live));
    finding_figure(finding, "growth_rate", "growth", UNIT_BYTES_PER_S,
                   value_whole((uint64_t)MIN(1e9 * (double)growth / (double)MAX(took_ns, 1), 1e18)));
    finding_figure(finding, "samples", "measurements", UNIT_COUNT, value_whole(trend->seen));
    finding->advice = g_strdup(advise(process->runtime));
}

/* Of several processes, the one whose heap grew the largest speaks for all. */
static void conclude(void *state, struct inquest *inquest)
{
    const struct heap_growth *rule = state;
    const struct sample *highest = NULL;
    size_t worst = 0;
    for (size_t i = 0; i < rule->count; i++) {
        struct trend *trend = rule->trends[i];
        if (!trend || trend->seen < LEAST_SAMPLES)
            continue;
        trend->samples[trend->kept++] = trend->latest[0];
        trend->samples[trend->kept++] = trend->latest[1];
        const struct sample *summit = find_summit(trend, inquest->elapsed_ns);
        if (summit && (!highest || summit->live > highest->live)) {
            highest = summit;
            worst = i;
        }
    }
    if (highest)
        report(inquest, inquest->model->processes->pdata[worst], rule->trends[worst], highest);
}

static void release(void *state)
{
    struct heap_growth *rule = state;
    for (size_t i = 0; i < rule->count; i++)
        g_free(rule->trends[i]);
    g_free(rule->trends);
}

const struct rule heap_growth_rule = {
    .state_size = sizeof(struct heap_growth),
    .start = start,
    .kinds = ANALYSIS_KINDS(EVT_KIND_heap_live),
    .on_event = on_event,
    .on_collection = on_collection,
    .conclude = conclude,
    .release = release,
};
