#include "cli/outfile.h"

#include "cli/command.h"
#include "family.h"
#include "input.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *_Atomic unfinished;

static void remove_and_die(int signal_number)
{
    const char *path = unfinished;
    if (path)
        unlink(path);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void remove_on_interrupt(const char *path)
{
    static const int fatal[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE };
    unfinished = path;
    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++)
        if (signal(fatal[i], remove_and_die) == SIG_IGN)
            signal(fatal[i], SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static bool is_file(const char *path, const struct stat *file)
{
    struct stat other;
    int failed = strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &other) : stat(path, &other);
    return !failed && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool is_input(const GPtrArray *inputs, const struct stat *file)
{
    for (guint i = 0; i < inputs->len; i++) {
        g_autofree char *buffers = g_strconcat(inputs->pdata[i], FORMAT_BUFFER_SUFFIX, NULL);
        if (is_file(inputs->pdata[i], file) || is_file(buffers, file))
            return true;
        char ring[FAMILY_PATH_SIZE];
        for (uint64_t number = 0; number < FAMILY_RING_FILES; number++)
            if (is_file(family_ring_name(ring, inputs->pdata[i], number), file))
                return true;
    }
    return false;
}

static bool is_live_log(const char *path)
{
    struct input input;
    bool is_live = input_open(&input, path) && input_is_being_written(&input);
    input_close(&input);
    return is_live;
}

static FILE *open_beside(struct outfile *out, const struct stat *replaced)
{
    g_autofree char *real = replaced ? realpath(out->path, NULL) : NULL;
    out->target = g_strdup(real ? real : out->path);
    out->temporary = g_strconcat(out->target, ".XXXXXX", NULL);
    int fd =
        g_mkstemp_full(out->temporary, O_RDWR | O_CLOEXEC, replaced ? (int)(replaced->st_mode & 0777) : 0666);
    if (fd < 0)
        return NULL;
    remove_on_interrupt(out->temporary);
    return fdopen(fd, "w");
}

bool outfile_open_log(struct outfile *out, const char *path, const GPtrArray *inputs)
{
    bool is_stdout = !path || strcmp(path, "-") == 0;
    *out = (struct outfile){ .path = is_stdout ? "standard output" : path };
    struct stat status;
    bool exists = (is_stdout ? fstat(STDOUT_FILENO, &status) : stat(path, &status)) == 0;
    if (exists && S_ISREG(status.st_mode) && is_input(inputs, &status)) {
        complain("%s is also an input; choose another name", out->path);
        return false;
    }
    if (exists && !is_stdout && S_ISREG(status.st_mode) && is_live_log(path)) {
        complain("a running program is writing %s; choose another name", out->path);
        return false;
    }
    out->file = is_stdout                            ? stdout
                : exists && !S_ISREG(status.st_mode) ? fopen(path, "we")
                                                     : open_beside(out, exists ? &status : NULL);
    if (out->file)
        return true;
    complain("cannot write %s: %s", out->path, g_strerror(errno));
    g_free(out->target);
    g_free(out->temporary);
    return false;
}

static bool is_log(const char *path)
{
    char magic[FORMAT_MAGIC_SIZE + 1] = "";
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    bool has_magic = fread(magic, FORMAT_MAGIC_SIZE, 1, file) == 1;
    fclose(file);
    return has_magic && (g_str_equal(magic, FORMAT_MAGIC) || g_str_equal(magic, FORMAT_BUFFER_MAGIC) ||
                         g_str_has_prefix(magic, "hdrb") || g_str_has_suffix(path, ".eventlog.zst"));
}

bool outfile_open(struct outfile *out, const char *path, const GPtrArray *inputs)
{
    struct stat status;
    /* An input and a live log have complaints of their own. */
    if (path && strcmp(path, "-") != 0 && stat(path, &status) == 0 && is_log(path) &&
        !is_input(inputs, &status) && !is_live_log(path)) {
        complain("%s is a log, and this would replace it with something else; choose another name", path);
        return false;
    }
    return outfile_open_log(out, path, inputs);
}

bool outfile_close(struct outfile *out, bool keep)
{
    bool written = fflush(out->file) == 0 && !ferror(out->file);
    written &= out->file == stdout || fclose(out->file) == 0;
    written = written && (!keep || !out->temporary || rename(out->temporary, out->target) == 0);
    if (keep && !written && out->file != stdout)
        complain("cannot write %s: %s", out->path, g_strerror(errno));
    if (out->temporary && !(keep && written))
        unlink(out->temporary);
    unfinished = NULL;
    g_free(out->target);
    g_free(out->temporary);
    return keep && written;
}
