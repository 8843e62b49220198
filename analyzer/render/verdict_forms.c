#include "render/verdict_forms.h"

#include "render/json.h"
#include "render/terminal.h"
#include "results/units.h"

enum {
    TAG_WIDTH = 8
};

static const char *const tags[] = { "ok", "note", "UNSURE", "FAIL" };

static void text_check(FILE *out, const struct check *check)
{
    static const char *const colours[] = { "\033[32m", "", "\033[33m", "\033[31m" };
    bool colour = terminal_has_colour(out);
    g_autofree char *line = g_strjoin(": ", check->name, check->message, NULL);
    g_autofree char *escaped = terminal_escape_string(line, 0);
    fprintf(out, "%s%-*s%s%s\n", colour ? colours[check->outcome] : "", TAG_WIDTH, tags[check->outcome],
            colour ? "\033[0m" : "", escaped);
    for (guint i = 0; i < check->details->len; i++)
        fprintf(out, "%*s%s\n", TAG_WIDTH + 2, "", (const char *)check->details->pdata[i]);
}

void verdict_text(FILE *out, const struct verdict *verdict)
{
    terminal_paragraph(out, verdict->summary, 0);
    const char *gap = "\n";
    for (guint i = 0; i < verdict->checks->len; i++) {
        const struct check *check = verdict->checks->pdata[i];
        if (check->is_quiet)
            continue;
        fputs(gap, out);
        text_check(out, check);
        gap = check->details->len > 1 ? "\n" : "";
    }
    if (verdict->results->items->len > 0 || verdict->results->notes->len > 0)
        fputc('\n', out);
    terminal_results(out, verdict->results);
}

static void json_check(struct json *json, const struct check *check)
{
    json_open(json, NULL, '{');
    json_value(json, "name", value_string(check->name));
    json_value(json, "outcome", value_string(outcome_word(check->outcome)));
    if (check->message)
        json_value(json, "message", value_string(check->message));
    if (check->value.kind != VALUE_ABSENT)
        json_value(json, "value", check->value);
    if (check->time.kind != VALUE_ABSENT)
        json_value(json, "time_ns", check->time);
    json_open(json, "details", '[');
    for (guint i = 0; i < check->details->len; i++)
        json_value(json, NULL, value_string(check->details->pdata[i]));
    json_close(json, ']');
    json_close(json, '}');
}

void verdict_json(FILE *out, const struct verdict *verdict)
{
    struct json json = { .out = out };
    json_open(&json, NULL, '{');
    json_value(&json, "verdict",
               value_string(verdict->word ? verdict->word : outcome_word(verdict_outcome(verdict))));
    json_value(&json, "summary", value_string(verdict->summary));
    json_flag(&json, "complete", verdict->complete);
    json_open(&json, "checks", '[');
    for (guint i = 0; i < verdict->checks->len; i++)
        json_check(&json, verdict->checks->pdata[i]);
    json_close(&json, ']');
    json_results(&json, verdict->results);
    json_close(&json, '}');
    fputc('\n', out);
}

/* `text` is escaped for a terminal, which leaves just two characters that XML forbids. */
static void put_xml(FILE *out, const char *text)
{
    g_autofree char *markup = g_markup_escape_text(text, -1);
    g_autoptr(GString) xml = g_string_new(markup);
    g_string_replace(xml, "\xEF\xBF\xBE", "\\ufffe", 0);
    g_string_replace(xml, "\xEF\xBF\xBF", "\\uffff", 0);
    fputs(xml->str, out);
}

static void put_raw_xml(FILE *out, const char *text)
{
    g_autofree char *escaped = terminal_escape_string(text ? text : "", 0);
    put_xml(out, escaped);
}

static void junit_check(FILE *out, const char *gate, const struct check *check)
{
    static const char *const elements[] = { "system-out", "system-out", "error", "failure" };
    fprintf(out, "    <testcase classname=\"evtrace.%s\" name=\"", gate);
    put_raw_xml(out, check->name);
    fprintf(out, "\">\n      <%s", elements[check->outcome]);
    if (check->outcome >= OUTCOME_UNSURE) {
        fputs(" message=\"", out);
        put_raw_xml(out, check->message);
        fputc('"', out);
    }
    fputc('>', out);
    put_raw_xml(out, check->message);
    for (guint i = 0; i < check->details->len; i++) {
        fputc('\n', out);
        put_xml(out, check->details->pdata[i]);
    }
    fprintf(out, "</%s>\n    </testcase>\n", elements[check->outcome]);
}

void verdict_junit(FILE *out, const struct verdict *verdict)
{
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "  <testsuite name=\"evtrace %s\" tests=\"%u\" failures=\"%zu\" errors=\"%zu\">\n",
            verdict->gate, verdict->checks->len, verdict_count(verdict, OUTCOME_FAIL),
            verdict_count(verdict, OUTCOME_UNSURE));
    for (guint i = 0; i < verdict->checks->len; i++)
        junit_check(out, verdict->gate, verdict->checks->pdata[i]);
    fputs("    <system-out>", out);
    put_raw_xml(out, verdict->summary);
    fputs("</system-out>\n  </testsuite>\n</testsuites>\n", out);
}

/* Besides markup, this disarms what a code host would turn into a mention or a link. */
static void put_markdown(FILE *out, const char *text)
{
    g_autofree char *escaped = terminal_escape_string(text, 0);
    for (const char *at = escaped; *at; at++) {
        bool is_inside_word = at > escaped && g_ascii_isalnum(at[-1]) && g_ascii_isalnum(at[1]);
        if (strchr("<>&", *at))
            fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", out);
        else if (strchr("\\`*[]|~$#", *at) || (*at == '_' && !is_inside_word))
            fprintf(out, "\\%c", *at);
        else
            fputc(*at, out);
        if (*at == '@' || g_str_has_prefix(at, "://") || g_ascii_strncasecmp(at, "ww.", 3) == 0)
            fputs("&#8203;", out);
    }
}

static void markdown_check(FILE *out, const struct check *check)
{
    fprintf(out, check->outcome >= OUTCOME_UNSURE ? "\n**%s** " : "\n%s ", tags[check->outcome]);
    g_autofree char *line = g_strjoin(": ", check->name, check->message, NULL);
    put_markdown(out, line);
    fputs(check->details->len > 0 ? "\n\n" : "\n", out);
    for (guint i = 0; i < check->details->len; i++)
        fprintf(out, "    %s\n", (const char *)check->details->pdata[i]);
}

/* Row 0 is the titles, and row 1 the rule under them. */
static void markdown_row(FILE *out, const struct table *table, size_t row)
{
    for (size_t column = 0; column < table->column_count; column++) {
        const struct column *spec = &table->columns[column];
        if (!spec->title)
            continue;
        struct value cell = row >= 2 ? table_cell(table, row - 2, column) : value_string(spec->title);
        fputs("| ", out);
        if (row == 1)
            fputs(spec->unit == UNIT_TEXT ? "---" : "--:", out);
        else
            put_markdown(out, cell.kind == VALUE_TEXT ? cell.text.data : units_format(spec->unit, cell).text);
        fputc(' ', out);
    }
    fputs("|\n", out);
}

void verdict_markdown(FILE *out, const struct verdict *verdict)
{
    fprintf(out, "### evtrace %s\n\n", verdict->gate);
    put_markdown(out, verdict->summary);
    fputc('\n', out);
    for (guint i = 0; i < verdict->checks->len; i++)
        if (!((const struct check *)verdict->checks->pdata[i])->is_quiet)
            markdown_check(out, verdict->checks->pdata[i]);
    for (guint i = 0; i < verdict->results->items->len; i++) {
        const struct table *table = g_array_index(verdict->results->items, struct item, i).table;
        if (!table || table_rows(table) == 0)
            continue;
        fprintf(out, "\n#### %s\n\n", table->title);
        for (size_t row = 0; row < table_rows(table) + 2; row++)
            markdown_row(out, table, row);
    }
    for (guint i = 0; i < verdict->results->notes->len; i++) {
        fputs("\nNote: ", out);
        put_markdown(out, verdict->results->notes->pdata[i]);
        fputc('\n', out);
    }
}
