/* A capability's loop, and the ways in which a thread stops and is woken. */
#include "inside.h"

#include <sched.h>

enum {
    SWITCH_NS = 200, /* on the virtual clock */
    PLANTED_LOSS = 3 /* the wake-up that RT_PLANT_LOST_WAKEUP loses */
};

static void announce_stop(rt_thread *self, enum evt_stop_reason reason, uint64_t object, uint64_t holder)
{
    struct cap *cap = self->cap;
    EVT(cap->trace, thread_stop, .thread = self->id, .reason = reason, .object = object, .holder = holder);
    PUBLISH(self->status.reason, (uint8_t)reason);
    PUBLISH(self->status.object, object);
    PUBLISH(self->status.holder, holder);
    PUBLISH(self->status.state, reason <= EVT_STOP_YIELD      ? EVT_THREAD_RUNNABLE
                                : reason == EVT_STOP_FINISHED ? EVT_THREAD_FINISHED
                                                              : EVT_THREAD_BLOCKED);
    cap->stop_reason = reason;
    /* Collections may come more often than slices end, and must not renew them. */
    if (!cap->stopped_for_gc)
        self->slice_end_ns = 0;
}

void scheduler_stop(rt_thread *self, enum evt_stop_reason reason)
{
    announce_stop(self, reason, 0, 0);
    context_switch(self->cap->scheduler);
}

void scheduler_block(rt_thread *self, struct thread_list *waiters, pthread_mutex_t *mutex,
                     enum evt_stop_reason reason, uint64_t object, uint64_t holder)
{
    /* Once the mutex is free, the thread may be woken and stolen, which changes self->cap. */
    struct cap *cap = self->cap;
    announce_stop(self, reason, object, holder);
    cap->counters.blocks++;
    TAILQ_INSERT_TAIL(waiters, self, link);
    pthread_mutex_unlock(mutex);
    context_switch(cap->scheduler);
}

void scheduler_wake(const rt_thread *self, rt_thread *thread)
{
    static _Atomic uint64_t wakeups_under_plant;
    struct cap *cap = self->cap;
    if (thread->cap != cap)
        machine_order_clock();
    EVT(cap->trace, thread_wakeup, .thread = thread->id, .on = thread->cap->trace_number, .by = self->id);
    PUBLISH(thread->status.state, EVT_THREAD_RUNNABLE);
    cap->counters.wakeups++;
    if (rt.options.plant != RT_PLANT_LOST_WAKEUP || ++wakeups_under_plant != PLANTED_LOSS)
        queue_put(cap, thread);
}

void rt_yield(rt_thread *self)
{
    scheduler_stop(self, EVT_STOP_YIELD);
}

void rt_sleep(rt_thread *self, uint64_t ns)
{
    uint64_t now_ns = machine.now_ns();
    self->wake_ns = now_ns + MIN(ns, NEVER - 1 - now_ns);
    self->cap->counters.blocks++;
    queue_add_sleeper(self->cap, self);
    scheduler_stop(self, EVT_STOP_SLEEP);
}

void rt_safepoint(rt_thread *self)
{
    struct cap *cap = self->cap;
    uint64_t now_ns = machine.now_ns();
    if (self->slice_end_ns == 0)
        self->slice_end_ns = now_ns + rt.options.slice_us * RT_US;
    bool timer_is_due = cap->sleepers && cap->sleepers->wake_ns <= now_ns;
    if (rt.is_quitting || timer_is_due || (now_ns >= self->slice_end_ns && !queue_is_empty(cap))) {
        rt_yield(self);
    } else if (rt.is_stopping) {
        cap->stopped_for_gc = true;
        rt_yield(self);
    }
}

/* `follows_stop`: this capability has only just stopped another thread. */
static void run(struct cap *cap, rt_thread *thread, bool follows_stop)
{
    /* Pairs with the release below: the capability that ran it last has saved its registers. */
    while (atomic_load_explicit(&thread->is_on_its_stack, memory_order_acquire))
        sched_yield();
    PUBLISH(thread->is_on_its_stack, true);
    if (!thread->context)
        thread_give_stack(cap, thread);
    /* The stop's time is too early for a thread that another capability may have woken since. */
    if (follows_stop && thread->queued_by == cap) {
        EVT_SAME_TIME(cap->trace, thread_run, .thread = thread->id);
    } else {
        machine_order_clock();
        EVT(cap->trace, thread_run, .thread = thread->id);
    }
    PUBLISH(thread->status.state, EVT_THREAD_RUNNING);
    cap->counters.switches++;
    cap->stopped_for_gc = false;
    machine_charge(SWITCH_NS);
    context_switch(thread->context);
    atomic_store_explicit(&thread->is_on_its_stack, false, memory_order_release);
}

static rt_thread *find_thread(struct cap *cap)
{
    if (cap->sleepers)
        queue_wake_sleepers(cap);
    rt_thread *thread = queue_take(cap);
    return thread || !sparks_exist_for(cap) ? thread : sparks_create_thread(cap);
}

rt_thread *scheduler_run(struct cap *cap)
{
    cap->scheduler = context_current();
    for (bool follows_stop = false; !rt.is_quitting;) {
        if (rt.is_stopping) {
            world_collect(cap, false);
            follows_stop = false;
        }
        rt_thread *thread = find_thread(cap);
        if (!thread) {
            world_idle(cap);
            follows_stop = false;
            continue;
        }
        run(cap, thread, follows_stop);
        while (cap->stopped_for_gc) {
            world_collect(cap, cap->stop_reason == EVT_STOP_HEAP_OVERFLOW);
            run(cap, thread, false);
        }
        follows_stop = true;
        if (cap->stop_reason == EVT_STOP_FOREIGN)
            return thread;
        if (cap->stop_reason == EVT_STOP_YIELD)
            queue_put_yielded(cap, thread);
        else if (cap->stop_reason == EVT_STOP_FINISHED)
            thread_retire(cap, thread);
    }
    world_leave();
    return NULL;
}
