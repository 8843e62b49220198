/* Saying what every thread is doing: as a dump in the log, or restated so that a part of a log reads alone.
 */
#include "inside.h"

evt_cap *rt_trace(const rt_thread *self)
{
    return self->cap->trace;
}

void rt_span_begin(rt_thread *self, evt_symbol name)
{
    uint32_t depth = self->status.span_depth;
    evt_span span = evt_span_begin(self->cap->trace, name);
    if (depth < RESTATED_SPANS) {
        PUBLISH(self->status.spans[depth], name);
        self->status.span_ticks[depth] = span.begin_tick;
    }
    /* Pairs with the load in restate_spans(), which then sees the name. */
    atomic_store_explicit(&self->status.span_depth, depth + 1, memory_order_release);
}

void rt_span_end(rt_thread *self, evt_symbol name)
{
    /* Withdrawn before its event, since a span that was restated after its end would stay open for ever. */
    uint32_t depth = --self->status.span_depth;
    evt_span_end(self->cap->trace,
                 (evt_span){ name, depth < RESTATED_SPANS ? self->status.span_ticks[depth] : 0 });
}

/* False for a finished thread, which is left out. */
static bool emit_status(evt_cap *trace, const rt_thread *thread)
{
    const struct status *status = &thread->status;
    uint8_t state = status->state;
    if (state == EVT_THREAD_BLOCKED)
        EVT(trace, thread_status, .thread = thread->id, .state = state, .on = status->cap,
            .reason = status->reason, .object = status->object, .holder = status->holder);
    else if (state != EVT_THREAD_FINISHED)
        EVT(trace, thread_status, .thread = thread->id, .state = state, .on = status->cap);
    return state != EVT_THREAD_FINISHED;
}

static void restate_spans(evt_cap *trace, const struct status *status)
{
    for (uint32_t i = 0; i < RESTATED_SPANS && i < status->span_depth; i++)
        EVT(trace, span_begin, .name = status->spans[i]);
}

void status_restate(evt_cap *trace, void *data)
{
    (void)data;
    FOR_EACH_CAP (cap)
        EVT(trace, cap_create, .capability = cap->trace_number);
    pthread_mutex_lock(&rt.threads_mutex);
    FOR_EACH (thread, &rt.threads, among_all) {
        if (!emit_status(trace, thread))
            continue;
        restate_spans(trace, &thread->status);
        if (thread->label)
            EVT(trace, thread_label, .thread = thread->id, .label = evt_string(thread->label));
    }
    pthread_mutex_unlock(&rt.threads_mutex);
}

void status_dump(evt_cap *trace)
{
    pthread_mutex_lock(&rt.threads_mutex);
    FOR_EACH (thread, &rt.threads, among_all)
        emit_status(trace, thread);
    pthread_mutex_unlock(&rt.threads_mutex);
}

void rt_dump_threads(rt_thread *self)
{
    status_dump(self->cap->trace);
}
