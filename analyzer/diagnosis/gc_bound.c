/* The world is stopped for much of the run. */
#include "diagnosis/rule.h"

#define SHARE 0.2
#define LEAST_EXCUSE 0.005

struct gc_bound {
    struct series stopped;
    uint64_t collections;
    uint64_t paused_ns;
    uint64_t major_ns;
    uint64_t stopping_ns;
    uint64_t longest_ns;
    uint64_t copied;
    uint64_t parallel_copied;
    uint64_t balanced_copied;
    uint64_t live;
    uint64_t nursery;
};

static void on_begin(void *state, const struct model *model)
{
    ((struct gc_bound *)state)->stopped = loss_series(model);
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    (void)model;
    if (event->kind == EVT_KIND_heap_info)
        ((struct gc_bound *)state)->nursery = EVLOG_FIELDS(event, heap_info)->nursery;
}

static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    (void)model;
    struct gc_bound *gc = state;
    uint64_t pause_ns = collection->end_ns - collection->begin_ns;
    /* A quick stop is part of a collection's price. A slow one has a cause of its own. */
    uint64_t stopping_ns = collection->begin_ns - collection->request_ns;
    stopping_ns = stopping_ns < LONG_DELAY_NS ? stopping_ns : 0;
    series_spread(&gc->stopped, collection->begin_ns - stopping_ns, collection->end_ns, 1);
    gc->collections += collection_has_pause(collection);
    gc->paused_ns += pause_ns;
    gc->stopping_ns += stopping_ns;
    gc->major_ns += collection->generation > 0 ? pause_ns : 0;
    gc->longest_ns = MAX(gc->longest_ns, pause_ns);
    gc->copied += collection->copied;
    gc->live = MAX(gc->live, collection->live);
    if (collection->has_balance && collection->threads > 1) {
        gc->parallel_copied += collection->copied;
        gc->balanced_copied += collection->balanced_copied;
    }
}

static char *advise(const struct gc_bound *gc, enum runtime runtime)
{
    bool is_major = gc->major_ns > (gc->paused_ns + gc->stopping_ns) / 2;
    if (runtime == RUNTIME_RUBY)
        return g_strdup("Allocate fewer objects (+trace=default,alloc shows where they are made), or collect "
                        "less often by raising RUBY_GC_HEAP_INIT_SLOTS and RUBY_GC_HEAP_FREE_SLOTS.");
    if (runtime != RUNTIME_GHC)
        return g_strdup(is_major
                            ? "Keep less data live, or let the heap grow further between major collections."
                            : "Give the runtime a larger nursery, so that it collects less often and more "
                              "objects die first, or allocate less.");
    GString *advice = g_string_new(NULL);
    if (is_major)
        g_string_append(advice,
                        "Major collections copy all that is live. Keep less (+RTS -hT shows what it is), "
                        "make them rarer with +RTS -F4, or try +RTS --nonmoving-gc.");
    else
        g_string_append_printf(
            advice,
            "Enlarge the nursery, so that collections are rarer and more objects die before "
            "them: try +RTS -A%" G_GUINT64_FORMAT "m.",
            MAX(32, (gc->nursery >> 20) * 4));
    if (gc->parallel_copied > 0 &&
        (gc->balanced_copied < gc->parallel_copied / 4 || gc->stopping_ns > gc->paused_ns))
        g_string_append(advice, " The parallel collector gains little here, so also try +RTS -qg.");
    return g_string_free(advice, false);
}

static void conclude(void *state, struct inquest *inquest)
{
    const struct gc_bound *gc = state;
    struct loss loss = loss_from_delays(inquest, &gc->stopped);
    double whole_ns = 0;
    for (size_t slice = 0; slice < SLICES; slice++)
        whole_ns += loss.ns[slice];
    loss_add(&loss, &inquest->excused_pauses, -1);
    if (!loss_matters(inquest, &loss, SHARE))
        return;
    struct finding *finding = finding_add(inquest, "gc-bound", &loss);
    finding->command = "gc";
    double share = MIN(1, whole_ns / (double)MAX(inquest->elapsed_ns, 1));
    double own_share = value_number(value_ratio(finding->lost_ns, inquest->elapsed_ns));
    g_autofree char *excuse =
        share - own_share < LEAST_EXCUSE
            ? g_strdup("")
            : g_strdup_printf(", or %s without what a busy machine added", units_share(own_share).text);
    finding->sentence = g_strdup_printf("The program was stopped for %s of the run by %s collection%s%s.",
                                        units_share(share).text, units_count(gc->collections).text,
                                        gc->collections == 1 ? "" : "s", excuse);
    uint64_t allocated = inquest->model->totals.allocated;
    finding_figure(finding, "collections", "collections", UNIT_COUNT, value_whole(gc->collections));
    finding_figure(finding, "paused_ns", "paused", UNIT_NS, value_whole(gc->paused_ns));
    finding_figure(finding, "major_ns", "of that in major ones", UNIT_NS,
                   value_if(gc->major_ns, value_whole(gc->major_ns)));
    finding_figure(finding, "stopping_ns", "stopping the world", UNIT_NS,
                   value_if(gc->stopping_ns, value_whole(gc->stopping_ns)));
    finding_figure(finding, "longest_pause_ns", "longest pause", UNIT_NS, value_whole(gc->longest_ns));
    finding_figure(finding, "copied_per_allocated", "bytes copied per byte allocated", UNIT_RATIO,
                   value_if(gc->copied, value_ratio(gc->copied, allocated)));
    finding_figure(finding, "nursery_bytes", "nursery", UNIT_BYTES,
                   value_if(gc->nursery, value_whole(gc->nursery)));
    finding_figure(finding, "max_live_bytes", "most live", UNIT_BYTES,
                   value_if(gc->live, value_whole(gc->live)));
    finding->advice = advise(gc, inquest->runtime);
    inquest->explained |= 1 << ACTIVITY_GC;
}

static void release(void *state)
{
    series_release(&((struct gc_bound *)state)->stopped);
}

const struct rule gc_bound_rule = {
    .state_size = sizeof(struct gc_bound),
    .on_begin = on_begin,
    .kinds = ANALYSIS_KINDS(EVT_KIND_heap_info),
    .on_event = on_event,
    .on_collection = on_collection,
    .conclude = conclude,
    .release = release,
};
