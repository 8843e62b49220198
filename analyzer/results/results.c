#include "results/results.h"

struct results *results_create(void)
{
    struct results *results = g_new0(struct results, 1);
    results->items = g_array_new(false, false, sizeof(struct item));
    results->notes = g_ptr_array_new_with_free_func(g_free);
    results->strings = g_string_chunk_new(4096);
    return results;
}

void results_destroy(struct results *results)
{
    for (guint i = 0; i < results->items->len; i++) {
        struct table *table = g_array_index(results->items, struct item, i).table;
        if (table)
            g_array_unref(table->cells);
        g_free(table);
    }
    g_array_unref(results->items);
    g_ptr_array_unref(results->notes);
    g_string_chunk_free(results->strings);
    g_free(results);
}

static void add_item(struct results *results, struct item item)
{
    g_array_append_val(results->items, item);
}

static const char *kept_string(struct results *results, const char *string)
{
    return string ? g_string_chunk_insert(results->strings, string) : NULL;
}

static struct value kept_value(struct results *results, struct value value)
{
    if (value.kind == VALUE_TEXT)
        value.text.data =
            g_string_chunk_insert_len(results->strings, value.text.data, (gssize)value.text.size);
    return value;
}

void results_heading(struct results *results, const char *heading)
{
    results->is_quiet = !heading;
    add_item(results, (struct item){ .kind = ITEM_HEADING, .text = kept_string(results, heading) });
}

void results_metric(struct results *results, const struct metric_spec *specs, const char *name,
                    struct value value)
{
    while (specs->name && strcmp(specs->name, name) != 0)
        specs++;
    g_assert(specs->name);
    if (value.kind != VALUE_ABSENT)
        add_item(results,
                 (struct item){ .kind = ITEM_METRIC,
                                .fact = { specs->name, results->is_quiet ? NULL : specs->label, specs->unit },
                                .value = value,
                                .spec = specs });
}

struct value results_find_metric(const struct results *results, const char *name)
{
    for (guint i = 0; i < results->items->len; i++) {
        const struct item *item = &g_array_index(results->items, struct item, i);
        if (item->kind == ITEM_METRIC && strcmp(item->spec->name, name) == 0)
            return item->value;
    }
    return value_absent();
}

void results_fact(struct results *results, struct column what, struct value value)
{
    if (value.kind != VALUE_ABSENT)
        add_item(results,
                 (struct item){ .kind = ITEM_FACT, .fact = what, .value = kept_value(results, value) });
}

struct table *results_table(struct results *results, const char *key, const char *title,
                            const struct column *columns)
{
    struct table *table = g_new(struct table, 1);
    *table = (struct table){ results, key, kept_string(results, title),
                             columns, 0,   g_array_new(false, false, sizeof(struct value)),
                             0 };
    while (columns[table->column_count].key)
        table->column_count++;
    add_item(results, (struct item){ .kind = ITEM_TABLE, .table = table });
    return table;
}

const struct table *results_find_table(const struct results *results, const char *key)
{
    for (guint i = 0; i < results->items->len; i++) {
        const struct table *table = g_array_index(results->items, struct item, i).table;
        if (table && g_strcmp0(table->key, key) == 0)
            return table;
    }
    return NULL;
}

void table_add(struct table *table, const struct value *row)
{
    for (size_t column = 0; column < table->column_count; column++) {
        struct value value = kept_value(table->owner, row[column]);
        g_array_append_val(table->cells, value);
    }
}

int table_find_column(const struct column *columns, const char *key)
{
    size_t size = strlen(key);
    for (int i = 0; columns[i].key; i++)
        if (g_ascii_strncasecmp(columns[i].key, key, size) == 0 &&
            (columns[i].key[size] == '\0' || strcmp(columns[i].key + size, "_ns") == 0))
            return i;
    return -1;
}

static int compare_rows(const void *left, const void *right, void *column)
{
    struct value a = ((const struct value *)left)[*(size_t *)column];
    struct value b = ((const struct value *)right)[*(size_t *)column];
    if (a.kind == VALUE_ABSENT || b.kind == VALUE_ABSENT)
        return (a.kind == VALUE_ABSENT) - (b.kind == VALUE_ABSENT);
    if (a.kind == VALUE_TEXT && b.kind == VALUE_TEXT)
        return strcmp(a.text.data, b.text.data);
    return (value_number(a) < value_number(b)) - (value_number(a) > value_number(b));
}

void table_sort(struct table *table, size_t column, size_t top)
{
    size_t rows = table_rows(table);
    if (rows > 0)
        g_qsort_with_data(table->cells->data, (int)rows, table->column_count * sizeof(struct value),
                          compare_rows, &column);
    if (top == 0 || rows <= top)
        return;
    table->rows_left_out += rows - top;
    g_array_set_size(table->cells, (guint)(top * table->column_count));
}

static const struct column distribution_columns[] = {
    { "what", "", UNIT_TEXT },        { "count", "count", UNIT_COUNT },
    { "total_ns", "total", UNIT_NS }, { "p50_ns", "p50", UNIT_NS },
    { "p90_ns", "p90", UNIT_NS },     { "p99_ns", "p99", UNIT_NS },
    { "max_ns", "max", UNIT_NS },     { NULL },
};

struct table *results_distributions(struct results *results)
{
    return results_table(results, NULL, NULL, distribution_columns);
}

void results_distribution(struct table *table, const struct metric_spec *specs, const char *name,
                          const char *label, const struct histogram *histogram)
{
    const struct value row[] = { value_string(label),
                                 value_whole(histogram->count),
                                 value_whole(histogram->total),
                                 value_whole(histogram_percentile(histogram, 0.5)),
                                 value_whole(histogram_percentile(histogram, 0.9)),
                                 value_whole(histogram_percentile(histogram, 0.99)),
                                 value_whole(histogram->max) };
    if (histogram->count > 0)
        table_add(table, row);
    for (size_t column = 2; column < G_N_ELEMENTS(row); column++) {
        g_autofree char *metric = g_strconcat(name, ".", distribution_columns[column].key, NULL);
        if (results_find_metric(table->owner, metric).kind == VALUE_ABSENT)
            results_metric(table->owner, specs, metric, row[column]);
    }
}

void results_paragraph(struct results *results, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    add_item(results, (struct item){ .kind = ITEM_PARAGRAPH, .text = kept_string(results, text) });
}

void results_note(struct results *results, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(results->notes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}
