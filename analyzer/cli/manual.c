/* The reference, from the command table, as a man page or as Markdown. */
#include "cli/help.h"

#include "analyses/stats.h"
#include "results/results.h"

/* Each format is a set of printf templates, and a way to quote text. */
struct markup {
    const char *opening;
    const char *section;
    const char *command;
    const char *paragraph;
    const char *list_opening;
    const char *list_entry;
    const char *code;
    const char *const *specials; /* pairs: what to replace, and with what */
};

static const struct markup roff = {
    ".TH EVTRACE 1 \"\" \"evtrace " EVTRACE_VERSION "\"\n.nh\n.ad l\n.SH NAME\n"
    "evtrace \\- explain a run from its event log\n",
    ".SH %s\n",
    ".SS %s\n",
    ".PP\n\\&%s\n",
    "",
    ".TP\n\\fB%s\\fR\n\\&%s\n",
    ".PP\n.RS 4\n.EX\n\\&%s\n.EE\n.RE\n",
    (const char *const[]){ "\\", "\\e", "-", "\\-", "'", "\\(aq", NULL },
};

static const struct markup markdown = {
    "# Commands and metrics\n\n<!-- Written by `evtrace --manual markdown`, from the tables in analyzer/. "
    "-->\n",
    "\n## %s\n",
    "\n### %s\n",
    "\n%s\n",
    "\n| | |\n|---|---|\n",
    "| `%s` | %s |\n",
    "\n```text\n%s\n```\n",
    (const char *const[]){ "|", "\\|", NULL },
};

static char *quoted(const struct markup *markup, const char *text, bool is_prose)
{
    GString *result = g_string_new(text);
    for (const char *const *pair = markup->specials; *pair; pair += 2)
        g_string_replace(result, pair[0], pair[1], 0);
    if (markup == &markdown && is_prose) {
        g_string_replace(result, "*", "\\*", 0);
        g_string_replace(result, "<", "\\<", 0);
    }
    return g_string_free(result, false);
}

/* Fills each %s of a template in turn. */
static void fill(const char *template, const char *first, const char *second)
{
    g_auto(GStrv) pieces = g_strsplit(template, "%s", 3);
    const char *values[] = { first, second };
    for (size_t i = 0; i <= G_N_ELEMENTS(values) && pieces[i]; i++)
        printf("%s%s", i > 0 ? values[i - 1] : "", pieces[i]);
}

static void put_prose(const struct markup *markup, const char *text)
{
    g_auto(GStrv) paragraphs = g_strsplit(text ? text : "", "\n", -1);
    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        g_autofree char *escaped = quoted(markup, *paragraph, true);
        fill(markup->paragraph, escaped, "");
    }
}

static void put_code(const struct markup *markup, const char *text)
{
    g_autofree char *escaped = markup == &markdown ? g_strdup(text) : quoted(markup, text, false);
    fill(markup->code, escaped, "");
}

static void put_entry(const struct markup *markup, const char *term, const char *meaning)
{
    g_autofree char *escaped_term = quoted(markup, term, false);
    g_autofree char *escaped_meaning = quoted(markup, meaning, true);
    fill(markup->list_entry, escaped_term, escaped_meaning);
}

static void put_options(const struct markup *markup, const struct option_spec *specs)
{
    fputs(specs ? markup->list_opening : "", stdout);
    for (const struct option_spec *spec = specs; spec && spec->name; spec++) {
        g_autofree char *usage = help_option_usage(spec);
        put_entry(markup, usage, spec->help);
    }
}

static void put_command(const struct markup *markup, const struct command *command)
{
    g_autofree char *usage = help_usage(command);
    g_autofree char *summary = help_sentence(command);
    g_autofree char *example = g_strconcat("evtrace ", command->example, NULL);
    fill(markup->command, command->name, "");
    put_code(markup, usage);
    put_prose(markup, summary);
    put_prose(markup, command->details);
    put_options(markup, command->options);
    put_code(markup, example);
}

static void put_section(const struct markup *markup, const char *title)
{
    g_autofree char *shouted = g_ascii_strup(title, -1);
    fill(markup->section, markup == &roff ? shouted : title, "");
}

static void put_metrics(const struct markup *markup)
{
    put_prose(
        markup,
        "stats --json prints these, and check and diff use the same names. A metric that the log's classes "
        "cannot give is absent, never zero. Percentiles are exact up to 4,096 values, and within 0.4% "
        "beyond.");
    fputs(markup->list_opening, stdout);
    for (const struct analysis *const *analysis = stats_analyses; *analysis; analysis++)
        for (const struct metric_spec *spec = (*analysis)->metrics; spec && spec->name; spec++)
            put_entry(markup, spec->name, spec->description);
}

bool manual_print(const char *format)
{
    const struct markup *markup = strcmp(format, "man") == 0        ? &roff
                                  : strcmp(format, "markdown") == 0 ? &markdown
                                                                    : NULL;
    if (!markup)
        return false;
    fputs(markup->opening, stdout);
    put_section(markup, "Synopsis");
    put_code(markup, HELP_USAGE);
    put_prose(markup, HELP_INTRODUCTION);
    put_options(markup, shared_options);
    put_prose(markup, HELP_SELECTION);
    for (enum command_group group = 0; group < GROUP_LIMIT; group++) {
        put_section(markup, help_groups[group]);
        for (const struct command *const *command = commands; *command; command++)
            if ((*command)->group == group)
                put_command(markup, *command);
    }
    put_section(markup, "Exit status");
    fputs(markup->list_opening, stdout);
    for (int status = 0; status <= STATUS_UNSURE; status++)
        put_entry(markup, (char[]){ (char)('0' + status), '\0' }, help_statuses[status]);
    put_section(markup, "JSON");
    put_prose(markup, "Times are whole nanoseconds, in keys that end in _ns. Addresses are hex strings, and "
                      "text that is not "
                      "UTF-8 becomes {\"hex\":\"...\"}. show prints one object a line. The other commands "
                      "print one object, "
                      "in which \"complete\" says whether the log was whole, and \"problems\" lists what was "
                      "wrong with it.");
    put_section(markup, "Metrics");
    put_metrics(markup);
    return true;
}
