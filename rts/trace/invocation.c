#include "invocation.h"

#include "evtrace.h"
#include "format.h"
#include "os.h"
#include "recorder.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/single_threaded.h>
#include <unistd.h>

/* Tells descendants, which may get the same flags, that the output file is spoken for. */
#define CLAIM_VARIABLE "EVTRACE_CLAIMED"

/* Over the limit, so that arguments beyond it are marked as cut. */
static char arguments[EVT_MAX_TEXT + 2];
static size_t arguments_size;

bool invocation_take_flags(struct options *options, int *argc, char **argv)
{
    if (getauxval(AT_SECURE))
        return true;
    const char *words = getenv("EVTRACE");
    if (words && !flags_parse_words(options, words)) {
        strncat(options->error, " (in $EVTRACE)", sizeof options->error - strlen(options->error) - 1);
        return false;
    }
    if (!argc || !argv || *argc < 1)
        return true;
    int kept = 1;
    bool past_dashes = false;
    for (int i = 1; i < *argc; i++) {
        past_dashes |= strcmp(argv[i], "--") == 0;
        if (past_dashes || !flags_is_ours(argv[i]))
            argv[kept++] = argv[i];
        else if (!flags_parse(options, argv[i]))
            return false;
    }
    if (kept < *argc)
        argv[kept] = NULL;
    *argc = kept;
    return true;
}

void invocation_keep_arguments(int argc, char **argv)
{
    if (!argv && arguments_size == 0)
        arguments_size = os_read_text("/proc/self/cmdline", arguments, sizeof arguments);
    if (!argv)
        return;
    arguments_size = 0;
    for (int i = 0; i < argc; i++) {
        size_t size = MIN_OF(strlen(argv[i]) + 1, sizeof arguments - arguments_size);
        memcpy(arguments + arguments_size, argv[i], size);
        arguments_size += size;
    }
}

/* A folder's own percent signs are doubled, so that they are not taken for %p. */
static void make_absolute(const char *name, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    char joined[3 * PATH_MAX + 2];
    char *end = joined;
    if (name[0] != '/' && getcwd(folder, sizeof folder)) {
        for (const char *at = folder; *at; at++)
            end = *at == '%' ? stpcpy(end, "%%") : mempcpy(end, at, 1);
        end = stpcpy(end, folder[1] ? "/" : "");
    }
    if (stpcpy(end, name) - joined < PATH_MAX - 64)
        memmove(path, joined, strlen(joined) + 1);
}

bool invocation_claim_out(char out[PATH_MAX], bool from_arguments)
{
    static bool claimed_here;
    const char *words = getenv("EVTRACE");
    /* Changing the environment is a risk once there are threads, so then it takes $EVTRACE to warrant it. */
    bool is_inheritable =
        out[0] && ((words && strstr(words, "+trace-out=")) || (from_arguments && __libc_single_threaded));
    make_absolute(out, out);
    if (recorder_is_present())
        return !recorder_claim(out);
    if (!is_inheritable || claimed_here)
        return false;
    const char *claimed = getenv(CLAIM_VARIABLE);
    if (claimed && strcmp(claimed, out) == 0)
        return true;
    claimed_here = setenv(CLAIM_VARIABLE, out, 1) == 0;
    return false;
}

/* Such as /dev/stdout or /dev/fd/63, beside which no log belongs. */
static bool is_system_path(const char *path)
{
    return (strncmp(path, "/dev/", 5) == 0 && strncmp(path, "/dev/shm/", 9) != 0) ||
           strncmp(path, "/proc/", 6) == 0;
}

enum logfile_naming invocation_log_path(const char *out, bool is_descendant, char path[PATH_MAX])
{
    char folder[PATH_MAX] = "";
    if (strcmp(out, "/dev/null") == 0) {
        is_descendant = false;
    } else if (is_descendant && is_system_path(out)) {
        make_absolute("", folder);
        out = folder;
    }
    bool has_pid = false;
    char *end = path;
    const char *limit = path + PATH_MAX - 48;
    for (; *out && end < limit; out++) {
        if (out[0] == '%' && out[1] == 'p') {
            end += snprintf(end, 16, "%d", getpid());
            has_pid = true;
            out++;
        } else {
            *end++ = *out;
            out += out[0] == '%' && out[1] == '%';
        }
    }
    *end = '\0';
    struct stat status;
    if (end > path && end[-1] != '/' && (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)))
        return !is_descendant ? LOGFILE_REPLACE : has_pid ? LOGFILE_FRESH : LOGFILE_DERIVED;
    snprintf(end, (size_t)(path + PATH_MAX - end), "%s%.200s.%d.evlog",
             end == path || end[-1] == '/' ? "" : "/", program_invocation_short_name, getpid());
    return LOGFILE_FRESH;
}

static void tell(emission_sink *sink, void *context, uint32_t kind, const evt_value *values)
{
    sink(context, &(struct emission){ kind, &schema_builtin[kind], values });
}

void invocation_tell(uint64_t wall_ns, emission_sink *sink, void *context)
{
    tell(sink, context, EVT_KIND_program_args, &(evt_value){ .text = evt_bytes(arguments, arguments_size) });
    /* Under a caller's clock a log must repeat exactly from run to run. */
    if (wall_ns == 0)
        return;
    tell(sink, context, EVT_KIND_process_id, &(evt_value){ .u = (uint64_t)getpid() });
    tell(sink, context, EVT_KIND_wall_clock,
         (evt_value[]){ { .u = wall_ns / NS_PER_S }, { .u = wall_ns % NS_PER_S } });
}
