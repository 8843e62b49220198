#include "render/findings.h"

#include "render/terminal.h"
#include "results/units.h"

enum {
    INDENT = 3,
    LABEL_WIDTH = 10
};

static void print_entry(FILE *out, const char *label, const char *text)
{
    g_autofree char *line = g_strdup_printf("%*s%-*s%s", INDENT, "", *label ? LABEL_WIDTH : 0, label, text);
    terminal_paragraph(out, line, *label ? INDENT + LABEL_WIDTH : INDENT);
}

static void print_names(FILE *out, const char *label, const GPtrArray *names, uint64_t more)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < names->len; i++) {
        guint alike = 0;
        guint first = i;
        for (guint other = 0; other < names->len; other++) {
            if (g_str_equal(names->pdata[i], names->pdata[other])) {
                alike++;
                first = MIN(first, other);
            }
        }
        if (first < i)
            continue;
        g_string_append_printf(text, "%s%s", text->len ? ", " : "", (const char *)names->pdata[i]);
        if (alike > 1)
            g_string_append_printf(text, " (%u of that name)", alike);
    }
    if (more > 0)
        g_string_append_printf(text, " and %s more", units_count(more).text);
    if (names->len > 0)
        print_entry(out, label, text->str);
}

static void print_finding(FILE *out, const struct finding *finding, const char *logs)
{
    print_entry(out, "", finding->sentence);
    g_autoptr(GString) evidence = g_string_new(NULL);
    for (guint i = 0; i < finding->evidence->len; i++) {
        const struct figure *figure = &g_array_index(finding->evidence, struct figure, i);
        g_string_append_printf(evidence, "%s%s: %s", i ? "; " : "", figure->what.title,
                               units_format(figure->what.unit, figure->value).text);
    }
    print_entry(out, "Evidence", evidence->str);
    for (guint i = 0; i < finding->waits->len; i++) {
        g_autofree char *wait = finding_describe_wait(&g_array_index(finding->waits, struct stuck, i));
        print_entry(out, i > 0 ? " " : finding->is_cycle ? "Cycle" : "Waits", wait);
    }
    if (finding->waits->len == 0) {
        print_names(out, "Threads", finding->threads, finding->more_threads);
        print_names(out, finding->span ? "Span" : "Objects", finding->objects, 0);
    }
    /* On one line, so that it can be pasted. */
    g_autofree char *command = finding_command(finding, logs);

    fprintf(out, "%*s%-*s%s\n", INDENT, "", LABEL_WIDTH, "Worst", command);
    print_entry(out, "Try", finding->advice);
}

void findings_print(FILE *out, const GPtrArray *findings, uint64_t elapsed_ns, const char *logs)
{
    bool colour = terminal_has_colour(out);
    if (findings->len == 0)
        fprintf(out, "No finding in %s.\n", units_ns(elapsed_ns).text);
    for (guint i = 0; i < findings->len; i++) {
        const struct finding *finding = findings->pdata[i];
        fprintf(out, "%s%s%u. %s%s: about %s lost, of %s\n", i ? "\n" : "", colour ? "\033[1m" : "", i + 1,
                finding->kind, colour ? "\033[0m" : "", units_ns(finding->lost_ns).text,
                units_ns(elapsed_ns).text);
        print_finding(out, finding, logs);
    }
}

static void json_strings(struct json *json, const char *key, const GPtrArray *strings)
{
    json_open(json, key, '[');
    for (guint i = 0; i < strings->len; i++)
        json_value(json, NULL, value_string(strings->pdata[i]));
    json_close(json, ']');
}

static void json_waits(struct json *json, const struct finding *finding)
{
    json_open(json, finding->is_cycle ? "cycle" : "waits", '[');
    for (guint i = 0; i < finding->waits->len; i++) {
        const struct stuck *wait = &g_array_index(finding->waits, struct stuck, i);
        json_open(json, NULL, '{');
        json_value(json, "thread", value_string(wait->thread));
        json_value(json, "reason", value_string(wait->reason));
        json_value(json, "object", value_string(wait->object));
        json_value(json, "holder", value_string(wait->holder));
        json_value(json, "site", value_string(wait->site));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_finding(struct json *json, const struct finding *finding, const char *logs)
{
    g_autofree char *command = finding_command(finding, logs);
    json_value(json, "kind", value_string(finding->kind));
    json_value(json, "lost_ns", value_whole(finding->lost_ns));
    json_value(json, "sentence", value_string(finding->sentence));
    json_open(json, "evidence", '{');
    for (guint i = 0; i < finding->evidence->len; i++) {
        const struct figure *figure = &g_array_index(finding->evidence, struct figure, i);
        json_value(json, figure->what.key, figure->value);
    }
    json_close(json, '}');
    json_strings(json, "threads", finding->threads);
    json_value(json, "more_threads", value_whole(finding->more_threads));
    json_strings(json, "objects", finding->objects);
    if (finding->waits->len > 0)
        json_waits(json, finding);
    json_value(json, "from_ns", value_whole(finding->from_ns));
    json_value(json, "to_ns", value_whole(finding->to_ns));
    json_value(json, "command", value_string(command));
    json_value(json, "advice", value_string(finding->advice));
}

void findings_json(struct json *json, const GPtrArray *findings, const char *logs)
{
    json_open(json, "findings", '[');
    for (guint i = 0; i < findings->len; i++) {
        json_open(json, NULL, '{');
        json_finding(json, findings->pdata[i], logs);
        json_close(json, '}');
    }
    json_close(json, ']');
}
