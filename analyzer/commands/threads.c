#include "analyses/threads.h"
#include "cli/reading.h"

static enum status run(struct request *request)
{
    int sort = THREADS_BY_RUNNING;
    uint64_t top = 20;
    struct reading reading;
    if (!option_choice(request, "sort", &sort) || !option_count(request, "top", &top) ||
        !reading_open(&reading, request))
        return STATUS_USAGE;
    reading.shows_running = true;
    model_watch(reading.model, &threads_analysis,
                &(struct threads_options){ (enum threads_sort)sort, top, top });
    reading.needed_class = EVT_CLASS_SCHED;
    reading.if_empty =
        "no thread ran or waited; that takes the scheduler's events (+trace=sched, or for GHC +RTS -ls)";
    return reading_answer(&reading);
}

static const struct option_spec options[] = {
    { "sort", 's', THREADS_SORT_WORDS, "the order of the rows (default running)" },
    { "top", 'n', "N", "rows of each table (default 20; 0 for all)" },
    { NULL },
};

const struct command threads_command = {
    .name = "threads",
    .group = GROUP_LOOK,
    .summary = "list where threads spent their time, and what they waited for",
    .example = "threads --sort blocked --top 5 server.4242.evlog",
    .options = options,
    .run = run,
};
