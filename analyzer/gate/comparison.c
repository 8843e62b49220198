#include "gate/comparison.h"

#include "gate/load.h"
#include "gate/significance.h"

#include <math.h>

/* The chance that a comparison of unchanged code finds any regression. */
static const double family_level = 0.01;
static const double notable_level = 0.05;
/* A slowdown that the runs must be steady enough to rule out before "no change" is said. */
static const double unnoticed_limit = 0.25;
/* How closely a count must repeat to be believed on a busy machine. */
static const double repeat_limit = 0.05;
/* Something that causes a slowdown grows at least about as much as elapsed time. */
static const double cause_limit = 0.8;

enum {
    ENOUGH_RUNS = 3,
    /* Without enough runs nothing shows how much a metric varies, so more is assumed. */
    BLIND_PRIOR_FACTOR = 3
};

enum kind {
    KIND_WORK,  /* follows from the program alone */
    KIND_COUNT, /* also follows from how threads interleave */
    KIND_PEAK,  /* moves in steps */
    KIND_TIME,
    KIND_PART, /* a part of the time */
    KIND_TAIL  /* hangs on a few moments */
};

static const struct {
    double prior_deviation;
    double threshold;
} kinds[] = {
    [KIND_WORK] = { 0.01, 0.05 }, [KIND_COUNT] = { 0.05, 0.10 }, [KIND_PEAK] = { 0.10, 0.25 },
    [KIND_TIME] = { 0.04, 0.10 }, [KIND_PART] = { 0.15, 0.25 },  [KIND_TAIL] = { 0.40, 1.00 },
};

/* Those judged unless the user chooses, with causes before their effects. */
static const struct policy {
    const char *metric;
    enum kind kind;
} policies[] = {
    { "gc.allocated_bytes", KIND_WORK },   { "gc.collections", KIND_COUNT },
    { "sched.parallelism", KIND_TIME },    { "sched.blocks", KIND_COUNT },
    { "sched.foreign_calls", KIND_COUNT }, { "spark.overflowed", KIND_COUNT },
    { "spark.dud", KIND_COUNT },           { "gc.max_live_bytes", KIND_PEAK },
    { "gc.max_heap_bytes", KIND_PEAK },    { "gc.copied_bytes", KIND_PEAK },
    { "sched.running_ns", KIND_TIME },     { "sched.steady_running_ns", KIND_TIME },
    { "sched.switches", KIND_COUNT },      { "gc.pause.total_ns", KIND_PART },
    { "gc.sync.total_ns", KIND_PART },     { "gc.pause.max_ns", KIND_TAIL },
    { "gc.sync.max_ns", KIND_TAIL },       { "sched.starvation.max_ns", KIND_TAIL },
    { "span.p50_ns", KIND_PART },          { "span.p99_ns", KIND_TAIL },
    { "time.elapsed_ns", KIND_TIME },
};

/* A change, with what it takes to judge it. */
struct trial {
    struct change change;
    size_t rank; /* in policies, or past them */
    enum kind kind;
    bool is_judged;
    bool is_worse;
    bool is_large;
    bool has_enough_runs;
    bool repeats;
    bool could_hide_a_slowdown;
    bool explains; /* is large enough beside the change in elapsed time to be its cause */
};

struct judging {
    const struct runs *base;
    const struct runs *fresh;
    const struct comparison_options *options;
    double elapsed_ns; /* of the base */
    struct load load;
};

static bool is(const struct trial *trial, const char *metric)
{
    return strcmp(trial->change.metric->spec->name, metric) == 0;
}

static bool is_steady_time(const struct trial *trial)
{
    return is(trial, "sched.steady_running_ns");
}

static bool is_overall_time(const struct trial *trial)
{
    return is(trial, "time.elapsed_ns") || is(trial, "sched.running_ns");
}

bool comparison_names(const GPtrArray *patterns, const struct metric *metric)
{
    for (guint i = 0; patterns && i < patterns->len; i++) {
        g_autofree char *pattern = g_ascii_strdown(patterns->pdata[i], -1);
        if (name_matches(pattern, metric->spec->name))
            return true;
    }
    return false;
}

static void classify(struct trial *trial, const struct comparison_options *options)
{
    const struct metric *metric = trial->change.metric;
    const char *name = metric->spec->name;
    while (trial->rank < G_N_ELEMENTS(policies) && !is(trial, policies[trial->rank].metric))
        trial->rank++;
    bool is_usual = trial->rank < G_N_ELEMENTS(policies);
    if (is_usual)
        trial->kind = policies[trial->rank].kind;
    else if (metric->spec->unit == UNIT_COUNT || metric->spec->unit == UNIT_BYTES)
        trial->kind = strstr(name, "max_") ? KIND_PEAK : KIND_COUNT;
    else
        trial->kind = strstr(name, "max_") || strstr(name, ".p9") ? KIND_TAIL : KIND_TIME;
    trial->is_judged = (options->only ? comparison_names(options->only, metric) : is_usual) &&
                       !comparison_names(options->ignored, metric);
}

/* The least difference that matters. It is also added before taking logarithms, which tames small values. */
static double floor_of(const struct trial *trial, const struct judging *judging)
{
    const struct metric *metric = trial->change.metric;
    if (metric->spec->unit == UNIT_COUNT)
        return 20;
    if (is(trial, "gc.max_heap_bytes")) /* heaps grow by mebibytes */
        return 4 * 1024 * 1024;
    if (metric->spec->unit == UNIT_BYTES || metric->spec->unit == UNIT_BYTES_PER_S)
        return trial->kind == KIND_WORK ? 64 * 1024 : 1024 * 1024;
    if (metric->spec->unit != UNIT_NS)
        return 0.05;
    /* A threaded GHC program exits on a tick of its 10 ms timer. */
    if (trial->kind == KIND_TAIL || is(trial, "time.elapsed_ns"))
        return 11e6;
    if (strstr(metric->spec->name, ".p50"))
        return 20e3;
    return fmax(1e6, judging->elapsed_ns * (trial->kind == KIND_PART ? 0.05 : 0.01));
}

/* Returns the width of their range. */
static double take_logarithms(const struct trend *trend, double floor, double *out)
{
    double least = INFINITY;
    double most = -INFINITY;
    for (guint i = 0; i < trend->values->len; i++) {
        out[i] = log(g_array_index(trend->values, double, i) + floor);
        least = fmin(least, out[i]);
        most = fmax(most, out[i]);
    }
    return most - least;
}

static void test(struct trial *trial, const struct judging *judging, const struct trend *base,
                 const struct trend *fresh)
{
    struct change *change = &trial->change;
    double floor = floor_of(trial, judging);
    g_autofree double *logarithms = g_new(double, base->values->len + fresh->values->len);
    struct sample first = { logarithms, base->values->len };
    struct sample second = { logarithms + first.count, fresh->values->len };
    double range = fmax(take_logarithms(base, floor, logarithms),
                        take_logarithms(fresh, floor, logarithms + first.count));
    bool is_blind = MAX(first.count, second.count) < ENOUGH_RUNS && trial->kind != KIND_WORK;
    struct difference difference = significance_difference(
        first, second, kinds[trial->kind].prior_deviation * (is_blind ? BLIND_PRIOR_FACTOR : 1));
    double threshold =
        judging->options->threshold >= 0 ? judging->options->threshold : kinds[trial->kind].threshold;

    change->size = log((change->fresh + floor) / (change->base + floor));
    trial->is_worse = (change->size > 0) != (change->metric->spec->worse == WORSE_LOWER);
    trial->is_large = fabs(change->fresh - change->base) >= floor &&
                      fmax(change->fresh, change->base) > (1 + threshold) * fmin(change->fresh, change->base);
    trial->has_enough_runs = MIN(first.count, second.count) >= ENOUGH_RUNS;
    trial->repeats = range <= fmax(repeat_limit, fabs(change->size) / 10) &&
                     (trial->kind == KIND_WORK || trial->has_enough_runs);
    /* A metric that is the same in every run is no test, and so does not weaken the others. */
    if (range > 0 || change->size != 0)
        change->p_value = significance_tail(
            (change->size < 0 ? -1 : 1) * difference.mean / difference.standard_error, difference.degrees);
    change->is_notable = trial->is_large && change->p_value < notable_level;
    trial->could_hide_a_slowdown =
        is_overall_time(trial) && !is_blind && range > 0 &&
        significance_tail((log1p(fmax(unnoticed_limit, threshold)) - difference.mean) /
                              difference.standard_error,
                          difference.degrees) > notable_level;
}

static struct trial make_trial(const struct judging *judging, const struct trend *either)
{
    const struct trend *base = runs_find(judging->base, either->metric, either->name);
    const struct trend *fresh = runs_find(judging->fresh, either->metric, either->name);
    struct trial trial = {
        .change = { either->metric, either->name, runs_median(judging->base, either->metric, either->name),
                    runs_median(judging->fresh, either->metric, either->name), .p_value = NAN }
    };
    classify(&trial, judging->options);
    if (base && fresh)
        test(&trial, judging, base, fresh);
    /* Names come and go, and some metrics are missing from a run that is too short or too uneven. */
    else if (either->metric->subject != SUBJECT_RUN ||
             ((trial.kind == KIND_PEAK || is_steady_time(&trial)) && !judging->options->only))
        trial.is_judged = false;
    return trial;
}

static bool load_could_explain(const struct trial *trial, const struct load *load)
{
    if (trial->kind == KIND_PEAK) /* it repeats only because it moves in steps */
        return load->disturbance && (!trial->repeats || fabs(trial->change.size) < G_LN2);
    if (trial->kind < KIND_TIME)
        return load->disturbance && !trial->repeats;
    if (is_steady_time(trial))
        return (trial->is_worse ? load->only_base_was_quiet : load->only_new_was_quiet) || load->is_stalled;
    return (load->disturbance && !(trial->is_worse && load->spared_the_new)) ||
           (load->is_spiky && !trial->repeats);
}

/* Why a change that passed the test is still not believed, or NULL. */
static const char *doubt_about(const struct trial *trial, const struct judging *judging)
{
    if (load_could_explain(trial, &judging->load))
        return "the machine was busy";
    return trial->kind >= KIND_TIME && !trial->has_enough_runs ? "a timing takes three runs a side to confirm"
                                                               : NULL;
}

static void decide(struct trial *trial, const struct judging *judging)
{
    struct change *change = &trial->change;
    const char *doubt = doubt_about(trial, judging);
    bool is_proven = trial->is_large && change->p_value <= family_level;
    bool is_suspect = trial->is_worse && (is_overall_time(trial) || trial->kind == KIND_WORK
                                              ? trial->is_large
                                              : change->is_notable && trial->kind != KIND_TAIL);
    if (isnan(change->base) || isnan(change->fresh))
        change->doubt = "only one side has it";
    else if (is_proven && !doubt)
        change->finding = trial->is_worse ? FINDING_REGRESSION : FINDING_IMPROVEMENT;
    else if (is_suspect || (is_proven && (trial->is_worse || judging->load.disturbance)))
        change->doubt = doubt ? doubt : "the runs vary too much, or are too few, to confirm it";
    else if (trial->could_hide_a_slowdown)
        change->doubt = "the runs vary enough to hide a large slowdown";
    else
        change->finding = FINDING_NO_CHANGE;
    if (change->doubt)
        change->finding = FINDING_TOO_NOISY;
    change->is_unconfirmed = change->finding == FINDING_NO_CHANGE && trial->is_large && !trial->is_worse;
}

static size_t adjust_p_values(struct trial *trials, size_t count)
{
    g_autofree double *p_values = g_new0(double, count + 1);
    size_t tests = 0;
    for (size_t i = 0; i < count; i++)
        if (trials[i].is_judged && !isnan(trials[i].change.p_value))
            p_values[tests++] = trials[i].change.p_value;
    significance_adjust(p_values, tests);
    for (size_t i = 0, at = 0; i < count; i++)
        if (trials[i].is_judged && !isnan(trials[i].change.p_value))
            trials[i].change.p_value = p_values[at++];
    return tests;
}

static int compare_trials(const void *left, const void *right)
{
    const struct trial *a = left;
    const struct trial *b = right;
    if (a->change.finding != b->change.finding)
        return (int)b->change.finding - (int)a->change.finding;
    return a->explains != b->explains ? b->explains - a->explains : (int)a->rank - (int)b->rank;
}

static struct trial find_trial(const struct trial *trials, size_t count, const char *metric)
{
    for (size_t i = 0; i < count; i++)
        if (is(&trials[i], metric))
            return trials[i];
    return (struct trial){ 0 };
}

/* Parallelism also falls when parallel work gets cheaper, and steady time also rises when long turns are
 * split. */
static bool is_without_effect(const struct trial *trial, const struct trial *elapsed,
                              const struct trial *running)
{
    if (is(trial, "sched.parallelism"))
        return !elapsed->is_large || elapsed->is_worse != trial->is_worse;
    bool is_hidden_by_load = !running->repeats && fabs(trial->change.size) < G_LN2;
    return is_steady_time(trial) && !is_hidden_by_load && running->change.size / trial->change.size < 0.25;
}

static void decide_all(struct trial *trials, size_t count, const struct judging *judging)
{
    struct trial elapsed = find_trial(trials, count, "time.elapsed_ns");
    struct trial running = find_trial(trials, count, "sched.running_ns");
    for (struct trial *trial = trials; trial < trials + count; trial++) {
        double least_size = cause_limit * fabs(elapsed.change.size) / (trial->kind == KIND_WORK ? 2 : 1);
        trial->explains = fabs(trial->change.size) >= least_size;
        if (trial->is_large && !judging->options->only && is_without_effect(trial, &elapsed, &running))
            trial->is_large = trial->change.is_notable = false;
        if (trial->is_judged)
            decide(trial, judging);
    }
}

struct comparison compare_runs(const struct runs *base, const struct runs *fresh,
                               const struct comparison_options *options)
{
    struct judging judging = { base, fresh, options, runs_median(base, catalogue_find("time.elapsed_ns"), ""),
                               load_assess(base, fresh) };
    g_autoptr(GArray) trials = g_array_new(false, false, sizeof(struct trial));
    for (guint i = 0; i < base->trends->len + fresh->trends->len; i++) {
        bool is_base = i < base->trends->len;
        const struct trend *trend =
            is_base ? base->trends->pdata[i] : fresh->trends->pdata[i - base->trends->len];
        if (!is_base && runs_find(base, trend->metric, trend->name))
            continue;
        struct trial trial = make_trial(&judging, trend);
        g_array_append_val(trials, trial);
    }
    struct trial *all = (struct trial *)(void *)trials->data;
    struct comparison comparison = { g_array_new(false, false, sizeof(struct change)),
                                     adjust_p_values(all, trials->len), judging.load.disturbance };
    decide_all(all, trials->len, &judging);
    g_array_sort(trials, compare_trials);
    for (guint i = 0; i < trials->len; i++)
        g_array_append_val(comparison.changes, all[i].change);
    return comparison;
}
