/* A call tree folded by method. A recursive method's total counts its outermost calls alone. */
#ifndef ANALYSES_CALL_GRAPH_H
#define ANALYSES_CALL_GRAPH_H

#include "analyses/call_nodes.h"

/* A method, or its calls from one caller. A method's figures are the sums of those of its arcs. */
struct call_sum {
    const struct site *caller; /* NULL for a method, and for the arc from the root */
    const struct site *site;
    uint64_t calls;
    struct costs self;
    struct costs total;
    size_t open; /* call_graph.c's own */
    bool is_recursive;
};

struct call_graph {
    GPtrArray *methods; /* of struct call_sum, in the order of the tree */
    GPtrArray *arcs;
    GHashTable *by_site;
};

struct call_graph call_graph_of(const struct call_node *root);
void call_graph_release(struct call_graph *graph);

/* NULL for a site that is not in the tree. */
const struct call_sum *call_graph_method(const struct call_graph *graph, const struct site *site);

#endif
