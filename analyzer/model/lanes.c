/* Capabilities: their lives, and what becomes of them when events are missing. */
#include "model/inside.h"

static bool selects_cap(const struct model *model, uint64_t cap)
{
    const GArray *caps = model->selection.caps;
    for (guint i = 0; caps && i < caps->len; i++)
        if (g_array_index(caps, uint64_t, i) == cap)
            return true;
    return !caps;
}

struct lane *lanes_add(struct model *model, struct process *process, uint64_t cap)
{
    uint16_t key = (uint16_t)(cap + 1);
    if (key >= process->lanes->len)
        g_ptr_array_set_size(process->lanes, key + 1);
    struct lane *lane = process->lanes->pdata[key] = g_malloc0(model->lane_size);
    lane->process = process;
    lane->older = process->newest_lane;
    process->newest_lane = lane;
    lane->cap = (uint16_t)cap;
    lane->index = model->lanes->len;
    lane->selected = selects_cap(model, lane->cap);
    lane->allocated_is_known = !process->mid_run;
    lane->since_ns = model->in_window ? model->begin_ns : model->now_ns;
    lane->state = process->mid_run ? LANE_UNKNOWN : LANE_OFF;
    lane->resting = process->mid_run ? LANE_UNKNOWN : LANE_IDLE;
    lane->stand_in = threads_create(model, 0, lane);
    g_ptr_array_add(model->lanes, lane);
    if (!process->mid_run)
        lane_enter(model, lane, LANE_IDLE);
    return lane;
}

void lanes_notify(const struct model *model, const struct lane *lane, enum lane_state next)
{
    for (uint32_t left = lane->selected && lane->cap != EVT_NO_CAP ? model->lane_watchers : 0; left;
         left &= left - 1) {
        const struct watcher *watcher = &model->watchers[__builtin_ctz(left)];
        watcher->analysis->on_lane(watcher->state, model, lane, next);
    }
}

void lanes_apply(struct model *model, struct lane *lane, const evlog_event *event)
{
    if (event->kind != EVT_KIND_cap_idle)
        lane = lane_of_cap(model, lane->process, EVLOG_FIELDS(event, cap_create)->capability);
    if (event->flags & EVLOG_NOT_EVENT && lane->state != LANE_UNKNOWN)
        return;
    lane->shut_down = event->kind == EVT_KIND_cap_shutdown;
    lane->resting = lane->shut_down || event->kind == EVT_KIND_cap_disable ? LANE_OFF : LANE_IDLE;
    if (event->flags & EVLOG_NOT_EVENT)
        lane->state = lane->resting;
    else if (lane->state != LANE_RUNNING && lane->state != LANE_GC)
        lane_enter(model, lane, lane->resting);
}

static void forget(struct model *model, struct lane *lane)
{
    if (lane->thread)
        thread_change(model, lane->thread, EVT_THREAD_UNKNOWN);
    lane->thread = NULL;
    if (lane->state == LANE_OFF)
        return;
    lane->resting = LANE_UNKNOWN;
    lane_enter(model, lane, LANE_UNKNOWN);
}

void lanes_forget(struct model *model, struct process *process)
{
    for (struct lane *lane = process->newest_lane; lane; lane = lane->older)
        forget(model, lane);
}

void lanes_lose(struct model *model, struct lane *lane, const evlog_event *gap)
{
    struct process *process = lane->process;
    model->has_loss = true;
    process->gap_until_ns =
        MAX(process->gap_until_ns, MAX(EVLOG_FIELDS(gap, gap)->until_ns, model->now_ns) + 1);
    if (lane->cap == EVT_NO_CAP || lane == process->collection.leader)
        collections_abandon(model, process);
    if (lane->cap == EVT_NO_CAP)
        lanes_forget(model, process);
    else
        forget(model, lane);
}

GPtrArray *model_caps(const struct model *model)
{
    GPtrArray *caps = g_ptr_array_new();
    for (guint p = 0; p < model->processes->len; p++) {
        const GPtrArray *lanes = ((const struct process *)model->processes->pdata[p])->lanes;
        for (guint key = 1; key < lanes->len; key++)
            if (lanes->pdata[key] && ((const struct lane *)lanes->pdata[key])->selected)
                g_ptr_array_add(caps, lanes->pdata[key]);
    }
    return caps;
}
