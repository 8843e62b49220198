#include "cli/help.h"

#include "render/terminal.h"

const char *const help_groups[GROUP_LIMIT] = { "Look", "Explain", "Draw", "Gate", "Rewrite", "Capture" };

const char *const help_statuses[STATUS_UNSURE + 1] = {
    "done, and any gate passed",
    "a gate failed",
    "wrong usage, or nothing readable",
    "an answer was printed, but the log is incomplete or damaged, or the runs are too noisy",
};

char *help_usage(const struct command *command)
{
    return g_strdup_printf("evtrace %s [OPTIONS] %s", command->name,
                           command->operands ? command->operands : "[LOG...]");
}

char *help_sentence(const struct command *command)
{
    return g_strdup_printf("%c%s.", g_ascii_toupper(command->summary[0]), command->summary + 1);
}

char *help_option_usage(const struct option_spec *spec)
{
    g_autofree char *letter = spec->letter ? g_strdup_printf("-%c, ", spec->letter) : g_strdup("");
    return g_strconcat(letter, "--", spec->name, spec->value ? " " : NULL, spec->value, NULL);
}

static void print_entry(FILE *out, const char *term, size_t width, const char *meaning)
{
    bool is_long = strlen(term) + 4 > width;
    if (is_long)
        fprintf(out, "  %s\n", term);
    g_autofree char *line = g_strdup_printf("  %-*s%s", (int)width - 2, is_long ? "" : term, meaning);
    terminal_paragraph(out, line, width);
}

void help_overview(FILE *out)
{
    fputs("Usage: " HELP_USAGE "\n\n", out);
    terminal_paragraph(out, HELP_INTRODUCTION, 0);
    for (enum command_group group = 0; group < GROUP_LIMIT; group++) {
        fprintf(out, "\n%s\n", help_groups[group]);
        for (const struct command *const *command = commands; *command; command++)
            if ((*command)->group == group)
                print_entry(out, (*command)->name, 12, (*command)->summary);
    }
    fputs("\nExit status\n", out);
    for (int status = 0; status <= STATUS_UNSURE; status++)
        print_entry(out, (char[]){ (char)('0' + status), '\0' }, 5, help_statuses[status]);
    fputs("\nMore\n", out);
    print_entry(out, "COMMAND --help", 32, "a command's options, and an example");
    print_entry(out, "--manual man|markdown", 32, "the whole reference");
    print_entry(out, "--completions bash|zsh|fish", 32, "shell completions");
    print_entry(out, "--version", 32, "the version");
}

static void print_options(FILE *out, const struct option_spec *specs)
{
    for (const struct option_spec *spec = specs; spec && spec->name; spec++) {
        g_autofree char *usage = help_option_usage(spec);
        print_entry(out, usage, 26, spec->help);
    }
}

void help_command(FILE *out, const struct command *command)
{
    g_autofree char *usage = help_usage(command);
    g_autofree char *sentence = help_sentence(command);
    fprintf(out, "Usage: %s\n\n", usage);
    terminal_paragraph(out, sentence, 0);
    g_auto(GStrv) paragraphs = g_strsplit(command->details ? command->details : "", "\n", -1);
    for (char **paragraph = paragraphs; *paragraph; paragraph++) {
        fputc('\n', out);
        terminal_paragraph(out, *paragraph, 0);
    }
    fputs("\nOptions:\n", out);
    print_options(out, command->options);
    print_options(out, command->reads_no_log ? NULL : shared_options);
    fprintf(out, "\nExample:\n  evtrace %s\n", command->example);
}
