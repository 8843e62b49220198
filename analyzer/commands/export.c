#include "export/export.h"
#include "cli/outfile.h"
#include "cli/profiling.h"

static const struct format {
    const char *name;
    const char *ending; /* of the output files that imply it */
    bool (*write)(const struct export_job *job);
    bool is_profile;
} formats[] = {
    { "chrome", ".json", export_chrome },
    { "csv", ".csv", export_csv },
    { "ghc", ".eventlog", export_ghc },
    { "folded", ".folded", export_folded, true },
    { "callgrind", ".callgrind", export_callgrind, true },
    { "dot", ".dot", export_dot, true },
};

/* NULL after a complaint. */
static const struct format *choose_format(const struct request *request)
{
    const char *name = option_text(request, "format");
    const char *path = option_text(request, "output");
    const char *ending = path ? strrchr(path, '.') : NULL;
    const char *names[G_N_ELEMENTS(formats) + 1] = { NULL };
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (name ? g_ascii_strcasecmp(name, formats[i].name) == 0
                 : ending && g_ascii_strcasecmp(ending, formats[i].ending) == 0)
            return &formats[i];
        names[i] = formats[i].name;
    }
    g_autofree char *list = g_strjoinv(", ", (char **)names);
    if (name)
        complain("there is no format '%s'; the formats are %s", name, list);
    else
        complain("export needs --format, one of %s", list);
    return NULL;
}

static enum status run(struct request *request)
{
    const struct format *format = choose_format(request);
    struct reading reading;
    if (format && !format->is_profile &&
        (option_given(request, "measure") || option_given(request, "exclude")))
        return complain("--measure and --exclude belong to folded, callgrind and dot");
    if (format && format->write != export_csv && option_given(request, "rows"))
        return complain("--rows belongs to csv");
    request->reads_from_start = format && format->is_profile;
    if (!format || !reading_open(&reading, request))
        return STATUS_USAGE;
    struct outfile out;
    bool is_written = (format->write == export_ghc ? outfile_open_log : outfile_open)(
        &out, option_text(request, "output"), request->operands);
    if (is_written) {
        reading.hides_progress = out.file == stdout;
        struct export_job job = { &reading, out.file, option_given(request, "with-args"),
                                  option_given(request, "with-env") };
        is_written = outfile_close(&out, format->write(&job));
    }
    reading.failed = !is_written;
    return reading_close(&reading);
}

static const struct option_spec options[] = {
    { "format", 'f', "NAME",
      "chrome, ghc, csv, folded, callgrind or dot; by default, what the output's ending implies" },
    { "output", 'o', "FILE", "where to write; the default is standard output" },
    { "rows", 0, "events|spans|pauses|states", "what a row of csv is; the default is events" },
    PROFILING_OPTIONS,
    { "with-args", 0, NULL, "include the program's arguments" },
    { "with-env", 0, NULL, "include the program's environment" },
    { NULL },
};

const struct command export_command = {
    .name = "export",
    .group = GROUP_REWRITE,
    .summary = "write a log in another tool's format",
    .details =
        "chrome is the JSON that Perfetto, chrome://tracing and speedscope open.\n"
        "ghc is an eventlog for ThreadScope and ghc-events.\n"
        "csv has a row for each event, span, GC pause or thread state.\n"
        "folded, callgrind and dot hold the call tree, for flame graph tools, KCachegrind and Graphviz.",
    .example = "export --format chrome -o trace.json server.4242.evlog",
    .options = options,
    .run = run,
};
