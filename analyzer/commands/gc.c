#include "analyses/pauses.h"
#include "analyses/stats.h"
#include "cli/reading.h"

static enum status run(struct request *request)
{
    uint64_t top = 10;
    struct reading reading;
    if (!option_count(request, "top", &top) || !reading_open(&reading, request))
        return STATUS_USAGE;
    model_watch(reading.model, &gc_analysis, NULL);
    model_watch(reading.model, &pauses_analysis, &(struct pauses_options){ top });
    reading.needed_class = EVT_CLASS_GC;
    return reading_answer(&reading);
}

static const struct option_spec options[] = {
    { "top", 'n', "N", "how many of the worst to list (default 10; 0 for all)" },
    { NULL },
};

const struct command gc_command = {
    .name = "gc",
    .group = GROUP_LOOK,
    .summary = "list collections, their pauses, and who was slow to stop for them",
    .example = "gc --top 3 server.4242.evlog",
    .options = options,
    .run = run,
};
