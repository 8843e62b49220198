/* Puts a delay's critical path into words and tables. */
#ifndef WHY_EXPLAIN_H
#define WHY_EXPLAIN_H

#include "why/path.h"

struct question {
    const struct delay *delay;
    uint64_t rank; /* among this many candidates */
    uint64_t candidates;
    uint64_t top;
};

/* Uses up the trail. */
void explain(const struct model *model, const struct trail *trail, const struct question *question,
             struct results *out);

#endif
