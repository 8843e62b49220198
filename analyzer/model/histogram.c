#include "model/histogram.h"

#include <glib.h>
#include <math.h>

enum {
    MAX_EXACT = 4096,
    BUCKETS = (65 - HISTOGRAM_STEP_BITS) << HISTOGRAM_STEP_BITS
};

static void to_buckets(struct histogram *histogram)
{
    if (histogram->buckets)
        return;
    histogram->buckets = g_new0(uint64_t, BUCKETS);
    for (uint64_t i = 0; i < histogram->count; i++)
        histogram->buckets[histogram_bucket(histogram->values[i])]++;
    g_clear_pointer(&histogram->values, g_free);
}

void histogram_keep(struct histogram *histogram, uint64_t value)
{
    uint64_t count = histogram->count;
    if (count == MAX_EXACT) {
        to_buckets(histogram);
        histogram->buckets[histogram_bucket(value)]++;
        return;
    }
    if ((count & (count - 1)) == 0)
        histogram->values = g_renew(uint64_t, histogram->values, MAX(2 * count, 1));
    histogram->values[count] = value;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (!from->buckets) {
        for (uint64_t i = 0; i < from->count; i++)
            histogram_add(into, from->values[i]);
        return;
    }
    to_buckets(into);
    for (size_t i = 0; i < BUCKETS; i++)
        into->buckets[i] += from->buckets[i];
    into->count += from->count;
    into->total += from->total;
    into->max = MAX(into->max, from->max);
}

static int compare_values(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t middle_of(size_t bucket)
{
    unsigned shift = (unsigned)MAX(bucket >> HISTOGRAM_STEP_BITS, 1) - 1;
    return ((bucket - ((size_t)shift << HISTOGRAM_STEP_BITS)) << shift) + (UINT64_C(1) << shift) / 2;
}

uint64_t histogram_percentile(const struct histogram *histogram, double share)
{
    uint64_t rank = MAX((uint64_t)ceil(share * (double)histogram->count - 1e-9), 1);
    if (rank >= histogram->count)
        return histogram->max;
    if (!histogram->buckets) {
        uint64_t in_order = 1;
        while (in_order < histogram->count && histogram->values[in_order - 1] <= histogram->values[in_order])
            in_order++;
        if (in_order < histogram->count)
            qsort(histogram->values, histogram->count, sizeof(uint64_t), compare_values);
        return histogram->values[rank - 1];
    }
    size_t bucket = 0;
    for (uint64_t seen = histogram->buckets[0]; seen < rank; seen += histogram->buckets[bucket])
        bucket++;
    return MIN(middle_of(bucket), histogram->max);
}

void histogram_release(struct histogram *histogram)
{
    g_free(histogram->buckets);
    g_free(histogram->values);
    *histogram = (struct histogram){ 0 };
}
