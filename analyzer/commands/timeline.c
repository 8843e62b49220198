#include "cli/reading.h"
#include "render/lanes.h"
#include "render/terminal.h"

enum {
    MAX_WIDTH = 10000,
    BUCKETS_PER_COLUMN = 32,
    DEFAULT_THREADS = 20
};

static enum status run(struct request *request)
{
    int by_thread = 0;
    uint64_t width = terminal_width(stdout);
    uint64_t top = DEFAULT_THREADS;
    if (!option_choice(request, "by", &by_thread) || !option_count(request, "width", &width) ||
        !option_count(request, "top", &top))
        return STATUS_USAGE;
    if (width < 1 || width > MAX_WIDTH || top < 1 || top > MAX_WIDTH)
        return complain("--width and --top take a number from 1 to %d", MAX_WIDTH);
    by_thread |= request->selection.threads && !option_given(request, "by");

    struct reading reading;
    if (!reading_open(&reading, request))
        return STATUS_USAGE;
    struct timeline_options options = { MAX(width, 32) * BUCKETS_PER_COLUMN, by_thread ? top : 0 };
    const struct timeline *timeline = model_watch(
        reading.model, by_thread ? &timeline_with_threads_analysis : &timeline_analysis, &options);
    reading.needed_class = EVT_CLASS_SCHED;
    if (!reading_run(&reading))
        return reading_close(&reading);
    if (request->json) {
        struct json json = reading_open_json(&reading);
        lanes_json(&json, reading.model, timeline, width);
        reading_close_json(&reading, &json);
    } else {
        lanes_print(stdout, reading.model, timeline, width);
        reading_print(&reading);
    }
    return reading_close(&reading);
}

static const struct option_spec options[] = {
    { "by", 0, "cap|thread", "a lane for each capability (the default), or for each of the busiest threads" },
    { "top", 'n', "N", "how many threads (default 20)" },
    { "width", 'w', "N", "columns (default: the terminal's)" },
    { NULL },
};

const struct command timeline_command = {
    .name = "timeline",
    .group = GROUP_LOOK,
    .summary = "draw what each capability or thread did, in the terminal",
    .example = "timeline --by thread --from 100ms server.4242.evlog",
    .options = options,
    .run = run,
};
