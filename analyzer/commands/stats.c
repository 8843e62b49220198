#include "analyses/stats.h"
#include "cli/reading.h"

static enum status run(struct request *request)
{
    struct reading reading;
    if (!reading_open(&reading, request))
        return STATUS_USAGE;
    model_watch(reading.model, &last_moments_analysis, NULL);
    stats_watch(reading.model);
    return reading_answer(&reading);
}

const struct command stats_command = {
    .name = "stats",
    .group = GROUP_LOOK,
    .summary = "summarise the scheduler, the collector and sparks",
    .example = "stats --from 1s --to 2s server.4242.evlog",
    .run = run,
};
