#include "analyses/stats.h"
#include "cli/reading.h"
#include "diagnosis/diagnosis.h"

struct follower {
    struct reading *reading;
    gint64 due_us;
    uint64_t shown_ns;
};

static void show_progress(void *context)
{
    struct follower *follower = context;
    uint64_t now_ns = follower->reading->model->now_ns;
    if (g_get_monotonic_time() < follower->due_us || now_ns == follower->shown_ns)
        return;
    reading_print_so_far(follower->reading);
    follower->shown_ns = now_ns;
    follower->due_us = g_get_monotonic_time() + G_USEC_PER_SEC / 2;
}

static enum status run(struct request *request)
{
    struct reading reading;
    if (!reading_open(&reading, request))
        return STATUS_USAGE;
    reading.shows_running = true;
    model_watch(reading.model, &last_moments_analysis, NULL);
    stats_watch(reading.model);
    diagnosis_watch_for_top(reading.model);
    struct follower follower = { &reading, g_get_monotonic_time() + G_USEC_PER_SEC / 4, 0 };
    reading.on_batch = reading.follows ? show_progress : NULL;
    reading.context = &follower;
    return reading_answer(&reading);
}

static const struct option_spec options[] = {
    { "follow", 'f', NULL, "while the program runs, print the figures so far twice a second" },
    { NULL },
};

const struct command stats_command = {
    .name = "stats",
    .group = GROUP_LOOK,
    .summary = "summarise the scheduler, the collector and sparks",
    .example = "stats --from 1s --to 2s server.4242.evlog",
    .options = options,
    .run = run,
};
