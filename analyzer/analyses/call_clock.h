/* How a thread has spent its time since it was last asked. */
#ifndef ANALYSES_CALL_CLOCK_H
#define ANALYSES_CALL_CLOCK_H

#include "analyses/call_nodes.h"

struct lapse {
    uint64_t wall_ns;
    uint64_t wait_ns;
    uint64_t gc_ns;
};

/* Starts zeroed, as the thread's totals do when the window opens. */
struct call_clock {
    uint64_t at_ns;
    uint64_t paused_ns;
    struct lapse told;
    bool is_steady; /* it was on a CPU at at_ns, and counts wherever it runs */
};

/* The model's time, or the end of the thread's process if that came first. */
uint64_t call_clock_now(const struct model *model, const struct thread *thread);

struct lapse call_clock_recount(struct call_clock *clock, const struct model *model,
                                const struct thread *thread);

/* Only inside the window. */
static inline struct lapse call_clock_advance(struct call_clock *clock, const struct model *model,
                                              const struct thread *thread)
{
    const struct lane *lane = thread->lane;
    if (G_UNLIKELY(!clock->is_steady || !model->event || thread->since_ns >= clock->at_ns ||
                   lane->since_ns >= clock->at_ns ||
                   model_paused_ns(lane->process, model->now_ns) != clock->paused_ns))
        return call_clock_recount(clock, model, thread);
    struct lapse lapse = { .wall_ns = model->now_ns - clock->at_ns };
    clock->told.wall_ns += lapse.wall_ns;
    clock->at_ns = model->now_ns;
    return lapse;
}

static inline void lapse_add(struct costs *costs, struct lapse lapse)
{
    costs->wall_ns += lapse.wall_ns;
    costs->wait_ns += lapse.wait_ns;
    costs->gc_ns += lapse.gc_ns;
}

#endif
