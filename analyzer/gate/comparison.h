/* Decides, metric by metric, whether two sets of runs differ. docs/ci.md states the method. */
#ifndef GATE_COMPARISON_H
#define GATE_COMPARISON_H

#include "gate/runs.h"

/* From least to most pressing. */
enum finding {
    FINDING_NOT_JUDGED,
    FINDING_NO_CHANGE,
    FINDING_IMPROVEMENT,
    FINDING_TOO_NOISY,
    FINDING_REGRESSION
};

struct change {
    const struct metric *metric;
    const char *name; /* of the label or span, or "" */
    double base;      /* medians; NAN when the side lacks it */
    double fresh;
    double size;    /* the logarithm of their ratio, tempered for small values */
    double p_value; /* one-sided, and for a judged metric adjusted; NAN when there was no test */
    enum finding finding;
    const char *doubt;   /* why it is too noisy */
    bool is_unconfirmed; /* much better, but not proven; it counts as no change */
    bool is_notable;     /* large, and unlikely to be chance if it were the only one tested */
};

struct comparison_options {
    double threshold;   /* replaces each kind's own when it is not negative */
    GPtrArray *only;    /* patterns of the metrics to judge, or NULL for the usual ones */
    GPtrArray *ignored; /* or NULL */
};

struct comparison {
    GArray *changes; /* of struct change: the worst finding first, and in it causes before effects */
    size_t tests;
    const char *disturbance; /* what shows that the machine was busy, or NULL */
};

/* Names in the result last as long as the runs. */
struct comparison compare_runs(const struct runs *base, const struct runs *fresh,
                               const struct comparison_options *options);

/* Whether one of the patterns, which may be NULL, names the metric. */
bool comparison_names(const GPtrArray *patterns, const struct metric *metric);

/* Adds the summary, a check for each judged metric, and the tables. */
void comparison_report(const struct comparison *comparison, const struct runs *base, const struct runs *fresh,
                       bool shows_all, struct verdict *verdict);

#endif
