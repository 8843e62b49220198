#include "gate/significance.h"

#include <glib.h>
#include <math.h>

static double mean_of(struct sample sample)
{
    double sum = 0;
    for (size_t i = 0; i < sample.count; i++)
        sum += sample.values[i];
    return sum / (double)sample.count;
}

static double squares_of(struct sample sample)
{
    double mean = mean_of(sample);
    double sum = 0;
    for (size_t i = 0; i < sample.count; i++)
        sum += (sample.values[i] - mean) * (sample.values[i] - mean);
    return sum;
}

struct difference significance_difference(struct sample first, struct sample second, double prior_deviation)
{
    unsigned degrees = (unsigned)(first.count + second.count - 2);
    double squares = squares_of(first) + squares_of(second);
    if (squares <= degrees * prior_deviation * prior_deviation) {
        squares += PRIOR_DEGREES * prior_deviation * prior_deviation;
        degrees += PRIOR_DEGREES;
    }
    double variance = squares / degrees;
    return (struct difference){ mean_of(second) - mean_of(first),
                                sqrt(variance / (double)first.count + variance / (double)second.count),
                                degrees };
}

/* With whole degrees of freedom, the distribution is a finite series in the cosine of this angle. */
double significance_tail(double t, unsigned degrees)
{
    double angle = atan(t / sqrt(degrees));
    double cosine = cos(angle);
    double term = degrees % 2 ? cosine : 1;
    double sum = 0;
    for (unsigned power = degrees % 2; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    double within = degrees % 2 ? (angle + sin(angle) * sum) / G_PI_2 : sin(angle) * sum;
    return CLAMP((1 - within) / 2, 0, 1);
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static int compare_pointed_doubles(const void *left, const void *right)
{
    return compare_doubles(*(double *const *)left, *(double *const *)right);
}

void significance_adjust(double *p_values, size_t count)
{
    g_autofree double **order = g_new(double *, count + 1);
    for (size_t i = 0; i < count; i++)
        order[i] = &p_values[i];
    qsort(order, count, sizeof *order, compare_pointed_doubles);
    double highest = 0;
    for (size_t i = 0; i < count; i++)
        *order[i] = highest = fmin(1, fmax(highest, *order[i] * (double)(count - i)));
}

double sample_median(struct sample sample)
{
    g_autofree double *sorted = g_memdup2(sample.values, sample.count * sizeof *sorted);
    qsort(sorted, sample.count, sizeof *sorted, compare_doubles);
    return (sorted[(sample.count - 1) / 2] + sorted[sample.count / 2]) / 2;
}
