#include "gate/runs.h"

#include "cli/reading.h"
#include "gate/baseline.h"
#include "gate/significance.h"

#include <math.h>

static void free_trend(void *pointer)
{
    struct trend *trend = pointer;
    g_free(trend->name);
    g_array_unref(trend->values);
    g_free(trend);
}

static guint hash_trend(gconstpointer pointer)
{
    const struct trend *trend = pointer;
    return g_str_hash(trend->name) ^ g_direct_hash(trend->metric);
}

static gboolean trends_equal(gconstpointer left, gconstpointer right)
{
    const struct trend *a = left;
    const struct trend *b = right;
    return a->metric == b->metric && strcmp(a->name, b->name) == 0;
}

static char *describe_selection(const struct request *request)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const struct option_spec *option = shared_options; option->name; option++) {
        const GPtrArray *values = option->value ? option_values(request, option->name) : NULL;
        for (guint i = 0; values && i < values->len; i++)
            g_string_append_printf(text, "%s--%s %s", text->len ? " " : "", option->name,
                                   (char *)values->pdata[i]);
    }
    return g_utf8_make_valid(text->str, -1);
}

struct runs *runs_create(const struct request *request)
{
    struct runs *runs = g_new(struct runs, 1);
    *runs = (struct runs){ 0, describe_selection(request), g_ptr_array_new_with_free_func(free_trend),
                           g_hash_table_new(hash_trend, trends_equal) };
    return runs;
}

void runs_destroy(struct runs *runs)
{
    g_hash_table_unref(runs->index);
    g_ptr_array_unref(runs->trends);
    g_free(runs->selection);
    g_free(runs);
}

const struct trend *runs_find(const struct runs *runs, const struct metric *metric, const char *name)
{
    return g_hash_table_lookup(runs->index, &(struct trend){ metric, (char *)name });
}

double runs_median(const struct runs *runs, const struct metric *metric, const char *name)
{
    const struct trend *trend = runs_find(runs, metric, name);
    return trend ? sample_median(
                       (struct sample){ (const double *)(void *)trend->values->data, trend->values->len })
                 : NAN;
}

void runs_add_value(struct runs *runs, const struct metric *metric, const char *name, double value)
{
    struct trend *trend = (struct trend *)runs_find(runs, metric, name);
    if (!trend) {
        trend = g_new(struct trend, 1);
        *trend = (struct trend){ metric, g_strdup(name), g_array_new(false, false, sizeof value) };
        g_ptr_array_add(runs->trends, trend);
        g_hash_table_add(runs->index, trend);
    }
    g_array_append_val(trend->values, value);
}

static void add_measurements(struct runs *runs, const struct results *results, const struct metric *metric)
{
    g_autoptr(GArray) measurements = catalogue_measurements(results, metric);
    for (guint i = 0; i < MIN(measurements->len, RUNS_MAX_NAMES); i++) {
        const struct measurement *each = &g_array_index(measurements, struct measurement, i);
        g_autofree char *name = g_utf8_make_valid(each->name ? each->name : "", -1);
        const struct trend *known = runs_find(runs, metric, name);
        /* Names that differ only in bytes that are not text must not pass for further runs. */
        if (!known || known->values->len <= runs->count)
            runs_add_value(runs, metric, name, value_number(each->value));
    }
}

static bool add_log(struct runs *runs, const struct request *request, char *path, struct verdict *verdict)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    g_ptr_array_add(paths, path);
    struct reading reading;
    if (!reading_open_logs(&reading, request, paths, &request->selection))
        return false;
    for (const struct metric *metric = catalogue(); metric->spec; metric++)
        catalogue_watch(reading.model, metric);
    if (reading_run(&reading)) {
        for (const struct metric *metric = catalogue(); metric->spec; metric++)
            add_measurements(runs, reading.results, metric);
        runs->count++;
        verdict_add_problems(verdict, &reading.outcome);
    } else {
        complain("that was in %s", path);
    }
    return reading_close(&reading) != STATUS_USAGE;
}

bool runs_load(struct runs *runs, const struct request *request, const GPtrArray *paths,
               struct verdict *verdict)
{
    for (guint i = 0; i < paths->len; i++) {
        char *path = paths->pdata[i];
        if (!(baseline_is_one(path) ? baseline_read(runs, path) : add_log(runs, request, path, verdict)))
            return false;
    }
    return true;
}
