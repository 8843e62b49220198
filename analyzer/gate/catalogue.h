/* Every metric that `check` and `diff` know, and how to measure it. */
#ifndef GATE_CATALOGUE_H
#define GATE_CATALOGUE_H

#include "model/model.h"
#include "results/results.h"

/* What one value of a metric is about. */
enum subject {
    SUBJECT_RUN,
    SUBJECT_LABEL, /* the threads of one label */
    SUBJECT_SPAN,  /* the spans of one name */
    SUBJECT_LIMIT
};

struct metric {
    const struct metric_spec *spec;
    enum subject subject;
    const struct analysis *analysis;
};

/* Ends with a NULL spec. */
const struct metric *catalogue(void);

/* Ignores letter case. NULL when there is none. */
const struct metric *catalogue_find(const char *name);
/* What to say when there is none, to be freed. */
char *catalogue_refusal(const char *name);

/* Has the model measure it, if it does not yet. */
void catalogue_watch(struct model *model, const struct metric *metric);

/* One value of a metric. `name` is its label or span's; NULL for the run, and for threads with no label. */
struct measurement {
    const char *name;
    struct value value;
};

/* Those that are present, with the most time first. They last as long as the results; free the array. */
GArray *catalogue_measurements(const struct results *results, const struct metric *metric);

/* A sentence that points at the cause, or NULL. */
const char *catalogue_evidence(const struct results *results, const struct metric *metric);

#endif
