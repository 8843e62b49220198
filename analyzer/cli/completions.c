/* Shell completions, from the command table. */
#include "cli/help.h"

/* The words of a value such as "wall|cpu", separated by spaces; NULL for one such as "FILE". */
static char *choices_of(const char *value)
{
    if (!value || !g_ascii_islower(value[0]) || !strchr(value, '|'))
        return NULL;
    return g_strdelimit(g_strndup(value, strcspn(value, " ")), "|", ' ');
}

static GPtrArray *options_of(const struct command *command)
{
    GPtrArray *specs = g_ptr_array_new();
    for (const struct option_spec *spec = command->options; spec && spec->name; spec++)
        g_ptr_array_add(specs, (void *)spec);
    for (const struct option_spec *spec = shared_options; !command->reads_no_log && spec->name; spec++)
        g_ptr_array_add(specs, (void *)spec);
    return specs;
}

static void print_bash_command(const struct command *command)
{
    g_autoptr(GPtrArray) specs = options_of(command);
    for (guint i = 0; i < specs->len; i++) {
        const struct option_spec *spec = specs->pdata[i];
        g_autofree char *choices = choices_of(spec->value);
        if (choices)
            printf("    %s:--%s:*) words='%s' ;;\n", command->name, spec->name, choices);
    }
    printf("    %s:*:-*) words='--help", command->name);
    for (guint i = 0; i < specs->len; i++)
        printf(" --%s", ((const struct option_spec *)specs->pdata[i])->name);
    puts("' ;;");
    g_autofree char *kinds = choices_of(command->operands);
    if (kinds)
        printf("    %s:%s:*) words='%s' ;;\n", command->name, command->name, kinds);
}

static void print_bash(void)
{
    puts("_evtrace() {\n    local word=${COMP_WORDS[COMP_CWORD]} words=\n"
         "    case ${COMP_WORDS[1]}:${COMP_WORDS[COMP_CWORD - 1]}:$word in");
    for (const struct command *const *command = commands; *command; command++)
        print_bash_command(*command);
    fputs("    esac\n    [ \"$COMP_CWORD\" -gt 1 ] || words='--help --version", stdout);
    for (const struct command *const *command = commands; *command; command++)
        printf(" %s", (*command)->name);
    puts("'\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\n"
         "complete -o default -F _evtrace evtrace");
}

/* For one of _arguments' descriptions, in single quotes. */
static char *zsh_quoted(const char *text)
{
    GString *quoted = g_string_new(NULL);
    for (; *text; text++) {
        g_string_append(quoted, *text == '\'' ? "'\\'" : strchr("[]:\\", *text) ? "\\" : "");
        g_string_append_c(quoted, *text);
    }
    return g_string_free(quoted, false);
}

static void print_zsh_command(const struct command *command)
{
    g_autoptr(GPtrArray) specs = options_of(command);
    printf("%s) _arguments --help", command->name);
    for (guint i = 0; i < specs->len; i++) {
        const struct option_spec *spec = specs->pdata[i];
        g_autofree char *help = zsh_quoted(spec->help);
        g_autofree char *choices = choices_of(spec->value);
        printf(choices ? " '*--%s[%s]:value:(%s)'" : " '*--%s[%s]%s'", spec->name, help,
               choices       ? choices
               : spec->value ? ":value:_files"
                             : "");
    }
    puts(" '*:file:_files' ;;");
}

static void print_zsh(void)
{
    fputs("#compdef evtrace\nif (( CURRENT == 2 )); then\n    _values command", stdout);
    for (const struct command *const *command = commands; *command; command++) {
        g_autofree char *summary = zsh_quoted((*command)->summary);
        printf(" '%s[%s]'", (*command)->name, summary);
    }
    puts("\n    return\nfi\nshift words\n(( CURRENT-- ))\ncase $words[1] in");
    for (const struct command *const *command = commands; *command; command++)
        print_zsh_command(*command);
    puts("esac");
}

static void print_fish(void)
{
    for (const struct command *const *command = commands; *command; command++) {
        g_autofree char *summary = g_shell_quote((*command)->summary);
        printf("complete -c evtrace -f -n __fish_use_subcommand -a %s -d %s\n", (*command)->name, summary);
        g_autoptr(GPtrArray) specs = options_of(*command);
        for (guint i = 0; i < specs->len; i++) {
            const struct option_spec *spec = specs->pdata[i];
            g_autofree char *help = g_shell_quote(spec->help);
            g_autofree char *choices = choices_of(spec->value);
            printf("complete -c evtrace -n '__fish_seen_subcommand_from %s' -l %s -d %s", (*command)->name,
                   spec->name, help);
            printf(choices ? " -x -a '%s'\n" : "%s\n", choices ? choices : spec->value ? " -r" : "");
        }
    }
}

bool completions_print(const char *shell)
{
    void (*print)(void) = strcmp(shell, "bash") == 0   ? print_bash
                          : strcmp(shell, "zsh") == 0  ? print_zsh
                          : strcmp(shell, "fish") == 0 ? print_fish
                                                       : NULL;
    if (print)
        print();
    return print != NULL;
}
