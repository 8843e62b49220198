#include "record/logs.h"

#include "cli/command.h"
#include "evlog.h"
#include "family.h"
#include "render/shell.h"

#include <fcntl.h>
#include <glib/gstdio.h>

enum {
    LOGS_NAMED = 16
};

/* GHC leaves its log empty when it is killed early, or linked to ignore options. */
static bool holds_something(const char *path)
{
    GStatBuf status;
    return g_stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > 0);
}

GPtrArray *logs_collect(const char *folder)
{
    GPtrArray *logs = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *list_path = g_build_filename(folder, EVT_RECORD_LIST, NULL);
    g_autofree char *list = NULL;
    gsize size = 0;
    g_file_get_contents(list_path, &list, &size, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (gsize at = 0; at < size; at += strlen(list + at) + 1) {
        if (!g_hash_table_add(seen, list + at))
            continue;
        if (holds_something(list + at))
            g_ptr_array_add(logs, g_strdup(list + at));
        else if (g_remove(list + at) == 0)
            complain("%s was left empty, as GHC does when it is killed early or linked to ignore RTS options",
                     list + at);
    }
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name = NULL; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_remove(path);
    }
    g_rmdir(folder);
    return logs;
}

bool logs_is_ghc(const char *path)
{
    char magic[4] = "";
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;
    bool is_ghc =
        file && fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, "hdrb", sizeof magic) == 0;
    if (file)
        fclose(file);
    return is_ghc;
}

void logs_rename_ghc(GPtrArray *logs)
{
    for (guint i = 0; i < logs->len; i++) {
        char *path = logs->pdata[i];
        if (!g_str_has_suffix(path, ".evlog") || !logs_is_ghc(path))
            continue;
        char *renamed = g_strdup_printf("%.*s.eventlog", (int)(strlen(path) - strlen(".evlog")), path);
        bool moved = renameat2(AT_FDCWD, path, AT_FDCWD, renamed, RENAME_NOREPLACE) == 0;
        logs->pdata[i] = moved ? renamed : path;
        g_free(moved ? path : renamed);
    }
}

/* As it would be typed here. It is safe to print, and complain() would double its backslashes. */
static char *shell_word(const char *path)
{
    g_autofree char *here = g_get_current_dir();
    g_autofree char *resolved = realpath(here, NULL);
    g_autofree char *start = g_strconcat(resolved ? resolved : here, "/", NULL);
    const char *inside = g_str_has_prefix(path, start) ? path + strlen(start) : path;
    g_autoptr(GString) word = g_string_new(NULL);
    shell_add_path(word, inside);
    return g_strdup(word->str + 1);
}

/* A class may be on by default, or switched on after the header is written, so the first events are looked at
 * too. */
static bool has_class(const char *path, enum evt_class wanted, enum evt_kind sign)
{
    char error[EVLOG_ERROR_SIZE];
    bool is_ours = g_file_test(path, G_FILE_TEST_IS_REGULAR) && !logs_is_ghc(path);
    evlog_reader *reader = is_ours ? evlog_open(&path, 1, NULL, error) : NULL;
    if (!reader)
        return false;
    bool found = evlog_process_count(reader) > 0 &&
                 evlog_process(reader, 0)->classes & wanted & ~(uint64_t)EVT_CLASS_DEFAULT;
    const evlog_event *event = NULL;
    for (int seen = 0; !found && seen < 100 && (event = evlog_next(reader)); seen++)
        found = event->kind == sign;
    evlog_close(reader);
    return found;
}

static void count_part(void *count, uint64_t number)
{
    (void)number;
    ++*(size_t *)count;
}

/* A rotated log has earlier parts beside it, which the next command should read too. */
static void announce_parts(const char *log, GString *words)
{
    size_t count = 0;
    family_list_parts(log, count_part, &count);
    if (count == 0)
        return;
    bool has_ending = g_str_has_suffix(log, ".evlog");
    g_autofree char *stem = g_strndup(log, strlen(log) - (has_ending ? strlen(".evlog") : 0));
    g_autofree char *word = shell_word(stem);
    fprintf(stderr, "evtrace: and its %zu earlier parts, %s.part*\n", count, word);
    g_string_append_printf(words, " %s.part*", word);
}

void logs_announce(const GPtrArray *logs, bool was_killed)
{
    g_autoptr(GString) words = g_string_new(NULL);
    for (guint i = 0; i < MIN(logs->len, LOGS_NAMED); i++) {
        g_autofree char *word = shell_word(logs->pdata[i]);
        fprintf(stderr, "evtrace: wrote %s\n", word);
        announce_parts(logs->pdata[i], words);
        g_string_append_printf(words, " %s", word);
    }
    bool is_job = has_class(logs->pdata[0], EVT_CLASS_MSG, EVT_KIND_machine_begin);
    if (logs->len > LOGS_NAMED) {
        g_autofree char *folder = g_path_get_dirname(logs->pdata[logs->len - 1]);
        complain("and %u more logs, in %s", logs->len - LOGS_NAMED, folder);
        /* Some of a job's logs would leave messages unmatched. */
        g_autofree char *word = shell_word(folder);
        if (is_job)
            g_string_printf(words, " %s/*.evlog", word);
    }
    fprintf(stderr, "evtrace: next: evtrace %s%s\n",
            has_class(logs->pdata[0], EVT_CLASS_CALL, EVT_KIND_method_call) ? "profile"
            : was_killed                                                    ? "diagnose"
            : is_job                                                        ? "messages"
                                                                            : "stats",
            words->str);
}
