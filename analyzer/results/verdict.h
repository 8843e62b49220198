/* What a gate decided: one outcome for each thing that it checked, and tables that explain them. */
#ifndef VERDICT_H
#define VERDICT_H

#include "results/results.h"

/* From best to worst. */
enum outcome {
    OUTCOME_PASS,
    OUTCOME_NOTE,
    OUTCOME_UNSURE,
    OUTCOME_FAIL
};

struct check {
    char *name;
    enum outcome outcome;
    char *message;      /* raw; may be NULL */
    GPtrArray *details; /* lines that are already escaped for a terminal */
    struct value value; /* a number that was judged, if any */
    struct value time;  /* the moment of the fault, if any */
    bool is_quiet;      /* text and Markdown leave it out */
};

struct verdict {
    const char *gate;
    const char *word; /* for scripts; NULL for the worst outcome's */
    char *summary;
    bool complete;
    GPtrArray *checks;
    struct results *results;
};

struct verdict *verdict_create(const char *gate);
void verdict_destroy(struct verdict *verdict);

/* Takes `message`. */
struct check *verdict_add(struct verdict *verdict, const char *name, enum outcome outcome, char *message);
size_t verdict_count(const struct verdict *verdict, enum outcome outcome);
/* The worst, where a note is a pass. */
enum outcome verdict_outcome(const struct verdict *verdict);
const char *outcome_word(enum outcome outcome);

/* An incomplete log adds an unsure check, so that no gate passes on it. */
void verdict_add_problems(struct verdict *verdict, const struct evlog_outcome *outcome);

/* "1 rule", "2 rules" */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
