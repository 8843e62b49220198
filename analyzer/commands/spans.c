#include "analyses/spans.h"
#include "cli/reading.h"

static enum status run(struct request *request)
{
    int sort = 0;
    uint64_t top = 20;
    uint64_t slowest = 5;
    struct reading reading;
    if (!option_choice(request, "sort", &sort) || !option_count(request, "top", &top) ||
        !option_count(request, "slowest", &slowest) || !reading_open(&reading, request))
        return STATUS_USAGE;
    reading.shows_running = true;
    const char *name = option_text(request, "name");
    model_watch(reading.model, &spans_analysis,
                &(struct spans_options){ name, option_text(request, "sort"), top, slowest });
    reading.needed_class = EVT_CLASS_USER;
    reading.if_empty =
        name ? "no span has that name"
             : "there are no spans; they come from evt_span_begin(), or in GHC from traceEventIO "
               "\"START name\" and \"STOP name\"";
    return reading_answer(&reading);
}

static const struct option_spec options[] = {
    { "name", 0, "NAME", "only spans of this name, which may have * and ?" },
    { "sort", 's', "total|count|p50|p90|p99|max|running|runnable|blocked|foreign|gc|name",
      "the order of the rows (default total)" },
    { "top", 'n', "N", "how many names (default 20; 0 for all)" },
    { "slowest", 0, "N", "how many of the slowest instances (default 5)" },
    { NULL },
};

const struct command spans_command = {
    .name = "spans",
    .group = GROUP_LOOK,
    .summary = "time the program's spans, and split that time by what the thread was doing",
    .example = "spans --name request --slowest 10 server.4242.evlog",
    .options = options,
    .run = run,
};
