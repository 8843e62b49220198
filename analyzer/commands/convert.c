#include "cli/outfile.h"
#include "rewrite/rewrite.h"

#include <sys/stat.h>
#include <unistd.h>

static void report(struct reading *reading, const char *path, uint64_t size)
{
    results_fact(reading->results, (struct column){ "output", "wrote", UNIT_TEXT }, value_string(path));
    results_fact(reading->results, (struct column){ "events", "events", UNIT_COUNT },
                 value_whole(reading->model->event_count));
    results_fact(reading->results, (struct column){ "bytes", "size", UNIT_BYTES }, value_whole(size));
    reading_print(reading);
}

static bool convert(struct reading *reading, const char *path, bool scrubs)
{
    struct outfile out;
    if (!outfile_open_log(&out, path, reading->request->operands))
        return false;
    /* As private as the tracer's own logs, while it holds arguments and environment. */
    if (out.temporary && !scrubs)
        fchmod(fileno(out.file), 0600);
    bool is_file = out.temporary != NULL;
    bool is_written = rewrite_log(reading, out.file, scrubs);
    off_t size = ftello(out.file);
    if (!outfile_close(&out, is_written))
        return false;
    if (is_file)
        report(reading, path, (uint64_t)size);
    return true;
}

static enum status run(struct request *request)
{
    const char *path = option_text(request, "output");
    if (!path && isatty(STDOUT_FILENO))
        return complain("convert writes a binary log: give -o FILE");
    struct reading reading;
    if (!reading_open(&reading, request))
        return STATUS_USAGE;
    reading.failed = !convert(&reading, path, option_given(request, "scrub"));
    return reading_close(&reading);
}

static const struct option_spec options[] = {
    { "output", 'o', "FILE", "where to write; the default is standard output" },
    { "scrub", 0, NULL, "leave out the program's arguments and environment" },
    { NULL },
};

const struct command convert_command = {
    .name = "convert",
    .group = GROUP_REWRITE,
    .summary = "rewrite logs as one small, self-contained evtrace log",
    .details =
        "It reads GHC eventlogs, JSON lines, and a crashed log with its .buf file, and loses nothing.\n"
        "With --from and --to it cuts out a window, which keeps labels, thread states and open spans.\n"
        "Several logs become one, on one clock.",
    .example = "convert --from 2s --to 3s --scrub -o slice.evlog server.eventlog",
    .options = options,
    .run = run,
};
