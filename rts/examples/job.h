/* The examples' unit of work: steps of a linear congruential generator. A test can check the result of any
 * number of them by a closed form, and a compiler cannot skip them. */
#ifndef JOB_H
#define JOB_H

#include <stdint.h>

enum {
    STEPS_PER_US = 800 /* roughly, and exactly on the virtual clock */
};

static inline uint64_t job_advance(uint64_t state, uint64_t us)
{
    for (uint64_t step = 0; step < us * STEPS_PER_US; step++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        __asm__("" : "+r"(state));
    }
    return state;
}

/* Small enough to be summed without overflow. */
static inline uint64_t job_result(uint64_t state)
{
    return state >> 44;
}

#endif
