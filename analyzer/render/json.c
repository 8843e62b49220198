#include "render/json.h"

#include "escape.h"

#include <inttypes.h>
#include <math.h>

static void begin_member(struct json *json, const char *key)
{
    if (json->needs_comma)
        putc_unlocked(',', json->out);
    if (key) {
        putc_unlocked('"', json->out);
        fputs_unlocked(key, json->out);
        fputs_unlocked("\":", json->out);
    }
    json->needs_comma = true;
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin_member(json, key);
    putc_unlocked(bracket, json->out);
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
    putc_unlocked(bracket, json->out);
    json->needs_comma = true;
}

void json_value(struct json *json, const char *key, struct value value)
{
    begin_member(json, key);
    if (value.kind == VALUE_TEXT) {
        g_autofree char *escaped = g_malloc(ESCAPE_BOUND(value.text.size));
        fwrite_unlocked(escaped, 1,
                        (size_t)(escape_json(escaped, value.text.data, value.text.size) - escaped),
                        json->out);
    } else if (value.kind == VALUE_WHOLE) {
        char digits[32] = "-";
        uint64_t magnitude = value.whole < 0 ? 0 - (uint64_t)value.whole : (uint64_t)value.whole;
        fwrite_unlocked(digits, 1, (size_t)(escape_decimal(digits + (value.whole < 0), magnitude) - digits),
                        json->out);
    } else if (value.kind == VALUE_REAL && isfinite(value.real)) {
        fprintf(json->out, "%.12g", value.real);
    } else {
        fputs_unlocked("null", json->out);
    }
}

void json_flag(struct json *json, const char *key, bool flag)
{
    begin_member(json, key);
    fputs_unlocked(flag ? "true" : "false", json->out);
}

static void json_cell(struct json *json, const struct column *column, struct value value)
{
    if (value.kind == VALUE_ABSENT)
        return;
    if (column->unit == UNIT_FLAG)
        json_flag(json, column->key, value.whole != 0);
    else
        json_value(json, column->key, value);
}

void json_table(struct json *json, const char *key, const struct table *table)
{
    json_open(json, key, '[');
    for (size_t row = 0; row < table_rows(table); row++) {
        json_open(json, NULL, '{');
        for (size_t column = 0; column < table->column_count; column++)
            json_cell(json, &table->columns[column], table_cell(table, row, column));
        json_close(json, '}');
    }
    json_close(json, ']');
}

void json_outcome(struct json *json, const struct evlog_outcome *outcome)
{
    static const char *const kinds[] = { "damaged", "truncated", "abrupt-end", "running", "lost" };
    json_flag(json, "complete", outcome->complete);
    if (outcome->complete)
        return;
    json_open(json, "problems", '[');
    for (const struct evlog_problem *problem = outcome->problems;
         problem < outcome->problems + outcome->problem_count; problem++) {
        json_open(json, NULL, '{');
        json_value(json, "kind", value_string(kinds[problem->kind]));
        json_value(json, "process", value_whole(problem->process));
        json_value(json, "cap", value_if(problem->cap != EVT_NO_CAP, value_whole(problem->cap)));
        json_value(json, "offset", value_if(problem->kind != EVLOG_LOST, value_whole(problem->offset)));
        json_value(json, "from_ns", value_whole(problem->from_ns));
        json_value(json, "to_ns", value_whole(problem->to_ns));
        json_value(json, "events", value_if(problem->kind == EVLOG_LOST, value_whole(problem->events)));
        json_value(json, "message", value_string(problem->message));
        json_close(json, '}');
    }
    json_close(json, ']');
}

void json_results(struct json *json, const struct results *results)
{
    const struct item *items = (const struct item *)(void *)results->items->data;
    bool has_metrics = false;
    for (guint i = 0; i < results->items->len; i++) {
        if (items[i].kind != ITEM_METRIC)
            continue;
        if (!has_metrics)
            json_open(json, "metrics", '{');
        has_metrics = true;
        json_cell(json, &items[i].fact, items[i].value);
    }
    if (has_metrics)
        json_close(json, '}');
    for (guint i = 0; i < results->items->len; i++) {
        if (items[i].kind == ITEM_FACT && items[i].fact.key)
            json_cell(json, &items[i].fact, items[i].value);
        if (items[i].kind == ITEM_TABLE && items[i].table->key)
            json_table(json, items[i].table->key, items[i].table);
    }
    if (results->notes->len == 0)
        return;
    json_open(json, "notes", '[');
    for (guint i = 0; i < results->notes->len; i++)
        json_value(json, NULL, value_string(results->notes->pdata[i]));
    json_close(json, ']');
}
