/* Drives the real commands, so that the renderers, the model and the analyses meet whatever a reader yields.
 */
#include "fuzz.h"

#include "cli/command.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

#define COMMAND(name) extern const struct command name##_command;
COMMAND_LIST
#undef COMMAND

#define COMMAND(name) &name##_command,
const struct command *const commands[] = { COMMAND_LIST NULL };

/* The low five bits of a choice pick from these, */
static const char *const lines[] = {
    "show",
    "show --json",
    "stats",
    "stats --json",
    "info",
    "threads",
    "gc",
    "spans",
    "heap",
    "timeline",
    "timeline --by thread",
    "convert",
    "convert --scrub",
    "export --format ghc",
    "export --format csv",
    "validate",
    "profile",
    "diagnose",
    "why",
    "export --format chrome",
};

/* and the high three from these. */
static const char *const ways[] = {
    "LOG", "LOG", "LOG", "-", "--from 1us LOG", "--from 300us --to 2ms LOG", "--cap 0 LOG", "--thread 2 LOG",
};

enum {
    PIPE_SIZE = 65536
};

static char *folder;

static void remove_folder(void)
{
    fuzz_save("", NULL, 0);
    fuzz_save(".buf", NULL, 0);
    g_rmdir(folder);
}

static char *path_of(const char *suffix)
{
    if (!folder) {
        folder = g_dir_make_tmp("evtrace-fuzz.XXXXXX", NULL);
        g_assert_nonnull(folder);
        atexit(remove_folder);
    }
    return g_strconcat(folder, "/log", suffix, NULL);
}

void fuzz_save(const char *suffix, const void *bytes, size_t size)
{
    g_autofree char *path = path_of(suffix);
    g_unlink(path);
    if (bytes)
        g_assert_true(
            g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

static void pipe_in(const char *path)
{
    g_autofree char *bytes = NULL;
    gsize size = 0;
    int ends[2];
    g_assert_true(g_file_get_contents(path, &bytes, &size, NULL) && pipe2(ends, O_NONBLOCK) == 0);
    g_assert_true(write(ends[1], bytes, MIN(size, PIPE_SIZE)) >= 0 &&
                  dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
    close(ends[0]);
    close(ends[1]);
}

void fuzz_read(uint8_t choice)
{
    g_autofree char *path = path_of("");
    g_autofree char *line = g_strjoin(" ", lines[choice % 32 % G_N_ELEMENTS(lines)], ways[choice / 32], NULL);
    g_auto(GStrv) words = g_strsplit(line, " ", 0);
    guint count = g_strv_length(words);
    if (strcmp(words[count - 1], "-") == 0) {
        pipe_in(path);
    } else {
        g_free(words[count - 1]);
        words[count - 1] = g_strdup(path);
    }
    const struct command *const *command = commands;
    while (strcmp((*command)->name, words[0]) != 0)
        command++;
    struct request request;
    g_assert_true(request_parse(&request, *command, (int)count, words));
    (*command)->run(&request);
    request_release(&request);
}
