/* A finished profile as tables. */
#ifndef ANALYSES_PROFILE_VIEWS_H
#define ANALYSES_PROFILE_VIEWS_H

#include "analyses/call_tree.h"
#include "results/results.h"

enum view {
    VIEW_FLAT,
    VIEW_TREE,
    VIEW_LINES,
    VIEW_ALLOCATIONS,
    VIEW_EXCEPTIONS
};
#define VIEW_WORDS "flat|tree|lines|allocations|exceptions"

enum ranking {
    RANK_SELF,
    RANK_TOTAL,
    RANK_CALLS,
    RANK_NAME
};
#define RANKING_WORDS "self|total|calls|name"

struct view_options {
    enum view view;
    enum ranking ranking;
    uint64_t top;   /* rows of each tree in each table; 0 for all */
    uint64_t depth; /* of the tree view; 0 for all */
    bool is_text;   /* which indents the tree, and leaves out the figures of other measures */
};

/* Each returns false when it found nothing to list. The flat view's table has the key "methods". */
bool profile_view(struct results *out, const struct model *model, const struct profile *profile,
                  const struct view_options *options);
/* The methods that match `pattern`, with their callers and callees. */
bool profile_view_method(struct results *out, const struct model *model, const struct profile *profile,
                         const struct view_options *options, const char *pattern);
/* How each method differs from `base`, by the size of the change. Neither profile may be grouped. */
bool profile_view_changes(struct results *out, const struct model *model, const struct profile *profile,
                          const struct view_options *options, const struct profile *base);

#endif
