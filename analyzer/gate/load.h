/* What two sets of runs show of the machine's other work. */
#ifndef GATE_LOAD_H
#define GATE_LOAD_H

#include "gate/runs.h"

struct load {
    const char *disturbance; /* why timings cannot be compared, or NULL */
    bool spared_the_new;     /* so it cannot explain why they are slower */
    bool is_spiky;           /* on both sides: by the machine's doing, or by the program's nature */
    bool is_one_sided;       /* one side has a quiet run, and the other nothing like it */
};

struct load load_assess(const struct runs *base, const struct runs *fresh);

#endif
