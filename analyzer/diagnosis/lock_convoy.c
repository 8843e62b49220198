/* Threads take turns at one lock while there are processors to spare.
 *
 * Where a log names locks, every wait for one counts. GHC logs only that a thread waited on some MVar, which
 * it also does to sleep, to join and to pass messages. There a lock shows as a baton: each thread that is
 * woken wakes one more, and never the one that woke it. In a pipeline or a ping-pong such a chain ends or
 * turns back; at a lock it goes on, and comes round to the same threads again.
 */
#include "diagnosis/rule.h"

#define SHARE 0.1
#define REAL_WORK_NS (20 * US)

enum {
    LEAST_LAP = 3,
    LEAST_UNNAMED_TURNS = 4,
    LOCKS_NAMED = 4
};

struct runner {
    uint64_t waited_ns;
    uint64_t queued_ns; /* when its latest wait began */
    uint64_t woken_ns;  /* and ended */
    uint32_t chain;     /* of its latest turn */
    uint32_t place;     /* in that chain */
    uint32_t best_place;
    uint32_t giver; /* while it has the baton: the low bits of who woke it; otherwise 0 */
};

struct lock {
    uint64_t waited_ns;
    uint64_t object;
    uint64_t site;
    uint64_t waits;
    uint64_t granted_ns;
    uint64_t queued_ns; /* for which some thread was waiting */
    uint64_t longest_turn_ns;
};

struct convoy {
    size_t runner_at;
    uint32_t chains;
    uint64_t turns;
    uint64_t waited_ns;
    uint64_t longest_ns;
    uint64_t alternating_ns;
    struct series waiting;
    struct top waiters;
    struct lock *locks; /* by a hash of the object; of two that collide, the one with more waiting stays */
};

static void start(void *state, struct model *model)
{
    struct convoy *convoy = state;
    convoy->runner_at = model_reserve_thread(model, sizeof(struct runner));
    convoy->waiters = suspects_make();
}

static void on_begin(void *state, const struct model *model)
{
    ((struct convoy *)state)->waiting = loss_series(model);
}

static void count_turn(struct convoy *convoy, struct runner *runner, const struct interval *wait)
{
    uint64_t ns = wait->end_ns - wait->begin_ns;
    runner->waited_ns += ns;
    convoy->turns++;
    convoy->waited_ns += ns;
    convoy->longest_ns = MAX(convoy->longest_ns, ns);
    series_spread(&convoy->waiting, wait->begin_ns, wait->end_ns, 1);
}

static void count_named(struct convoy *convoy, const struct thread *thread, const struct interval *wait)
{
    if (!convoy->locks)
        convoy->locks = g_new0(struct lock, LOCK_SLOTS);
    struct lock *lock = &convoy->locks[lock_slot(thread->object)];
    uint64_t ns = wait->end_ns - wait->begin_ns;
    if (lock->object != thread->object && lock->waited_ns > ns) {
        lock->waited_ns -= ns;
        return;
    }
    if (lock->object != thread->object)
        *lock = (struct lock){ .object = thread->object };
    uint64_t turn_ns = wait->end_ns - MAX(wait->begin_ns, lock->granted_ns);
    lock->waited_ns += ns;
    lock->waits++;
    lock->site = thread->site;
    lock->granted_ns = wait->end_ns;
    lock->queued_ns += turn_ns;
    lock->longest_turn_ns = MAX(lock->longest_turn_ns, turn_ns);
}

/* Whether two threads have just done like amounts of real work, each while the other waited. */
static bool alternates(const struct runner *runner, const struct runner *giver, const struct interval *wait)
{
    uint64_t turn_ns = wait->end_ns - giver->woken_ns;
    uint64_t before_ns = giver->woken_ns - runner->woken_ns;
    return turn_ns >= REAL_WORK_NS && wait->begin_ns < giver->woken_ns + turn_ns / 4 &&
           MAX(turn_ns, before_ns) / 4 < MIN(turn_ns, before_ns);
}

static void pass_baton(struct convoy *convoy, struct runner *giver, struct runner *runner,
                       const struct interval *wait)
{
    uint32_t place = giver->place + 1;
    bool laps = runner->chain == giver->chain && place >= runner->place + LEAST_LAP;
    /* A newcomer has no lap yet, but an MVar serves its waiters in order. */
    if (laps || (place >= runner->best_place + LEAST_LAP && wait->begin_ns >= giver->queued_ns))
        count_turn(convoy, runner, wait);
    giver->giver = 0;
    runner->chain = giver->chain;
    runner->place = place;
    runner->best_place = MAX(runner->best_place, place);
}

static void on_wakeup(void *state, const struct model *model, const struct thread *thread,
                      const struct interval *wait)
{
    struct convoy *convoy = state;
    struct runner *runner = MODEL_DATA(struct runner, thread, convoy->runner_at);
    if (G_UNLIKELY(thread->reason != EVT_STOP_MVAR)) {
        if (thread->reason == EVT_STOP_LOCK) {
            count_named(convoy, thread, wait);
            count_turn(convoy, runner, wait);
        }
        /* One that waits for something else with the baton is a consumer at the head of a channel. */
        runner->giver = 0;
        return;
    }
    const struct thread *waker = waker_of(model, thread);
    struct runner *giver = waker ? MODEL_DATA(struct runner, waker, convoy->runner_at) : NULL;
    bool has_baton = giver && giver->giver != 0;
    /* Timers and I/O come through a thread just back from a foreign call, and the sleeper keeps what it has.
     */
    if (!has_baton && waker && waker->reason == EVT_STOP_FOREIGN)
        return;
    if (has_baton && giver->giver != (uint32_t)thread->id) {
        pass_baton(convoy, giver, runner, wait);
    } else {
        if (has_baton && alternates(runner, giver, wait))
            convoy->alternating_ns += wait->end_ns - giver->woken_ns;
        runner->chain = ++convoy->chains;
        runner->place = 1;
    }
    runner->giver = (uint32_t)thread->waker;
    runner->queued_ns = wait->begin_ns;
    runner->woken_ns = wait->end_ns;
}

/* An OS thread may take its lock with no wake-up logged. */
static void on_unwoken(void *state, const struct model *model, const struct thread *thread,
                       const struct interval *wait)
{
    if (thread->reason == EVT_STOP_LOCK)
        on_wakeup(state, model, thread, wait);
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    (void)model;
    struct convoy *convoy = state;
    suspects_offer(&convoy->waiters, thread, MODEL_DATA(struct runner, thread, convoy->runner_at)->waited_ns);
}

/* A lock that made everyone wait once is a starting gate. Returns the worst of the others, worst first. */
static struct top rank_locks(const struct convoy *convoy)
{
    struct top worst = top_make(sizeof(struct lock), LOCKS_NAMED, NULL);
    for (const struct lock *lock = convoy->locks; lock && lock < convoy->locks + LOCK_SLOTS; lock++)
        if (lock->longest_turn_ns < lock->queued_ns / 4 * 3 && top_wants(&worst, lock->waited_ns))
            top_add(&worst, lock);
    top_settle(&worst);
    return worst;
}

static void describe(const struct convoy *convoy, const struct inquest *inquest, const GArray *locks,
                     struct finding *finding)
{
    const struct model *model = inquest->model;
    const struct lock *worst = (const struct lock *)(void *)locks->data;
    for (guint i = 0; i < locks->len && worst[i].waited_ns >= worst->waited_ns / 10; i++)
        if (worst[i].object)
            g_ptr_array_add(finding->objects, model_describe_object(model, worst[i].object));
    GString *sentence = g_string_new(NULL);
    uint64_t threads = finding->threads->len + finding->more_threads;
    g_string_printf(sentence, "%s thread%s queued for ", units_count(threads).text, threads == 1 ? "" : "s");
    if (finding->objects->len > 0)
        g_string_append_printf(sentence, "lock %s%s", (char *)finding->objects->pdata[0],
                               finding->objects->len > 1 ? " and others" : "");
    else
        g_string_append(sentence, inquest->runtime == RUNTIME_GHC && !locks->len ? "an MVar" : "a lock");
    if (locks->len > 0 && worst->site)
        g_string_append_printf(sentence, " in %s", model_symbol_name(model, worst->site)->text.data);
    g_string_append_printf(sentence, " %s times, taking turns when they could have run side by side.",
                           units_count(convoy->turns).text);
    finding->sentence = g_string_free(sentence, false);
}

static void report(struct convoy *convoy, struct inquest *inquest, const GArray *locks,
                   const struct loss *loss)
{
    struct finding *finding = finding_add(inquest, "lock-convoy", loss);
    loss_claim_idling(inquest, &convoy->waiting);
    finding_name_threads(finding, inquest->model, &convoy->waiters);
    describe(convoy, inquest, locks, finding);
    finding_figure(finding, "waits", "waits", UNIT_COUNT, value_whole(convoy->turns));
    finding_figure(finding, "waited_ns", "waited in all", UNIT_NS, value_whole(convoy->waited_ns));
    finding_figure(finding, "longest_wait_ns", "longest wait", UNIT_NS, value_whole(convoy->longest_ns));
    finding_figure(finding, "mean_queue", "threads waiting, on average", UNIT_RATIO,
                   value_ratio(convoy->waited_ns, inquest->elapsed_ns));
    finding_figure(finding, "parallelism", "threads running, on average", UNIT_RATIO,
                   value_ratio(inquest->model->totals.activity_ns[ACTIVITY_RUNNING], inquest->elapsed_ns));
    finding->advice =
        g_strdup(inquest->runtime == RUNTIME_GHC
                     ? "Hold the MVar for less: compute and force the result before modifyMVar, split "
                       "the state over "
                       "several MVars, or use atomicModifyIORef' for a small update."
                     : "Hold the lock for less: move computing and I/O out of the critical section, "
                       "split the data over "
                       "several locks, or let each thread work on its own copy and merge at the end.");
    inquest->explained |= 1 << ACTIVITY_BLOCKED;
}

static void conclude(void *state, struct inquest *inquest)
{
    struct convoy *convoy = state;
    const uint64_t *blocks = inquest->model->totals.blocks;
    struct loss loss = loss_from_idling(inquest, &convoy->waiting);
    struct top locks = rank_locks(convoy);
    /* Once through a long pipeline, each of its threads has had one turn. */
    bool goes_round = convoy->locks ? locks.items->len > 0 : convoy->turns >= LEAST_UNNAMED_TURNS;
    /* Producers and consumers are bound to meet at their queue's lock. */
    bool guards_a_queue = blocks[EVT_STOP_CONDITION] > convoy->turns / 2;
    if (goes_round && loss_matters(inquest, &loss, guards_a_queue ? 3 * SHARE : SHARE))
        report(convoy, inquest, locks.items, &loss);
    else if (goes_round && convoy->waited_ns > inquest->elapsed_ns && !guards_a_queue)
        inquest_note(
            inquest,
            "threads queued for locks for %s in all. Capabilities were seldom idle meanwhile, so that "
            "cost little, but it would limit a run on more of them.",
            units_ns(convoy->waited_ns).text);
    else if (convoy->alternating_ns > inquest->elapsed_ns / 2)
        inquest_note(
            inquest,
            "two threads took strict turns for %s. GHC does not log which MVar a thread waits on, so "
            "they may be passing messages, or sharing a lock that they hold for all their work.",
            units_ns(convoy->alternating_ns).text);
    top_release(&locks);
}

static void release(void *state)
{
    struct convoy *convoy = state;
    series_release(&convoy->waiting);
    top_release(&convoy->waiters);
    g_free(convoy->locks);
}

const struct rule lock_convoy_rule = {
    .state_size = sizeof(struct convoy),
    .start = start,
    .on_begin = on_begin,
    .reasons = REASON(LOCK) | REASON(MVAR) | REASON(MVAR_READ) | REASON(STM),
    .on_wakeup = on_wakeup,
    .on_unwoken = on_unwoken,
    .on_thread_end = on_thread_end,
    .conclude = conclude,
    .release = release,
};
