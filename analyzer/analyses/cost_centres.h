/* GHC's time profile: turns each sample into a stack of sites and the time that it stands for. */
#ifndef ANALYSES_COST_CENTRES_H
#define ANALYSES_COST_CENTRES_H

#include "analyses/call_nodes.h"

struct cost_centres {
    struct sites *sites;
    GHashTable *known;     /* process and number -> site */
    uint64_t *interval_ns; /* by process */
    GPtrArray *stack;
    const struct name *main;
    const struct name *idle;
    const struct name *gc;
};

void cost_centres_start(struct cost_centres *centres, const struct model *model, struct sites *sites);
void cost_centres_release(struct cost_centres *centres);

/* Takes note of a cost_centre or a time_profile_begin, and ignores any other event. */
void cost_centres_learn(struct cost_centres *centres, const struct model *model, const evlog_event *event);

/* The sites of a time_sample, outermost first and valid until the next call. Sets its costs. */
const GPtrArray *cost_centres_stack(struct cost_centres *centres, const struct model *model,
                                    const evlog_event *sample, struct costs *costs);

#endif
