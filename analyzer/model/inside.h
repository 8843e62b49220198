/* What the model's own files share. State changes are inline, since they run for nearly every event. */
#ifndef MODEL_INSIDE_H
#define MODEL_INSIDE_H

#include "model/model.h"

#define HOT static inline __attribute__((always_inline))

/* Calls `callback` of each analysis that has one. */
#define MODEL_NOTIFY(model, callback, ...) \
    for (const struct watcher *each = (model)->watchers; each < (model)->watchers + (model)->watcher_count; \
         each++) \
        if (each->analysis->callback) \
    each->analysis->callback(each->state, model, ##__VA_ARGS__)

/* lanes.c */
struct lane *lanes_add(struct model *model, struct process *process, uint64_t cap);
void lanes_notify(const struct model *model, const struct lane *lane, enum lane_state next);
void lanes_apply(struct model *model, struct lane *lane, const evlog_event *event);
void lanes_forget(struct model *model, struct process *process);
void lanes_lose(struct model *model, struct lane *lane, const evlog_event *gap);

/* thread_table.c */
void thread_table_create(struct model *model);
struct thread *threads_create(struct model *model, uint64_t id, struct lane *lane);
struct thread *threads_fetch(struct model *model, uint64_t id, struct lane *lane);
/* Visits stand-ins too, in an order that depends on the events alone. */
void thread_table_each(struct model *model, void (*visit)(struct model *model, struct thread *thread));
void thread_table_remove(struct model *model, struct thread *thread);
/* The threads that some coming events name. */
struct stretch_ahead {
    size_t size; /* of those events */
    size_t count;
    uint64_t ids[64];
};
/* Takes the first of `size` bytes of events, and starts loading their places in the index. */
void thread_table_scout(const struct model *model, const void *events, size_t size,
                        struct stretch_ahead *ahead);
/* Starts loading the threads themselves, all at once, so that their page walks overlap. */
void thread_table_prefetch(const struct model *model, const struct stretch_ahead *ahead);
void thread_table_release(struct model *model);

/* threads.c */
void threads_notify(const struct model *model, const struct thread *thread, const struct interval *interval);
/* Makes way for `thread` to run on `lane` when the log lacks a stop. */
void threads_evict(struct model *model, struct lane *lane, struct thread *thread);
void threads_finish(struct model *model, struct thread *thread);
/* Frees a thread that lingers, if it is still finished. */
void threads_retire(struct model *model, struct thread *thread);
void threads_apply(struct model *model, struct lane *lane, const evlog_event *event);
void threads_end(struct model *model, struct thread *thread);

/* collections.c */
void collections_apply(struct model *model, struct lane *lane, const evlog_event *event);
void collections_report(struct model *model, struct process *process);
/* At the end, also reports one that is under way. */
void collections_close(struct model *model, struct process *process);
void collections_abandon(struct model *model, struct process *process);

/* spans.c */
void spans_apply(struct model *model, struct lane *lane, const evlog_event *event);
/* As the window opens, before the thread's totals restart. */
void spans_rebase(const struct model *model, struct thread *thread);
void spans_cut(struct model *model, struct thread *thread);

/* names.c */
void names_create_tables(struct model *model);
void names_release_tables(struct model *model);

/* window.c */
void window_set_alarm(struct model *model);
void window_note_watchers(struct model *model);
/* Handles what is due by `time_ns`. False once the window has closed. */
bool window_ring(struct model *model, uint64_t time_ns);
bool window_meet_marker(struct model *model, const evlog_event *marker);
void window_open_empty(struct model *model);
/* Brings every total up to now. */
void window_settle(struct model *model);
/* The same at the end, where each of several processes counts only for as long as it lived. */
void window_close(struct model *model);

HOT struct lane *lane_of_cap(struct model *model, struct process *process, uint64_t cap)
{
    struct lane *lane = model_find_lane(process, cap);
    return G_LIKELY(lane) ? lane : lanes_add(model, process, cap);
}

HOT struct thread **thread_index_slot(const struct model *model, uint64_t id)
{
    /* Addresses and the ids of later processes are spread by their higher bits. */
    uint64_t spread = id >> 32 ? (id >> 12) * UINT64_C(0x9E3779B97F4A7C15) >> 36 : 0;
    return &model->thread_index[(id + spread) & model->thread_index_mask];
}

HOT bool thread_counts(const struct model *model, const struct thread *thread)
{
    return G_LIKELY(!model->is_filtered) || (thread->selected && thread->lane->selected);
}

HOT struct thread *thread_of(struct model *model, uint64_t id, struct lane *lane)
{
    struct thread *thread = *thread_index_slot(model, id);
    return G_LIKELY(thread && thread->id == id) ? thread : threads_fetch(model, id, lane);
}

HOT void lane_enter(struct model *model, struct lane *lane, enum lane_state next)
{
    if (G_UNLIKELY(model->lanes_watched))
        lanes_notify(model, lane, next);
    lane->state_ns[lane->state] += model->now_ns - lane->since_ns;
    lane->since_ns = model->now_ns;
    lane->state = next;
}

HOT bool crosses_loss(const struct process *process, uint64_t begin_ns)
{
    return begin_ns < process->gap_until_ns;
}

/* Ends the thread's present state, which is `state`: a constant wherever the caller knows it. */
HOT void thread_leave(struct model *model, struct thread *thread, unsigned state, unsigned next)
{
    const struct process *process = thread->lane->process;
    uint64_t paused_ns = model_paused_ns(process, model->now_ns);
    uint64_t length_ns = model->now_ns - thread->since_ns;
    uint64_t gc_ns = paused_ns - thread->since_paused_ns;
    bool whole = !thread->partial && !crosses_loss(process, thread->since_ns) && next != state;
    if (thread_counts(model, thread)) {
        if (state == EVT_THREAD_BLOCKED) {
            thread->activity_ns[model_activity(thread, state)] += length_ns;
            model->totals.blocked_ns[thread->reason] += length_ns;
        } else if (state != EVT_THREAD_FINISHED) {
            thread->activity_ns[state] += length_ns - gc_ns;
            thread->activity_ns[ACTIVITY_GC] += gc_ns;
        }
        /* The holder of Ruby's global lock runs the collections, so they are part of a wait for it. */
        if (state == EVT_THREAD_RUNNABLE && next == EVT_THREAD_RUNNING && whole)
            histogram_add(&model->totals.queue_waits[thread->woken],
                          length_ns - (process->runtime == RUNTIME_RUBY ? 0 : gc_ns));
        if (G_UNLIKELY(length_ns >= model->watched_from_ns[state]))
            threads_notify(
                model, thread,
                &(struct interval){ thread->since_ns, model->now_ns, gc_ns, (uint8_t)next, whole });
    }
    thread->lane->queued -= state == EVT_THREAD_RUNNABLE;
    thread->since_ns = model->now_ns;
    thread->since_paused_ns = paused_ns;
    thread->partial = next == state;
    thread->state = (uint8_t)next;
}

/* The same for a thread in any state. */
void thread_change(struct model *model, struct thread *thread, unsigned next);

HOT void thread_queue(struct thread *thread, struct lane *lane, bool woken)
{
    thread->lane = lane;
    thread->woken = woken;
    lane->queued++;
}

#endif
