#include "analyses/heap.h"
#include "analyses/bands.h"
#include "cli/reading.h"

enum {
    MAX_ROWS = 10000,
    BUCKETS_PER_ROW = 1024
};

static enum status run(struct request *request)
{
    uint64_t rows = 20;
    uint64_t top = 15;
    struct reading reading;
    if (!option_count(request, "rows", &rows) || !option_count(request, "top", &top))
        return STATUS_USAGE;
    if (rows < 1 || rows > MAX_ROWS)
        return complain("--rows takes a number from 1 to %d", MAX_ROWS);
    if (!reading_open(&reading, request))
        return STATUS_USAGE;
    model_watch(reading.model, &heap_analysis,
                &(struct heap_options){ MIN(rows * BUCKETS_PER_ROW, 1 << 18), rows });
    model_watch(reading.model, &bands_analysis, &(struct bands_options){ 2, top });
    reading.needed_class = EVT_CLASS_GC;
    reading.if_empty = option_given(request, "from") || option_given(request, "to")
                           ? "no heap figure was written in this window; runtimes write them as they collect"
                           : "the log has no heap figures";
    return reading_answer(&reading);
}

static const struct option_spec options[] = {
    { "rows", 0, "N", "into how many steps to divide the run (default 20)" },
    { "top", 'n', "N", "how many bands of a heap profile (default 15; 0 for all)" },
    { NULL },
};

const struct command heap_command = {
    .name = "heap",
    .group = GROUP_LOOK,
    .summary = "follow the heap's size, live bytes and allocation, and list a heap profile",
    .example = "heap --rows 10 server.4242.evlog",
    .options = options,
    .run = run,
};
