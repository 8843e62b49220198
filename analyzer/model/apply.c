/* The loop that applies events to the model, with the three that make up most of any log. */
#include "model/inside.h"

#include "words.h"

enum {
    THREADS_IN_CACHE = 8192
};

HOT void apply_run(struct model *model, struct lane *lane, uint64_t id)
{
    struct thread *thread = thread_of(model, id, lane);
    if (G_UNLIKELY(lane->thread || thread->state == EVT_THREAD_RUNNING))
        threads_evict(model, lane, thread);
    if (G_LIKELY(thread->state == EVT_THREAD_RUNNABLE))
        thread_leave(model, thread, EVT_THREAD_RUNNABLE, EVT_THREAD_RUNNING);
    else
        thread_change(model, thread, EVT_THREAD_RUNNING);
    lane_enter(model, lane, LANE_RUNNING);
    lane->thread = thread;
    lane->resting = LANE_IDLE;
    thread->lane = lane;
    thread->runs += thread_counts(model, thread);
}

HOT void apply_stop(struct model *model, struct lane *lane, const struct evlog_fields_thread_stop *stop)
{
    struct thread *thread = lane->thread;
    unsigned reason = stop->reason < EVT_STOP_LIMIT ? (unsigned)stop->reason : EVT_STOP_BLOCKED;
    unsigned next = reason <= EVT_STOP_YIELD      ? EVT_THREAD_RUNNABLE
                    : reason == EVT_STOP_FINISHED ? EVT_THREAD_FINISHED
                                                  : EVT_THREAD_BLOCKED;
    if (G_LIKELY(thread && thread->id == stop->thread)) {
        thread_leave(model, thread, EVT_THREAD_RUNNING, next);
    } else {
        thread = thread_of(model, stop->thread, lane);
        threads_evict(model, lane, thread);
        thread_change(model, thread, next);
        lane->resting = lane->resting == LANE_UNKNOWN ? LANE_IDLE : lane->resting;
    }
    if (G_LIKELY(lane->state != LANE_GC))
        lane_enter(model, lane, lane->resting);
    lane->thread = NULL;
    lane->last_thread = thread->id;
    lane->last_stop_ns = model->now_ns;
    lane->queued += next == EVT_THREAD_RUNNABLE;
    thread->lane = lane;
    thread->woken = false;
    thread->reason = (uint8_t)reason;
    thread->object = stop->object;
    thread->holder = stop->holder;
    model->totals.blocks[reason] += thread_counts(model, thread);
    if (G_UNLIKELY(next == EVT_THREAD_FINISHED))
        threads_finish(model, thread);
}

/* GHC logs a wake-up on both capabilities, and for threads that are runnable already. Only the first counts.
 */
HOT void apply_wakeup(struct model *model, struct lane *lane, const struct evlog_fields_thread_wakeup *wakeup)
{
    struct thread *thread = thread_of(model, wakeup->thread, lane);
    if (G_UNLIKELY(thread->state != EVT_THREAD_BLOCKED && thread->state != EVT_THREAD_UNKNOWN))
        return;
    thread->waker = wakeup->by ? wakeup->by : lane->thread ? lane->thread->id : 0;
    if (G_LIKELY(thread->state == EVT_THREAD_BLOCKED))
        thread_leave(model, thread, EVT_THREAD_BLOCKED, EVT_THREAD_RUNNABLE);
    else
        thread_change(model, thread, EVT_THREAD_RUNNABLE);
    thread_queue(thread,
                 G_LIKELY(wakeup->on == lane->cap) ? lane : lane_of_cap(model, lane->process, wakeup->on),
                 true);
    thread->wakeups += thread_counts(model, thread);
}

static void name_runtime(const struct model *model, struct process *process, evlog_text version)
{
    process->version = model_name(model, version.data, version.size);
    const char *name = process->version->text.data;
    if (process->is_ghc)
        return;
    process->runtime = g_ascii_strncasecmp(name, "ruby", 4) == 0                  ? RUNTIME_RUBY
                       : g_str_has_prefix(name, "pthread") || strstr(name, "MPI") ? RUNTIME_OS_THREADS
                                                                                  : RUNTIME_OTHER;
}

static void apply_other(struct model *model, struct lane *lane, const evlog_event *event)
{
    switch (event->kind) {
    case EVT_KIND_thread_create ... EVT_KIND_thread_site:
        threads_apply(model, lane, event);
        break;
    case EVT_KIND_gc_begin ... EVT_KIND_gc_request_par:
    case EVT_KIND_gc_stats ... EVT_KIND_heap_live:
        collections_apply(model, lane, event);
        break;
    case EVT_KIND_cap_create ... EVT_KIND_cap_enable:
    case EVT_KIND_cap_idle:
        lanes_apply(model, lane, event);
        break;
    case EVT_KIND_user_message:
    case EVT_KIND_span_begin:
    case EVT_KIND_span_end:
        spans_apply(model, lane, event);
        break;
    case EVT_KIND_runtime_version:
        name_runtime(model, lane->process,
                     evlog_text_of(event, EVLOG_FIELDS(event, runtime_version)->version));
        break;
    case EVT_KIND_trace_classes: {
        evlog_text list = evlog_text_of(event, EVLOG_FIELDS(event, trace_classes)->classes);
        uint32_t classes = words_parse_classes(list.data, list.size);
        model->classes = model->in_window ? model->classes | classes : classes;
        /* With the scheduler's events off, whatever ran is no longer seen to stop. */
        if (!(classes & EVT_CLASS_SCHED))
            lanes_forget(model, lane->process);
        break;
    }
    case EVT_KIND_gap:
        lanes_lose(model, lane, event);
        break;
    default:
        break;
    }
}

static bool selects(const struct model *model, const struct lane *lane, const evlog_event *event)
{
    if (!lane->selected || !model->selection.threads)
        return lane->selected;
    const struct evlog_type *type = evlog_type(model->reader, event->type);
    bool names_a_thread = false;
    for (uint32_t i = 0; i < type->field_count; i++) {
        if (type->fields[i].type != EVT_FIELD_thread || event->field[i] == 0)
            continue;
        const struct thread *thread = model_find_thread(model, event->field[i]);
        if (thread ? thread->selected : model_selects_thread(model, event->field[i], NULL))
            return true;
        names_a_thread = true;
    }
    if (event->kind == EVT_KIND_thread_label) {
        evlog_text label = evlog_text_of(event, EVLOG_FIELDS(event, thread_label)->label);
        return model_selects_thread(model, event->field[0],
                                    model_name(model, label.data, label.size)->text.data);
    }
    return !names_a_thread && lane->thread && lane->thread->selected;
}

/* A runtime may give a finished thread's id to a new one. */
static void free_id(struct model *model, uint64_t id)
{
    struct thread *earlier = model_find_thread(model, id);
    if (earlier && earlier->lingers)
        threads_retire(model, earlier);
}

/* For a record that someone watches, that a filter may leave out, or that is no event. False at the window's
 * end. */
HOT bool show_to_watchers(struct model *model, const struct lane *lane, const evlog_event *event)
{
    bool is_event = !(event->flags & EVLOG_NOT_EVENT);
    if (G_UNLIKELY(event->kind == EVT_KIND_user_marker) && !window_meet_marker(model, event))
        return false;
    if (G_UNLIKELY(event->kind == EVT_KIND_thread_create))
        free_id(model, EVLOG_FIELDS(event, thread_create)->thread);
    bool counts = is_event && (G_LIKELY(!model->is_filtered) || selects(model, lane, event));
    model->type_counts[event->type] += counts;
    for (uint32_t left = model->kind_watchers[event->kind]; left; left &= left - 1) {
        const struct watcher *watcher = &model->watchers[__builtin_ctz(left)];
        bool is_wanted = counts || (is_event && watcher->analysis->sees_unselected);
        void (*callback)(void *, const struct model *, const evlog_event *) =
            is_wanted && model->in_window ? watcher->analysis->on_event : watcher->analysis->on_context;
        if (callback)
            callback(watcher->state, model, event);
    }
    return true;
}

static struct lane *meet_lane(struct model *model, uint16_t number)
{
    struct evlog_lane met = evlog_lane(model->reader, number);
    return model->lane_by_number[number] = lane_of_cap(model, model->processes->pdata[met.process], met.cap);
}

static bool apply_all(struct model *model, const void *batch, size_t size)
{
    EVLOG_FOREACH (event, batch, size) {
        __builtin_prefetch((const char *)event + 1024);
        if (G_UNLIKELY(event->time_ns >= model->alarm_ns) && !window_ring(model, event->time_ns))
            return false;
        model->now_ns = MAX(model->now_ns, event->time_ns);
        model->event = event;
        struct lane *lane = model->lane_by_number[event->lane];
        if (G_UNLIKELY(!lane))
            lane = meet_lane(model, event->lane);
        unsigned kind = event->kind;
        if (G_LIKELY(!(model->kind_is_slow[kind] | event->flags)))
            model->type_counts[event->type]++;
        else if (!show_to_watchers(model, lane, event))
            return false;

        if (kind == EVT_KIND_thread_run)
            apply_run(model, lane, event->field[0]);
        else if (kind == EVT_KIND_thread_stop)
            apply_stop(model, lane, EVLOG_FIELDS(event, thread_stop));
        else if (kind == EVT_KIND_thread_wakeup)
            apply_wakeup(model, lane, EVLOG_FIELDS(event, thread_wakeup));
        else if (kind < EVT_KIND_method_call || kind == EVT_KIND_gap)
            apply_other(model, lane, event);
    }
    return true;
}

/* With more threads than the cache holds, each stretch's are loaded while the one before is applied. */
static bool apply_in_stretches(struct model *model, const char *batch, size_t size)
{
    struct stretch_ahead ahead;
    thread_table_scout(model, batch, size, &ahead);
    bool goes_on = true;
    for (const char *at = batch, *end = batch + size; goes_on && at < end; at += size) {
        size = ahead.size;
        thread_table_prefetch(model, &ahead);
        thread_table_scout(model, at + size, (size_t)(end - at) - size, &ahead);
        goes_on = apply_all(model, at, size);
    }
    return goes_on;
}

bool model_feed(struct model *model, const void *batch, size_t size)
{
    bool goes_on = model->thread_count > THREADS_IN_CACHE ? apply_in_stretches(model, batch, size)
                                                          : apply_all(model, batch, size);
    model->event = NULL;
    return goes_on && !model->stop;
}
