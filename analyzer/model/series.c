#include "model/series.h"

#include <glib.h>

struct series series_make(enum series_fold fold, uint64_t origin_ns, size_t count)
{
    return (struct series){ .fold = fold, .origin_ns = origin_ns, .count = count };
}

void series_release(struct series *series)
{
    g_clear_pointer(&series->buckets, g_free);
}

static uint64_t since_origin(const struct series *series, uint64_t time_ns)
{
    return time_ns - MIN(time_ns, series->origin_ns);
}

static uint64_t folded(const struct series *series, uint64_t a, uint64_t b)
{
    return series->fold == SERIES_SUM ? a + b : series->fold == SERIES_MAX ? MAX(a, b) : b ? b : a;
}

void series_reach(struct series *series, uint64_t time_ns)
{
    unsigned doublings = 0;
    while (since_origin(series, time_ns) >> (series->shift + doublings) >= series->count)
        doublings++;
    series->shift += doublings;
    if (!series->buckets) {
        series->buckets = g_new0(uint64_t, series->count);
        return;
    }
    for (size_t i = 1; doublings > 0 && i < series->count; i++) {
        uint64_t amount = series->buckets[i];
        series->buckets[i] = 0;
        series->buckets[i >> doublings] = folded(series, series->buckets[i >> doublings], amount);
    }
}

void series_add(struct series *series, uint64_t time_ns, uint64_t amount)
{
    series_reach(series, time_ns);
    uint64_t *bucket = &series->buckets[since_origin(series, time_ns) >> series->shift];
    *bucket = folded(series, *bucket, amount);
}

void series_spread_widely(struct series *series, uint64_t begin_ns, uint64_t end_ns, uint64_t weight)
{
    uint64_t end = since_origin(series, end_ns);
    if (!series->buckets || end >> series->shift >= series->count)
        series_reach(series, end_ns);
    for (uint64_t at = since_origin(series, begin_ns); at < end;) {
        size_t index = at >> series->shift;
        uint64_t next = MIN(end, (uint64_t)(index + 1) << series->shift);
        uint64_t amount = series->fold == SERIES_SUM ? (next - at) * weight : weight;
        series->buckets[index] = folded(series, series->buckets[index], amount);
        at = next;
    }
}

void series_share(struct series *series, uint64_t begin_ns, uint64_t end_ns, uint64_t amount)
{
    series_reach(series, end_ns);
    uint64_t end = since_origin(series, end_ns);
    for (uint64_t at = since_origin(series, begin_ns); at >> series->shift < end >> series->shift;) {
        uint64_t next = ((at >> series->shift) + 1) << series->shift;
        uint64_t part = (uint64_t)((unsigned __int128)amount * (next - at) / (end - at));
        series->buckets[at >> series->shift] += part;
        amount -= part;
        at = next;
    }
    series->buckets[(end - (end > 0)) >> series->shift] += amount;
}

double series_over(const struct series *series, uint64_t begin_ns, uint64_t end_ns)
{
    double result = 0;
    uint64_t end = since_origin(series, end_ns);
    for (uint64_t at = since_origin(series, begin_ns);
         series->buckets && at < end && at >> series->shift < series->count;) {
        size_t index = at >> series->shift;
        uint64_t next = MIN(end, (uint64_t)(index + 1) << series->shift);
        double amount = (double)series->buckets[index];
        double share = (double)(next - at) / (double)(UINT64_C(1) << series->shift);
        result = series->fold == SERIES_SUM ? result + amount * share : MAX(result, amount);
        at = next;
    }
    return result;
}
