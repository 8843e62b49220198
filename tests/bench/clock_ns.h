/* Reading a clock, for the benchmarks. */
#ifndef BENCH_CLOCK_NS_H
#define BENCH_CLOCK_NS_H

#include <time.h>

static inline double clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

#endif
