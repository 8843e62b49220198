#include "why/why.h"

#include "cli/reading.h"

enum {
    DEFAULT_TOP = 10,
    MAX_TOP = 8000
};

static bool parse(const struct request *request, struct why_options *options)
{
    *options = (struct why_options){ option_text(request, "span"), 1, DEFAULT_TOP };
    if (!option_count(request, "rank", &options->rank) || !option_count(request, "top", &options->top))
        return false;
    bool is_run = !options->span && !request->selection.threads;
    if (options->rank < 1 || options->rank > WHY_MAX_RANK)
        complain("--rank goes from 1 to %d", WHY_MAX_RANK);
    else if (options->top < 1 || options->top > MAX_TOP)
        complain("--top goes from 1 to %d", MAX_TOP);
    else if (is_run && option_given(request, "rank"))
        complain("--rank chooses among spans or threads, so it needs --span or --thread");
    else if (is_run && request->selection.caps)
        complain(
            "a critical path crosses capabilities, so --cap can only help to choose a --span or --thread");
    else
        return true;
    return false;
}

static enum status run(struct request *request)
{
    struct why_options options;
    struct reading reading;
    if (!parse(request, &options) || !reading_open(&reading, request))
        return STATUS_USAGE;
    reading.shows_running = true;
    reading.needed_class = EVT_CLASS_SCHED;
    const struct why *why = why_watch(reading.model, &options);
    if (reading_run(&reading) && why_failure(why)) {
        complain("%s", why_failure(why));
        reading.failed = true;
    }
    if (!reading.failed)
        reading_print(&reading);
    return reading_close(&reading);
}

static const struct option_spec options[] = {
    { "span", 0, "NAME", "explain the slowest instance of this span" },
    { "rank", 0, "N", "take the Nth slowest instance, or the Nth longest-lived thread" },
    { "top", 0, "N", "rows in each table; the default is 10" },
    { NULL },
};

const struct command why_command = {
    .name = "why",
    .group = GROUP_EXPLAIN,
    .summary = "follow the critical path of a span, a thread or the whole run",
    .details =
        "Splits the time into running, waiting for a capability, GC, foreign calls and waiting for whom, and "
        "follows each wait back to what its waker was doing. With --thread it explains that thread's life, "
        "and with neither --span nor --thread the whole run, with its work, span and best possible "
        "speed-up.\n"
        "It keeps 5 to 15 bytes for each scheduling event in a temporary file, under $TMPDIR.",
    .example = "why --span request server.4242.evlog",
    .options = options,
    .run = run,
};
