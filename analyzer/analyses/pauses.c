#include "analyses/pauses.h"

#include "analyses/values.h"
#include "model/top.h"

static const uint64_t widths_ns[] = { 1000000, 10000000, 100000000, 1000000000 };

enum {
    WIDTHS = G_N_ELEMENTS(widths_ns)
};

struct stop {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t before_ns; /* the length of all earlier stops */
};

/* Finds the most stopped time in any window of each width. Some such window ends where a stop ends. */
struct slider {
    GArray *stops; /* those of the widest window, and some before */
    guint first[WIDTHS];
    uint64_t total_ns;
    uint64_t most_ns[WIDTHS];
};

struct ranked {
    uint64_t length_ns;
    struct collection collection;
};

struct pauses {
    struct top pauses;
    struct top syncs;
    size_t slider_count;
    struct slider *sliders; /* two a process: pauses alone, and from their requests */
};

static void start(void *state, struct model *model, const void *options)
{
    struct pauses *pauses = state;
    size_t top = ((const struct pauses_options *)options)->top;
    pauses->pauses = top_make(sizeof(struct ranked), top, NULL);
    pauses->syncs = top_make(sizeof(struct ranked), top, NULL);
    pauses->slider_count = 2 * (size_t)model->processes->len;
    pauses->sliders = g_new0(struct slider, pauses->slider_count);
    for (size_t i = 0; i < pauses->slider_count; i++)
        pauses->sliders[i].stops = g_array_new(false, false, sizeof(struct stop));
}

static void slide(struct slider *slider, uint64_t begin_ns, uint64_t end_ns)
{
    g_array_append_vals(slider->stops, &(struct stop){ begin_ns, end_ns, slider->total_ns }, 1);
    slider->total_ns += end_ns - begin_ns;
    const struct stop *stops = &g_array_index(slider->stops, struct stop, 0);
    for (size_t width = 0; width < WIDTHS; width++) {
        uint64_t from_ns = end_ns - MIN(end_ns, widths_ns[width]);
        while (stops[slider->first[width]].end_ns < from_ns)
            slider->first[width]++;
        const struct stop *first = &stops[slider->first[width]];
        uint64_t outside_ns = first->before_ns + (from_ns - MIN(from_ns, first->begin_ns));
        slider->most_ns[width] = MAX(slider->most_ns[width], slider->total_ns - outside_ns);
    }
    guint stale = slider->first[WIDTHS - 1];
    if (stale < slider->stops->len / 2 + 1)
        return;
    g_array_remove_range(slider->stops, 0, stale);
    for (size_t width = 0; width < WIDTHS; width++)
        slider->first[width] -= stale;
}

static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    struct pauses *pauses = state;
    if (collection->crosses_loss)
        return;
    uint64_t pause_ns = collection->end_ns - collection->begin_ns;
    uint64_t sync_ns = collection->begin_ns - collection->request_ns;
    if (collection_has_pause(collection) && top_wants(&pauses->pauses, pause_ns))
        top_add(&pauses->pauses, &(struct ranked){ pause_ns, *collection });
    if (sync_ns > 0 && top_wants(&pauses->syncs, sync_ns))
        top_add(&pauses->syncs, &(struct ranked){ sync_ns, *collection });
    struct slider *sliders = &pauses->sliders[2 * (size_t)collection->leader->process->index];
    slide(&sliders[0], MAX(collection->begin_ns, model->begin_ns), collection->end_ns);
    slide(&sliders[1], MAX(collection->request_ns, model->begin_ns), collection->end_ns);
}

/* A thread may be labelled only after it has held up a collection. */
static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    (void)model;
    struct pauses *pauses = state;
    GArray *lists[] = { pauses->pauses.items, pauses->syncs.items };
    for (size_t list = 0; thread->label && thread->held_up_gc && list < G_N_ELEMENTS(lists); list++) {
        for (guint i = 0; i < lists[list]->len; i++) {
            struct collection *collection = &g_array_index(lists[list], struct ranked, i).collection;
            if (collection->last_thread == thread->id && !collection->last_label)
                collection->last_label = thread->label;
        }
    }
}

static void report_ranked(const struct model *model, struct top *top, const char *key, const char *title,
                          struct results *out)
{
    static const struct column columns[] = {
        { "request_ns", "at", UNIT_TIME },
        { "process", "process", UNIT_ID },
        { "generation", "generation", UNIT_ID },
        { "pause_ns", "pause", UNIT_NS },
        { "sync_ns", "time to stop", UNIT_NS },
        { "copied_bytes", "copied", UNIT_BYTES },
        { "leader_cap", "led by cap", UNIT_ID },
        { "last_cap", "last cap", UNIT_ID },
        { "last_thread", "its thread", UNIT_ID },
        { "last_label", "label", UNIT_TEXT },
        { NULL },
    };
    struct table *table = results_table(out, key, title, columns);
    top_settle(top);
    for (guint i = 0; i < top->items->len; i++) {
        const struct collection *collection = &g_array_index(top->items, struct ranked, i).collection;
        TABLE_ADD(table, value_whole(collection->request_ns),
                  value_process(model, collection->leader->process),
                  value_if(collection->has_stats, value_whole(collection->generation)),
                  value_whole(collection->end_ns - collection->begin_ns),
                  value_if(collection->requested, value_whole(collection->begin_ns - collection->request_ns)),
                  value_if(collection->has_stats, value_whole(collection->copied)),
                  value_if(collection->leader->cap != EVT_NO_CAP, value_whole(collection->leader->cap)),
                  collection->last_lane ? value_whole(collection->last_lane->cap) : value_absent(),
                  value_thread(model, collection->last_thread), value_name(collection->last_label));
    }
}

static void finish(void *state, const struct model *model, struct results *out)
{
    static const struct column columns[] = {
        { "window_ns", "in any", UNIT_NS },
        { "utilisation", "outside pauses", UNIT_SHARE },
        { "with_sync", "and outside stopping", UNIT_SHARE },
        { NULL },
    };
    struct pauses *pauses = state;
    report_ranked(model, &pauses->pauses, "longest_pauses", "Longest pauses", out);
    report_ranked(model, &pauses->syncs, "longest_syncs", "Slowest to stop", out);
    struct table *table = results_table(out, "mmu", "Minimum mutator utilisation", columns);
    for (size_t width = 0;
         pauses->pauses.seen && width < WIDTHS && widths_ns[width] <= model->end_ns - model->begin_ns;
         width++) {
        uint64_t most_ns[2] = { 0 };
        for (size_t i = 0; i < pauses->slider_count; i++)
            most_ns[i % 2] = MAX(most_ns[i % 2], pauses->sliders[i].most_ns[width]);
        TABLE_ADD(table, value_whole(widths_ns[width]),
                  value_ratio(widths_ns[width] - most_ns[0], widths_ns[width]),
                  value_if(pauses->syncs.seen, value_ratio(widths_ns[width] - most_ns[1], widths_ns[width])));
    }
}

static void release(void *state)
{
    struct pauses *pauses = state;
    top_release(&pauses->pauses);
    top_release(&pauses->syncs);
    for (size_t i = 0; i < pauses->slider_count; i++)
        g_array_unref(pauses->sliders[i].stops);
    g_free(pauses->sliders);
}

const struct analysis pauses_analysis = {
    .state_size = sizeof(struct pauses),
    .start = start,
    .on_collection = on_collection,
    .on_thread_end = on_thread_end,
    .finish = finish,
    .release = release,
};
