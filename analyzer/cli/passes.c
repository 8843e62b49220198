#include "cli/passes.h"

#include <sys/resource.h>

bool passes_can_repeat(const GPtrArray *paths)
{
    for (guint i = 0; i < paths->len; i++)
        if (g_str_equal(paths->pdata[i], "-") || !g_file_test(paths->pdata[i], G_FILE_TEST_IS_REGULAR))
            return false;
    return true;
}

evlog_reader *passes_open(const GPtrArray *paths, const struct evlog_options *options)
{
    /* Each log stays open, perhaps for several passes at once, and a job may have thousands. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < 4 * paths->len + 64)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    char error[EVLOG_ERROR_SIZE];
    evlog_reader *reader = evlog_open((const char *const *)paths->pdata, paths->len, options, error);
    if (!reader)
        fprintf(stderr, "evtrace: %s\n", error);
    return reader;
}
