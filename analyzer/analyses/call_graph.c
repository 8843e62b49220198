#include "analyses/call_graph.h"

static guint hash_arc(gconstpointer key)
{
    const struct call_sum *arc = key;
    return arc->site->index * 1000003U + (arc->caller ? arc->caller->index : 0);
}

static gboolean arcs_equal(gconstpointer left, gconstpointer right)
{
    const struct call_sum *a = left;
    const struct call_sum *b = right;
    return a->caller == b->caller && a->site == b->site;
}

static struct call_sum *sum_of(GHashTable *table, GPtrArray *all, const struct site *caller,
                               const struct site *site)
{
    struct call_sum key = { .caller = caller, .site = site };
    struct call_sum *sum = g_hash_table_lookup(table, &key);
    if (!sum) {
        sum = g_memdup2(&key, sizeof key);
        g_hash_table_add(table, sum);
        g_ptr_array_add(all, sum);
    }
    return sum;
}

static void add_node(struct call_sum *sum, const struct call_node *node, bool is_outermost)
{
    sum->calls += node->calls;
    sum->is_recursive |= !is_outermost;
    costs_add(&sum->self, &node->self);
    if (is_outermost)
        costs_add(&sum->total, &node->total);
}

struct call_graph call_graph_of(const struct call_node *root)
{
    struct call_graph graph = { g_ptr_array_new_with_free_func(g_free),
                                g_ptr_array_new_with_free_func(g_free),
                                g_hash_table_new(hash_arc, arcs_equal) };
    g_autoptr(GHashTable) arcs = g_hash_table_new(hash_arc, arcs_equal);
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    for (const struct call_node *node = root->child; node; node = call_node_after(node, true)) {
        while (path->len >= node->depth)
            ((struct call_sum *)g_ptr_array_steal_index(path, path->len - 1))->open--;
        struct call_sum *method = sum_of(graph.by_site, graph.methods, NULL, node->site);
        add_node(method, node, method->open == 0);
        add_node(sum_of(arcs, graph.arcs, node->parent->site, node->site), node, method->open == 0);
        method->open++;
        g_ptr_array_add(path, method);
    }
    return graph;
}

void call_graph_release(struct call_graph *graph)
{
    g_hash_table_unref(graph->by_site);
    g_ptr_array_unref(graph->arcs);
    g_ptr_array_unref(graph->methods);
}

const struct call_sum *call_graph_method(const struct call_graph *graph, const struct site *site)
{
    return g_hash_table_lookup(graph->by_site, &(struct call_sum){ .site = site });
}
