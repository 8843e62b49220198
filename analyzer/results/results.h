/* What analyses produce: named metrics, tables and notes. They hold a log's text raw; renderers escape it. */
#ifndef RESULTS_H
#define RESULTS_H

#include "evlog.h"
#include "model/histogram.h"

#include <glib.h>

enum unit {
    UNIT_COUNT,
    UNIT_ID, /* a number without separators */
    UNIT_NS,
    UNIT_TIME, /* a moment on the timeline, in nanoseconds */
    UNIT_BYTES,
    UNIT_BYTES_PER_S,
    UNIT_RATIO, /* these two are real numbers; the others are whole */
    UNIT_SHARE, /* 0 to 1 */
    UNIT_TEXT,
    UNIT_FLAG
};

struct value {
    enum {
        VALUE_ABSENT,
        VALUE_WHOLE,
        VALUE_REAL,
        VALUE_TEXT
    } kind;
    union {
        int64_t whole;
        double real;
        evlog_text text;
    };
};

static inline struct value value_absent(void)
{
    return (struct value){ .kind = VALUE_ABSENT };
}

static inline struct value value_whole(uint64_t whole)
{
    return (struct value){ .kind = VALUE_WHOLE, .whole = (int64_t)whole };
}

static inline struct value value_real(double real)
{
    return (struct value){ .kind = VALUE_REAL, .real = real };
}

/* Absent when the divisor is 0. */
static inline struct value value_ratio(uint64_t part, uint64_t whole)
{
    return whole ? value_real((double)part / (double)whole) : value_absent();
}

/* Texts are copied when they are added to results. */
static inline struct value value_text(evlog_text text)
{
    return (struct value){ .kind = VALUE_TEXT, .text = text };
}

static inline struct value value_string(const char *string)
{
    return string ? value_text((evlog_text){ string, strlen(string), false }) : value_absent();
}

static inline struct value value_if(bool known, struct value value)
{
    return known ? value : value_absent();
}

static inline double value_number(struct value value)
{
    return value.kind == VALUE_REAL ? value.real : value.kind == VALUE_WHOLE ? (double)value.whole : 0;
}

/* Which way a metric moves when a program gets worse. */
enum worse {
    WORSE_NEITHER,
    WORSE_HIGHER,
    WORSE_LOWER
};

struct metric_spec {
    const char *name;
    enum unit unit;
    enum worse worse;
    const char *label; /* in text output; NULL when a table shows it */
    const char *description;
};

/* The specs of what results_distribution() reports. */
#define METRIC_DISTRIBUTION(name, what) \
    { name ".total_ns", UNIT_NS, WORSE_HIGHER, NULL, what ": the sum" }, \
        { name ".p50_ns", UNIT_NS, WORSE_HIGHER, NULL, what ": the median" }, \
        { name ".p90_ns", UNIT_NS, WORSE_HIGHER, NULL, what ": the 90th percentile" }, \
        { name ".p99_ns", UNIT_NS, WORSE_HIGHER, NULL, what ": the 99th percentile" }, \
    { \
        name ".max_ns", UNIT_NS, WORSE_HIGHER, NULL, what ": the longest" \
    }

struct column {
    const char *key;   /* in JSON and CSV */
    const char *title; /* NULL keeps it out of text */
    enum unit unit;
};

struct table {
    struct results *owner;
    const char *key;   /* NULL keeps it out of JSON */
    const char *title; /* may be NULL */
    const struct column *columns;
    size_t column_count;
    GArray *cells; /* of struct value, row by row */
    size_t rows_left_out;
    bool is_quiet; /* kept out of text */
};

/* Results in the order in which text shows them. */
struct item {
    enum {
        ITEM_HEADING,
        ITEM_METRIC,
        ITEM_FACT,
        ITEM_TABLE,
        ITEM_PARAGRAPH
    } kind;
    const char *text;   /* a heading or a paragraph */
    struct column fact; /* also a metric's name, label and unit */
    struct value value;
    const struct metric_spec *spec;
    struct table *table;
};

struct results {
    GArray *items;
    GPtrArray *notes; /* caveats about the answer, as sentences */
    GStringChunk *strings;
    bool is_quiet;
};

struct results *results_create(void);
void results_destroy(struct results *results);

/* Under a NULL heading, metrics are kept out of text. */
void results_heading(struct results *results, const char *heading);

/* `name` is in `specs`. An absent value adds nothing: a metric that a log cannot give is never zero. */
void results_metric(struct results *results, const struct metric_spec *specs, const char *name,
                    struct value value);
/* Absent when it was not reported. */
struct value results_find_metric(const struct results *results, const char *name);

/* One labelled value that is not a metric; JSON has it at the top level. */
void results_fact(struct results *results, struct column what, struct value value);

/* `columns` ends with a NULL key, and must outlive the results. */
struct table *results_table(struct results *results, const char *key, const char *title,
                            const struct column *columns);
const struct table *results_find_table(const struct results *results, const char *key);
/* One value for each column. */
void table_add(struct table *table, const struct value *row);
#define TABLE_ADD(table, ...) table_add(table, (const struct value[]){ __VA_ARGS__ })

static inline size_t table_rows(const struct table *table)
{
    return table->cells->len / table->column_count;
}

static inline struct value table_cell(const struct table *table, size_t row, size_t column)
{
    return g_array_index(table->cells, struct value, row * table->column_count + column);
}

/* The column with this key, with or without its "_ns", or -1. */
int table_find_column(const struct column *columns, const char *key);
/* Numbers from the largest down, text from A up; keeps the first `top` rows, or all for 0. */
void table_sort(struct table *table, size_t column, size_t top);

/* A table with a row for each distribution of times; results_distribution() adds one, with its metrics. */
struct table *results_distributions(struct results *results);
void results_distribution(struct table *table, const struct metric_spec *specs, const char *name,
                          const char *label, const struct histogram *histogram);

/* Prose for text output alone. */
void results_paragraph(struct results *results, const char *format, ...) G_GNUC_PRINTF(2, 3);
void results_note(struct results *results, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
