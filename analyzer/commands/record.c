#include "cli/command.h"
#include "record/adapters.h"
#include "record/child.h"
#include "record/logs.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <sys/wait.h>

/* As a shell has them. */
enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127
};

#define OUT_FLAG "+trace-out="

struct recording {
    GString *flags; /* as $EVTRACE takes them */
    const char *out;
    bool to_stderr;
    bool wants_help;
    char **argv;
};

static void append_escaped(GString *flags, const char *text, bool is_literal_path)
{
    for (; *text; text++) {
        if (strchr(" \t\r\n\\", *text) || (is_literal_path && *text == '%'))
            g_string_append_c(flags, *text == '%' ? '%' : '\\');
        g_string_append_c(flags, *text);
    }
}

static void split_operands(const struct request *request, struct recording *recording)
{
    const char *inherited = g_getenv("EVTRACE");
    g_string_append(recording->flags, inherited ? inherited : "");
    recording->out = option_text(request, "output");
    g_ptr_array_add(request->operands, NULL);
    char **word = (char **)request->operands->pdata;
    for (; *word && **word == '+'; word++) {
        if (g_str_has_prefix(*word, OUT_FLAG) && (*word)[strlen(OUT_FLAG)])
            recording->out = *word + strlen(OUT_FLAG);
        recording->wants_help |= strcmp(*word, "+trace-help") == 0;
        g_string_append_c(recording->flags, ' ');
        append_escaped(recording->flags, *word, false);
    }
    recording->to_stderr = strstr(recording->flags->str, "+trace-stderr") != NULL;
    recording->argv = word;
}

/* The checker gets all flags through $EVTRACE, and blames that. This is wrong for those that were typed. */
static bool run_checker(char *checker, const char *flags, bool are_typed, bool shows_help)
{
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "EVTRACE", flags, true);
    g_autofree char *help = NULL;
    g_autofree char *errors = NULL;
    int status = 0;
    sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
    g_spawn_sync(NULL, (char *[]){ checker, "+trace-help", NULL }, environment, 0, NULL, NULL, &help, &errors,
                 &status, NULL);
    signal(SIGCHLD, inherited);
    g_autoptr(GString) complaint = g_string_new(errors);
    if (are_typed)
        g_string_replace(complaint, " (in $EVTRACE)", "", 0);
    fputs(complaint->str, stderr);
    if (shows_help && help)
        fputs(help, stdout);
    return status == 0;
}

/* The tracer alone knows its flags. It has complained when this is false. */
static bool check_flags(const struct recording *recording)
{
    g_autofree char *checker = adapters_find("native/evtrace-check-flags");
    const char *inherited = g_getenv("EVTRACE");
    if (!checker || (recording->flags->len == 0 && !recording->wants_help))
        return true;
    return (!inherited || run_checker(checker, inherited, false, false)) &&
           run_checker(checker, recording->flags->str, true, recording->wants_help);
}

/* The path is made absolute, so that a descendant in another folder writes beside the rest. */
static bool choose_out(const struct recording *recording)
{
    if (recording->to_stderr || (!recording->out && strstr(recording->flags->str, OUT_FLAG)))
        return true;
    const char *out = recording->out ? recording->out : "";
    bool is_folder = !*out || g_str_has_suffix(out, "/") || g_file_test(out, G_FILE_TEST_IS_DIR);
    g_autofree char *folder = is_folder ? g_strdup(*out ? out : ".") : g_path_get_dirname(out);
    bool exists = g_file_test(out, G_FILE_TEST_EXISTS);
    if (g_access(exists ? out : folder, W_OK) != 0) {
        complain("cannot write a log %s %s: %s", exists && !is_folder ? "to" : "in", exists ? out : folder,
                 g_strerror(errno));
        return false;
    }
    g_string_append(recording->flags, " " OUT_FLAG);
    if (!g_path_is_absolute(out)) {
        g_autofree char *here = getcwd(NULL, 0);
        append_escaped(recording->flags, here ? here : ".", true);
        g_string_append_c(recording->flags, '/');
    }
    append_escaped(recording->flags, out, false);
    return true;
}

static char **environment_for(const struct recording *recording, const struct program *program,
                              const char *folder)
{
    g_autofree char *pid = g_strdup_printf("%d", getpid());
    char **environment = g_environ_setenv(g_get_environ(), "EVTRACE", g_strchug(recording->flags->str), true);
    environment = g_environ_setenv(environment, EVT_RECORD_VARIABLE, folder, true);
    /* A launcher, such as a shell, leaves the log's name to the program that it starts. */
    return program->is_self_contained ? g_environ_setenv(environment, "EVTRACE_RECORD_EAGER", pid, true)
                                      : environment;
}

static void report(const struct recording *recording, const struct program *program, GPtrArray *logs,
                   int status)
{
    if (WIFSIGNALED(status))
        complain("%s ended by signal %d (%s)", recording->argv[0], WTERMSIG(status),
                 g_strsignal(WTERMSIG(status)));
    if (!recording->out || g_file_test(recording->out, G_FILE_TEST_IS_DIR))
        logs_rename_ghc(logs);
    if (logs->len > 0)
        logs_announce(logs, WIFSIGNALED(status));
    else if (program->has_tracer && !recording->to_stderr)
        complain("no log: %s links libevtrace, but wrote none; does it call evt_start()?", program->name);
    else if (!recording->to_stderr)
        complain("no log: neither %s nor a child of it ran traceable Ruby, started a thread or called an "
                 "instrumented function",
                 recording->argv[0]);
}

static int record(const struct recording *recording, const char *path, const struct program *program)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *folder = g_dir_make_tmp("evtrace-record-XXXXXX", &error);
    if (!folder)
        return (int)complain("%s", error->message);
    g_auto(GStrv) environment = environment_for(recording, program, folder);
    bool can_trace = adapters_load(program, &environment);
    /* The tracer replaces only logs of its own kind. */
    if (can_trace && recording->out && !recording->to_stderr &&
        g_file_test(path, G_FILE_TEST_IS_EXECUTABLE) && logs_is_ghc(recording->out))
        g_remove(recording->out);
    int status = can_trace ? child_run(path, recording->argv, environment) : -1;
    int run_error = errno;
    g_autoptr(GPtrArray) logs = logs_collect(folder);
    if (!can_trace)
        return STATUS_USAGE;
    if (status < 0) {
        complain("cannot run %s: %s", recording->argv[0], g_strerror(run_error));
        return run_error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    }
    report(recording, program, logs, status);
    return child_mirror(status);
}

static enum status run(struct request *request)
{
    g_autoptr(GString) flags = g_string_new(NULL);
    struct recording recording = { flags };
    split_operands(request, &recording);
    if (!check_flags(&recording))
        return STATUS_USAGE;
    if (recording.wants_help)
        return STATUS_OK;
    if (!recording.argv[0])
        return complain("record needs a program to run: evtrace record -- PROGRAM ARGS");
    if (!choose_out(&recording))
        return STATUS_USAGE;
    const char *name = recording.argv[0];
    g_autofree char *found = strchr(name, '/') ? NULL : g_find_program_in_path(name);
    struct program program;
    program_examine(found ? found : name, &program);
    int status = record(&recording, found ? found : name, &program);
    program_release(&program);
    return (enum status)status;
}

const struct command record_command = {
    .name = "record",
    .group = GROUP_CAPTURE,
    .operands = "[+trace flags] -- PROGRAM [ARGS...]",
    .summary = "run a Ruby, native or GHC program unmodified, and trace it",
    .details =
        "Input, output, signals and the exit status are the program's. Child processes are followed, and "
        "each writes its own log.\n"
        "+trace=default,call adds calls, for 'evtrace profile'. 'evtrace record +trace-help' lists the "
        "flags.",
    .example = "record +trace=default,call -- ruby app.rb",
    .options =
        (const struct option_spec[]){
            { "output", 'o', "FILE", "the first log, or a folder for all (default PROG.PID.evlog)" },
            { NULL } },
    .reads_no_log = true,
    .run = run,
};
