/* The statistics behind `diff`: a moderated t-test, and Holm's allowance for making many. */
#ifndef GATE_SIGNIFICANCE_H
#define GATE_SIGNIFICANCE_H

#include <stddef.h>

enum {
    PRIOR_DEGREES = 4
};

struct sample {
    const double *values;
    size_t count; /* at least 1 */
};

struct difference {
    double mean; /* the second sample's less the first's */
    double standard_error;
    unsigned degrees;
};

/* A pooled variance below that of `prior_deviation` is blended with it, as PRIOR_DEGREES further runs. So
 * runs that agree by luck prove little, and one run a side still has an answer. */
struct difference significance_difference(struct sample first, struct sample second, double prior_deviation);

/* The chance that Student's t with these degrees of freedom (at least 1) exceeds `t`. */
double significance_tail(double t, unsigned degrees);

/* Replaces each p-value with its Holm-adjusted one. */
void significance_adjust(double *p_values, size_t count);

double sample_median(struct sample sample);

#endif
