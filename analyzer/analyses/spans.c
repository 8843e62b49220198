#include "analyses/spans.h"

#include "analyses/stats.h"
#include "analyses/values.h"
#include "model/top.h"
#include "results/units.h"

/* Percentiles cover whole spans. Times also cover the parts of cut ones, so that adjacent windows add up. */
struct group {
    const struct name *name;
    bool is_wanted;
    struct histogram whole;
    uint64_t ended;
    uint64_t unfinished;
    uint64_t never_began;
    uint64_t total_ns;
    uint64_t activity_ns[ACTIVITY_LIMIT];
};

struct instance {
    uint64_t wall_ns;
    struct span span; /* its thread is gone */
    uint64_t thread;
    const struct name *label;
    const struct process *process;
};

struct spans {
    struct spans_options options;
    GPtrArray *groups; /* by the name's index, with holes */
    struct top slowest;
};

static void free_group(void *group)
{
    if (group)
        histogram_release(&((struct group *)group)->whole);
    g_free(group);
}

static void start(void *state, struct model *model, const void *options)
{
    (void)model;
    struct spans *spans = state;
    spans->options = *(const struct spans_options *)options;
    spans->groups = g_ptr_array_new_with_free_func(free_group);
    spans->slowest = top_make(sizeof(struct instance), spans->options.slowest, NULL);
}

static struct group *group_of(struct spans *spans, const struct name *name)
{
    if (name->index >= spans->groups->len)
        g_ptr_array_set_size(spans->groups, (int)name->index + 1);
    if (!spans->groups->pdata[name->index]) {
        struct group *group = spans->groups->pdata[name->index] = g_new0(struct group, 1);
        group->name = name;
        group->is_wanted = !spans->options.name || name_matches(spans->options.name, name->text.data);
    }
    return spans->groups->pdata[name->index];
}

static void on_span(void *state, const struct model *model, const struct span *span)
{
    struct spans *spans = state;
    struct group *group = group_of(spans, span->name);
    uint64_t wall_ns = span->end_ns - span->begin_ns;
    if (!group->is_wanted || span->crosses_loss)
        return;
    group->never_began += span->never_began;
    group->unfinished += span->cut_end;
    group->ended += !span->cut_end && !span->never_began;
    group->total_ns += wall_ns;
    for (int activity = 0; activity < ACTIVITY_LIMIT; activity++)
        group->activity_ns[activity] += span->activity_ns[activity];
    if (!span->cut_begin && !span->cut_end && !span->never_began)
        histogram_add(&group->whole, wall_ns);
    else if (!last_moments_include(model, span))
        return;
    if (spans->options.slowest > 0 && top_wants(&spans->slowest, wall_ns))
        top_add(&spans->slowest, &(struct instance){ wall_ns, *span, span->thread->id, span->thread->label,
                                                     span->thread->lane->process });
}

const struct histogram *spans_lengths(const void *state, const struct name *name)
{
    return &((const struct group *)((const struct spans *)state)->groups->pdata[name->index])->whole;
}

static struct value percentile(const struct group *group, double share)
{
    return value_if(group->whole.count > 0, value_whole(histogram_percentile(&group->whole, share)));
}

static void report_groups(const struct spans *spans, struct results *out)
{
    static const struct column columns[] = {
        { "name", "span", UNIT_TEXT },
        { "count", "count", UNIT_COUNT },
        { "total_ns", "total", UNIT_NS },
        { "p50_ns", "p50", UNIT_NS },
        { "p90_ns", "p90", UNIT_NS },
        { "p99_ns", "p99", UNIT_NS },
        { "max_ns", "max", UNIT_NS },
        ACTIVITY_COLUMNS,
        { "unfinished", NULL, UNIT_COUNT },
        { "never_began", NULL, UNIT_COUNT },
        { NULL },
    };
    struct table *table = results_table(out, "spans", "Spans", columns);
    const struct group *example[2] = { NULL };
    uint64_t unfinished = 0;
    uint64_t never_began = 0;
    for (guint i = 0; i < spans->groups->len; i++) {
        const struct group *group = spans->groups->pdata[i];
        if (!group || !group->is_wanted)
            continue;
        TABLE_ADD(table, value_name(group->name), value_whole(group->ended), value_whole(group->total_ns),
                  percentile(group, 0.5), percentile(group, 0.9), percentile(group, 0.99),
                  percentile(group, 1), ACTIVITY_CELLS(group->activity_ns), value_whole(group->unfinished),
                  value_whole(group->never_began));
        unfinished += group->unfinished;
        never_began += group->never_began;
        example[0] = group->unfinished ? group : example[0];
        example[1] = group->never_began ? group : example[1];
    }
    table_sort(table, (size_t)table_find_column(columns, spans->options.sort ? spans->options.sort : "total"),
               spans->options.top);
    if (example[0])
        results_note(
            out,
            "spans still open at the end: %s, such as \"%s\". Their time so far is in the totals, and not in "
            "the counts or percentiles.",
            units_count(unfinished).text, example[0]->name->text.data);
    if (example[1])
        results_note(out, "ends without a beginning: %s, such as \"%s\".", units_count(never_began).text,
                     example[1]->name->text.data);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    static const struct column columns[] = {
        { "name", "span", UNIT_TEXT },
        { "wall_ns", "took", UNIT_NS },
        { "begin_ns", "began", UNIT_TIME },
        { "process", "process", UNIT_ID },
        { "thread", "thread", UNIT_ID },
        ACTIVITY_COLUMNS,
        { "label", "label", UNIT_TEXT },
        { "state", "state", UNIT_TEXT },
        { NULL },
    };
    struct spans *spans = state;
    report_groups(spans, out);
    top_settle(&spans->slowest);
    struct table *table = results_table(out, "slowest", "Slowest", columns);
    for (guint i = 0; i < spans->slowest.items->len; i++) {
        const struct instance *instance = &g_array_index(spans->slowest.items, struct instance, i);
        TABLE_ADD(table, value_name(instance->span.name), value_whole(instance->wall_ns),
                  value_whole(instance->span.begin_ns), value_process(model, instance->process),
                  value_thread(model, instance->thread), ACTIVITY_CELLS(instance->span.activity_ns),
                  value_name(instance->label), value_string(instance->span.cut_end ? "unfinished" : NULL));
    }
}

static void release(void *state)
{
    struct spans *spans = state;
    g_ptr_array_unref(spans->groups);
    top_release(&spans->slowest);
}

const struct analysis spans_analysis = {
    .state_size = sizeof(struct spans),
    .start = start,
    .on_span = on_span,
    .finish = finish,
    .release = release,
};
