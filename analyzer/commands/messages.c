#include "analyses/traffic.h"
#include "cli/reading.h"

#include <inttypes.h>

static enum status run(struct request *request)
{
    uint64_t top = 20;
    uint64_t machine = 0;
    struct reading reading;
    request->reads_from_start = true;
    if (!option_count(request, "top", &top) || !reading_open(&reading, request))
        return STATUS_USAGE;
    const struct pairing *pairing = traffic_watch(reading.model, top);
    reading.needed_class = EVT_CLASS_MSG;
    reading.if_empty = "there are no messages; they come from 'evtrace record -- mpirun ...', and from Eden";
    if (reading_run(&reading) && pairing_is_ambiguous(pairing, &machine)) {
        complain("two logs are both machine %" PRIu64 ": give the logs of one run", machine);
        reading.failed = true;
    }
    if (!reading.failed)
        reading_print(&reading);
    return reading_close(&reading);
}

static const struct option_spec options[] = {
    { "top", 'n', "N", "rows in each table (default 20; 0 for all)" },
    { NULL },
};

const struct command messages_command = {
    .name = "messages",
    .group = GROUP_LOOK,
    .summary = "show the traffic between processes, its latencies, late senders and unmatched messages",
    .details =
        "Give the logs of all the ranks of an MPI job, or of all the machines of an Eden program. Their "
        "clocks are aligned for offset and drift by the messages themselves.",
    .example = "messages app.*.evlog",
    .options = options,
    .run = run,
};
