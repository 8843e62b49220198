/* A distribution in bounded memory. Percentiles are exact up to 4096 values, and within 0.4% beyond. */
#ifndef HISTOGRAM_H
#define HISTOGRAM_H

#include <stddef.h>
#include <stdint.h>

enum {
    HISTOGRAM_STEP_BITS = 7
};

/* Starts zeroed. */
struct histogram {
    uint64_t count;
    uint64_t total;
    uint64_t max;
    uint64_t *buckets; /* NULL while the values themselves are kept */
    uint64_t *values;
};

static inline size_t histogram_bucket(uint64_t value)
{
    unsigned shift = (unsigned)(63 - HISTOGRAM_STEP_BITS - __builtin_clzll(value | 1 << HISTOGRAM_STEP_BITS));
    return ((size_t)shift << HISTOGRAM_STEP_BITS) + (value >> shift);
}

void histogram_keep(struct histogram *histogram, uint64_t value);

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
    if (__builtin_expect(histogram->buckets != NULL, 1))
        histogram->buckets[histogram_bucket(value)]++;
    else
        histogram_keep(histogram, value);
    histogram->count++;
    histogram->total += value;
    histogram->max = value > histogram->max ? value : histogram->max;
}

void histogram_merge(struct histogram *into, const struct histogram *from);

/* The smallest value that `share` (0 to 1) of the values do not exceed; 0 when there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, double share);

/* Leaves it empty and usable. */
void histogram_release(struct histogram *histogram);

#endif
