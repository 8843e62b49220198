/* Numbers as people read them: "1.25 ms", "3.4 MiB", "12,345", "97.1%". */
#ifndef UNITS_H
#define UNITS_H

#include "results/results.h"

/* Returned by value, so that several can stand in one printf(): units_ns(pause_ns).text */
struct amount {
    char text[48];
};

/* `value` is a number, or absent. */
struct amount units_format(enum unit unit, struct value value);

static inline struct amount units_ns(uint64_t ns)
{
    return units_format(UNIT_NS, value_whole(ns));
}

static inline struct amount units_bytes(uint64_t bytes)
{
    return units_format(UNIT_BYTES, value_whole(bytes));
}

static inline struct amount units_count(uint64_t count)
{
    return units_format(UNIT_COUNT, value_whole(count));
}

static inline struct amount units_share(double share)
{
    return units_format(UNIT_SHARE, value_real(share));
}

/* Round times within a stretch, for at most `most` steps. */
struct axis {
    uint64_t first_ns;
    uint64_t step_ns;
    uint64_t unit_ns;
    const char *unit;
};

struct axis units_axis(uint64_t begin_ns, uint64_t end_ns, size_t most);
struct amount units_tick(const struct axis *axis, uint64_t time_ns);

/* A moment, exactly and without spaces, as --from and --to take it: "1.250031s". */
struct amount units_moment(uint64_t ns);

#endif
