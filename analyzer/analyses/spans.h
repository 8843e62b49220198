/* Spans by name, and the slowest instances. Reports the tables "spans" and "slowest". */
#ifndef ANALYSES_SPANS_H
#define ANALYSES_SPANS_H

#include "model/model.h"

struct spans_options {
    const char *name; /* a pattern with * and ?, or NULL for all */
    const char *sort; /* a column of "spans"; NULL for the total */
    size_t top;       /* rows of "spans"; 0 for all */
    size_t slowest;   /* rows of "slowest" */
};

extern const struct analysis spans_analysis;

/* The lengths of the whole spans of a name that is in the table "spans". */
const struct histogram *spans_lengths(const void *state, const struct name *name);

#endif
