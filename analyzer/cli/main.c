#include "cli/help.h"

#include <errno.h>

/* meson.build lists the commands. */
#define COMMAND(name) extern const struct command name##_command;
COMMAND_LIST
#undef COMMAND

#define COMMAND(name) &name##_command,
const struct command *const commands[] = { COMMAND_LIST NULL };

static const struct command *find_command(const char *name)
{
    const char *names[G_N_ELEMENTS(commands)] = { NULL };
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(names[i] = commands[i]->name, name) == 0)
            return commands[i];
    const char *nearest = nearest_word(name, names);
    if (g_file_test(name, G_FILE_TEST_IS_REGULAR))
        complain("a command comes first: try 'evtrace stats %s'", name);
    else if (nearest)
        complain("there is no command '%s'; did you mean '%s'?", name, nearest);
    else
        complain("there is no command '%s'; see 'evtrace --help'", name);
    return NULL;
}

static enum status run(int argc, char **argv)
{
    bool wants_help = argc > 1 && g_strv_contains((const char *[]){ "--help", "-h", "help", NULL }, argv[1]);
    if (argc < 2 || (wants_help && argc == 2)) {
        help_overview(wants_help ? stdout : stderr);
        return wants_help ? STATUS_OK : STATUS_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("evtrace " EVTRACE_VERSION);
        return STATUS_OK;
    }
    if (strcmp(argv[1], "--manual") == 0)
        return argc == 3 && manual_print(argv[2]) ? STATUS_OK : complain("--manual takes man or markdown");
    if (strcmp(argv[1], "--completions") == 0)
        return argc == 3 && completions_print(argv[2]) ? STATUS_OK
                                                       : complain("--completions takes bash, zsh or fish");
    const struct command *command = find_command(argv[1 + wants_help]);
    if (!command)
        return STATUS_USAGE;
    struct request request;
    enum status status = request_parse(&request, command, argc - 1, argv + 1) ? STATUS_OK : STATUS_USAGE;
    if (status == STATUS_OK && (wants_help || option_given(&request, "help")))
        help_command(stdout, command);
    else if (status == STATUS_OK)
        status = command->run(&request);
    request_release(&request);
    return status;
}

int main(int argc, char **argv)
{
    enum status status = run(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        status = complain("cannot write the output: %s", g_strerror(errno));
    return (int)status;
}
