/* The collector's totals, overall and by generation. */
#include "analyses/stats.h"
#include "results/units.h"

static const struct metric_spec metrics[] = {
    { "gc.collections", UNIT_COUNT, WORSE_HIGHER, "collections", "Collections" },
    { "gc.major_collections", UNIT_COUNT, WORSE_HIGHER, NULL, "Collections of the oldest generation" },
    { "gc.parallel_collections", UNIT_COUNT, WORSE_NEITHER, NULL, "Collections by more than one thread" },
    { "gc.allocated_bytes", UNIT_BYTES, WORSE_HIGHER, "allocated", "Bytes allocated in the heap" },
    { "gc.allocation_rate", UNIT_BYTES_PER_S, WORSE_NEITHER, "allocation rate",
      "Bytes allocated in a second of elapsed time" },
    { "gc.copied_bytes", UNIT_BYTES, WORSE_HIGHER, "copied", "Bytes copied by collections" },
    { "gc.max_live_bytes", UNIT_BYTES, WORSE_HIGHER, "most live",
      "The most live bytes after a major collection" },
    { "gc.live_samples", UNIT_COUNT, WORSE_NEITHER, NULL, "How often live bytes were measured" },
    { "gc.max_slop_bytes", UNIT_BYTES, WORSE_HIGHER, "most slop",
      "The most space wasted in blocks after a major collection" },
    { "gc.max_heap_bytes", UNIT_BYTES, WORSE_HIGHER, "largest heap", "The largest heap size" },
    { "gc.share", UNIT_SHARE, WORSE_HIGHER, "time in pauses", "GC pauses as a share of elapsed time" },
    { "gc.work_balance", UNIT_SHARE, WORSE_LOWER, "work balance",
      "How evenly parallel collections shared their copying" },
    METRIC_DISTRIBUTION("gc.pause", "Time for which a collection stopped the world"),
    METRIC_DISTRIBUTION("gc.sync", "Time from a collection's request until all had stopped"),
    METRIC_DISTRIBUTION("gc.concurrent_pause", "Time for which a concurrent collector stopped the world"),
    { NULL },
};

enum {
    MAX_GENERATIONS = 16
};

struct generation {
    uint64_t collections;
    uint64_t parallel;
    uint64_t copied;
    uint64_t max_slop;
    struct histogram pauses;
};

struct gc {
    struct generation generations[MAX_GENERATIONS];
    uint64_t oldest;
    uint64_t live_samples;
    uint64_t max_live;
    uint64_t max_heap;
    uint64_t parallel_copied;
    uint64_t balanced_copied;
    uint64_t concurrent_begin_ns;
    bool in_concurrent_pause;
    struct histogram pauses;
    struct histogram syncs;
    struct histogram concurrent_pauses;
    uint64_t cut_pause_ns;
    uint64_t cut_sync_ns;
};

static struct generation *generation_of(struct gc *gc, uint64_t generation)
{
    gc->oldest = MAX(gc->oldest, MIN(generation, MAX_GENERATIONS - 1));
    return &gc->generations[MIN(generation, MAX_GENERATIONS - 1)];
}

/* Counts go by the events themselves, so that adjacent windows add up. */
static void count_stats(struct gc *gc, const struct evlog_fields_gc_stats *stats)
{
    struct generation *generation = generation_of(gc, stats->generation);
    generation->collections++;
    generation->parallel += stats->threads > 1;
    generation->copied += stats->copied;
    generation->max_slop = MAX(generation->max_slop, stats->slop);
}

static void on_context(void *state, const struct model *model, const evlog_event *event)
{
    (void)model;
    if (event->kind == EVT_KIND_heap_info && EVLOG_FIELDS(event, heap_info)->generations > 0)
        generation_of(state, EVLOG_FIELDS(event, heap_info)->generations - 1);
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct gc *gc = state;
    switch (event->kind) {
    case EVT_KIND_gc_stats:
        count_stats(gc, EVLOG_FIELDS(event, gc_stats));
        break;
    case EVT_KIND_heap_live:
        gc->live_samples++;
        gc->max_live = MAX(gc->max_live, EVLOG_FIELDS(event, heap_live)->bytes);
        break;
    case EVT_KIND_heap_size:
        gc->max_heap = MAX(gc->max_heap, EVLOG_FIELDS(event, heap_size)->bytes);
        break;
    case EVT_KIND_gc_sync_begin: /* GHC writes each of these two twice */
        gc->concurrent_begin_ns = gc->in_concurrent_pause ? gc->concurrent_begin_ns : model->now_ns;
        gc->in_concurrent_pause = true;
        break;
    case EVT_KIND_gc_sync_end:
        if (gc->in_concurrent_pause)
            histogram_add(&gc->concurrent_pauses, model->now_ns - gc->concurrent_begin_ns);
        gc->in_concurrent_pause = false;
        break;
    default:
        on_context(state, model, event);
    }
}

static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    (void)model;
    struct gc *gc = state;
    if (collection->has_balance && collection->threads > 1) {
        gc->parallel_copied += collection->copied;
        gc->balanced_copied += collection->balanced_copied;
    }
    /* Across lost events, this end may belong to a later collection. */
    if (collection->crosses_loss)
        return;
    /* It counts in the window where it ends, so that counts add up, but it is at least this long. */
    if (collection->is_cut) {
        gc->cut_pause_ns = MAX(gc->cut_pause_ns, collection->end_ns - collection->begin_ns);
        gc->cut_sync_ns = MAX(gc->cut_sync_ns, collection->begin_ns - collection->request_ns);
        return;
    }
    histogram_add(&gc->pauses, collection->end_ns - collection->begin_ns);
    if (collection->has_stats)
        histogram_add(&generation_of(gc, collection->generation)->pauses,
                      collection->end_ns - collection->begin_ns);
    if (collection->requested)
        histogram_add(&gc->syncs, collection->begin_ns - collection->request_ns);
}

static void report_generations(const struct gc *gc, struct results *out)
{
    static const struct column columns[] = {
        { "generation", "generation", UNIT_ID }, { "collections", "collections", UNIT_COUNT },
        { "parallel", "parallel", UNIT_COUNT },  { "copied_bytes", "copied", UNIT_BYTES },
        { "pause_total_ns", "paused", UNIT_NS }, { "pause_mean_ns", "mean", UNIT_NS },
        { "pause_max_ns", "max", UNIT_NS },      { NULL },
    };
    struct table *table = results_table(out, "generations", NULL, columns);
    uint64_t other_pauses = gc->pauses.count;
    uint64_t other_ns = gc->pauses.total;
    for (uint64_t i = 0; i <= gc->oldest; i++) {
        const struct generation *generation = &gc->generations[i];
        const struct histogram *pauses = &generation->pauses;
        TABLE_ADD(table, value_whole(i), value_whole(generation->collections),
                  value_whole(generation->parallel), value_whole(generation->copied),
                  value_whole(pauses->total), value_whole(pauses->total / MAX(pauses->count, 1)),
                  value_whole(pauses->max));
        other_pauses -= pauses->count;
        other_ns -= pauses->total;
    }
    if (other_pauses > 1)
        results_note(out,
                     "%s pauses, of %s in all, are steps of an incremental collector or have no statistics, "
                     "and count under no generation.",
                     units_count(other_pauses).text, units_ns(other_ns).text);
}

static void report_heap(const struct gc *gc, const struct model *model, struct results *out)
{
    struct generation all = { 0 };
    for (uint64_t i = 0; i <= gc->oldest; i++) {
        all.collections += gc->generations[i].collections;
        all.parallel += gc->generations[i].parallel;
        all.copied += gc->generations[i].copied;
    }
    const struct generation *oldest = &gc->generations[gc->oldest];
    bool has_stats = all.collections > 0 || gc->pauses.count == 0;
    uint64_t elapsed_ns = stats_elapsed_ns(model);
    bool has_allocation = false;
    for (guint i = 0; i < model->processes->len; i++)
        has_allocation |= ((const struct process *)model->processes->pdata[i])->last_allocated_ns >=
                          MAX(model->begin_ns, 1);
    has_allocation &= !model->selection.threads;
    uint64_t rate = (uint64_t)MIN((double)model->totals.allocated * 1e9 / (double)MAX(elapsed_ns, 1), 1e18);
    results_metric(out, metrics, "gc.collections",
                   value_whole(model->has_gc_stats ? all.collections : gc->pauses.count));
    results_metric(out, metrics, "gc.major_collections",
                   value_if(has_stats, value_whole(oldest->collections)));
    results_metric(out, metrics, "gc.parallel_collections", value_if(has_stats, value_whole(all.parallel)));
    results_metric(out, metrics, "gc.allocated_bytes",
                   value_if(has_allocation, value_whole(model->totals.allocated)));
    results_metric(out, metrics, "gc.allocation_rate",
                   value_if(has_allocation && elapsed_ns, value_whole(rate)));
    results_metric(out, metrics, "gc.copied_bytes", value_if(has_stats, value_whole(all.copied)));
    results_metric(out, metrics, "gc.max_live_bytes", value_if(gc->live_samples, value_whole(gc->max_live)));
    results_metric(out, metrics, "gc.live_samples", value_whole(gc->live_samples));
    results_metric(out, metrics, "gc.max_slop_bytes",
                   value_if(oldest->max_slop > 0, value_whole(oldest->max_slop)));
    results_metric(out, metrics, "gc.max_heap_bytes", value_if(gc->max_heap > 0, value_whole(gc->max_heap)));
}

static void report_cut(struct results *out, const char *metric, const char *did, uint64_t ns,
                       const struct histogram *others)
{
    if (ns <= others->max)
        return;
    results_metric(out, metrics, metric, value_whole(ns));
    results_note(out, "a collection that was not over at the end had %s for %s, the longest of all.", did,
                 units_ns(ns).text);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    const struct gc *gc = state;
    if (!(model->classes & EVT_CLASS_GC))
        return;
    results_heading(out, "GC");
    report_heap(gc, model, out);
    results_metric(out, metrics, "gc.share",
                   value_ratio(model->totals.paused_ns, stats_elapsed_ns(model) * model->processes->len));
    results_metric(out, metrics, "gc.work_balance", value_ratio(gc->balanced_copied, gc->parallel_copied));
    if (model->has_gc_stats)
        report_generations(gc, out);
    /* A pause that straddles a window's edge adds only its part inside. */
    if (!model->has_loss)
        results_metric(out, metrics, "gc.pause.total_ns", value_whole(model->totals.paused_ns));
    report_cut(out, "gc.pause.max_ns", "paused", gc->cut_pause_ns, &gc->pauses);
    report_cut(out, "gc.sync.max_ns", "waited for threads to stop", gc->cut_sync_ns, &gc->syncs);
    struct table *table = results_distributions(out);
    results_distribution(table, metrics, "gc.pause", "pause", &gc->pauses);
    results_distribution(table, metrics, "gc.sync", "time to stop", &gc->syncs);
    if (gc->concurrent_pauses.count > 0)
        results_distribution(table, metrics, "gc.concurrent_pause", "concurrent pause",
                             &gc->concurrent_pauses);
}

static void release(void *state)
{
    struct gc *gc = state;
    for (size_t i = 0; i < MAX_GENERATIONS; i++)
        histogram_release(&gc->generations[i].pauses);
    histogram_release(&gc->pauses);
    histogram_release(&gc->syncs);
    histogram_release(&gc->concurrent_pauses);
}

const struct analysis gc_analysis = {
    .state_size = sizeof(struct gc),
    .metrics = metrics,
    .kinds = ANALYSIS_KINDS(EVT_KIND_gc_stats, EVT_KIND_heap_live, EVT_KIND_heap_size, EVT_KIND_heap_info,
                            EVT_KIND_gc_sync_begin, EVT_KIND_gc_sync_end),
    .sees_unselected = true,
    .on_event = on_event,
    .on_context = on_context,
    .on_collection = on_collection,
    .finish = finish,
    .release = release,
};
