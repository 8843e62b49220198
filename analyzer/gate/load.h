/* What two sets of runs show of the machine's other work. */
#ifndef GATE_LOAD_H
#define GATE_LOAD_H

#include "gate/runs.h"

struct load {
    const char *disturbance; /* why timings cannot be compared, or NULL */
    bool spared_the_new;     /* so it cannot explain why they are slower */
    bool is_spiky;           /* on both sides: by the machine's doing, or by the program's nature */
    bool is_stalled;         /* on either side, which changes how threads meet and so the turns themselves */
    /* One side has a quiet run and the other none. Shared caches and cores then slow even the short turns. */
    bool only_base_was_quiet;
    bool only_new_was_quiet;
};

struct load load_assess(const struct runs *base, const struct runs *fresh);

#endif
