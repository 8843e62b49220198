/* Pairs a collection's events into one pause.
 *
 * Every capability that takes part writes a begin and an end, and a follower's may come much later than the
 * pause. The pause is the leader's: the capability that made the request, or else the first to begin.
 */
#include "model/inside.h"

void collections_report(struct model *model, struct process *process)
{
    if (process->phase != PHASE_ENDED)
        return;
    process->phase = PHASE_NONE;
    if (model->in_window)
        MODEL_NOTIFY(model, on_collection, &process->collection);
}

static void end_pause(struct model *model, struct process *process)
{
    struct collection *collection = &process->collection;
    process->pause_base_ns += model->now_ns;
    process->pause_mask = 0;
    process->phase = PHASE_ENDED;
    collection->end_ns = model->now_ns;
    collection->crosses_loss |= crosses_loss(process, collection->request_ns);
}

void collections_abandon(struct model *model, struct process *process)
{
    if (process->phase == PHASE_PAUSED) {
        process->collection.crosses_loss = true;
        end_pause(model, process);
    }
    collections_report(model, process);
    process->phase = PHASE_NONE;
}

static void start_collection(struct model *model, struct lane *leader, bool requested)
{
    struct process *process = leader->process;
    collections_report(model, process);
    process->phase = PHASE_REQUESTED;
    process->collection =
        (struct collection){ .leader = leader, .request_ns = model->now_ns, .requested = requested };
}

static void find_last_to_stop(const struct model *model, struct process *process)
{
    struct collection *collection = &process->collection;
    uint64_t latest_ns = collection->request_ns;
    for (const struct lane *lane = process->newest_lane; collection->requested && lane; lane = lane->older) {
        /* Of those that stopped at one moment, the highest number counts, whichever the log named first. */
        bool loses_tie = collection->last_lane && lane->last_stop_ns == latest_ns &&
                         lane->cap < collection->last_lane->cap;
        if (lane == collection->leader || lane->last_stop_ns < latest_ns || loses_tie || !lane->last_thread)
            continue;
        latest_ns = lane->last_stop_ns;
        collection->last_thread = lane->last_thread;
        collection->last_lane = lane;
    }
    collection->last_stop_ns = latest_ns;
    struct thread *thread =
        collection->last_thread ? model_find_thread(model, collection->last_thread) : NULL;
    if (!thread)
        return;
    collection->last_label = thread->label;
    thread->held_up_gc |= !thread->label;
}

/* Those that still run are what a request is waiting for. */
static void find_one_running(struct collection *collection, const struct process *process)
{
    for (const struct lane *lane = process->newest_lane; lane; lane = lane->older) {
        if (lane->state != LANE_RUNNING || !lane->thread)
            continue;
        collection->last_lane = lane;
        collection->last_thread = lane->thread->id;
        collection->last_label = lane->thread->label;
        collection->last_stop_ns = collection->end_ns;
    }
}

bool model_cut_collection(const struct process *process, uint64_t end_ns, struct collection *cut)
{
    bool has_begun = process->phase == PHASE_PAUSED;
    /* A leader that has gone back to work has given its request up. */
    if (!has_begun &&
        (process->phase != PHASE_REQUESTED || process->collection.leader->state == LANE_RUNNING))
        return false;
    *cut = process->collection;
    cut->is_cut = true;
    cut->crosses_loss |= crosses_loss(process, cut->request_ns);
    cut->end_ns = MAX(end_ns, MAX(cut->request_ns, cut->begin_ns));
    if (!has_begun) {
        cut->begin_ns = cut->end_ns;
        cut->last_stop_ns = cut->request_ns;
        find_one_running(cut, process);
    }
    return true;
}

void collections_close(struct model *model, struct process *process)
{
    collections_report(model, process);
    struct collection cut;
    uint64_t end_ns = MIN(model->now_ns, evlog_process_end_ns(model->reader, process->index));
    if (model_cut_collection(process, end_ns, &cut) && cut.end_ns > model->begin_ns)
        MODEL_NOTIFY(model, on_collection, &cut);
}

static void apply_begin(struct model *model, struct lane *lane)
{
    struct process *process = lane->process;
    lane_enter(model, lane, LANE_GC);
    /* A follower can stop before GHC's leader has logged its request. */
    bool awaits_request = process->is_ghc && process->collection.requested;
    if ((process->phase == PHASE_NONE || process->phase == PHASE_ENDED) && !awaits_request)
        start_collection(model, lane, false);
    if (process->phase != PHASE_REQUESTED || lane != process->collection.leader)
        return;
    process->phase = PHASE_PAUSED;
    process->collection.begin_ns = model->now_ns;
    process->pause_base_ns -= model->now_ns;
    process->pause_mask = UINT64_MAX;
    find_last_to_stop(model, process);
}

static void apply_stats(const struct model *model, struct collection *collection, const evlog_event *event)
{
    const struct evlog_fields_gc_stats *stats = EVLOG_FIELDS(event, gc_stats);
    size_t balance_slot = offsetof(struct evlog_fields_gc_stats, balanced_copied) / sizeof(uint64_t);
    collection->has_stats = true;
    collection->has_balance = evlog_type(model->reader, event->type)->fields[balance_slot].present;
    collection->generation = stats->generation;
    collection->threads = stats->threads;
    collection->copied = stats->copied;
    collection->balanced_copied = stats->balanced_copied;
    collection->slop = stats->slop;
}

static void apply_allocated(struct model *model, struct lane *lane, const evlog_event *event)
{
    uint64_t total = EVLOG_FIELDS(event, heap_allocated)->bytes;
    bool is_event = !(event->flags & EVLOG_NOT_EVENT);
    if (is_event && lane->allocated_is_known && lane->selected && total > lane->allocated)
        model->totals.allocated += total - lane->allocated;
    if (is_event || !lane->allocated_is_known)
        lane->allocated = total;
    lane->allocated_is_known = true;
    if (is_event || total > 0)
        lane->process->last_allocated_ns = model->now_ns;
}

void collections_apply(struct model *model, struct lane *lane, const evlog_event *event)
{
    struct process *process = lane->process;
    bool is_restated = event->flags & EVLOG_NOT_EVENT;
    switch (event->kind) {
    case EVT_KIND_gc_request_seq:
    case EVT_KIND_gc_request_par:
        if (process->phase == PHASE_PAUSED && !process->collection.requested && lane->state != LANE_GC) {
            end_pause(model, process); /* what seemed to lead was an early follower */
            process->phase = PHASE_NONE;
        }
        if (process->phase != PHASE_PAUSED)
            start_collection(model, lane, !is_restated);
        break;
    case EVT_KIND_gc_begin:
        /* Restated, it starts no collection, and the pause that it continues has no known length. */
        if (is_restated && process->phase != PHASE_REQUESTED) {
            lane_enter(model, lane, LANE_GC);
            break;
        }
        apply_begin(model, lane);
        process->collection.crosses_loss |= is_restated && process->phase == PHASE_PAUSED;
        break;
    case EVT_KIND_gc_end:
        lane_enter(model, lane, lane->thread ? LANE_RUNNING : lane->resting);
        if (process->phase == PHASE_PAUSED && lane == process->collection.leader)
            end_pause(model, process);
        break;
    case EVT_KIND_gc_stats:
        model->has_gc_stats = true;
        if (process->phase >= PHASE_PAUSED)
            apply_stats(model, &process->collection, event);
        break;
    case EVT_KIND_heap_allocated:
        apply_allocated(model, lane, event);
        break;
    case EVT_KIND_heap_live:
        process->collection.has_live = true;
        process->collection.live = EVLOG_FIELDS(event, heap_live)->bytes;
        break;
    default:
        break;
    }
}
