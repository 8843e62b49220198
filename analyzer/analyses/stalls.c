#include "analyses/stalls.h"

#include <math.h>

static void start(void *state, struct model *model, const void *options)
{
    (void)model;
    ((struct stalls *)state)->buckets = *(const size_t *)options;
}

/* While events are missing, nothing is known to be idle. */
static bool is_busy(enum lane_state state)
{
    return state != LANE_IDLE && state != LANE_OFF;
}

static void on_begin(void *state, const struct model *model)
{
    struct stalls *stalls = state;
    for (int stall = 0; stall < STALL_LIMIT; stall++)
        stalls->longest[stall] = series_make(SERIES_MAX, model->begin_ns, stalls->buckets);
    g_autoptr(GPtrArray) caps = model_caps(model);
    for (guint i = 0; i < caps->len; i++)
        stalls->busy_lanes += is_busy(((const struct lane *)caps->pdata[i])->state);
    stalls->idle_since_ns = caps->len ? model->begin_ns : 0;
}

static void on_lane(void *state, const struct model *model, const struct lane *lane, enum lane_state next)
{
    struct stalls *stalls = state;
    if (stalls->busy_lanes == 0 && stalls->idle_since_ns) {
        series_spread(&stalls->longest[STALL_IDLE], stalls->idle_since_ns, model->now_ns,
                      model->now_ns - stalls->idle_since_ns);
    }
    bool was_busy = is_busy(lane->state);
    stalls->busy_lanes += is_busy(next);
    stalls->busy_lanes -= was_busy && stalls->busy_lanes > 0;
    stalls->idle_since_ns = was_busy ? model->now_ns : stalls->idle_since_ns;
}

static void add_stall(struct stalls *stalls, enum stall stall, uint64_t begin_ns, uint64_t end_ns)
{
    histogram_add(stall == STALL_SYNC ? &stalls->syncs : &stalls->pauses, end_ns - begin_ns);
    series_spread(&stalls->longest[stall], begin_ns, end_ns, end_ns - begin_ns);
    stalls->bins[stall][(size_t)(log10f((float)MAX(end_ns - begin_ns, 1)) * STALL_BINS_PER_DECADE)]++;
}

static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    (void)model;
    if (collection->crosses_loss)
        return;
    ((struct stalls *)state)->has_unknown_generation |=
        collection_has_pause(collection) && !collection->has_stats;
    if (collection_has_pause(collection))
        add_stall(state, collection->generation > 0 ? STALL_MAJOR_PAUSE : STALL_MINOR_PAUSE,
                  collection->begin_ns, collection->end_ns);
    if (collection->requested)
        add_stall(state, STALL_SYNC, collection->request_ns, collection->begin_ns);
}

/* Without the scheduler's events, every capability only seems idle. */
static void finish(void *state, const struct model *model, struct results *out)
{
    (void)out;
    if (!(model->classes & EVT_CLASS_SCHED))
        series_release(&((struct stalls *)state)->longest[STALL_IDLE]);
}

static void release(void *state)
{
    struct stalls *stalls = state;
    for (int stall = 0; stall < STALL_LIMIT; stall++)
        series_release(&stalls->longest[stall]);
    histogram_release(&stalls->pauses);
    histogram_release(&stalls->syncs);
}

const struct analysis stalls_analysis = {
    .state_size = sizeof(struct stalls),
    .start = start,
    .on_begin = on_begin,
    .on_lane = on_lane,
    .on_collection = on_collection,
    .finish = finish,
    .release = release,
};
