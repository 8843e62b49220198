/* Where threads wait for a capability: run queues, with stealing, and each capability's sleepers. */
#include "inside.h"

static bool may_steal(void)
{
    return rt.options.plant != RT_PLANT_NO_STEAL;
}

void queue_put(const struct cap *by, rt_thread *thread)
{
    struct cap *cap = thread->cap;
    bool is_stealable = !thread->is_pinned && may_steal();
    thread->queued_by = by;
    pthread_mutex_lock(&cap->queue_mutex);
    if (rt.options.plant == RT_PLANT_UNFAIR)
        TAILQ_INSERT_HEAD(&cap->queue, thread, link);
    else
        TAILQ_INSERT_TAIL(&cap->queue, thread, link);
    if (is_stealable)
        cap->stealable++;
    pthread_mutex_unlock(&cap->queue_mutex);
    /* A scheduler that queues for itself is about to take a thread, and calls for help only if more remain.
     */
    if (by != cap || (is_stealable && context_current() != cap->scheduler))
        world_rouse(cap, is_stealable);
}

static rt_thread *take_from(struct cap *cap, bool is_theft)
{
    pthread_mutex_lock(&cap->queue_mutex);
    rt_thread *thread = TAILQ_FIRST(&cap->queue);
    while (is_theft && thread && thread->is_pinned)
        thread = TAILQ_NEXT(thread, link);
    if (thread)
        TAILQ_REMOVE(&cap->queue, thread, link);
    if (thread && !thread->is_pinned && may_steal())
        cap->stealable--;
    pthread_mutex_unlock(&cap->queue_mutex);
    if (cap->stealable > 0)
        world_rouse(cap, true);
    return thread;
}

/* From a capability with more than `least` threads to spare. */
static rt_thread *steal(struct cap *cap, size_t least)
{
    for (uint32_t distance = 1; distance < rt.cap_count; distance++) {
        struct cap *victim = cap_after(cap, distance);
        rt_thread *thread = victim->stealable > least ? take_from(victim, true) : NULL;
        if (!thread)
            continue;
        machine_order_clock();
        EVT(cap->trace, thread_migrate, .thread = thread->id, .to = cap->trace_number);
        evt_debug(cap->trace, rt.sched_topic, "stole thread %" PRIu64 " from cap %d", thread->id,
                  victim->trace_number);
        cap->counters.migrations++;
        thread->cap = cap;
        PUBLISH(thread->status.cap, cap->trace_number);
        return thread;
    }
    return NULL;
}

static __attribute__((noinline)) void describe_queue(struct cap *cap)
{
    evt_debug_line line;
    evt_debug_begin(&line, cap->trace, rt.sched_topic);
    evt_debug_append(&line, "run queue:");
    pthread_mutex_lock(&cap->queue_mutex);
    FOR_EACH (thread, &cap->queue, link)
        evt_debug_append(&line, " %" PRIu64, thread->id);
    if (TAILQ_EMPTY(&cap->queue))
        evt_debug_append(&line, " empty");
    pthread_mutex_unlock(&cap->queue_mutex);
    evt_debug_end(&line);
}

rt_thread *queue_take(struct cap *cap)
{
    if (EVT_ENABLED(debug_message) && evt_debug_enabled(rt.sched_topic))
        describe_queue(cap);
    rt_thread *thread = take_from(cap, false);
    return thread ? thread : steal(cap, 0);
}

void queue_put_yielded(struct cap *cap, rt_thread *thread)
{
    /* A busy capability never runs dry, so without this a thread that is alone on one would get more time
     * than those that share another. */
    rt_thread *stolen = thread->is_pinned ? NULL : steal(cap, cap->stealable + 1);
    if (stolen)
        queue_put(cap, stolen);
    queue_put(cap, thread);
}

bool queue_is_empty(struct cap *cap)
{
    pthread_mutex_lock(&cap->queue_mutex);
    bool is_empty = TAILQ_EMPTY(&cap->queue);
    pthread_mutex_unlock(&cap->queue_mutex);
    return is_empty;
}

bool queue_has_work_for(struct cap *cap)
{
    FOR_EACH_CAP (victim)
        if (victim->stealable > 0)
            return true;
    return !queue_is_empty(cap);
}

static rt_thread *merge_sleepers(rt_thread *one, rt_thread *other)
{
    rt_thread *merged = NULL;
    rt_thread **end = &merged;
    while (one && other) {
        rt_thread *earlier = one->wake_ns <= other->wake_ns ? one : other;
        other = earlier == one ? other : one;
        one = earlier->later_sleepers[1];
        earlier->later_sleepers[1] = earlier->later_sleepers[0];
        *end = earlier;
        end = &earlier->later_sleepers[0];
    }
    *end = one ? one : other;
    return merged;
}

void queue_add_sleeper(struct cap *cap, rt_thread *thread)
{
    thread->later_sleepers[0] = thread->later_sleepers[1] = NULL;
    cap->sleepers = merge_sleepers(cap->sleepers, thread);
}

void queue_wake_sleepers(struct cap *cap)
{
    for (uint64_t now_ns = machine.now_ns(); cap->sleepers && cap->sleepers->wake_ns <= now_ns;) {
        rt_thread *thread = cap->sleepers;
        cap->sleepers = merge_sleepers(thread->later_sleepers[0], thread->later_sleepers[1]);
        EVT(cap->trace, thread_runnable, .thread = thread->id);
        PUBLISH(thread->status.state, EVT_THREAD_RUNNABLE);
        queue_put(cap, thread);
    }
}
