#include "gate/catalogue.h"

#include "analyses/properties.h"
#include "analyses/spans.h"
#include "analyses/stats.h"
#include "analyses/threads.h"
#include "analyses/traffic.h"
#include "cli/command.h"

#define ACTIVITY_METRICS(name, who) \
    { name ".running_ns", UNIT_NS, WORSE_HIGHER, NULL, who ": time spent running" }, \
        { name ".runnable_ns", UNIT_NS, WORSE_HIGHER, NULL, who ": time spent in a run queue" }, \
        { name ".blocked_ns", UNIT_NS, WORSE_HIGHER, NULL, who ": time spent blocked" }, \
        { name ".foreign_ns", UNIT_NS, WORSE_HIGHER, NULL, who ": time spent in foreign calls" }, \
    { \
        name ".gc_ns", UNIT_NS, WORSE_HIGHER, NULL, who ": time lost to GC pauses" \
    }

/* After the dot, each of these is a column of its analysis's table. */
static const struct metric_spec label_metrics[] = {
    { "thread.threads", UNIT_COUNT, WORSE_NEITHER, NULL, "Threads of one label: how many" },
    { "thread.runs", UNIT_COUNT, WORSE_HIGHER, NULL, "Threads of one label: times that they began to run" },
    { "thread.wakeups", UNIT_COUNT, WORSE_HIGHER, NULL, "Threads of one label: times that they were woken" },
    { "thread.migrations", UNIT_COUNT, WORSE_HIGHER, NULL, "Threads of one label: times that they moved" },
    ACTIVITY_METRICS("thread", "Threads of one label"),
    { NULL },
};

static const struct metric_spec span_metrics[] = {
    { "span.count", UNIT_COUNT, WORSE_NEITHER, NULL, "Spans of one name: how many ended" },
    { "span.unfinished", UNIT_COUNT, WORSE_HIGHER, NULL, "Spans of one name: how many were open at the end" },
    METRIC_DISTRIBUTION("span", "Time taken by spans of one name"),
    ACTIVITY_METRICS("span", "Spans of one name"),
    { NULL },
};

static const struct {
    const char *table;
    const char *name_column;
    const void *options;
} sources[SUBJECT_LIMIT] = {
    [SUBJECT_LABEL] = { "labels", "label", &(const struct threads_options){ THREADS_BY_RUNNING, 1, 0 } },
    [SUBJECT_SPAN] = { "spans", "name", &(const struct spans_options){ .name = NULL } },
};

enum {
    MAX_METRICS = 256
};

static struct metric *add_all(struct metric *end, const struct metric *limit, const struct metric_spec *specs,
                              enum subject subject, const struct analysis *analysis)
{
    for (; specs && specs->name; specs++) {
        g_assert(end < limit);
        *end++ = (struct metric){ specs, subject, analysis };
    }
    return end;
}

const struct metric *catalogue(void)
{
    static struct metric metrics[MAX_METRICS + 1];
    if (metrics[0].spec)
        return metrics;
    struct metric *end = metrics;
    const struct metric *limit = metrics + MAX_METRICS;
    for (const struct analysis *const *analysis = stats_analyses; *analysis; analysis++)
        end = add_all(end, limit, (*analysis)->metrics, SUBJECT_RUN, *analysis);
    end = add_all(end, limit, fairness_analysis.metrics, SUBJECT_RUN, &fairness_analysis);
    end = add_all(end, limit, occupancy_analysis.metrics, SUBJECT_RUN, &occupancy_analysis);
    end = add_all(end, limit, turns_analysis.metrics, SUBJECT_RUN, &turns_analysis);
    end = add_all(end, limit, traffic_analysis.metrics, SUBJECT_RUN, &traffic_analysis);
    end = add_all(end, limit, label_metrics, SUBJECT_LABEL, &threads_analysis);
    add_all(end, limit, span_metrics, SUBJECT_SPAN, &spans_analysis);
    return metrics;
}

const struct metric *catalogue_find(const char *name)
{
    for (const struct metric *metric = catalogue(); metric->spec; metric++)
        if (g_ascii_strcasecmp(metric->spec->name, name) == 0)
            return metric;
    return NULL;
}

char *catalogue_refusal(const char *name)
{
    const char *names[MAX_METRICS + 1] = { NULL };
    const char *completion = NULL;
    g_autofree char *lower = g_ascii_strdown(name, -1);
    for (size_t i = 0; catalogue()[i].spec; i++) {
        names[i] = catalogue()[i].spec->name;
        if (strlen(lower) > 3 && strstr(names[i], lower) &&
            (!completion || strlen(names[i]) <= strlen(completion)))
            completion = names[i];
    }
    const char *nearest = completion ? completion : nearest_word(name, names);
    return nearest ? g_strdup_printf("there is no metric '%s'; did you mean '%s'?", name, nearest)
                   : g_strdup_printf("there is no metric '%s'; 'evtrace check --list' names them all", name);
}

void catalogue_watch(struct model *model, const struct metric *metric)
{
    for (size_t i = 0; i < model->watcher_count; i++)
        if (model->watchers[i].analysis == metric->analysis)
            return;
    model_watch(model, metric->analysis, sources[metric->subject].options);
}

GArray *catalogue_measurements(const struct results *results, const struct metric *metric)
{
    GArray *measurements = g_array_new(false, false, sizeof(struct measurement));
    if (metric->subject == SUBJECT_RUN) {
        struct measurement only = { NULL, results_find_metric(results, metric->spec->name) };
        return only.value.kind == VALUE_ABSENT ? measurements : g_array_append_val(measurements, only);
    }
    const struct table *table = results_find_table(results, sources[metric->subject].table);
    size_t names = (size_t)table_find_column(table->columns, sources[metric->subject].name_column);
    size_t values = (size_t)table_find_column(table->columns, strchr(metric->spec->name, '.') + 1);
    for (size_t row = 0; row < table_rows(table); row++) {
        struct value name = table_cell(table, row, names);
        struct measurement each = { name.kind == VALUE_TEXT ? name.text.data : NULL,
                                    table_cell(table, row, values) };
        if (each.value.kind != VALUE_ABSENT)
            g_array_append_val(measurements, each);
    }
    return measurements;
}

const char *catalogue_evidence(const struct results *results, const struct metric *metric)
{
    for (guint i = 0; i < results->items->len; i++) {
        const struct item *item = &g_array_index(results->items, struct item, i);
        if (item->kind == ITEM_FACT && g_strcmp0(item->fact.key, metric->spec->name) == 0)
            return item->value.text.data;
    }
    return NULL;
}
