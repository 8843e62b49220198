#include "analyses/call_clock.h"

static uint64_t excess(uint64_t more, uint64_t less)
{
    return more > less ? more - less : 0;
}

uint64_t call_clock_now(const struct model *model, const struct thread *thread)
{
    /* Without an event, reading is over. */
    return model->event
               ? model->now_ns
               : MIN(model->now_ns, evlog_process_end_ns(model->reader, thread->lane->process->index));
}

struct lapse call_clock_recount(struct call_clock *clock, const struct model *model,
                                const struct thread *thread)
{
    uint64_t ns[ACTIVITY_LIMIT];
    model_thread_activity(model, thread, ns);
    struct lapse all = { .wait_ns = ns[ACTIVITY_RUNNABLE] + ns[ACTIVITY_BLOCKED] + ns[ACTIVITY_FOREIGN],
                         .gc_ns = ns[ACTIVITY_GC] };
    all.wall_ns = ns[ACTIVITY_UNKNOWN] + ns[ACTIVITY_RUNNING] + all.wait_ns + all.gc_ns;
    /* A stand-in gives way to the threads that run on its lane. */
    if (thread->id == 0)
        all.wall_ns = excess(all.wall_ns, model_lane_ns(model, thread->lane, LANE_RUNNING));
    all.wall_ns = excess(all.wall_ns, model->now_ns - call_clock_now(model, thread));

    struct lapse lapse = { .wall_ns = excess(all.wall_ns, clock->told.wall_ns) };
    lapse.gc_ns = MIN(excess(all.gc_ns, clock->told.gc_ns), lapse.wall_ns);
    lapse.wait_ns = MIN(excess(all.wait_ns, clock->told.wait_ns), lapse.wall_ns - lapse.gc_ns);
    bool runs = thread->id ? thread->state == EVT_THREAD_RUNNING : thread->lane->state != LANE_RUNNING;
    *clock = (struct call_clock){ model->now_ns, model_paused_ns(thread->lane->process, model->now_ns), all,
                                  runs && !model->is_filtered };
    return lapse;
}
