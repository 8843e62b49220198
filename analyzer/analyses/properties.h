/* Properties of the scheduler. They cost too much for `stats`, so only `check` and `diff` measure them.
 * Beside a metric, an analysis may report a fact of the same name: a sentence that points at its cause. */
#ifndef ANALYSES_PROPERTIES_H
#define ANALYSES_PROPERTIES_H

#include "model/model.h"
#include "results/results.h"

/* Starvation, fairness, and threads left waiting. */
extern const struct analysis fairness_analysis;
/* Capabilities that idled beside work, and signs that the machine was busy. */
extern const struct analysis occupancy_analysis;
/* Running time with and without the system's interruptions. */
extern const struct analysis turns_analysis;

/* Takes `sentence`. */
static inline void results_evidence(struct results *results, const char *metric, char *sentence)
{
    results_fact(results, (struct column){ metric, NULL, UNIT_TEXT }, value_string(sentence));
    g_free(sentence);
}

#endif
