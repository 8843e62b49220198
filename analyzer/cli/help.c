#include "cli/command.h"

#include "render/terminal.h"

void help_overview(FILE *out)
{
    static const char *const groups[GROUP_LIMIT] = {
        "Look", "Explain", "Draw", "Gate", "Rewrite", "Capture"
    };
    fputs("Usage: evtrace COMMAND [OPTIONS] [LOG...]\n\n"
          "Reads evtrace logs and GHC eventlogs. Several logs share one timeline; - is standard input;\n"
          "with no LOG it takes the newest in this folder.\n",
          out);
    for (enum command_group group = 0; group < GROUP_LIMIT; group++) {
        fprintf(out, "\n%s\n", groups[group]);
        for (const struct command *const *command = commands; *command; command++)
            if ((*command)->group == group)
                fprintf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
    }
    fputs("\nExit status: 0 done; 1 a gate failed; 2 wrong usage or nothing readable; 3 answered, but the "
          "log is\n"
          "incomplete or damaged, or the runs are too noisy.\n\n"
          "'evtrace COMMAND --help' gives a command's options and an example.\n",
          out);
}

static void print_options(FILE *out, const struct option_spec *specs)
{
    enum {
        WIDTH = 26
    };
    for (const struct option_spec *spec = specs; spec && spec->name; spec++) {
        g_autofree char *letter = spec->letter ? g_strdup_printf("-%c, ", spec->letter) : g_strdup("");
        g_autofree char *usage =
            g_strconcat("  ", letter, "--", spec->name, spec->value ? " " : NULL, spec->value, NULL);
        if (strlen(usage) + 2 > WIDTH)
            fprintf(out, "%s\n", usage);
        g_autofree char *line =
            g_strdup_printf("%-*s%s", WIDTH, strlen(usage) + 2 > WIDTH ? "" : usage, spec->help);
        terminal_paragraph(out, line, WIDTH);
    }
}

void help_command(FILE *out, const struct command *command)
{
    fprintf(out, "Usage: evtrace %s [OPTIONS] %s\n\n%c%s.\n", command->name,
            command->operands ? command->operands : "[LOG...]", g_ascii_toupper(command->summary[0]),
            command->summary + 1);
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
