/* Threads' less frequent events. Run, stop and wake-up are in apply.c. */
#include "model/inside.h"

bool model_selects_thread(const struct model *model, uint64_t id, const char *label)
{
    const GPtrArray *patterns = model->selection.threads;
    for (guint i = 0; patterns && i < patterns->len; i++) {
        const char *pattern = patterns->pdata[i];
        char *end = NULL;
        if (g_ascii_strtoull(pattern, &end, 10) == model_local_id(model, id) && id && !*end)
            return true;
        if (label && name_matches(pattern, label))
            return true;
    }
    return !patterns || (model->labelled && g_hash_table_contains(model->labelled, GSIZE_TO_POINTER(id)));
}

void threads_notify(const struct model *model, const struct thread *thread, const struct interval *interval)
{
    for (uint32_t left = model->state_watchers[thread->state]; left; left &= left - 1) {
        const struct watcher *watcher = &model->watchers[__builtin_ctz(left)];
        watcher->analysis->on_interval(watcher->state, model, thread, interval);
    }
}

void thread_change(struct model *model, struct thread *thread, unsigned next)
{
    thread_leave(model, thread, thread->state, next);
}

static void vacate(struct model *model, struct lane *lane)
{
    thread_change(model, lane->thread, EVT_THREAD_UNKNOWN);
    lane->thread = NULL;
    if (lane->state == LANE_RUNNING)
        lane_enter(model, lane, lane->resting);
}

void threads_evict(struct model *model, struct lane *lane, struct thread *thread)
{
    if (lane->thread)
        vacate(model, lane);
    if (thread->state == EVT_THREAD_RUNNING)
        vacate(model, thread->lane);
}

void threads_end(struct model *model, struct thread *thread)
{
    spans_cut(model, thread);
    for (int activity = 0; thread->id && activity < ACTIVITY_LIMIT; activity++)
        model->totals.activity_ns[activity] += thread->activity_ns[activity];
    model->has_selected_thread |= thread->selected && thread->id;
    model->totals.wakeups += thread->wakeups;
    model->totals.migrations += thread->migrations;
    MODEL_NOTIFY(model, on_thread_end, thread);
}

void threads_retire(struct model *model, struct thread *thread)
{
    model->lingering[thread->lingers_at] = NULL;
    thread->lingers = false;
    /* Without a creation, one that runs again is taken for the same thread. */
    if (thread->state != EVT_THREAD_FINISHED)
        return;
    threads_end(model, thread);
    thread_table_remove(model, thread);
}

void threads_finish(struct model *model, struct thread *thread)
{
    spans_cut(model, thread);
    if (model->in_window)
        MODEL_NOTIFY(model, on_thread_finish, thread);
    if (thread->lingers)
        return;
    _Static_assert(MODEL_LINGERING == UINT8_MAX + 1, "lingers_at wraps with the ring");
    thread->lingers = true;
    thread->lingers_at = model->lingering_at++;
    if (model->lingering[thread->lingers_at])
        threads_retire(model, model->lingering[thread->lingers_at]);
    model->lingering[thread->lingers_at] = thread;
}

void model_thread_activity(const struct model *model, const struct thread *thread,
                           uint64_t ns[ACTIVITY_LIMIT])
{
    memcpy(ns, thread->activity_ns, sizeof thread->activity_ns);
    if (thread->state == EVT_THREAD_FINISHED || !thread_counts(model, thread))
        return;
    uint64_t gc_ns = thread->state == EVT_THREAD_BLOCKED
                         ? 0
                         : model_paused_ns(thread->lane->process, model->now_ns) - thread->since_paused_ns;
    ns[model_activity(thread, thread->state)] += model->now_ns - thread->since_ns - gc_ns;
    ns[ACTIVITY_GC] += gc_ns;
}

/* A thread with no events since reading began has been in its restated state all along. */
static void apply_status(struct model *model, struct thread *thread, const evlog_event *event)
{
    const struct evlog_fields_thread_status *status = EVLOG_FIELDS(event, thread_status);
    struct process *process = thread->lane->process;
    bool is_restated = event->flags & EVLOG_NOT_EVENT;
    if (is_restated) {
        process->restating = thread->restated || thread->created ? 0 : thread->id;
        process->restating_stand_in = NULL;
        thread->restated = true;
    }
    if (thread->state != EVT_THREAD_UNKNOWN || status->state == EVT_THREAD_UNKNOWN ||
        status->state >= EVT_THREAD_FINISHED)
        return;
    struct lane *lane = lane_of_cap(model, process, status->on);
    if (status->state == EVT_THREAD_RUNNING && lane->thread)
        return;
    bool all_along = is_restated && thread->born_ns == model->now_ns && model->in_window && !model->has_loss;
    uint64_t now_ns = model->now_ns;
    if (all_along && model_paused_ns(process, now_ns) == 0) {
        bool lane_is_untouched = lane->state != LANE_GC && lane->last_stop_ns == 0;
        model->now_ns = MAX(model->begin_ns, process->begin_ns);
        if (status->state == EVT_THREAD_RUNNING)
            model->now_ns = lane_is_untouched ? MAX(model->now_ns, lane->since_ns) : now_ns;
        thread->born_ns = thread->since_ns = model->now_ns = MIN(model->now_ns, now_ns);
    }
    thread_change(model, thread, (unsigned)status->state);
    thread->lane = lane;
    thread->partial = true;
    thread->reason = status->reason < EVT_STOP_LIMIT ? (uint8_t)status->reason : EVT_STOP_BLOCKED;
    thread->object = status->object;
    thread->holder = status->holder;
    lane->queued += status->state == EVT_THREAD_RUNNABLE;
    if (status->state == EVT_THREAD_RUNNING) {
        lane->thread = thread;
        lane->resting = LANE_IDLE;
        if (lane->state != LANE_GC)
            lane_enter(model, lane, LANE_RUNNING);
    }
    model->now_ns = now_ns;
}

/* A checkpoint's copy of a label may be shortened, so it never replaces one. */
static void apply_label(struct model *model, struct lane *lane, const evlog_event *event)
{
    uint64_t id = event->field[0];
    evlog_text text = evlog_text_of(event, event->field[1]);
    bool is_restated = event->flags & EVLOG_NOT_EVENT;
    if (event->kind == EVT_KIND_object_label) {
        if (!is_restated || !model_object_label(model, id))
            g_hash_table_insert(model->object_labels, GSIZE_TO_POINTER(id),
                                (void *)model_name(model, text.data, text.size));
        return;
    }
    /* From the start of a run, a thread that is not in the table has finished. */
    if (is_restated && !lane->process->mid_run && model->now_ns > lane->process->begin_ns &&
        !model_find_thread(model, id))
        return;
    struct thread *thread = thread_of(model, id, lane);
    if (is_restated && thread->label)
        return;
    thread->label = model_name(model, text.data, text.size);
    thread->selected |= model_selects_thread(model, id, thread->label->text.data);
}

void threads_apply(struct model *model, struct lane *lane, const evlog_event *event)
{
    if (event->kind == EVT_KIND_thread_label || event->kind == EVT_KIND_object_label) {
        apply_label(model, lane, event);
        return;
    }
    if (event->kind == EVT_KIND_thread_status && event->field[0] == 0) {
        lane->process->restating = 0;
        lane->process->restating_stand_in =
            lane_of_cap(model, lane->process, EVLOG_FIELDS(event, thread_status)->on)->stand_in;
        return;
    }
    struct thread *thread = thread_of(model, event->field[0], lane);
    bool waits = thread->state != EVT_THREAD_RUNNING && thread->state != EVT_THREAD_RUNNABLE;
    if (event->kind == EVT_KIND_thread_create)
        thread->created = true;
    if (event->kind == EVT_KIND_thread_status) {
        apply_status(model, thread, event);
    } else if (event->kind == EVT_KIND_thread_site) {
        thread->site = EVLOG_FIELDS(event, thread_site)->site;
    } else if (event->kind == EVT_KIND_thread_migrate) {
        struct lane *to = lane_of_cap(model, lane->process, EVLOG_FIELDS(event, thread_migrate)->to);
        thread->migrations += thread_counts(model, thread);
        if (thread->state != EVT_THREAD_RUNNABLE)
            return;
        thread->lane->queued--;
        thread_queue(thread, to, thread->woken);
    } else if (waits && (event->kind == EVT_KIND_thread_create || thread->state != EVT_THREAD_FINISHED)) {
        bool woken = thread->state == EVT_THREAD_BLOCKED;
        thread->waker = lane->thread ? lane->thread->id : 0;
        thread_change(model, thread, EVT_THREAD_RUNNABLE);
        thread_queue(thread, lane, woken);
    }
}
