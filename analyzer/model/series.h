/* Amounts over time, in a fixed number of buckets that double in width as the run goes on. */
#ifndef SERIES_H
#define SERIES_H

#include <stddef.h>
#include <stdint.h>

enum series_fold {
    SERIES_SUM,
    SERIES_MAX,
    SERIES_LAST /* the latest amount that is not 0 */
};

struct series {
    enum series_fold fold;
    uint64_t origin_ns;
    unsigned shift; /* a bucket is 2^shift ns wide */
    size_t count;
    uint64_t *buckets; /* NULL until the first amount */
};

/* `count` is even. At least half of the buckets end up in use. */
struct series series_make(enum series_fold fold, uint64_t origin_ns, size_t count);
void series_release(struct series *series);

/* Widens the buckets until they reach `time_ns`. */
void series_reach(struct series *series, uint64_t time_ns);

/* Adds an amount at one moment, or with SERIES_MAX raises the bucket to it. */
void series_add(struct series *series, uint64_t time_ns, uint64_t amount);

/* Adds `weight` for each nanosecond of the stretch, or with SERIES_MAX raises its buckets to `weight`. */
void series_spread_widely(struct series *series, uint64_t begin_ns, uint64_t end_ns, uint64_t weight);

/* The same, faster for the usual stretch, which lies in one bucket. */
static inline void series_spread(struct series *series, uint64_t begin_ns, uint64_t end_ns, uint64_t weight)
{
    uint64_t index = (begin_ns - series->origin_ns) >> series->shift;
    if (__builtin_expect(index == (end_ns - series->origin_ns) >> series->shift && index < series->count &&
                             series->buckets && series->fold == SERIES_SUM,
                         1))
        series->buckets[index] += (end_ns - begin_ns) * weight;
    else
        series_spread_widely(series, begin_ns, end_ns, weight);
}

/* The end of the bucket that `time_ns` lies in now. Buckets only ever merge. */
static inline uint64_t series_bucket_end_ns(const struct series *series, uint64_t time_ns)
{
    return series->origin_ns + ((((time_ns - series->origin_ns) >> series->shift) + 1) << series->shift);
}

/* Adds `amount`, shared evenly over the stretch. */
void series_share(struct series *series, uint64_t begin_ns, uint64_t end_ns, uint64_t amount);

/* The sum within a stretch, taking a share of the buckets at its edges; or the maximum. */
double series_over(const struct series *series, uint64_t begin_ns, uint64_t end_ns);

#endif
