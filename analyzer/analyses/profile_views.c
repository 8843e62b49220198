#include "analyses/profile_views.h"

#include "analyses/call_graph.h"

enum {
    MAX_INDENT = 30 /* levels; deeper rows state their depth */
};

#define COST_COLUMNS \
    { "self_ns", "self", UNIT_NS }, { "wait_ns", "wait", UNIT_NS }, { "gc_ns", "GC", UNIT_NS }, \
        { "child_ns", "child", UNIT_NS }, { "total_ns", "total", UNIT_NS }, \
        { "suspended_ns", "suspended", UNIT_NS }, { "total_wait_ns", NULL, UNIT_NS }, \
        { "total_gc_ns", NULL, UNIT_NS }, { "objects", "objects", UNIT_COUNT }, \
        { "total_objects", "total objects", UNIT_COUNT }, { "bytes", "bytes", UNIT_BYTES }, \
    { \
        "total_bytes", "total bytes", UNIT_BYTES \
    }

/* All tables of calls have one layout, and leave out the cells that they have no use for. */
#define CALL_COLUMNS(share, calls, name) \
    { \
        { "group", "in", UNIT_TEXT }, { "share", share, UNIT_SHARE }, COST_COLUMNS, \
            { "calls", calls, UNIT_COUNT }, { "depth", NULL, UNIT_COUNT }, { "recursive", NULL, UNIT_FLAG }, \
            { "file", NULL, UNIT_TEXT }, { "line", NULL, UNIT_ID }, { "method", "method", UNIT_TEXT }, \
            { "name", name, UNIT_TEXT }, \
        { \
            NULL \
        } \
    }

static const struct column method_columns[] = CALL_COLUMNS("%self", "calls", "method");
static const struct column tree_columns[] = CALL_COLUMNS("%total", "calls", "method");
static const struct column caller_columns[] = CALL_COLUMNS("%total", "calls", "called by");
static const struct column callee_columns[] = CALL_COLUMNS("%total", "calls", "callee");
static const struct column line_columns[] = CALL_COLUMNS("%self", "hits", "line");

static const struct column allocation_columns[] = {
    { "group", "in", UNIT_TEXT },         { "share", "%", UNIT_SHARE },
    { "objects", "objects", UNIT_COUNT }, { "bytes", "bytes", UNIT_BYTES },
    { "class", "class", UNIT_TEXT },      { "method", "method", UNIT_TEXT },
    { "position", "line", UNIT_TEXT },    { NULL },
};

static const struct column exception_columns[] = {
    { "group", "in", UNIT_TEXT },      { "count", "count", UNIT_COUNT },  { "class", "exception", UNIT_TEXT },
    { "method", "method", UNIT_TEXT }, { "position", "line", UNIT_TEXT }, { NULL },
};

/* What each view needs to know while it lists one tree. */
struct viewer {
    struct results *out;
    const struct profile *profile;
    const struct view_options *options;
    const struct call_tree *tree;
    enum measure measure;
    uint32_t classes;
    bool has_rows;
};

/* A row of a table of calls. */
struct row {
    const struct call_sum *sum;
    struct value share;
    struct value name;
    const struct site *site;   /* whose file and line are given; may be NULL */
    const struct site *method; /* to which the row belongs; may be NULL */
    size_t depth;
    bool is_line;
};

static struct viewer viewer_of(struct results *out, const struct model *model, const struct profile *profile,
                               const struct view_options *options)
{
    return (struct viewer){ out, profile, options, NULL, profile->options.measure, model->classes, false };
}

static bool next_tree(struct viewer *viewer, size_t *index)
{
    viewer->tree = *index < viewer->profile->trees->len ? profile_tree(viewer->profile, (*index)++) : NULL;
    return viewer->tree != NULL;
}

static struct value site_value(const struct site *site)
{
    return site ? value_text(site->name->text) : value_absent();
}

static struct value share_of(const struct viewer *viewer, const struct costs *part, const struct costs *whole)
{
    return value_ratio(costs_measure(part, viewer->measure), costs_measure(whole, viewer->measure));
}

static void add_row(struct viewer *viewer, struct table *table, struct row row)
{
    const struct costs *self = &row.sum->self;
    const struct costs *total = &row.sum->total;
    const struct costs *whole = &(row.is_line ? viewer->tree->lines : viewer->tree->calls)->total;
    bool in_full = !viewer->options->is_text;
    bool is_timed = viewer->measure <= MEASURE_CPU;
    bool times = in_full || is_timed;
    bool parts = in_full || viewer->measure == MEASURE_WALL;
    bool sampled = viewer->profile->has_samples;
    bool waits = parts && (in_full ? sampled || viewer->classes & EVT_CLASS_SCHED : whole->wait_ns > 0);
    bool gc = parts && (in_full ? sampled || viewer->classes & EVT_CLASS_GC : whole->gc_ns > 0);
    bool objects = in_full ? viewer->classes & EVT_CLASS_ALLOC : whole->objects > 0;
    bool all_objects = objects && (in_full || !is_timed);
    bool bytes = all_objects && (in_full || whole->bytes > 0);
    bool totals = !row.is_line;
    enum measure clock = viewer->measure == MEASURE_CPU ? MEASURE_CPU : MEASURE_WALL;
    uint64_t self_ns = costs_measure(self, clock);
    uint64_t total_ns = costs_measure(total, clock);
    const struct name *file = row.site ? row.site->file : NULL;
    TABLE_ADD(table, value_string(viewer->tree->title), row.share, value_if(times, value_whole(self_ns)),
              value_if(waits, value_whole(self->wait_ns)), value_if(gc, value_whole(self->gc_ns)),
              value_if(times && totals && total_ns >= self_ns, value_whole(total_ns - self_ns)),
              value_if(times && totals, value_whole(total_ns)),
              value_if(parts && whole->suspended_ns > 0, value_whole(self->suspended_ns)),
              value_if(waits && totals, value_whole(total->wait_ns)),
              value_if(gc && totals, value_whole(total->gc_ns)),
              value_if(objects, value_whole(self->objects)),
              value_if(all_objects && totals, value_whole(total->objects)),
              value_if(bytes, value_whole(self->bytes)), value_if(bytes && totals, value_whole(total->bytes)),
              value_if(viewer->profile->has_calls || row.is_line, value_whole(row.sum->calls)),
              value_if(row.depth > 0, value_whole(row.depth)),
              value_if(row.sum->is_recursive, value_whole(1)), file ? value_text(file->text) : value_absent(),
              file && row.site->line ? value_whole(row.site->line) : value_absent(), site_value(row.method),
              row.name);
    viewer->has_rows = true;
}

static int compare_falling(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

static int compare_names(const struct site *a, const struct site *b)
{
    return g_strcmp0(a ? a->name->text.data : NULL, b ? b->name->text.data : NULL);
}

struct order {
    enum ranking ranking;
    enum measure measure;
};

static int compare_sums(const void *left, const void *right, void *how)
{
    const struct call_sum *a = *(struct call_sum *const *)left;
    const struct call_sum *b = *(struct call_sum *const *)right;
    const struct order *order = how;
    int by_self =
        compare_falling(costs_measure(&a->self, order->measure), costs_measure(&b->self, order->measure));
    int by_total =
        compare_falling(costs_measure(&a->total, order->measure), costs_measure(&b->total, order->measure));
    int by_calls = compare_falling(a->calls, b->calls);
    int by_name = a->site != b->site ? compare_names(a->site, b->site) : compare_names(a->caller, b->caller);
    const int first[] = { by_self, by_total, by_calls, by_name };
    return first[order->ranking] ? first[order->ranking]
           : by_total            ? by_total
           : by_calls            ? by_calls
                                 : by_name;
}

/* Returns how many of the first rows the table has room for. */
static guint keep_top(const struct viewer *viewer, struct table *table, guint rows)
{
    guint kept = viewer->options->top ? (guint)MIN(rows, viewer->options->top) : rows;
    table->rows_left_out += rows - kept;
    return kept;
}

static guint rank(const struct viewer *viewer, struct table *table, GPtrArray *sums, enum ranking ranking)
{
    g_ptr_array_sort_with_data(sums, compare_sums, &(struct order){ ranking, viewer->measure });
    return keep_top(viewer, table, sums->len);
}

static void add_methods(struct viewer *viewer, struct table *table, GPtrArray *methods)
{
    for (guint i = 0, count = rank(viewer, table, methods, viewer->options->ranking); i < count; i++) {
        const struct call_sum *sum = methods->pdata[i];
        add_row(viewer, table,
                (struct row){ sum, share_of(viewer, &sum->self, &viewer->tree->calls->total),
                              site_value(sum->site), sum->site });
    }
}

static void list_flat(struct viewer *viewer, struct table *table)
{
    struct call_graph graph = call_graph_of(viewer->tree->calls);
    add_methods(viewer, table, graph.methods);
    call_graph_release(&graph);
}

/* A parent never comes after its child. */
static int compare_nodes(const void *left, const void *right, void *measure)
{
    const struct call_node *a = *(struct call_node *const *)left;
    const struct call_node *b = *(struct call_node *const *)right;
    int by_total = compare_falling(costs_measure(&a->total, *(enum measure *)measure),
                                   costs_measure(&b->total, *(enum measure *)measure));
    return by_total ? by_total : compare_falling(b->depth, a->depth);
}

static void add_branch(struct viewer *viewer, struct table *table, const struct call_node *node)
{
    g_autoptr(GString) name = g_string_new(NULL);
    if (viewer->options->is_text)
        g_string_printf(name, "%*s", 2 * (int)MIN(node->depth - 1, MAX_INDENT), "");
    if (viewer->options->is_text && node->depth - 1 > MAX_INDENT)
        g_string_append_printf(name, "[%zu] ", node->depth);
    g_string_append_len(name, node->site->name->text.data, (gssize)node->site->name->text.size);
    add_row(viewer, table,
            (struct row){
                &(struct call_sum){ .calls = node->calls, .self = node->self, .total = node->total },
                share_of(viewer, &node->total, &viewer->tree->calls->total),
                value_text((evlog_text){ name->str, name->len, false }), node->site, .depth = node->depth });
}

static void list_tree(struct viewer *viewer, struct table *table)
{
    const struct call_node *first = viewer->tree->calls->child;
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    for (const struct call_node *node = first; node;
         node = call_node_after(node, node->depth != viewer->options->depth))
        g_ptr_array_add(nodes, (void *)node);
    g_ptr_array_sort_with_data(nodes, compare_nodes, &viewer->measure);
    g_autoptr(GHashTable) shown = g_hash_table_new(NULL, NULL);
    for (guint i = 0, count = keep_top(viewer, table, nodes->len); i < count; i++)
        g_hash_table_add(shown, nodes->pdata[i]);
    for (const struct call_node *node = first; node; node = call_node_after(node, true))
        if (g_hash_table_contains(shown, node))
            add_branch(viewer, table, node);
}

static void list_lines(struct viewer *viewer, struct table *table)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    for (const struct call_node *method = viewer->tree->lines->child; method; method = method->next) {
        for (const struct call_node *line = method->child; line; line = line->next) {
            struct call_sum sum = { method->site, line->site, line->calls, line->self, line->self };
            g_ptr_array_add(lines, g_memdup2(&sum, sizeof sum));
        }
    }
    for (guint i = 0, count = rank(viewer, table, lines, viewer->options->ranking); i < count; i++) {
        const struct call_sum *sum = lines->pdata[i];
        add_row(viewer, table,
                (struct row){ sum, share_of(viewer, &sum->self, &viewer->tree->lines->total),
                              site_value(sum->site), sum->site, sum->caller, .is_line = true });
    }
}

static GPtrArray *nodes_at(const struct call_node *root, size_t depth)
{
    GPtrArray *nodes = g_ptr_array_new();
    for (const struct call_node *node = root->child; node; node = call_node_after(node, node->depth < depth))
        if (node->depth == depth)
            g_ptr_array_add(nodes, (void *)node);
    return nodes;
}

/* At depth 1 the rows are classes, and at depth 3 a class on one line of one method. */
static void list_objects(struct viewer *viewer, struct table *table, size_t depth)
{
    const struct call_node *root = viewer->tree->allocations;
    enum measure measure = viewer->measure == MEASURE_BYTES ? MEASURE_BYTES : MEASURE_OBJECTS;
    g_autoptr(GPtrArray) nodes = nodes_at(root, depth);
    g_ptr_array_sort_with_data(nodes, compare_nodes, &measure);
    for (guint i = 0, count = keep_top(viewer, table, nodes->len); i < count; i++) {
        const struct call_node *node = nodes->pdata[i];
        bool is_class = depth == 1;
        TABLE_ADD(table, value_string(viewer->tree->title),
                  value_ratio(costs_measure(&node->total, measure), costs_measure(&root->total, measure)),
                  value_whole(node->total.objects),
                  value_if(root->total.bytes > 0, value_whole(node->total.bytes)),
                  site_value(is_class ? node->site : node->parent->parent->site),
                  site_value(is_class ? NULL : node->site), site_value(is_class ? NULL : node->parent->site));
        viewer->has_rows = true;
    }
}

static void list_classes(struct viewer *viewer, struct table *table)
{
    list_objects(viewer, table, 1);
}

static void list_allocations(struct viewer *viewer, struct table *table)
{
    list_objects(viewer, table, 3);
}

static int compare_counts(const void *left, const void *right)
{
    return compare_falling((*(struct call_node *const *)left)->calls,
                           (*(struct call_node *const *)right)->calls);
}

static void list_exceptions(struct viewer *viewer, struct table *table, const struct call_node *root)
{
    g_autoptr(GPtrArray) nodes = nodes_at(root, 3);
    g_ptr_array_sort(nodes, compare_counts);
    for (guint i = 0, count = keep_top(viewer, table, nodes->len); i < count; i++) {
        const struct call_node *node = nodes->pdata[i];
        TABLE_ADD(table, value_string(viewer->tree->title), value_whole(node->calls),
                  site_value(node->parent->parent->site), site_value(node->site),
                  site_value(node->parent->site));
        viewer->has_rows = true;
    }
}

static void list_raises(struct viewer *viewer, struct table *table)
{
    list_exceptions(viewer, table, viewer->tree->raises);
}

static void list_rescues(struct viewer *viewer, struct table *table)
{
    list_exceptions(viewer, table, viewer->tree->rescues);
}

bool profile_view(struct results *out, const struct model *model, const struct profile *profile,
                  const struct view_options *options)
{
    static const struct {
        enum view view;
        const char *key;
        const char *title;
        const struct column *columns;
        void (*list)(struct viewer *viewer, struct table *table);
    } tables[] = {
        { VIEW_FLAT, "methods", NULL, method_columns, list_flat },
        { VIEW_TREE, "tree", NULL, tree_columns, list_tree },
        { VIEW_LINES, "lines", NULL, line_columns, list_lines },
        { VIEW_ALLOCATIONS, "classes", "By class", allocation_columns, list_classes },
        { VIEW_ALLOCATIONS, "allocations", "By line", allocation_columns, list_allocations },
        { VIEW_EXCEPTIONS, "raised", "Raised", exception_columns, list_raises },
        { VIEW_EXCEPTIONS, "rescued", "Rescued", exception_columns, list_rescues },
    };
    struct viewer viewer = viewer_of(out, model, profile, options);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (tables[i].view != options->view)
            continue;
        struct table *table = results_table(out, tables[i].key, tables[i].title, tables[i].columns);
        for (size_t index = 0; next_tree(&viewer, &index);)
            tables[i].list(&viewer, table);
    }
    return viewer.has_rows;
}

static void add_arcs(struct viewer *viewer, struct table *table, const struct call_graph *graph,
                     GHashTable *chosen, bool are_callers)
{
    g_autoptr(GPtrArray) arcs = g_ptr_array_new();
    for (guint i = 0; i < graph->arcs->len; i++) {
        const struct call_sum *arc = graph->arcs->pdata[i];
        if (g_hash_table_contains(chosen, are_callers ? arc->site : arc->caller))
            g_ptr_array_add(arcs, (void *)arc);
    }
    bool names_method = !viewer->options->is_text || g_hash_table_size(chosen) > 1;
    for (guint i = 0, count = rank(viewer, table, arcs, RANK_TOTAL); i < count; i++) {
        const struct call_sum *arc = arcs->pdata[i];
        const struct site *method = are_callers ? arc->site : arc->caller;
        const struct site *other = are_callers ? arc->caller : arc->site;
        add_row(viewer, table,
                (struct row){ arc, share_of(viewer, &arc->total, &call_graph_method(graph, method)->total),
                              other ? site_value(other) : value_string("(root)"), other,
                              names_method ? method : NULL });
    }
}

bool profile_view_method(struct results *out, const struct model *model, const struct profile *profile,
                         const struct view_options *options, const char *pattern)
{
    struct viewer viewer = viewer_of(out, model, profile, options);
    struct table *methods = results_table(out, "methods", NULL, method_columns);
    struct table *callers = results_table(out, "callers", "Its costs, by caller", caller_columns);
    struct table *callees = results_table(out, "callees", "Its callees", callee_columns);
    for (size_t index = 0; next_tree(&viewer, &index);) {
        struct call_graph graph = call_graph_of(viewer.tree->calls);
        g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
        g_autoptr(GPtrArray) sums = g_ptr_array_new();
        for (guint i = 0; i < graph.methods->len; i++) {
            const struct call_sum *sum = graph.methods->pdata[i];
            if (profile_matches(pattern, sum->site) && g_hash_table_add(chosen, (void *)sum->site))
                g_ptr_array_add(sums, (void *)sum);
        }
        add_methods(&viewer, methods, sums);
        add_arcs(&viewer, callers, &graph, chosen, true);
        add_arcs(&viewer, callees, &graph, chosen, false);
        call_graph_release(&graph);
    }
    return viewer.has_rows;
}
