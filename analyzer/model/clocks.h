/* Finds an offset and a drift for each process's clock, under which no message arrives before it was sent.
 * Memory follows the pairs of processes that talk. */
#ifndef CLOCKS_H
#define CLOCKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A process's time t is t + t * drift + offset_ns on the common timeline. */
struct clock {
    double offset_ns;
    double drift;
};

struct clocks *clocks_create(size_t processes);
/* Each time is on its own process's clock. */
void clocks_add(struct clocks *clocks, uint16_t from, uint64_t sent_ns, uint16_t to, uint64_t received_ns);
/* Corrects `fit`, which holds a first guess without drift, and leaves a guess that no message contradicts
 * alone. Returns 0, or when no steady clocks fit, a bound on how early a message may still arrive. */
double clocks_solve(struct clocks *clocks, struct clock *fit);
void clocks_destroy(struct clocks *clocks);

#endif
