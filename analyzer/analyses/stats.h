/* The analyses behind `stats`, whose metrics `check` and `diff` share. */
#ifndef ANALYSES_STATS_H
#define ANALYSES_STATS_H

#include "model/model.h"

extern const struct analysis summary_analysis;
extern const struct analysis sched_analysis;
extern const struct analysis gc_analysis;
extern const struct analysis sparks_analysis;
extern const struct analysis last_moments_analysis; /* which attaches the next */
extern const struct analysis last_stacks_analysis;
extern const struct analysis info_analysis;

/* Ends with NULL. */
extern const struct analysis *const stats_analyses[];

void stats_watch(struct model *model);

/* Whether the run ended abruptly, or its log is cut short, within the window. From on_end. */
bool last_moments_are_due(const struct model *model);
/* Whether the span was still open at such an end, which makes it a suspect. */
bool last_moments_include(const struct model *model, const struct span *span);

/* The length of the window. A whole GHC run ends where its runtime stops its own clock. At finish. */
uint64_t stats_elapsed_ns(const struct model *model);

#endif
