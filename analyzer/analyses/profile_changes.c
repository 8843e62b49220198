/* Two profiles side by side. Methods are paired by name, since files and lines move between versions. */
#include "analyses/call_graph.h"
#include "analyses/profile_views.h"

#define CHANGE_COLUMNS(suffix, unit) \
    { \
        { "self_change" suffix, "change", unit }, { "base_self" suffix, "self before", unit }, \
            { "self" suffix, "after", unit }, { "total_change" suffix, "change", unit }, \
            { "base_total" suffix, "total before", unit }, { "total" suffix, "after", unit }, \
            { "base_calls", "calls before", UNIT_COUNT }, { "calls", "after", UNIT_COUNT }, \
            { "name", "method", UNIT_TEXT }, \
        { \
            NULL \
        } \
    }

static const struct column columns[][10] = {
    [MEASURE_WALL] = CHANGE_COLUMNS("_ns", UNIT_NS),
    [MEASURE_CPU] = CHANGE_COLUMNS("_ns", UNIT_NS),
    [MEASURE_OBJECTS] = CHANGE_COLUMNS("_objects", UNIT_COUNT),
    [MEASURE_BYTES] = CHANGE_COLUMNS("_bytes", UNIT_BYTES),
};

/* Figures are indexed by enum ranking, before and then after. */
struct change {
    const struct name *name;
    uint64_t figures[2][RANK_NAME];
};

static uint64_t size_of(const struct change *change, enum ranking ranking)
{
    uint64_t before = change->figures[0][ranking];
    uint64_t after = change->figures[1][ranking];
    return after > before ? after - before : before - after;
}

static int compare_changes(const void *left, const void *right, void *how)
{
    const struct change *a = *(struct change *const *)left;
    const struct change *b = *(struct change *const *)right;
    enum ranking ranking = *(enum ranking *)how;
    if (ranking == RANK_NAME || size_of(a, ranking) == size_of(b, ranking))
        return strcmp(a->name->text.data, b->name->text.data);
    return size_of(a, ranking) < size_of(b, ranking) ? 1 : -1;
}

static void add_side(GPtrArray *changes, GHashTable *by_name, const struct model *model,
                     const struct profile *profile, int side)
{
    struct call_graph graph = call_graph_of(profile_tree(profile, 0)->calls);
    for (guint i = 0; i < graph.methods->len; i++) {
        const struct call_sum *sum = graph.methods->pdata[i];
        const struct name *name = model_name(model, sum->site->name->text.data, sum->site->name->text.size);
        struct change *change = g_hash_table_lookup(by_name, name);
        if (!change) {
            change = g_new0(struct change, 1);
            change->name = name;
            g_hash_table_insert(by_name, (void *)name, change);
            g_ptr_array_add(changes, change);
        }
        change->figures[side][RANK_SELF] = costs_measure(&sum->self, profile->options.measure);
        change->figures[side][RANK_TOTAL] = costs_measure(&sum->total, profile->options.measure);
        change->figures[side][RANK_CALLS] = sum->calls;
    }
    call_graph_release(&graph);
}

bool profile_view_changes(struct results *out, const struct model *model, const struct profile *profile,
                          const struct view_options *options, const struct profile *base)
{
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    add_side(changes, by_name, model, base, 0);
    add_side(changes, by_name, model, profile, 1);
    g_ptr_array_sort_with_data(changes, compare_changes, (void *)&options->ranking);

    struct table *table = results_table(out, "changes", NULL, columns[profile->options.measure]);
    guint kept = options->top ? (guint)MIN(options->top, changes->len) : changes->len;
    table->rows_left_out = changes->len - kept;
    for (guint i = 0; i < kept; i++) {
        const struct change *change = changes->pdata[i];
        const uint64_t *before = change->figures[0];
        const uint64_t *after = change->figures[1];
        TABLE_ADD(table, value_whole(after[RANK_SELF] - before[RANK_SELF]), value_whole(before[RANK_SELF]),
                  value_whole(after[RANK_SELF]), value_whole(after[RANK_TOTAL] - before[RANK_TOTAL]),
                  value_whole(before[RANK_TOTAL]), value_whole(after[RANK_TOTAL]),
                  value_if(base->has_calls, value_whole(before[RANK_CALLS])),
                  value_if(profile->has_calls, value_whole(after[RANK_CALLS])),
                  value_text(change->name->text));
    }
    return kept > 0;
}
