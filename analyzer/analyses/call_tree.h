/* The exact call tree of a run, from call events or from GHC's time samples. Any command can attach it:
 *
 *     request->reads_from_start = true; // before reading_open(): a window needs the stacks at its edge
 *     const struct profile *profile = profile_watch(reading.model, NULL);
 *     reading_run(&reading);
 *     const struct call_node *root = profile_tree(profile, 0)->calls; // root->child is NULL without calls
 *     for (const struct call_node *node = root->child; node; node = call_node_after(node, true))
 *         draw(node->depth, node->site->name->text, node->total.wall_ns);
 *
 * It lasts as long as the model. Each moment of a thread goes to the top frame of the fiber that it is on,
 * so self costs add up to the root's total. Time outside every frame goes nowhere.
 */
#ifndef ANALYSES_CALL_TREE_H
#define ANALYSES_CALL_TREE_H

#include "analyses/call_nodes.h"

/* What gets a tree of its own, in the order of GROUPING_WORDS. */
enum grouping {
    GROUP_BY_NOTHING,
    GROUP_BY_PROCESS,
    GROUP_BY_THREAD,
    GROUP_BY_FIBER
};
#define GROUPING_WORDS "none|process|thread|fiber"

struct profile_options {
    enum measure measure; /* by which siblings are ordered */
    enum grouping grouping;
    const GPtrArray *excluded; /* patterns for methods whose costs and callees go to their callers; or NULL */
};

/* Beside the calls, three shallow trees with these levels. The deepest level has the counts, as `calls`. */
struct call_tree {
    char *title; /* such as "worker, fiber 3"; NULL without grouping */
    struct call_node *calls;
    struct call_node *lines;       /* method, line; with the time until the next line, less callees */
    struct call_node *allocations; /* class, line, method */
    struct call_node *raises;      /* exception, line, method */
    struct call_node *rescues;
    uint64_t key[3]; /* the process, the thread and the fiber */
};

struct profile {
    struct profile_options options;
    GPtrArray *trees; /* in the order of their keys; exactly one without grouping */
    struct sites *sites;
    bool has_samples;
    bool has_calls; /* events, without which the numbers of calls are unknown */
    uint64_t stray_returns;
    uint64_t unwound_frames;
};

/* NULL options give one tree of all threads, by wall time. The profile is ready after model_finish(). */
const struct profile *profile_watch(struct model *model, const struct profile_options *options);

static inline const struct call_tree *profile_tree(const struct profile *profile, size_t index)
{
    return profile->trees->pdata[index];
}

/* True when `pattern` is the site's name, or matches it with * and ?. */
bool profile_matches(const char *pattern, const struct site *site);

#endif
