/* The page's words: its heading, findings, measures and tables. */
#include "analyses/stats.h"
#include "render/shell.h"
#include "render/terminal.h"
#include "report/page.h"
#include "results/units.h"

enum {
    MAX_PROBLEMS = 10,
    MAX_ROWS = 100
};

void page_text(struct json *json, const char *key, evlog_text text)
{
    g_autofree char *printable = terminal_escape(text, DETAIL_NAME_WIDTH);
    json_value(json, key, value_string(printable));
}

void page_string(struct json *json, const char *key, const char *text)
{
    g_autofree char *printable = terminal_escape_string(text ? text : "", 0);
    json_value(json, key, value_string(printable));
}

void page_unit(struct json *json, enum unit unit)
{
    static const char *const words[] = {
        [UNIT_COUNT] = "count", [UNIT_ID] = "count",         [UNIT_NS] = "ns",       [UNIT_TIME] = "time",
        [UNIT_BYTES] = "bytes", [UNIT_BYTES_PER_S] = "rate", [UNIT_RATIO] = "ratio", [UNIT_SHARE] = "share",
        [UNIT_TEXT] = "text",   [UNIT_FLAG] = "text",
    };
    page_string(json, "unit", words[unit]);
}

static void write_logs(struct json *json, const struct request *request)
{
    g_autofree char *words = request_log_words(request);
    /* As it is, so that it can be pasted. */
    g_autofree char *valid = g_utf8_make_valid(words, -1);
    json_value(json, "logs", value_string(valid));
}

static void write_about(struct json *json, const struct model *model)
{
    const struct process *first = model->processes->pdata[0];
    g_autoptr(GPtrArray) caps = model_caps(model);
    g_autoptr(GString) about = g_string_new(NULL);
    if (first->version)
        g_string_append_printf(about, "%s · ", first->version->text.data);
    if (model->processes->len > 1)
        g_string_append_printf(about, "%u processes · ", model->processes->len);
    g_string_append_printf(about, "%u %s · %s to %s", caps->len,
                           caps->len == 1 ? "capability" : "capabilities", units_moment(model->begin_ns).text,
                           units_moment(model->end_ns).text);
    page_string(json, "about", about->str);
}

void page_heading(struct json *json, const struct reading *reading)
{
    const struct model *model = reading->model;
    const struct evlog_outcome *outcome = &reading->outcome;
    g_autofree char *logs = scene_name_logs(reading->request->operands);
    page_string(json, "title",
                option_given(reading->request, "title") ? option_text(reading->request, "title") : logs);
    write_about(json, model);
    write_logs(json, reading->request);
    page_number(json, "begin", model->begin_ns);
    page_number(json, "end", model->end_ns);
    page_number(json, "clockStops", model->begin_ns + stats_elapsed_ns(model));
    page_number(json, "processes", model->processes->len);
    json_flag(json, "hasScheduler", model->classes & EVT_CLASS_SCHED);
    json_flag(json, "reachesEnd", model->reached_log_end);
    json_open(json, "problems", '[');
    if (!outcome->complete)
        page_string(json, NULL, "The log is incomplete, so this report cannot be vouched for.");
    for (size_t i = 0; i < MIN(outcome->problem_count, MAX_PROBLEMS); i++)
        page_string(json, NULL, outcome->problems[i].message);
    json_close(json, ']');
}

static void write_evidence(struct json *json, const struct finding *finding)
{
    json_open(json, "evidence", '[');
    for (guint i = 0; i < finding->waits->len; i++) {
        g_autofree char *wait = finding_describe_wait(&g_array_index(finding->waits, struct stuck, i));
        page_string(json, NULL, wait);
    }
    for (guint i = 0; i < finding->evidence->len; i++) {
        const struct figure *figure = &g_array_index(finding->evidence, struct figure, i);
        g_autofree char *line = g_strdup_printf("%s: %s", figure->what.title,
                                                units_format(figure->what.unit, figure->value).text);
        page_string(json, NULL, line);
    }
    json_close(json, ']');
}

static void write_strings(struct json *json, const char *key, const GPtrArray *strings)
{
    json_open(json, key, '[');
    for (guint i = 0; i < strings->len; i++)
        page_string(json, NULL, strings->pdata[i]);
    json_close(json, ']');
}

void page_findings(struct json *json, const struct diagnosis *diagnosis)
{
    const GPtrArray *findings = diagnosis_findings(diagnosis);
    write_strings(json, "doubts", diagnosis_notes(diagnosis));
    json_open(json, "findings", '[');
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = findings->pdata[i];
        json_open(json, NULL, '{');
        page_string(json, "kind", finding->kind);
        page_string(json, "sentence", finding->sentence);
        page_string(json, "advice", finding->advice);
        page_number(json, "lost", finding->lost_ns);
        page_number(json, "from", finding->from_ns);
        page_number(json, "to", finding->to_ns);
        write_evidence(json, finding);
        json_open(json, "threads", '[');
        for (guint j = 0; j < finding->threads->len; j++)
            page_text(json, NULL, value_string(finding->threads->pdata[j]).text);
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* `of` and `per` are the words of TOTALS, or those that page/measures.js adds. */
static const struct measure_spec {
    struct column metric;
    const char *of;
    const char *per;
} measures[] = {
    { { "time.elapsed_ns", "elapsed", UNIT_NS }, "elapsed" },
    { { "events.total", "events", UNIT_COUNT }, "events" },
    { { "sched.parallelism", "parallelism", UNIT_RATIO }, "running", "length" },
    { { "sched.utilisation", "utilisation", UNIT_SHARE }, "capRunning", "capLifetime" },
    { { "sched.running_ns", "running", UNIT_NS }, "running" },
    { { "sched.switches", "context switches", UNIT_COUNT }, "switches" },
    { { "sched.threads", "threads created", UNIT_COUNT }, "threads" },
    { { "gc.allocated_bytes", "allocated", UNIT_BYTES }, "allocated" },
    { { "gc.collections", "collections", UNIT_COUNT }, "collections" },
    { { "gc.pause.total_ns", "paused for GC", UNIT_NS }, "paused" },
    { { "gc.share", "share paused", UNIT_SHARE }, "paused", "processTime" },
    { { "gc.pause.max_ns", "longest pause", UNIT_NS }, "longestPause" },
    { { "gc.sync.max_ns", "longest GC sync", UNIT_NS }, "longestSync" },
};

/* In some logs `stats` counts these two in a way that the running totals do not follow. */
static bool follows_stats(const struct model *model, const char *key)
{
    if (g_str_equal(key, "gc.collections"))
        return model->has_gc_stats && !model->is_filtered;
    return !g_str_equal(key, "gc.pause.total_ns") || !model->has_loss;
}

void page_measures(struct json *json, const struct scene *scene)
{
    json_open(json, "measures", '[');
    for (const struct measure_spec *measure = measures; measure < measures + G_N_ELEMENTS(measures);
         measure++) {
        if (results_find_metric(scene->results, measure->metric.key).kind == VALUE_ABSENT ||
            !follows_stats(scene->model, measure->metric.key))
            continue;
        json_open(json, NULL, '{');
        page_string(json, "key", measure->metric.key);
        page_string(json, "label", measure->metric.title);
        page_unit(json, measure->metric.unit);
        page_string(json, "of", measure->of);
        page_string(json, "per", measure->per);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_row(struct json *json, const struct table *table, size_t row, const bool *is_shown)
{
    json_open(json, NULL, '[');
    for (size_t column = 0; column < table->column_count; column++) {
        struct value value = table_cell(table, row, column);
        if (!is_shown[column])
            continue;
        json_open(json, NULL, '[');
        if (value.kind == VALUE_TEXT)
            page_text(json, NULL, value.text);
        else
            page_string(json, NULL, units_format(table->columns[column].unit, value).text);
        if (value.kind == VALUE_WHOLE || value.kind == VALUE_REAL)
            json_value(json, NULL, value);
        json_close(json, ']');
    }
    json_close(json, ']');
}

static void write_table(struct json *json, const struct table *table)
{
    size_t rows = MIN(table_rows(table), MAX_ROWS);
    g_autofree bool *is_shown = g_new(bool, table->column_count);
    json_open(json, NULL, '{');
    page_string(json, "title", table->title);
    page_number(json, "leftOut", table->rows_left_out + table_rows(table) - rows);
    json_open(json, "columns", '[');
    for (size_t column = 0; column < table->column_count; column++) {
        is_shown[column] = terminal_shows_column(table, column);
        if (!is_shown[column])
            continue;
        json_open(json, NULL, '{');
        page_string(json, "title", table->columns[column].title);
        page_unit(json, table->columns[column].unit);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "rows", '[');
    for (size_t row = 0; row < rows; row++)
        write_row(json, table, row, is_shown);
    json_close(json, ']');
    json_close(json, '}');
}

static bool is_table(const struct item *item, bool is_titled)
{
    return item->kind == ITEM_TABLE && table_rows(item->table) > 0 && !item->table->is_quiet &&
           (item->table->title != NULL) == is_titled;
}

static void write_section(struct json *json, const struct item *heading, const struct item *end)
{
    json_open(json, NULL, '{');
    page_string(json, "title", heading->text);
    json_open(json, "parts", '[');
    for (const struct item *item = heading + 1; item < end && item->kind != ITEM_HEADING; item++) {
        if (is_table(item, false))
            write_table(json, item->table);
        if ((item->kind != ITEM_METRIC && item->kind != ITEM_FACT) || !item->fact.title)
            continue;
        json_open(json, NULL, '{');
        page_string(json, "label", item->fact.title);
        page_string(json, "text",
                    item->value.kind == VALUE_TEXT ? item->value.text.data
                                                   : units_format(item->fact.unit, item->value).text);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

/* A table with a title stands alone, and the others belong to the heading before them. */
void page_results(struct json *json, const struct results *results)
{
    const struct item *items = &g_array_index(results->items, struct item, 0);
    const struct item *end = items + results->items->len;
    json_open(json, "sections", '[');
    for (const struct item *item = items; item < end; item++)
        if (item->kind == ITEM_HEADING && item->text)
            write_section(json, item, end);
    json_close(json, ']');
    json_open(json, "tables", '[');
    for (const struct item *item = items; item < end; item++)
        if (is_table(item, true))
            write_table(json, item->table);
    json_close(json, ']');
    write_strings(json, "notes", results->notes);
}
