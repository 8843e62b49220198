#include "record/adapters.h"

#include "cli/command.h"

#include <fnmatch.h>

struct adapter {
    const char *name;
    const char *programs;    /* those that need it, as an extended pattern for their names */
    bool serves_descendants; /* it is loaded for any program, and acts only where it applies */
    const char *file;
    const char *needs; /* to be built */
    void (*load)(const char *path, char ***environment);
    bool is_preloaded;
};

static void add_to(char ***environment, const char *variable, const char *separator, const char *value,
                   bool comes_first)
{
    const char *old = g_environ_getenv(*environment, variable);
    g_autofree char *joined =
        !old || !*old ? g_strdup(value)
                      : g_strjoin(separator, comes_first ? value : old, comes_first ? old : value, NULL);
    *environment = g_environ_setenv(*environment, variable, joined, true);
}

/* $LD_PRELOAD and $RUBYOPT are split at spaces, so a file under such a path is found through a search path.
 */
static char *without_spaces(const char *path, const char *search_variable, char ***environment)
{
    if (!strpbrk(path, " \t\n"))
        return g_strdup(path);
    g_autofree char *folder = g_path_get_dirname(path);
    add_to(environment, search_variable, ":", folder, false);
    return g_path_get_basename(path);
}

static void preload(const char *path, char ***environment)
{
    g_autofree char *library = without_spaces(path, "LD_LIBRARY_PATH", environment);
    add_to(environment, "LD_PRELOAD", ":", library, false);
    /* Otherwise a descendant built with AddressSanitizer refuses to start. */
    add_to(environment, "ASAN_OPTIONS", ":", "verify_asan_link_order=0", true);
}

static void require_in_ruby(const char *path, char ***environment)
{
    g_autofree char *feature = without_spaces(path, "RUBYLIB", environment);
    g_autofree char *option = g_strconcat("-r", feature, NULL);
    add_to(environment, "RUBYOPT", " ", option, true);
}

/* The first whose pattern matches is the program's own. */
static const struct adapter adapters[] = {
    { "Ruby", "ruby*([0-9.])", true, "ruby/evtrace_record.rb", "Ruby's headers (ruby-dev)", require_in_ruby,
      false },
    { "MPI", "@(mpirun|mpiexec|orterun|prterun|srun)?(.*)", false, "mpi/libevtrace-mpi.so",
      "MPI's headers (libopenmpi-dev), and no sanitizer", preload, true },
    { "native", "*", true, "native/libevtrace-native.so", "glibc 2.35, and no sanitizer", preload, true },
};

char *adapters_find(const char *file)
{
    static const char *const folders[] = { "../rts/adapters", EVTRACE_ADAPTERS_FROM_BINDIR };
    g_autofree char *executable = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *here = g_path_get_dirname(executable ? executable : ".");
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        g_autofree char *folder = g_canonicalize_filename(folders[i], g_path_is_absolute(here) ? here : NULL);
        g_autofree char *path = g_build_filename(folder, file, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&path);
    }
    return NULL;
}

bool adapters_load(const struct program *program, char ***environment)
{
    if (program->obstacle && !program->has_tracer) {
        complain("cannot trace %s: %s", program->path, program->obstacle);
        return false;
    }
    bool is_served = program->has_tracer;
    for (const struct adapter *adapter = adapters; adapter < adapters + G_N_ELEMENTS(adapters); adapter++) {
        bool is_needed = !is_served && fnmatch(adapter->programs, program->name, FNM_EXTMATCH) == 0;
        is_served |= is_needed;
        g_autofree char *path = adapters_find(adapter->file);
        if (is_needed && !path) {
            complain("cannot trace %s: this evtrace was built without its %s adapter, which needs %s",
                     program->name, adapter->name, adapter->needs);
            return false;
        }
        if (path && strchr(path, ':')) {
            complain("cannot load %s: no search path can hold its colon", path);
            return false;
        }
        if (path && (is_needed || adapter->serves_descendants) &&
            !(adapter->is_preloaded && program->obstacle))
            adapter->load(path, environment);
    }
    return true;
}
