#include "analyses/heap.h"

#include "analyses/values.h"

static void start(void *state, struct model *model, const void *options)
{
    struct heap *heap = state;
    heap->options = *(const struct heap_options *)options;
    heap->reported_at = model_reserve_lane(model, sizeof(uint64_t));
}

static void on_begin(void *state, const struct model *model)
{
    struct heap *heap = state;
    heap->size = heap->live = series_make(SERIES_MAX, model->begin_ns, heap->options.buckets);
    heap->allocated = series_make(SERIES_SUM, model->begin_ns, heap->options.buckets);
}

/* What a capability reports, it allocated since its last report. */
static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct heap *heap = state;
    uint64_t bytes = event->field[0];
    if (event->kind != EVT_KIND_heap_allocated) {
        series_add(event->kind == EVT_KIND_heap_size ? &heap->size : &heap->live, model->now_ns, bytes);
        return;
    }
    const struct lane *lane = model_lane_of(model, event);
    uint64_t *reported_ns = MODEL_DATA(uint64_t, lane, heap->reported_at);
    if (lane->selected && lane->allocated_is_known && bytes > lane->allocated)
        series_share(&heap->allocated, *reported_ns, model->now_ns, bytes - lane->allocated);
    *reported_ns = model->now_ns;
}

static void finish(void *state, const struct model *model, struct results *out)
{
    static const struct column columns[] = {
        { "from_ns", "from", UNIT_TIME },
        { "to_ns", NULL, UNIT_TIME },
        { "size_bytes", "size", UNIT_BYTES },
        { "live_bytes", "live", UNIT_BYTES },
        { "allocated_bytes", "allocated", UNIT_BYTES },
        { "allocation_rate", "rate", UNIT_BYTES_PER_S },
        { NULL },
    };
    const struct heap *heap = state;
    struct table *table = results_table(out, "over_time", "Heap over time", columns);
    bool has_any = heap->size.buckets || heap->live.buckets || heap->allocated.buckets;
    size_t rows = has_any ? MIN(heap->options.rows, model->end_ns - model->begin_ns) : 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t from_ns = model_column_ns(model, row, rows);
        uint64_t to_ns = model_column_ns(model, row + 1, rows);
        double allocated = model_column_amount(model, &heap->allocated, row, rows);
        TABLE_ADD(table, value_whole(from_ns), value_whole(to_ns),
                  value_nonzero((uint64_t)model_column_amount(model, &heap->size, row, rows)),
                  value_nonzero((uint64_t)model_column_amount(model, &heap->live, row, rows)),
                  value_if(heap->allocated.buckets, value_whole((uint64_t)(allocated + 0.5))),
                  value_if(heap->allocated.buckets,
                           value_whole((uint64_t)MIN(allocated * 1e9 / (double)(to_ns - from_ns), 1e18))));
    }
}

static void release(void *state)
{
    struct heap *heap = state;
    series_release(&heap->size);
    series_release(&heap->live);
    series_release(&heap->allocated);
}

const struct analysis heap_analysis = {
    .state_size = sizeof(struct heap),
    .start = start,
    .on_begin = on_begin,
    .kinds = ANALYSIS_KINDS(EVT_KIND_heap_size, EVT_KIND_heap_live, EVT_KIND_heap_allocated),
    .sees_unselected = true,
    .on_event = on_event,
    .finish = finish,
    .release = release,
};
