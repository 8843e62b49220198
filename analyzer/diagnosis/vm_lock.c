/* Ruby's threads are ready to run, and queue for the VM's one lock. */
#include "diagnosis/rule.h"

#define SHARE 0.2

struct vm_lock {
    struct series waiting;
    struct top waiters;
};

static void start(void *state, struct model *model)
{
    (void)model;
    ((struct vm_lock *)state)->waiters = suspects_make();
}

static void on_begin(void *state, const struct model *model)
{
    ((struct vm_lock *)state)->waiting = loss_series(model);
}

static void on_sample(void *state, const struct model *model, uint64_t from_ns)
{
    if (((const struct process *)model->processes->pdata[0])->runtime != RUNTIME_RUBY)
        return;
    uint64_t queued = 0;
    for (guint i = 0; i < model->lanes->len; i++) {
        const struct lane *lane = model->lanes->pdata[i];
        queued += lane->selected && lane->state == LANE_RUNNING ? lane->queued : 0;
    }
    series_spread(&((struct vm_lock *)state)->waiting, from_ns, model->now_ns, queued);
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    (void)model;
    struct vm_lock *rule = state;
    if (rule->waiting.buckets)
        suspects_offer(&rule->waiters, thread, thread->activity_ns[ACTIVITY_RUNNABLE]);
}

static void conclude(void *state, struct inquest *inquest)
{
    struct vm_lock *rule = state;
    struct loss loss = loss_from_idling(inquest, &rule->waiting);
    if (!loss_matters(inquest, &loss, SHARE))
        return;
    uint64_t waited_ns = inquest->model->totals.activity_ns[ACTIVITY_RUNNABLE];
    struct finding *finding = finding_add(inquest, "lock-convoy", &loss);
    finding_name_threads(finding, inquest->model, &rule->waiters);
    g_ptr_array_add(finding->objects, g_strdup("GVL"));
    finding->sentence =
        g_strdup("Threads that were ready to run queued for the VM's global lock, which lets only "
                 "one of them run Ruby code at a time.");
    finding_figure(finding, "waited_ns", "waited in all", UNIT_NS, value_whole(waited_ns));
    finding_figure(finding, "mean_queue", "threads waiting, on average", UNIT_RATIO,
                   value_ratio(waited_ns, inquest->elapsed_ns));
    finding->advice =
        g_strdup("Threads help Ruby only while they wait for I/O. Spread the computing over processes "
                 "or Ractors, or move it into an extension that releases the lock.");
    inquest->explained |= 1 << ACTIVITY_RUNNABLE;
}

static void release(void *state)
{
    struct vm_lock *rule = state;
    series_release(&rule->waiting);
    top_release(&rule->waiters);
}

const struct rule vm_lock_rule = {
    .state_size = sizeof(struct vm_lock),
    .start = start,
    .on_begin = on_begin,
    .on_sample = on_sample,
    .on_thread_end = on_thread_end,
    .conclude = conclude,
    .release = release,
};
