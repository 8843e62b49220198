/* The operating system keeps the program's own threads waiting for a processor.
 *
 * A log does not say when an OS thread is descheduled, but it shows moments at which a capability has nothing
 * to wait for and yet does nothing for a long time:
 *
 * - a collection is over, and a capability that took part is slow to leave it;
 * - every thread has stopped for a collection, and it is slow to start;
 * - a thread is runnable on an idle capability, which is slow to run it;
 * - a parallel collection takes far longer than its neighbours, with little to copy.
 *
 * Once those are frequent, stalls of about their length are put down to the same cause.
 */
#include "diagnosis/rule.h"

#define SHARE 0.1

enum {
    LEAST_DELAYS = 4,
    RECENT_PAUSES = 64,
    SLOWEST_COPY_NS = 10, /* for one byte */
    QUANTUM_OCTAVES = 23  /* 8 ms: a scheduler's time slice is below this */
};

struct recent {
    uint64_t end_ns; /* of the last pause that was reported */
    uint64_t minor_ns[RECENT_PAUSES];
    uint64_t minors;
    double copy_ns; /* the least time that a byte has taken; 0 when unknown */
};

struct machine {
    struct recent *recent;  /* by process */
    struct series one_cap;  /* delays that held up one capability */
    struct series all_caps; /* those that held up the world, outside pauses */
    struct series in_pauses;
    uint64_t late_leaves;
    uint64_t late_starts;
    uint64_t late_runs;
    uint64_t slow_pauses;
    uint64_t longest_ns;
};

static void start(void *state, struct model *model)
{
    ((struct machine *)state)->recent = g_new0(struct recent, model->processes->len);
}

static void on_begin(void *state, const struct model *model)
{
    struct machine *machine = state;
    machine->one_cap = machine->all_caps = machine->in_pauses = loss_series(model);
}

static void add_delay(struct machine *machine, struct series *series, uint64_t *count, uint64_t from_ns,
                      uint64_t to_ns)
{
    if (to_ns < from_ns + LONG_DELAY_NS)
        return;
    series_spread(series, from_ns, to_ns, 1);
    machine->longest_ns = MAX(machine->longest_ns, to_ns - from_ns);
    ++*count;
}

static uint64_t last_pause_end_ns(const struct machine *machine, const struct process *process)
{
    return process->phase == PHASE_ENDED ? process->collection.end_ns
                                         : machine->recent[process->index].end_ns;
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct machine *machine = state;
    const struct lane *lane = model_lane_of(model, event);
    uint64_t over_ns = last_pause_end_ns(machine, lane->process);
    if (event->kind == EVT_KIND_gc_end && lane->state == LANE_GC && lane->since_ns < over_ns &&
        lane->queued > 0 && over_ns > lane->process->gap_until_ns)
        add_delay(machine, &machine->one_cap, &machine->late_leaves, over_ns, model->now_ns);
}

static void on_delay(void *state, const struct model *model, const struct thread *thread,
                     const struct interval *delay)
{
    struct machine *machine = state;
    const struct lane *lane = thread->lane;
    const struct process *process = lane->process;
    if (lane->state != LANE_IDLE || lane != model_lane_of(model, model->event) || !delay->whole)
        return;
    uint64_t from_ns = MAX(MAX(delay->begin_ns, lane->since_ns), last_pause_end_ns(machine, process));
    /* A capability that never slept is more likely writing the log. In Ruby this is a wait for the VM's lock.
     */
    if (from_ns > lane->since_ns && model->now_ns >= from_ns + LONG_DELAY_NS &&
        process->runtime != RUNTIME_RUBY)
        add_delay(machine, &machine->one_cap, &machine->late_runs, from_ns, model->now_ns);
}

static void judge_pause(struct machine *machine, struct recent *recent, const struct collection *collection)
{
    uint64_t pause_ns = collection->end_ns - collection->begin_ns;
    if (pause_ns >= LONG_DELAY_NS && recent->minors > 0) {
        uint64_t fastest_ns = UINT64_MAX;
        for (size_t i = 0; i < MIN(recent->minors, RECENT_PAUSES); i++)
            fastest_ns = MIN(fastest_ns, recent->minor_ns[i]);
        double byte_ns = recent->copy_ns > 0 ? MIN(SLOWEST_COPY_NS, 4 * recent->copy_ns) : SLOWEST_COPY_NS;
        uint64_t fair_ns = 2 * fastest_ns + (uint64_t)(byte_ns * (double)MIN(collection->copied, UINT32_MAX));
        if (fair_ns < pause_ns / 2)
            add_delay(machine, &machine->in_pauses, &machine->slow_pauses, collection->begin_ns + fair_ns,
                      collection->end_ns);
    }
    double copy_ns = (double)pause_ns / (double)collection->copied;
    recent->copy_ns = recent->copy_ns > 0 ? MIN(recent->copy_ns, copy_ns) : copy_ns;
    recent->minor_ns[recent->minors++ % RECENT_PAUSES] = pause_ns;
}

static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    struct machine *machine = state;
    if (collection->is_cut)
        return;
    struct recent *recent = &machine->recent[collection->leader->process->index];
    recent->end_ns = collection->end_ns;
    /* Without the scheduler's events, a thread may have been running. */
    if (model->totals.blocks[EVT_STOP_YIELD] + model->totals.blocks[EVT_STOP_HEAP_OVERFLOW] > 0)
        add_delay(machine, &machine->all_caps, &machine->late_starts,
                  MAX(collection->request_ns, collection->last_stop_ns), collection->begin_ns);
    if (collection->threads > 1 && collection->copied > 0 && collection->generation == 0)
        judge_pause(machine, recent, collection);
}

static void conclude(void *state, struct inquest *inquest)
{
    const struct machine *machine = state;
    g_autoptr(GPtrArray) caps = model_caps(inquest->model);
    struct loss pauses = loss_from_delays(inquest, &machine->in_pauses);
    struct loss one_cap = loss_from_delays(inquest, &machine->one_cap);
    struct loss loss = loss_from_delays(inquest, &machine->all_caps);
    loss_add(&loss, &pauses, 1);
    loss_add(&loss, &one_cap, (double)inquest->model->processes->len / MAX(caps->len, 1));
    uint64_t delays = machine->late_leaves + machine->late_starts + machine->late_runs + machine->slow_pauses;
    if (delays < LEAST_DELAYS || !loss_matters(inquest, &loss, SHARE / 4))
        return;
    inquest->excused_pauses = pauses;
    inquest->excused_octaves = MAX(QUANTUM_OCTAVES, octave_of(machine->longest_ns) + 1);
    struct loss stalls = loss_from_stalls(inquest, 0, inquest->excused_octaves);
    loss_add(&loss, &stalls, 1);
    if (!loss_matters(inquest, &loss, SHARE))
        return;

    inquest->machine = loss;
    struct finding *finding = finding_add(inquest, "machine-busy", &loss);
    finding->sentence =
        g_strdup_printf("The program had to wait for a processor: %s times a capability with work "
                        "to do and nothing to wait for stood still, for up to %s.",
                        units_count(delays).text, units_ns(machine->longest_ns).text);
    finding_figure(finding, "late_after_gc", "slow to resume after GC", UNIT_COUNT,
                   value_if(machine->late_leaves, value_whole(machine->late_leaves)));
    finding_figure(finding, "late_for_gc", "slow to start GC", UNIT_COUNT,
                   value_if(machine->late_starts, value_whole(machine->late_starts)));
    finding_figure(finding, "late_in_gc", "held up inside GC", UNIT_COUNT,
                   value_if(machine->slow_pauses, value_whole(machine->slow_pauses)));
    finding_figure(finding, "late_to_run", "slow to run a ready thread", UNIT_COUNT,
                   value_if(machine->late_runs, value_whole(machine->late_runs)));
    finding_figure(finding, "longest_delay_ns", "longest delay", UNIT_NS, value_whole(machine->longest_ns));
    finding_figure(finding, "caps", "capabilities", UNIT_COUNT, value_whole(caps->len));
    finding->advice =
        g_strconcat("Other processes were using the processors, or the program has more OS threads at work "
                    "than there are "
                    "processors. Measure again on a quiet machine, or ",
                    inquest->runtime == RUNTIME_GHC
                        ? "lower +RTS -N; +RTS -qg or -qn1 makes collections less sensitive to it."
                    : inquest->runtime == RUNTIME_OTHER ? "use fewer capabilities."
                                                        : "use fewer threads.",
                    NULL);
    inquest->explained |= 1 << ACTIVITY_RUNNABLE | 1 << ACTIVITY_GC;
}

static void release(void *state)
{
    struct machine *machine = state;
    g_free(machine->recent);
    series_release(&machine->one_cap);
    series_release(&machine->all_caps);
    series_release(&machine->in_pauses);
}

const struct rule machine_busy_rule = {
    .state_size = sizeof(struct machine),
    .start = start,
    .on_begin = on_begin,
    .kinds = ANALYSIS_KINDS(EVT_KIND_gc_end),
    .on_event = on_event,
    .on_delay = on_delay,
    .on_collection = on_collection,
    .conclude = conclude,
    .release = release,
};
