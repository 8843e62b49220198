/* Trees of sites with costs. They may be 100,000 deep, so nothing that walks one may recurse. */
#ifndef ANALYSES_CALL_NODES_H
#define ANALYSES_CALL_NODES_H

#include "model/sites.h"

/* In the order of MEASURE_WORDS. */
enum measure {
    MEASURE_WALL,
    MEASURE_CPU, /* wall time less waiting and collections */
    MEASURE_OBJECTS,
    MEASURE_BYTES
};
#define MEASURE_WORDS "wall|cpu|allocations|bytes"

struct costs {
    uint64_t wall_ns;
    uint64_t wait_ns;      /* the part of wall_ns in which the thread was blocked or queued */
    uint64_t gc_ns;        /* the part in which it was stopped for the collector */
    uint64_t suspended_ns; /* no part of wall_ns: the thread was on another fiber */
    uint64_t objects;
    uint64_t bytes;
};

struct call_node {
    struct call_node *parent; /* NULL for a root */
    const struct site *site;  /* NULL for a root */
    uint64_t calls;
    struct costs self;
    /* The rest is set by call_nodes_finish(). */
    struct costs total;      /* with all that is below it */
    struct call_node *child; /* the costliest */
    struct call_node *next;  /* its next sibling, by falling cost */
    size_t depth;            /* 0 for a root */
};

enum {
    CALL_NODES_CACHE_BITS = 15
};

/* Owns the nodes of any number of trees. */
struct call_nodes {
    GPtrArray *all; /* parents before their children */
    GHashTable *children;
    struct call_node *cache[1 << CALL_NODES_CACHE_BITS];
};

struct call_nodes *call_nodes_create(void);
void call_nodes_destroy(struct call_nodes *nodes);

struct call_node *call_nodes_root(struct call_nodes *nodes);
struct call_node *call_nodes_fetch(struct call_nodes *nodes, struct call_node *parent,
                                   const struct site *site);

static inline uint64_t call_nodes_hash(const struct call_node *parent, const struct site *site)
{
    return ((uintptr_t)parent * 31 + (uintptr_t)site) * UINT64_C(0x9E3779B97F4A7C15);
}

/* Made on first use. */
static inline struct call_node *call_nodes_child(struct call_nodes *nodes, struct call_node *parent,
                                                 const struct site *site)
{
    struct call_node **slot = &nodes->cache[call_nodes_hash(parent, site) >> (64 - CALL_NODES_CACHE_BITS)];
    if (G_UNLIKELY(!*slot || (*slot)->parent != parent || (*slot)->site != site))
        *slot = call_nodes_fetch(nodes, parent, site);
    return *slot;
}

/* Adds up the totals, and links each node that has a call or a cost in or below it to its parent. */
void call_nodes_finish(struct call_nodes *nodes, enum measure measure);

/* The node that follows in depth-first order, or NULL. Without `descend`, what is below `node` is skipped:
 *
 *     for (const struct call_node *node = root->child; node; node = call_node_after(node, true))
 */
const struct call_node *call_node_after(const struct call_node *node, bool descend);

void costs_add(struct costs *sum, const struct costs *more);
uint64_t costs_measure(const struct costs *costs, enum measure measure);

#endif
