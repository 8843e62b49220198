#include "analyses/stats.h"
#include "cli/reading.h"

static enum status run(struct request *request)
{
    struct reading reading;
    if (!reading_open(&reading, request))
        return STATUS_USAGE;
    model_watch(reading.model, &last_moments_analysis, NULL);
    model_watch(reading.model, &info_analysis, NULL);
    return reading_answer(&reading);
}

const struct command info_command = {
    .name = "info",
    .group = GROUP_LOOK,
    .summary = "say what was traced, how the run ended, and which events the log holds",
    .example = "info server.4242.evlog",
    .run = run,
};
