/* What is wrong with a run, how much time it costs, and what to try.
 *
 *     const struct diagnosis *diagnosis = diagnosis_watch(reading.model);
 *     reading_run(&reading);
 *     const GPtrArray *findings = diagnosis_findings(diagnosis);
 *
 * The model owns everything here. Strings hold a log's text raw; renderers escape it.
 */
#ifndef DIAGNOSIS_H
#define DIAGNOSIS_H

#include "model/model.h"
#include "results/results.h"

/* One piece of evidence. */
struct figure {
    struct column what;
    struct value value; /* a number */
};

/* One wait in a deadlock. All but `thread` and `reason` may be NULL. */
struct stuck {
    char *thread;
    const char *reason;
    char *object;
    char *holder;
    char *site;
};

struct finding {
    const char *kind; /* such as "lock-convoy" */
    uint64_t lost_ns; /* an estimate of the elapsed time that a cure would save */
    char *sentence;
    char *advice;
    GArray *evidence;      /* of struct figure */
    GPtrArray *threads;    /* of char *: those most involved, most first */
    uint64_t more_threads; /* how many others are */
    GPtrArray *objects;    /* of char *: locks, or names of spans */
    GArray *waits;         /* of struct stuck; in order when they form a cycle */
    bool is_cycle;
    uint64_t from_ns; /* the worst window */
    uint64_t to_ns;
    const char *command; /* the command that shows that window best, such as "timeline" */
    const char *span;    /* for its --span, or NULL */
};

/* Before any event. Adds nothing to the results. */
const struct diagnosis *diagnosis_watch(struct model *model);
/* The same, but ends the results with the top finding. */
const struct diagnosis *diagnosis_watch_for_top(struct model *model);

/* After model_finish(). Of struct finding *, worst first; empty for a healthy run. */
const GPtrArray *diagnosis_findings(const struct diagnosis *diagnosis);
/* Of char *: the questions that this log cannot settle, and what to record so that it can. */
const GPtrArray *diagnosis_notes(const struct diagnosis *diagnosis);

/* "a waits for lock L in f, which b holds". The caller frees it. */
char *finding_describe_wait(const struct stuck *wait);
/* The command line that shows the worst window of `paths`, quoted for a shell, with only printable
 * characters. The caller frees it. */
char *finding_command(const struct finding *finding, const char *logs);

#endif
