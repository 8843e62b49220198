#include "analyses/call_nodes.h"

static guint hash_node(gconstpointer key)
{
    const struct call_node *node = key;
    return (guint)(call_nodes_hash(node->parent, node->site) >> 32);
}

static gboolean nodes_equal(gconstpointer left, gconstpointer right)
{
    const struct call_node *a = left;
    const struct call_node *b = right;
    return a->parent == b->parent && a->site == b->site;
}

struct call_nodes *call_nodes_create(void)
{
    struct call_nodes *nodes = g_new0(struct call_nodes, 1);
    nodes->all = g_ptr_array_new_with_free_func(g_free);
    nodes->children = g_hash_table_new(hash_node, nodes_equal);
    return nodes;
}

void call_nodes_destroy(struct call_nodes *nodes)
{
    g_hash_table_unref(nodes->children);
    g_ptr_array_unref(nodes->all);
    g_free(nodes);
}

struct call_node *call_nodes_root(struct call_nodes *nodes)
{
    struct call_node *node = g_new0(struct call_node, 1);
    g_ptr_array_add(nodes->all, node);
    return node;
}

struct call_node *call_nodes_fetch(struct call_nodes *nodes, struct call_node *parent,
                                   const struct site *site)
{
    struct call_node key;
    key.parent = parent;
    key.site = site;
    struct call_node *node = g_hash_table_lookup(nodes->children, &key);
    if (node)
        return node;
    node = call_nodes_root(nodes);
    node->parent = parent;
    node->site = site;
    node->depth = parent->depth + 1;
    g_hash_table_add(nodes->children, node);
    return node;
}

void costs_add(struct costs *sum, const struct costs *more)
{
    sum->wall_ns += more->wall_ns;
    sum->wait_ns += more->wait_ns;
    sum->gc_ns += more->gc_ns;
    sum->suspended_ns += more->suspended_ns;
    sum->objects += more->objects;
    sum->bytes += more->bytes;
}

uint64_t costs_measure(const struct costs *costs, enum measure measure)
{
    return measure == MEASURE_WALL      ? costs->wall_ns
           : measure == MEASURE_CPU     ? costs->wall_ns - costs->wait_ns - costs->gc_ns
           : measure == MEASURE_OBJECTS ? costs->objects
                                        : costs->bytes;
}

static int compare_rising(const void *left, const void *right, void *measure)
{
    const struct call_node *a = *(struct call_node *const *)left;
    const struct call_node *b = *(struct call_node *const *)right;
    uint64_t a_cost = costs_measure(&a->total, *(enum measure *)measure);
    uint64_t b_cost = costs_measure(&b->total, *(enum measure *)measure);
    return a_cost != b_cost ? (a_cost > b_cost) - (a_cost < b_cost)
                            : strcmp(b->site->name->text.data, a->site->name->text.data);
}

void call_nodes_finish(struct call_nodes *nodes, enum measure measure)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (guint i = nodes->all->len; i-- > 0;) {
        struct call_node *node = nodes->all->pdata[i];
        costs_add(&node->total, &node->self);
        bool has_cost = memcmp(&node->total, &(struct costs){ 0 }, sizeof node->total) != 0;
        if (!node->parent || !(node->calls || node->child || has_cost))
            continue;
        costs_add(&node->parent->total, &node->total);
        node->parent->child = node;
        g_ptr_array_add(kept, node);
    }
    for (guint i = 0; i < kept->len; i++)
        ((struct call_node *)kept->pdata[i])->parent->child = NULL;
    g_ptr_array_sort_with_data(kept, compare_rising, &measure);
    for (guint i = 0; i < kept->len; i++) {
        struct call_node *node = kept->pdata[i];
        node->next = node->parent->child;
        node->parent->child = node;
    }
}

const struct call_node *call_node_after(const struct call_node *node, bool descend)
{
    if (descend && node->child)
        return node->child;
    while (node && !node->next)
        node = node->parent;
    return node ? node->next : NULL;
}
