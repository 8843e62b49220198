/* A thread's life. It has two owners, the scheduler and whoever may join it, and the last frees it. */
#include "inside.h"

#include <stdlib.h>

enum {
    MAX_SPARE_CONTEXTS = 64
};

static _Atomic uint64_t last_id;

rt_thread *thread_create(struct cap *cap, const char *label, rt_function *function, rt_value argument)
{
    rt_thread *thread = machine_allocate(sizeof *thread);
    *thread = (rt_thread){ .parcel = argument,
                           .id = ++last_id,
                           .cap = cap,
                           .status = { .state = EVT_THREAD_RUNNABLE, .cap = cap->trace_number },
                           .label = label,
                           .function = function,
                           .joiners = TAILQ_HEAD_INITIALIZER(thread->joiners),
                           .owners = 2 };
    EVT(cap->trace, thread_create, .thread = thread->id);
    if (label)
        EVT_SAME_TIME(cap->trace, thread_label, .thread = thread->id, .label = evt_string(label));
    cap->counters.threads++;
    pthread_mutex_lock(&rt.threads_mutex);
    TAILQ_INSERT_TAIL(&rt.threads, thread, among_all);
    pthread_mutex_unlock(&rt.threads_mutex);
    return thread;
}

rt_thread *rt_spawn(rt_thread *self, const char *label, rt_function *function, rt_value argument)
{
    rt_thread *thread = thread_create(self->cap, label, function, argument);
    queue_put(self->cap, thread);
    return thread;
}

rt_thread *rt_spawn_on(rt_thread *self, uint64_t cap, const char *label, rt_function *function,
                       rt_value argument)
{
    rt_thread *thread = thread_create(self->cap, label, function, argument);
    thread->is_pinned = true;
    thread->cap = &rt.caps[cap % rt.cap_count];
    if (thread->cap != self->cap) {
        EVT(self->cap->trace, thread_migrate, .thread = thread->id, .to = thread->cap->trace_number);
        PUBLISH(thread->status.cap, thread->cap->trace_number);
        self->cap->counters.migrations++;
    }
    queue_put(self->cap, thread);
    return thread;
}

void rt_roots_enter(struct rt_roots *roots)
{
    roots->outer = roots->thread->roots;
    roots->thread->roots = roots;
}

void rt_roots_leave(const struct rt_roots *roots)
{
    roots->thread->roots = roots->outer;
}

/* A context outlives its thread, and goes on with the next that it is given. */
static void carry_threads(struct context *context)
{
    for (;;) {
        rt_thread *self = context->argument;
        rt_value argument = self->parcel;
        self->parcel = RT_NIL;
        self->parcel = self->function(self, argument);
        pthread_mutex_lock(&rt.threads_mutex);
        self->has_result = true;
        rt_thread *joiner = thread_list_pop(&self->joiners);
        pthread_mutex_unlock(&rt.threads_mutex);
        if (joiner)
            scheduler_wake(self, joiner);
        self->cap->counters.threads_finished++;
        scheduler_stop(self, EVT_STOP_FINISHED);
    }
}

uint64_t thread_current_id(void)
{
    const struct context *context = context_current();
    return context && context->entry == carry_threads ? ((const rt_thread *)context->argument)->id : 0;
}

void thread_give_stack(struct cap *cap, rt_thread *thread)
{
    thread->context = cap->spare_contexts;
    if (!thread->context) {
        thread->context = context_create(carry_threads, thread);
        return;
    }
    cap->spare_contexts = thread->context->next_spare;
    cap->spare_context_count--;
    thread->context->argument = thread;
}

void thread_retire(struct cap *cap, rt_thread *thread)
{
    if (cap->spare_context_count < MAX_SPARE_CONTEXTS) {
        thread->context->next_spare = cap->spare_contexts;
        cap->spare_contexts = thread->context;
        cap->spare_context_count++;
    } else {
        context_destroy(thread->context);
    }
    thread->context = NULL;
    rt_detach(thread);
}

void rt_detach(rt_thread *thread)
{
    pthread_mutex_lock(&rt.threads_mutex);
    if (--thread->owners == 0) {
        TAILQ_REMOVE(&rt.threads, thread, among_all);
        free(thread);
    }
    pthread_mutex_unlock(&rt.threads_mutex);
}

rt_value rt_join(rt_thread *self, rt_thread *thread)
{
    pthread_mutex_lock(&rt.threads_mutex);
    if (thread->has_result)
        pthread_mutex_unlock(&rt.threads_mutex);
    else
        scheduler_block(self, &thread->joiners, &rt.threads_mutex, EVT_STOP_JOIN, 0, thread->id);
    rt_value result = thread->parcel;
    rt_detach(thread);
    return result;
}

void thread_free_all(void)
{
    for (rt_thread *thread = TAILQ_FIRST(&rt.threads), *next = NULL; thread; thread = next) {
        next = TAILQ_NEXT(thread, among_all);
        if (thread->context)
            context_destroy(thread->context);
        free(thread);
    }
    FOR_EACH_CAP (cap) {
        for (struct context *context = cap->spare_contexts, *next = NULL; context; context = next) {
            next = context->next_spare;
            context_destroy(context);
        }
    }
}
