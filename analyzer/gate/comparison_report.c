/* A comparison in words and tables: what changed, by how much, and where. */
#include "gate/comparison.h"
#include "results/units.h"

#include <math.h>

enum {
    PLACES_SHOWN = 6
};

static const char *const findings[] = { "not-judged", "no-change", "improvement", "too-noisy", "regression" };

#define CHANGE_COLUMNS \
    { "metric", "metric", UNIT_TEXT }, { "base", NULL, UNIT_RATIO }, { "new", NULL, UNIT_RATIO }, \
        { "ratio", NULL, UNIT_RATIO }, { "base_text", "base", UNIT_TEXT }, { "new_text", "new", UNIT_TEXT }, \
        { "change_text", "change", UNIT_TEXT }, \
    { \
        "p_value", NULL, UNIT_RATIO \
    }

static struct value value_of(const struct change *change, double number)
{
    enum unit unit = change->metric->spec->unit;
    return isnan(number)                              ? value_absent()
           : unit == UNIT_RATIO || unit == UNIT_SHARE ? value_real(number)
                                                      : value_whole((uint64_t)llround(number));
}

static struct amount amount_of(const struct change *change, double number)
{
    return units_format(change->metric->spec->unit, value_of(change, number));
}

static struct amount relative(const struct change *change)
{
    struct amount amount = { "" };
    double ratio = change->fresh == change->base ? 1 : change->fresh / change->base;
    if (isnan(change->fresh))
        g_strlcpy(amount.text, "gone", sizeof amount.text);
    else if (!isfinite(ratio))
        g_strlcpy(amount.text, "new", sizeof amount.text);
    else if (ratio >= 10)
        g_snprintf(amount.text, sizeof amount.text, "x%.0f", ratio);
    else
        g_snprintf(amount.text, sizeof amount.text, "%+.1f%%", 100 * (ratio - 1));
    return amount;
}

static char *title_of(const struct change *change)
{
    const char *metric = change->metric->spec->name;
    if (change->metric->subject == SUBJECT_RUN)
        return g_strdup(metric);
    return *change->name ? g_strdup_printf("%s of '%s'", metric, change->name)
                         : g_strdup_printf("%s of unlabelled threads", metric);
}

static char *describe(const struct change *change)
{
    return g_strdup_printf("went from %s to %s (%s)%s%s", amount_of(change, change->base).text,
                           amount_of(change, change->fresh).text, relative(change).text,
                           change->doubt ? ", but " : "", change->doubt ? change->doubt : "");
}

/* The table has a column of its own before CHANGE_COLUMNS, and may have one after. */
static void add_row(struct table *table, const struct change *change, struct value first, struct value last)
{
    struct amount base = amount_of(change, change->base);
    struct amount fresh = amount_of(change, change->fresh);
    struct amount ratio = relative(change);
    TABLE_ADD(table, first, value_string(change->metric->spec->name), value_of(change, change->base),
              value_of(change, change->fresh),
              value_if(isfinite(change->fresh / change->base), value_real(change->fresh / change->base)),
              value_string(base.text), value_string(fresh.text), value_string(ratio.text),
              value_if(!isnan(change->p_value), value_real(change->p_value)), last);
}

static void report_changes(const struct comparison *comparison, bool shows_all, struct verdict *verdict)
{
    static const struct column columns[] = {
        { "verdict", "verdict", UNIT_TEXT }, CHANGE_COLUMNS, { "name", "of", UNIT_TEXT }, { NULL }
    };
    static const enum outcome outcomes[] = {
        [FINDING_TOO_NOISY] = OUTCOME_UNSURE, [FINDING_REGRESSION] = OUTCOME_FAIL
    };
    struct table *table = results_table(verdict->results, "changes", "Medians", columns);
    for (guint i = 0; i < comparison->changes->len; i++) {
        const struct change *change = &g_array_index(comparison->changes, struct change, i);
        bool is_headline = change->finding == FINDING_NO_CHANGE &&
                           g_strv_contains((const char *[]){ "gc.allocated_bytes", "sched.running_ns",
                                                             "time.elapsed_ns", NULL },
                                           change->metric->spec->name);
        if (shows_all || is_headline || change->finding > FINDING_NO_CHANGE)
            add_row(table, change,
                    value_string(change->is_unconfirmed ? "unconfirmed" : findings[change->finding]),
                    value_string(*change->name ? change->name : NULL));
        if (change->finding == FINDING_NOT_JUDGED)
            continue;
        g_autofree char *title = title_of(change);
        verdict_add(verdict, title, outcomes[change->finding], describe(change))->is_quiet = true;
    }
}

static bool has_unconfirmed(const struct comparison *comparison)
{
    for (guint i = 0; i < comparison->changes->len; i++)
        if (g_array_index(comparison->changes, struct change, i).is_unconfirmed)
            return true;
    return false;
}

static double shift_ns(const struct change *change)
{
    return fabs(fmax(change->fresh, 0) - fmax(change->base, 0));
}

/* Those that split a thread's or a span's time into what it was doing. */
static bool is_activity(const struct metric *metric)
{
    static const char *const activities[] = { "running_ns", "runnable_ns", "blocked_ns",
                                              "foreign_ns", "gc_ns",       NULL };
    return g_strv_contains(activities, strchr(metric->spec->name, '.') + 1);
}

static bool is_running_time(const struct change *change)
{
    return g_str_has_suffix(change->metric->spec->name, ".running_ns");
}

static int compare_shifts(const void *left, const void *right)
{
    double a = shift_ns(*(const struct change *const *)left);
    double b = shift_ns(*(const struct change *const *)right);
    return (a < b) - (a > b);
}

/* As an I/O manager or a main thread does, which says nothing new. */
static bool waits_throughout(const struct change *change, const struct change *elapsed)
{
    return change->metric->subject == SUBJECT_LABEL && !is_running_time(change) &&
           change->base > 0.7 * elapsed->base && change->base <= elapsed->base &&
           change->fresh > 0.7 * elapsed->fresh && change->fresh <= elapsed->fresh;
}

/* A thread that works longer makes others wait longer, so running time is listed first. */
static void report_places(const struct comparison *comparison, enum subject subject, struct table *table)
{
    g_autoptr(GPtrArray) places = g_ptr_array_new();
    struct change elapsed = { 0 };
    const struct metric *elapsed_metric = catalogue_find("time.elapsed_ns");
    for (guint i = 0; i < comparison->changes->len; i++) {
        struct change *change = &g_array_index(comparison->changes, struct change, i);
        if (change->metric == elapsed_metric)
            elapsed = *change;
        if (change->metric->subject == subject && is_activity(change->metric) &&
            (change->is_notable || isnan(change->base) || isnan(change->fresh)))
            g_ptr_array_add(places, change);
    }
    g_ptr_array_sort(places, compare_shifts);
    for (int pass = 0; pass < 2; pass++) {
        for (guint i = 0, shown = 0; i < places->len && shown < PLACES_SHOWN; i++) {
            const struct change *change = places->pdata[i];
            if (is_running_time(change) != (pass == 0) || shift_ns(change) < elapsed.base / 100 ||
                waits_throughout(change, &elapsed))
                continue;
            add_row(table, change, value_string(*change->name ? change->name : "(no label)"), value_absent());
            shown++;
        }
    }
}

static void summarise(const struct comparison *comparison, struct verdict *verdict)
{
    const struct change *lead = &g_array_index(comparison->changes, struct change, 0);
    g_autofree char *title = title_of(lead);
    g_autofree char *story = describe(lead);
    enum finding finding = verdict->complete ? lead->finding : FINDING_TOO_NOISY;
    verdict->word = verdict->complete ? findings[finding] : "incomplete";
    if (!verdict->complete)
        verdict->summary = g_strdup("Unsure: a log is incomplete, so the runs cannot be compared fairly.");
    else if (finding == FINDING_NO_CHANGE)
        verdict->summary = g_strdup(has_unconfirmed(comparison) ? "No confirmed change." : "No change.");
    else
        verdict->summary = g_strdup_printf("%s: %s %s.",
                                           finding == FINDING_REGRESSION    ? "Regression"
                                           : finding == FINDING_IMPROVEMENT ? "Improvement"
                                                                            : "Too noisy to say",
                                           title, story);
}

void comparison_report(const struct comparison *comparison, const struct runs *base, const struct runs *fresh,
                       bool shows_all, struct verdict *verdict)
{
    static const struct column label_columns[] = { { "label", "label", UNIT_TEXT },
                                                   CHANGE_COLUMNS,
                                                   { NULL } };
    static const struct column span_columns[] = { { "span", "span", UNIT_TEXT }, CHANGE_COLUMNS, { NULL } };
    struct results *results = verdict->results;
    summarise(comparison, verdict);
    results_fact(results, (struct column){ "base_runs", NULL, UNIT_COUNT }, value_whole(base->count));
    results_fact(results, (struct column){ "new_runs", NULL, UNIT_COUNT }, value_whole(fresh->count));
    if (!verdict->complete)
        return;
    report_changes(comparison, shows_all, verdict);
    if (g_array_index(comparison->changes, struct change, 0).finding > FINDING_NO_CHANGE) {
        report_places(comparison, SUBJECT_LABEL,
                      results_table(results, "threads", "In these threads", label_columns));
        report_places(comparison, SUBJECT_SPAN,
                      results_table(results, "spans", "In these spans", span_columns));
    }
    results_note(
        results, "%zu base run%s against %zu new, in %zu test%s that share a 1%% chance of a false alarm.",
        base->count, plural(base->count), fresh->count, comparison->tests, plural(comparison->tests));
    if (comparison->disturbance)
        results_note(results, "the machine was busy: %s. Only what that does not change is believed.",
                     comparison->disturbance);
}
