/* One pass over some logs: open them, attach analyses, run, print.
 *
 *     struct reading reading;
 *     if (!reading_open(&reading, request))
 *         return STATUS_USAGE;
 *     model_watch(reading.model, &gc_analysis, &options);
 *     return reading_answer(&reading);
 */
#ifndef READING_H
#define READING_H

#include "cli/command.h"
#include "render/json.h"

struct reading {
    const struct request *request;
    evlog_reader *reader;
    struct model *model;
    struct results *results;
    struct evlog_outcome outcome; /* after reading_run() */
    struct evlog_problem *problems;
    bool failed; /* a complaint was made, so closing gives STATUS_USAGE */
    /* Optional notes: when the log lacks this class, and otherwise when no table has a row. */
    uint32_t needed_class;
    const char *if_empty;
    bool shows_running; /* adds a note when the runtime cannot tell running from waiting */
    bool follows;
    bool is_aligned;     /* by messages, so that any window is reached from the start */
    bool is_repeat;      /* an earlier reading has listed the logs' problems */
    bool hides_progress; /* for a command that prints as it reads */
    /* Optional. Called after each batch, and while following a program that has nothing new. */
    void (*on_batch)(void *context);
    void *context;
    const struct batch *batch; /* during on_batch */
};

/* Opens the request's operands. When there are none, it adds the newest log in the folder to them. With the
 * option --follow, reading waits for a running program. False after a complaint, with nothing to close. */
bool reading_open(struct reading *reading, struct request *request);
/* The same for other logs, or another selection. */
bool reading_open_logs(struct reading *reading, const struct request *request, const GPtrArray *paths,
                       const struct selection *selection);

/* Feeds the model, and fills `results`. False after a complaint: the window or the filter matched nothing. */
bool reading_run(struct reading *reading);

/* The results on stdout, as text or JSON. */
void reading_print(const struct reading *reading);

/* The same JSON in two steps, for a command that adds members of its own. */
struct json reading_open_json(const struct reading *reading);
void reading_close_json(const struct reading *reading, struct json *json);

/* Prints the answer as it stands, while reading goes on. Only when following. */
void reading_print_so_far(struct reading *reading);

/* Lists the logs' problems on stderr, and returns STATUS_UNSURE if there were any. */
enum status reading_close(struct reading *reading);

/* Run, print and close. */
enum status reading_answer(struct reading *reading);

#endif
