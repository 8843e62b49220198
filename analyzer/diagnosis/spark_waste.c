/* Most sparks never run. That costs the time to make them, and any capabilities that they failed to feed. */
#include "analyses/sparks.h"
#include "diagnosis/rule.h"

#define SHARE 0.1

enum {
    /* A log does not time a spark. This is about what a thunk and a push onto the pool take. */
    SPARK_COST_NS = 5,
    LEAST_SPARKS = 8,
    MANY_SPARKS = 10000,
    FINE_GRAIN_NS = 1000,
    LOOK_EVERY = 4 /* samples */
};

struct spark_waste {
    const struct sparks *sparks;
    uint64_t samples;
    uint64_t made;
    uint64_t looked_ns;
    struct series making;
    struct series hungry; /* every capability, while sparks were being made or their work was left over */
};

static void start(void *state, struct model *model)
{
    ((struct spark_waste *)state)->sparks = sparks_watch(model);
}

static void on_begin(void *state, const struct model *model)
{
    struct spark_waste *rule = state;
    rule->making = rule->hungry = loss_series(model);
    rule->looked_ns = model->begin_ns;
}

/* Work whose sparks were thrown away is done later, by whoever needs it. */
static bool has_dropped_work(const struct spark_fates *fates)
{
    uint64_t half = sparks_total(fates) / 2;
    return fates->counts[SPARK_OVERFLOWED] > half ||
           (fates->counts[SPARK_COLLECTED] > half && fates->counts[SPARK_CONVERTED] < LEAST_SPARKS);
}

static void look(void *state, const struct model *model)
{
    struct spark_waste *rule = state;
    struct spark_fates fates = sparks_so_far(rule->sparks, model);
    uint64_t made = sparks_total(&fates);
    /* Counters tell of sparks only when they are next written. */
    uint64_t known_ns = fates.from_events ? model->now_ns : MAX(fates.counted_ns, rule->looked_ns);
    if (made > rule->made)
        series_share(&rule->making, rule->looked_ns, known_ns, (made - rule->made) * SPARK_COST_NS);
    if (made > rule->made || has_dropped_work(&fates))
        series_spread(&rule->hungry, rule->looked_ns, known_ns, model->lanes->len);
    rule->made = made;
    rule->looked_ns = known_ns;
}

static void on_sample(void *state, const struct model *model, uint64_t from_ns)
{
    (void)from_ns;
    if (++((struct spark_waste *)state)->samples % LOOK_EVERY == 0)
        look(state, model);
}

static const char *advise(const uint64_t *counts, uint64_t wasted, bool is_fine, bool is_ghc)
{
    if (counts[SPARK_DUD] > wasted / 2)
        return "These sparks are of values that were evaluated already. Spark the work before anything "
               "forces it.";
    if (is_fine || counts[SPARK_OVERFLOWED] > wasted / 2)
        return is_ghc
                   ? "Make fewer, larger sparks: stop sparking below a depth or size, or use parListChunk or "
                     "parBuffer. If they fizzle, do other work (pseq) before needing a sparked value."
                   : "Make fewer, larger sparks: stop sparking below a depth or size, or spark chunks of the "
                     "work.";
    if (counts[SPARK_FIZZLED] > wasted / 2)
        return "The thread that makes these sparks needs their values first. Have it do other work before it "
               "asks for them, so that another capability has time to take them.";
    return "Nothing refers to these sparks by the time of a collection. Spark the very value that is used "
           "later, "
           "and not a copy of the expression.";
}

static void conclude(void *state, struct inquest *inquest)
{
    const struct spark_waste *rule = state;
    struct spark_fates fates = sparks_so_far(rule->sparks, inquest->model);
    const uint64_t *counts = fates.counts;
    uint64_t total = sparks_total(&fates);
    uint64_t wasted = total - MIN(total, counts[SPARK_CONVERTED]);
    if (total < LEAST_SPARKS || wasted <= total / 2)
        return;
    uint64_t running_ns = inquest->model->totals.activity_ns[ACTIVITY_RUNNING];
    double parallelism = MAX(1, value_number(value_ratio(running_ns, inquest->elapsed_ns)));
    struct loss making = loss_from_delays(inquest, &rule->making);
    struct loss hungry = loss_from_idling(inquest, &rule->hungry);
    /* Capabilities go hungry only while some thread has the work. */
    for (size_t slice = 0; slice < SLICES; slice++)
        hungry.ns[slice] *= MIN(1, inquest->running_ns[slice] * SLICES / (double)MAX(inquest->elapsed_ns, 1));
    loss_add(&hungry, &inquest->machine, -1);
    struct loss loss = { 0 };
    loss_add(&loss, &making, (double)wasted / (double)total / parallelism);
    loss_add(&loss, &hungry, (double)wasted / (double)total);
    bool is_fine = total >= MANY_SPARKS && running_ns > 0 && running_ns / total < FINE_GRAIN_NS;
    if (!is_fine && !loss_matters(inquest, &loss, SHARE))
        return;

    struct finding *finding = finding_add(inquest, "spark-waste", &loss);
    loss_claim_idling(inquest, &rule->hungry);
    finding->command = "stats";
    finding->sentence = g_strdup_printf("Only %s of %s sparks ran; the rest were made for nothing.",
                                        units_count(counts[SPARK_CONVERTED]).text, units_count(total).text);
    static const char *const words[SPARK_FATES] = { "created",   "dud",       "overflowed",
                                                    "converted", "collected", "fizzled" };
    for (int fate = 0; fate < SPARK_FATES; fate++)
        finding_figure(finding, words[fate], words[fate], UNIT_COUNT,
                       value_if(counts[fate] || fate == SPARK_CONVERTED, value_whole(counts[fate])));
    finding_figure(finding, "work_per_spark_ns", "running time for each spark", UNIT_NS,
                   value_if(running_ns, value_whole(running_ns / total)));
    finding->advice = g_strdup(advise(counts, wasted, is_fine, inquest->runtime == RUNTIME_GHC));
}

static void release(void *state)
{
    struct spark_waste *rule = state;
    series_release(&rule->making);
    series_release(&rule->hungry);
}

const struct rule spark_waste_rule = {
    .state_size = sizeof(struct spark_waste),
    .start = start,
    .on_begin = on_begin,
    .on_sample = on_sample,
    .on_end = look,
    .conclude = conclude,
    .release = release,
};
