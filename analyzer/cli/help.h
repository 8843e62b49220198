/* Help, the manual and shell completions, all from the command table. */
#ifndef HELP_H
#define HELP_H

#include "cli/command.h"

#define HELP_USAGE "evtrace COMMAND [OPTIONS] [LOG...]"
#define HELP_INTRODUCTION \
    "Reads evtrace logs, GHC eventlogs (also compressed with zstd) and the lines that show --json prints. " \
    "Several " \
    "logs share one timeline. A LOG of - is standard input; with none, it takes the newest in the folder."
#define HELP_SELECTION \
    "A window includes its start and leaves out its end, so adjacent windows add up. Collections belong to " \
    "the whole process, and --cap and --thread leave them in. A thread is selected by any label that it " \
    "bears up to 200 ms after the window; on a pipe, only from that label on."

extern const char *const help_groups[GROUP_LIMIT];
extern const char *const help_statuses[STATUS_UNSURE + 1];

/* The caller frees these. */
char *help_usage(const struct command *command);
char *help_sentence(const struct command *command);
char *help_option_usage(const struct option_spec *spec);

void help_overview(FILE *out);
void help_command(FILE *out, const struct command *command);

/* On stdout. False for an unknown format or shell. */
bool manual_print(const char *format);
bool completions_print(const char *shell);

#endif
