/* A commit wakes many transactions, and most of them only retry again.
 *
 * A wake-up was in vain if the thread ran very briefly, woke nobody and blocked in STM again. When the
 * committer is one of that herd and worked before its commit, they are taking turns, and the others could
 * have worked meanwhile. Otherwise they are consumers with nothing to do, and only the vain runs are lost.
 */
#include "diagnosis/rule.h"

#define SHARE 0.1
#define BRIEF_NS (20 * US)

struct transactor {
    uint64_t running_ns; /* its total at its last wake-up */
    uint64_t woken_ns;
    uint32_t vain;
    uint16_t runs; /* likewise; the low bits */
    bool has_waited;
    bool has_committed; /* since then */
};

struct stm {
    size_t transactor_at;
    uint64_t wakeups;
    uint64_t vain;
    uint64_t vain_ns;
    uint64_t herd_ns; /* for which the herd ran */
    struct series waiting;
    struct series retrying;
    struct top waiters;
};

static void start(void *state, struct model *model)
{
    struct stm *stm = state;
    stm->transactor_at = model_reserve_annex(model, sizeof(struct transactor));
    stm->waiters = suspects_make();
}

static void on_begin(void *state, const struct model *model)
{
    struct stm *stm = state;
    stm->waiting = stm->retrying = loss_series(model);
}

static bool is_of_herd(const struct thread *thread, const struct transactor *transactor)
{
    return transactor->vain > thread->wakeups / 4;
}

static uint64_t ran_since_woken_ns(const struct model *model, const struct thread *thread,
                                   const struct transactor *transactor)
{
    uint64_t ns[ACTIVITY_LIMIT];
    model_thread_activity(model, thread, ns);
    return ns[ACTIVITY_RUNNING] - transactor->running_ns;
}

static void on_wakeup(void *state, const struct model *model, const struct thread *thread,
                      const struct interval *wait)
{
    struct stm *stm = state;
    struct transactor *woken = MODEL_ANNEX(struct transactor, model, thread, stm->transactor_at);
    const struct thread *waker = waker_of(model, thread);
    struct transactor *committer =
        waker ? MODEL_ANNEX(struct transactor, model, waker, stm->transactor_at) : NULL;
    uint64_t ran_ns = thread->activity_ns[ACTIVITY_RUNNING] - woken->running_ns;
    stm->wakeups++;
    if (woken->has_waited && !woken->has_committed && ran_ns < BRIEF_NS &&
        (uint16_t)(thread->runs - woken->runs) <= 2) {
        woken->vain += woken->vain < UINT32_MAX;
        stm->vain++;
        stm->vain_ns += ran_ns;
        series_add(&stm->retrying, wait->begin_ns, ran_ns);
        if (committer && is_of_herd(waker, committer)) {
            uint64_t turn_ns =
                MIN(ran_since_woken_ns(model, waker, committer), wait->end_ns - woken->woken_ns);
            series_spread(&stm->waiting, wait->end_ns - turn_ns, wait->end_ns, 1);
        }
    }
    if (committer)
        committer->has_committed = true;
    *woken = (struct transactor){ .running_ns = thread->activity_ns[ACTIVITY_RUNNING],
                                  .woken_ns = wait->end_ns,
                                  .vain = woken->vain,
                                  .runs = (uint16_t)thread->runs,
                                  .has_waited = true };
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    struct stm *stm = state;
    const struct transactor *transactor = MODEL_PEEK(struct transactor, model, thread, stm->transactor_at);
    suspects_offer(&stm->waiters, thread, transactor->vain);
    stm->herd_ns += is_of_herd(thread, transactor) ? thread->activity_ns[ACTIVITY_RUNNING] : 0;
}

static void conclude(void *state, struct inquest *inquest)
{
    struct stm *stm = state;
    /* A lone consumer that is quick looks the same, but it is no herd. */
    if (stm->vain < stm->wakeups / 4 || stm->waiters.seen < 3)
        return;
    g_autoptr(GPtrArray) caps = model_caps(inquest->model);
    /* Where most of the work is another thread's, that thread sets the pace. */
    struct loss loss = { 0 };
    if (stm->herd_ns > inquest->model->totals.activity_ns[ACTIVITY_RUNNING] / 2)
        loss = loss_from_idling(inquest, &stm->waiting);
    struct loss retrying = loss_from_delays(inquest, &stm->retrying);
    loss_add(&loss, &retrying, (double)inquest->model->processes->len / MAX(caps->len, 1));
    if (!loss_matters(inquest, &loss, SHARE))
        return;
    struct finding *finding = finding_add(inquest, "stm-contention", &loss);
    loss_claim_idling(inquest, &stm->waiting);
    finding_name_threads(finding, inquest->model, &stm->waiters);
    finding->sentence = g_strdup_printf(
        "%s threads wait on the same transactional state: %s of %s wake-ups led straight to another retry.",
        units_count(stm->waiters.seen).text, units_count(stm->vain).text, units_count(stm->wakeups).text);
    finding_figure(finding, "wakeups", "wake-ups from retry", UNIT_COUNT, value_whole(stm->wakeups));
    finding_figure(finding, "vain_wakeups", "in vain", UNIT_COUNT, value_whole(stm->vain));
    finding_figure(finding, "vain_ns", "spent on those", UNIT_NS, value_whole(stm->vain_ns));
    finding_figure(finding, "parallelism", "threads running, on average", UNIT_RATIO,
                   value_ratio(inquest->model->totals.activity_ns[ACTIVITY_RUNNING], inquest->elapsed_ns));
    finding->advice = g_strdup(
        "A write to a TVar wakes every transaction that read it. Give each waiter a TVar of its own or "
        "queue them on an MVar, which wakes one; and do the computing outside the transaction and the turn.");
    inquest->explained |= 1 << ACTIVITY_BLOCKED | 1 << ACTIVITY_RUNNABLE;
}

static void release(void *state)
{
    struct stm *stm = state;
    series_release(&stm->waiting);
    series_release(&stm->retrying);
    top_release(&stm->waiters);
}

const struct rule stm_contention_rule = {
    .state_size = sizeof(struct stm),
    .start = start,
    .on_begin = on_begin,
    .reasons = REASON(STM),
    .on_wakeup = on_wakeup,
    .on_thread_end = on_thread_end,
    .conclude = conclude,
    .release = release,
};
