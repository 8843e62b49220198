/* Capabilities idle while there is work. It takes three forms:
 *
 * - threads queue on one capability while another has none;
 * - of threads that began together, some finish long before the rest;
 * - of several processes, some wait for messages while others compute.
 */
#include "diagnosis/rule.h"

#define SHARE 0.15
/* A thread that has run for less may be about to hand over to the one that it has just woken. */
#define SETTLED_NS (10 * US)
#define LEAST_WORK_NS (1 * MS)

/* The latest workers to finish that were born at about the same time. */
struct peers {
    const struct process *process;
    uint64_t born_ns;
    uint64_t slack_ns;
    uint64_t count;
    uint64_t running_ns;
};

struct imbalance {
    size_t alone_at; /* in each thread: how long it worked on after its peers */
    struct series queueing;
    struct series straggling;
    uint64_t queueing_ns;
    uint64_t straggling_ns;
    uint64_t longest_queue;
    struct peers peers;
    uint64_t straggler_ns; /* the most that a straggler ran, and the mean of its peers */
    uint64_t peer_ns;
    struct top queuers;
    struct top stragglers;
};

static void start(void *state, struct model *model)
{
    struct imbalance *rule = state;
    rule->alone_at = model_reserve_annex(model, sizeof(uint64_t));
    rule->queuers = suspects_make();
    rule->stragglers = suspects_make();
}

static void on_begin(void *state, const struct model *model)
{
    struct imbalance *rule = state;
    rule->queueing = rule->straggling = loss_series(model);
}

/* How long it has run, if it has spent its life computing; otherwise 0. */
static uint64_t work_ns(const uint64_t ns[ACTIVITY_LIMIT])
{
    bool computes =
        ns[ACTIVITY_RUNNING] >= MAX(LEAST_WORK_NS, 4 * (ns[ACTIVITY_BLOCKED] + ns[ACTIVITY_FOREIGN]));
    return computes ? ns[ACTIVITY_RUNNING] : 0;
}

static bool is_peer(const struct peers *peers, const struct thread *thread)
{
    return thread->created && thread->lane->process == peers->process &&
           MAX(thread->born_ns, peers->born_ns) - MIN(thread->born_ns, peers->born_ns) <= peers->slack_ns;
}

static void on_thread_finish(void *state, const struct model *model, const struct thread *thread)
{
    struct peers *peers = &((struct imbalance *)state)->peers;
    uint64_t running_ns = work_ns(thread->activity_ns);
    if (running_ns == 0 || !thread->created)
        return;
    if (!is_peer(peers, thread))
        *peers = (struct peers){ .process = thread->lane->process, .born_ns = thread->born_ns };
    peers->slack_ns = MAX(peers->slack_ns, (model->now_ns - thread->born_ns) / 2);
    peers->count++;
    peers->running_ns += running_ns;
}

static bool straggles(struct imbalance *rule, const struct model *model, const struct thread *thread,
                      uint64_t step_ns)
{
    if (!is_peer(&rule->peers, thread))
        return false;
    uint64_t ns[ACTIVITY_LIMIT];
    model_thread_activity(model, thread, ns);
    if (work_ns(ns) == 0)
        return false;
    *MODEL_ANNEX(uint64_t, model, thread, rule->alone_at) += step_ns;
    if (ns[ACTIVITY_RUNNING] > rule->straggler_ns) {
        rule->straggler_ns = ns[ACTIVITY_RUNNING];
        rule->peer_ns = rule->peers.running_ns / rule->peers.count;
    }
    return true;
}

static void sample_process(struct imbalance *rule, const struct model *model, const struct process *process,
                           uint64_t from_ns)
{
    uint64_t step_ns = model->now_ns - from_ns;
    uint64_t idle = 0;
    uint64_t queued = 0;
    bool has_straggler = false;
    for (const struct lane *lane = process->newest_lane; lane; lane = lane->older) {
        if (lane->cap == EVT_NO_CAP || !lane->selected)
            continue;
        idle += (lane->state == LANE_IDLE || lane->state == LANE_GC) && lane->queued == 0;
        if (lane->state != LANE_RUNNING || !lane->thread)
            continue;
        queued += lane->queued - (lane->queued > 0 && model->now_ns - lane->since_ns < SETTLED_NS);
        rule->longest_queue = MAX(rule->longest_queue, lane->queued);
        has_straggler |= straggles(rule, model, lane->thread, step_ns);
    }
    /* A new OS thread seems to queue behind its creator. */
    if (queued > 0 && process->runtime == RUNTIME_OS_THREADS)
        queued = 0;
    if (idle > 0 && queued > 0) {
        series_spread(&rule->queueing, from_ns, model->now_ns, MIN(idle, queued));
        rule->queueing_ns += step_ns;
    } else if (has_straggler && queued == 0) {
        series_spread(&rule->straggling, from_ns, model->now_ns, rule->peers.count);
        rule->straggling_ns += step_ns;
    }
}

static void on_sample(void *state, const struct model *model, uint64_t from_ns)
{
    for (guint i = 0; i < model->processes->len; i++) {
        const struct process *process = model->processes->pdata[i];
        if (process->phase == PHASE_NONE || process->phase == PHASE_ENDED)
            sample_process(state, model, process, from_ns);
    }
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    struct imbalance *rule = state;
    suspects_offer(&rule->queuers, thread, thread->activity_ns[ACTIVITY_RUNNABLE]);
    suspects_offer(&rule->stragglers, thread, *MODEL_PEEK(uint64_t, model, thread, rule->alone_at));
}

static void report_queueing(struct imbalance *rule, struct inquest *inquest, const struct loss *loss)
{
    g_autoptr(GPtrArray) caps = model_caps(inquest->model);
    const struct lane *most = caps->pdata[0];
    const struct lane *least = most;
    for (guint i = 1; i < caps->len; i++) {
        const struct lane *lane = caps->pdata[i];
        most = lane->state_ns[LANE_RUNNING] > most->state_ns[LANE_RUNNING] ? lane : most;
        least = lane->state_ns[LANE_RUNNING] < least->state_ns[LANE_RUNNING] ? lane : least;
    }
    g_autofree char *busiest = model_describe_lane(inquest->model, most);
    g_autofree char *idlest = model_describe_lane(inquest->model, least);
    struct finding *finding = finding_add(inquest, "load-imbalance", loss);
    finding_name_threads(finding, inquest->model, &rule->queuers);
    finding->sentence = g_strdup_printf(
        "Threads queued on one capability while another was idle: %s ran threads for %s, and %s for %s.",
        busiest, units_ns(most->state_ns[LANE_RUNNING]).text, idlest,
        units_ns(least->state_ns[LANE_RUNNING]).text);
    finding_figure(finding, "uneven_ns", "queueing beside an idle capability", UNIT_NS,
                   value_whole(rule->queueing_ns / inquest->model->processes->len));
    finding_figure(finding, "longest_queue", "longest queue seen", UNIT_COUNT,
                   value_whole(rule->longest_queue));
    finding_figure(finding, "migrations", "migrations", UNIT_COUNT,
                   value_whole(inquest->model->totals.migrations));
    finding->advice =
        g_strdup(inquest->runtime == RUNTIME_GHC
                     ? "Threads made by forkOn never move: spread their capability numbers or use "
                       "forkIO, and do not run with +RTS -qm."
                     : "Do not pin these threads to one capability, or spread them when they are "
                       "made, so that idle capabilities can take them.");
    inquest->explained |= 1 << ACTIVITY_RUNNABLE;
}

static void report_straggling(struct imbalance *rule, struct inquest *inquest, const struct loss *loss)
{
    struct finding *finding = finding_add(inquest, "load-imbalance", loss);
    finding_name_threads(finding, inquest->model, &rule->stragglers);
    finding->sentence = g_strdup_printf(
        "The work is unevenly split: %s ran for %s, and threads that began with it finished after %s each.",
        finding->threads->len ? (char *)finding->threads->pdata[0] : "a thread",
        units_ns(rule->straggler_ns).text, units_ns(rule->peer_ns).text);
    finding_figure(finding, "uneven_ns", "running on after the others", UNIT_NS,
                   value_whole(rule->straggling_ns));
    finding_figure(finding, "most_work_ns", "most work", UNIT_NS, value_whole(rule->straggler_ns));
    finding_figure(finding, "peer_work_ns", "the others' mean", UNIT_NS, value_whole(rule->peer_ns));
    finding->advice =
        g_strdup("Cut the work into more and smaller pieces, and let threads take them from a queue.");
}

/* If the work were even, each process would compute for the mean. */
static void judge_processes(struct inquest *inquest)
{
    const struct model *model = inquest->model;
    guint count = model->processes->len;
    g_autofree uint64_t *running_ns = g_new0(uint64_t, count);
    guint busiest = 0;
    uint64_t total_ns = 0;
    for (guint i = 0; i < model->lanes->len; i++) {
        const struct lane *lane = model->lanes->pdata[i];
        guint index = lane->process->index;
        running_ns[index] = MAX(running_ns[index], lane->state_ns[LANE_RUNNING]);
        busiest = running_ns[index] > running_ns[busiest] ? index : busiest;
    }
    for (guint i = 0; i < count; i++)
        total_ns += running_ns[i];
    uint64_t waited_ns = model->totals.blocked_ns[EVT_STOP_MESSAGE];
    uint64_t lost_ns = MIN(running_ns[busiest] - total_ns / count, waited_ns / count);
    struct loss loss;
    for (size_t slice = 0; slice < SLICES; slice++)
        loss.ns[slice] = (double)lost_ns / SLICES;
    if (!loss_matters(inquest, &loss, SHARE))
        return;
    struct finding *finding = finding_add(inquest, "load-imbalance", NULL);
    finding->lost_ns = lost_ns;
    finding->sentence =
        g_strdup_printf("The work is unevenly split: process %u computed for %s against a mean of %s, while "
                        "others waited for messages.",
                        busiest, units_ns(running_ns[busiest]).text, units_ns(total_ns / count).text);
    g_ptr_array_add(finding->objects, g_strdup_printf("process %u", busiest));
    finding_figure(finding, "most_work_ns", "most work", UNIT_NS, value_whole(running_ns[busiest]));
    finding_figure(finding, "mean_work_ns", "mean", UNIT_NS, value_whole(total_ns / count));
    finding_figure(finding, "waited_ns", "waited for messages", UNIT_NS, value_whole(waited_ns));
    finding->advice =
        g_strdup("Give that process less of the work, or hand the work out in pieces on demand.");
    inquest->explained |= 1 << ACTIVITY_BLOCKED;
}

static void conclude(void *state, struct inquest *inquest)
{
    struct imbalance *rule = state;
    if (inquest->runtime == RUNTIME_RUBY)
        return;
    struct loss queueing = loss_from_idling(inquest, &rule->queueing);
    struct loss straggling = { 0 };
    if (rule->straggler_ns >= 2 * rule->peer_ns)
        straggling = loss_from_idling(inquest, &rule->straggling);
    struct loss loss = queueing;
    loss_add(&loss, &straggling, 1);
    loss_add(&loss, &inquest->machine, -1);
    /* Where threads move all the time, a short queue only shows how long an idle capability takes to wake. */
    bool balances = inquest->model->totals.migrations > 1 + rule->queueing_ns / MS;
    bool queues = loss_total_ns(&queueing) >= loss_total_ns(&straggling);
    if (!loss_matters(inquest, &loss, balances && queues ? 2 * SHARE : SHARE)) {
        if (inquest->model->processes->len > 1 && !inquest->model->is_filtered)
            judge_processes(inquest);
    } else if (queues) {
        report_queueing(rule, inquest, &loss);
    } else {
        report_straggling(rule, inquest, &loss);
    }
}

static void release(void *state)
{
    struct imbalance *rule = state;
    series_release(&rule->queueing);
    series_release(&rule->straggling);
    top_release(&rule->queuers);
    top_release(&rule->stragglers);
}

const struct rule load_imbalance_rule = {
    .state_size = sizeof(struct imbalance),
    .start = start,
    .on_begin = on_begin,
    .on_sample = on_sample,
    .on_thread_finish = on_thread_finish,
    .on_thread_end = on_thread_end,
    .conclude = conclude,
    .release = release,
};
