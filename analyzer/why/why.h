/* Explains one delay: chooses it, walks its critical path, and reports. */
#ifndef WHY_H
#define WHY_H

#include "model/model.h"

enum {
    WHY_MAX_RANK = 100000
};

/* With neither a span nor selected threads, the delay is the whole window. */
struct why_options {
    const char *span; /* a name, or NULL */
    uint64_t rank;    /* 1 for the longest that matches */
    uint64_t top;     /* rows in each table */
};

/* Before any event. */
const struct why *why_watch(struct model *model, const struct why_options *options);
/* After model_finish(): why there is no answer, or NULL. */
const char *why_failure(const struct why *why);

#endif
