/* One side of a comparison: the metrics of some runs, from logs or from baseline files. */
#ifndef GATE_RUNS_H
#define GATE_RUNS_H

#include "cli/command.h"
#include "gate/catalogue.h"
#include "results/verdict.h"

enum {
    /* Of labels, and of spans: those with the most time in each run. */
    RUNS_MAX_NAMES = 32
};

/* A metric's values, in the runs that have it. */
struct trend {
    const struct metric *metric;
    char *name;     /* of the label or span, in valid UTF-8; "" for the run, and for threads with no label */
    GArray *values; /* of double */
};

struct runs {
    size_t count;
    char *selection; /* the options that chose what to measure, as typed */
    GPtrArray *trends;
    GHashTable *index;
};

struct runs *runs_create(const struct request *request);
void runs_destroy(struct runs *runs);

void runs_add_value(struct runs *runs, const struct metric *metric, const char *name, double value);
/* NULL when no run has it. */
const struct trend *runs_find(const struct runs *runs, const struct metric *metric, const char *name);

/* NAN when no run has it. */
double runs_median(const struct runs *runs, const struct metric *metric, const char *name);

/* Each path is one run's log, or a baseline. An incomplete log's problem goes into `verdict`. False after a
 * complaint. */
bool runs_load(struct runs *runs, const struct request *request, const GPtrArray *paths,
               struct verdict *verdict);

#endif
