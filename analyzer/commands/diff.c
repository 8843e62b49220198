#include "cli/outfile.h"
#include "gate/baseline.h"
#include "gate/comparison.h"
#include "gate/delivery.h"
#include "gate/exact.h"

#include <math.h>

struct sides {
    GPtrArray *base;
    GPtrArray *fresh;
};

static const char *const selecting_options[] = { "from", "to", "cap", "thread", NULL };
static const char *const judging_options[] = { "threshold", "metric", "ignore", "all", NULL };

static bool refuse_options(const struct request *request, const char *mode, const char *const *names)
{
    for (; *names; names++)
        if (option_given(request, *names))
            return !complain("--%s does not go with %s", *names, mode);
    return true;
}

static bool run_exact(const struct request *request, const struct sides *sides, struct verdict *verdict)
{
    if (!refuse_options(request, "--exact", selecting_options) ||
        !refuse_options(request, "--exact", judging_options))
        return false;
    if (sides->base->len != 1 || baseline_is_one(sides->base->pdata[0]))
        return !complain("--exact takes one golden log as --base");
    for (guint i = 0; i < sides->fresh->len; i++)
        if (!exact_compare(sides->base->pdata[0], sides->fresh->pdata[i], option_given(request, "untimed"),
                           verdict))
            return false;
    static const char *const summaries[] = { [OUTCOME_PASS] = "Identical to",
                                             [OUTCOME_UNSURE] = "Unsure: an incomplete log cannot be held to",
                                             [OUTCOME_FAIL] = "Diverged from" };
    verdict->summary =
        g_strdup_printf("%s %s.", summaries[verdict_outcome(verdict)], (const char *)sides->base->pdata[0]);
    return true;
}

static bool patterns_are_sound(const GPtrArray *patterns)
{
    for (guint i = 0; patterns && i < patterns->len; i++) {
        const GPtrArray one = { &patterns->pdata[i], 1 };
        const struct metric *metric = catalogue();
        while (metric->spec && !comparison_names(&one, metric))
            metric++;
        g_autofree char *refusal = metric->spec ? NULL : catalogue_refusal(patterns->pdata[i]);
        if (refusal)
            return !complain("%s", refusal);
    }
    return true;
}

static bool parse_threshold(const struct request *request, double *threshold)
{
    const char *text = option_text(request, "threshold");
    char *end = NULL;
    *threshold = text ? g_ascii_strtod(text, &end) / 100 : -1;
    return !text || (end > text && strcmp(end, "%") == 0 && isfinite(*threshold) && *threshold >= 0) ||
           !complain("--threshold takes a percentage such as 5%%, not '%s'", text);
}

/* A metric that was asked for by name must not pass by being absent. */
static bool judges_enough(const struct comparison *comparison, const struct comparison_options *options)
{
    const struct change *changes = (const struct change *)(void *)comparison->changes->data;
    for (guint i = 0; options->only && i < options->only->len; i++) {
        const GPtrArray one = { &options->only->pdata[i], 1 };
        guint k = 0;
        while (k < comparison->changes->len && !comparison_names(&one, changes[k].metric))
            k++;
        if (k == comparison->changes->len)
            return !complain("neither side has %s", (const char *)one.pdata[0]);
    }
    return (comparison->changes->len > 0 && changes[0].finding != FINDING_NOT_JUDGED) ||
           !complain("no metric is left to judge");
}

static bool run_statistical(const struct request *request, const struct sides *sides, struct verdict *verdict)
{
    g_autoptr(GPtrArray) only = option_list(request, "metric");
    g_autoptr(GPtrArray) ignored = option_list(request, "ignore");
    struct comparison_options options = { .only = only, .ignored = ignored };
    struct runs *base = runs_create(request);
    struct runs *fresh = runs_create(request);
    bool is_done =
        refuse_options(request, "a comparison that is not --exact", (const char *[]){ "untimed", NULL }) &&
        parse_threshold(request, &options.threshold) && patterns_are_sound(only) &&
        patterns_are_sound(ignored) && runs_load(base, request, sides->base, verdict) &&
        runs_load(fresh, request, sides->fresh, verdict);
    if (is_done) {
        struct comparison comparison = compare_runs(base, fresh, &options);
        if ((is_done = judges_enough(&comparison, &options)))
            comparison_report(&comparison, base, fresh, option_given(request, "all"), verdict);
        g_array_unref(comparison.changes);
    }
    runs_destroy(base);
    runs_destroy(fresh);
    return is_done;
}

static bool write_baseline(const struct request *request, const GPtrArray *paths, FILE *out)
{
    struct runs *runs = runs_create(request);
    struct verdict *verdict = verdict_create("diff");
    bool is_whole = runs_load(runs, request, paths, verdict) &&
                    (verdict->complete || !complain("an incomplete log cannot go into a baseline"));
    if (is_whole)
        baseline_write(out, runs);
    verdict_destroy(verdict);
    runs_destroy(runs);
    return is_whole;
}

static enum status save(const struct request *request, const GPtrArray *paths)
{
    bool is_exact = option_given(request, "exact");
    if (!refuse_options(request, "--save", (const char *[]){ "new", "untimed", "format", "output", NULL }) ||
        !refuse_options(request, "--save", judging_options) ||
        (is_exact && !refuse_options(request, "--exact", selecting_options)))
        return STATUS_USAGE;
    if (paths->len == 0 || (is_exact && paths->len > 1))
        return complain(is_exact ? "--exact --save takes one log"
                                 : "--save needs the logs of the runs to save");
    struct outfile out;
    if (!outfile_open(&out, option_text(request, "save"), paths))
        return STATUS_USAGE;
    bool is_written =
        is_exact ? exact_write_golden(paths->pdata[0], out.file) : write_baseline(request, paths, out.file);
    return outfile_close(&out, is_written) ? STATUS_OK : STATUS_USAGE;
}

static void add_paths(GPtrArray *paths, const GPtrArray *more)
{
    if (more)
        g_ptr_array_extend(paths, (GPtrArray *)more, NULL, NULL);
}

static enum status run(struct request *request)
{
    g_autoptr(GPtrArray) base = g_ptr_array_new();
    g_autoptr(GPtrArray) fresh = g_ptr_array_new();
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    add_paths(base, option_values(request, "base"));
    add_paths(fresh, option_values(request, "new"));
    add_paths(all, base);
    add_paths(all, fresh);
    add_paths(all, request->operands);
    if (option_given(request, "save"))
        return save(request, all);
    if (all->len == 2 && request->operands->len == 2) {
        g_ptr_array_add(base, all->pdata[0]);
        g_ptr_array_add(fresh, all->pdata[1]);
    }
    if (base->len == 0 || fresh->len == 0 || base->len + fresh->len != all->len)
        return complain("diff takes --base LOG... and --new LOG..., or just two logs");
    if (!delivery_is_valid(request))
        return STATUS_USAGE;
    struct verdict *verdict = verdict_create("diff");
    if ((option_given(request, "exact") ? run_exact
                                        : run_statistical)(request, &(struct sides){ base, fresh }, verdict))
        return deliver(request, verdict, all);
    verdict_destroy(verdict);
    return STATUS_USAGE;
}

static const struct option_spec options[] = {
    { "base", 0, "LOG...", "the runs to compare against, a log for each; or a saved baseline" },
    { "new", 0, "LOG...", "the runs to judge" },
    { "save", 0, "FILE", "compare nothing, but write the logs' baseline; or with --exact, a golden log" },
    { "threshold", 0, "PERCENT",
      "the least change that counts, such as 5% (the default depends on the metric)" },
    { "metric", 0, "NAME,NAME", "judge only these metrics; a name may have * and ?" },
    { "ignore", 0, "NAME,NAME", "do not judge these" },
    { "all", 0, NULL, "list every metric" },
    { "exact", 0, NULL, "compare event by event with a golden log, and show the first divergence" },
    { "untimed", 0, NULL, "with --exact, compare the order of events but not their times" },
    DELIVERY_OPTIONS,
    { NULL },
};

const struct command diff_command = {
    .name = "diff",
    .group = GROUP_GATE,
    .operands = "--base LOG... --new LOG...",
    .summary = "tell whether new runs are worse than old ones, and where",
    .details =
        "Each log is one run; five a side is a good number. The verdict is a regression (exit status 1), an "
        "improvement or no change (0), or too noisy to say (3). Metrics are compared by a moderated t-test "
        "with Holm's correction, and timings are set aside when the logs show that the machine was busy.",
    .example = "diff --base old/*.evlog --new new/*.evlog",
    .options = options,
    .run = run,
};
