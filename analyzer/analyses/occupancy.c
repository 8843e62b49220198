/* Capabilities that had work within reach and did not do it: the scheduler's fault when the work lay in
 * another's queue, and the machine's when it lay in their own.
 *
 * Watchers see an event before it is applied. So each event notes the lanes that it may change, and the next
 * one takes stock of them.
 */
#include "analyses/properties.h"
#include "results/units.h"

static const struct metric_spec metrics[] = {
    { "sched.idle_while_queued_ns", UNIT_NS, WORSE_HIGHER, NULL,
      "Time for which some capability idled while threads waited in another's queue" },
    { "sched.idle_while_queued_share", UNIT_SHARE, WORSE_HIGHER, NULL,
      "The same, as a share of elapsed time" },
    { "machine.stall_share", UNIT_SHARE, WORSE_NEITHER, NULL,
      "Long delays in resuming a capability that had work, as a share of its busy time: a sign of a busy "
      "machine" },
    { NULL },
};

enum {
    /* Waking a processor takes tens of microseconds, and another process's time slice a few milliseconds. */
    STALL_NS = 500000,
    MAX_TOUCHED = 3
};

enum {
    IS_FREE = 1,    /* idle, with an empty queue */
    HAS_SPARE = 2,  /* has more threads than it can run */
    IS_STALLED = 4, /* has work or has finished collecting, but does not run */
    IS_RUNNING = 8
};

struct lane_standing {
    unsigned flags;
    uint64_t stalled_since_ns; /* on a clock that stands still while the world is stopped */
};

struct process_standing {
    uint32_t free;
    uint32_t spare;
    uint32_t running;
    bool is_stopped; /* in a pause, or waiting for a running thread to stop for one */
    bool is_wasting;
    uint64_t since_ns;   /* of is_stopped */
    uint64_t stopped_ns; /* up to since_ns */
    uint64_t wasting_since_ns;
};

struct occupancy {
    size_t lane_at;
    struct process_standing *processes;
    const struct lane *touched[MAX_TOUCHED];
    size_t touched_count;
    bool touched_all;
    guint lanes_seen;
    uint64_t touched_ns;
    uint64_t wasted_ns;
    uint64_t stalled_ns;
    struct {
        uint64_t begin_ns;
        uint64_t end_ns;
        const struct lane *idler;
        const struct lane *hoarder;
    } longest;
};

static void start(void *state, struct model *model, const void *options)
{
    (void)options;
    struct occupancy *occupancy = state;
    occupancy->lane_at = model_reserve_lane(model, sizeof(struct lane_standing));
    occupancy->processes = g_new0(struct process_standing, model->processes->len);
}

static struct lane_standing *standing_of(const struct occupancy *occupancy, const struct lane *lane)
{
    return MODEL_DATA(struct lane_standing, lane, occupancy->lane_at);
}

static inline unsigned flags_of(const struct lane *lane)
{
    if (lane->cap == EVT_NO_CAP)
        return 0;
    if (lane->state == LANE_RUNNING)
        return lane->queued > 0 ? IS_RUNNING | HAS_SPARE : IS_RUNNING;
    if (lane->state == LANE_IDLE)
        return lane->queued == 0 ? IS_FREE : lane->queued == 1 ? IS_STALLED : IS_STALLED | HAS_SPARE;
    return lane->state == LANE_GC ? IS_STALLED : 0;
}

static inline void review_lane(struct occupancy *occupancy, const struct lane *lane, unsigned flags)
{
    struct lane_standing *standing = standing_of(occupancy, lane);
    struct process_standing *process = &occupancy->processes[lane->process->index];
    unsigned gained = flags & ~standing->flags;
    unsigned lost = standing->flags & ~flags;
    standing->flags = flags;
    process->free += (uint32_t)(((gained & IS_FREE) != 0) - ((lost & IS_FREE) != 0));
    process->spare += (uint32_t)(((gained & HAS_SPARE) != 0) - ((lost & HAS_SPARE) != 0));
    process->running += (uint32_t)(((gained & IS_RUNNING) != 0) - ((lost & IS_RUNNING) != 0));
    uint64_t open_ns =
        (process->is_stopped ? process->since_ns : occupancy->touched_ns) - process->stopped_ns;
    if (G_UNLIKELY(open_ns - standing->stalled_since_ns >= STALL_NS) && (lost & IS_STALLED))
        occupancy->stalled_ns += open_ns - standing->stalled_since_ns;
    standing->stalled_since_ns = gained & IS_STALLED ? open_ns : standing->stalled_since_ns;
}

static const struct lane *find_lane(const struct occupancy *occupancy, const struct process *process,
                                    unsigned flag)
{
    for (struct lane *lane = process->newest_lane; lane; lane = lane->older)
        if (lane->cap != EVT_NO_CAP && standing_of(occupancy, lane)->flags & flag)
            return lane;
    return NULL;
}

/* Before the lanes are reviewed, while their flags still tell who was to blame. */
static void note_record(struct occupancy *occupancy, const struct process *process)
{
    const struct process_standing *standing = &occupancy->processes[process->index];
    occupancy->longest.begin_ns = standing->wasting_since_ns;
    occupancy->longest.end_ns = occupancy->touched_ns;
    occupancy->longest.idler = find_lane(occupancy, process, IS_FREE);
    occupancy->longest.hoarder = find_lane(occupancy, process, HAS_SPARE);
}

static inline void review_process(struct occupancy *occupancy, const struct process *process, bool is_last)
{
    struct process_standing *standing = &occupancy->processes[process->index];
    uint64_t now_ns = occupancy->touched_ns;
    bool is_collecting = process->phase == PHASE_REQUESTED || process->phase == PHASE_PAUSED;
    bool is_stopped = is_collecting && (process->phase == PHASE_PAUSED || standing->running > 0);
    if (G_UNLIKELY(is_stopped != standing->is_stopped)) {
        standing->stopped_ns += is_stopped ? 0 : now_ns - standing->since_ns;
        standing->since_ns = now_ns;
        standing->is_stopped = is_stopped;
    }
    bool is_wasting = standing->free > 0 && standing->spare > 0 && !is_collecting && !is_last;
    if (is_wasting == standing->is_wasting)
        return;
    occupancy->wasted_ns += is_wasting ? 0 : now_ns - standing->wasting_since_ns;
    standing->wasting_since_ns = now_ns;
    standing->is_wasting = is_wasting;
}

static inline void look_for_record(struct occupancy *occupancy, const struct process *process)
{
    const struct process_standing *standing = &occupancy->processes[process->index];
    if (G_UNLIKELY(standing->is_wasting && occupancy->touched_ns - standing->wasting_since_ns >
                                               occupancy->longest.end_ns - occupancy->longest.begin_ns))
        note_record(occupancy, process);
}

static void review_all(struct occupancy *occupancy, const struct process *process, bool is_last)
{
    look_for_record(occupancy, process);
    for (struct lane *lane = process->newest_lane; lane; lane = lane->older)
        if (lane->cap != EVT_NO_CAP)
            review_lane(occupancy, lane, is_last ? 0 : flags_of(lane));
    review_process(occupancy, process, is_last);
}

static inline void take_stock(struct occupancy *occupancy, const struct model *model)
{
    if (G_UNLIKELY(occupancy->touched_count == 0))
        return;
    const struct process *process = occupancy->touched[0]->process;
    if (G_UNLIKELY(occupancy->touched_all)) {
        review_all(occupancy, process, false);
        occupancy->touched_all = false;
        return;
    }
    look_for_record(occupancy, process);
    for (size_t i = 0; i < occupancy->touched_count; i++)
        review_lane(occupancy, occupancy->touched[i], flags_of(occupancy->touched[i]));
    for (; G_UNLIKELY(occupancy->lanes_seen < model->lanes->len); occupancy->lanes_seen++) {
        const struct lane *lane = model->lanes->pdata[occupancy->lanes_seen];
        review_lane(occupancy, lane, flags_of(lane));
    }
    review_process(occupancy, process, false);
}

static inline void touch(struct occupancy *occupancy, const struct lane *lane)
{
    if (lane && lane != occupancy->touched[0])
        occupancy->touched[occupancy->touched_count++] = lane;
}

static inline void touch_cap(struct occupancy *occupancy, uint64_t cap)
{
    touch(occupancy, model_find_lane(occupancy->touched[0]->process, cap));
}

static inline void touch_thread(struct occupancy *occupancy, const struct model *model, uint64_t id)
{
    const struct thread *thread = model_find_thread(model, id);
    touch(occupancy, thread ? thread->lane : NULL);
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct occupancy *occupancy = state;
    if (G_UNLIKELY(!model->in_window))
        return;
    take_stock(occupancy, model);
    const struct lane *lane = occupancy->touched[0] = model_lane_of(model, event);
    occupancy->touched_count = 1;
    occupancy->touched_ns = model->now_ns;
    switch (event->kind) {
    case EVT_KIND_thread_stop:
        if (G_LIKELY(lane->thread && lane->thread->id == event->field[0]))
            break;
        __attribute__((fallthrough));
    case EVT_KIND_thread_run:
        touch_thread(occupancy, model, event->field[0]);
        break;
    case EVT_KIND_thread_migrate:
        touch_thread(occupancy, model, event->field[0]);
        touch_cap(occupancy, EVLOG_FIELDS(event, thread_migrate)->to);
        break;
    case EVT_KIND_thread_wakeup:
        touch_cap(occupancy, EVLOG_FIELDS(event, thread_wakeup)->on);
        break;
    case EVT_KIND_thread_status:
        touch_cap(occupancy, EVLOG_FIELDS(event, thread_status)->on);
        break;
    case EVT_KIND_cap_create ... EVT_KIND_cap_enable:
        touch_cap(occupancy, EVLOG_FIELDS(event, cap_create)->capability);
        break;
    case EVT_KIND_trace_classes:
    case EVT_KIND_gap:
        occupancy->touched_all = true;
        break;
    default:
        break;
    }
}

static void on_begin(void *state, const struct model *model)
{
    struct occupancy *occupancy = state;
    occupancy->touched_ns = model->now_ns;
    for (guint i = 0; i < model->processes->len; i++)
        review_all(occupancy, model->processes->pdata[i], false);
}

static void report_longest(const struct occupancy *occupancy, const struct model *model, struct results *out)
{
    if (!occupancy->longest.idler || !occupancy->longest.hoarder)
        return;
    g_autofree char *idler = model_describe_lane(model, occupancy->longest.idler);
    g_autofree char *hoarder = model_describe_lane(model, occupancy->longest.hoarder);
    for (int i = 0; i < 2; i++)
        results_evidence(
            out, metrics[i].name,
            g_strdup_printf("work was not stolen or shared: %s idled while threads queued on %s, "
                            "longest from %s to %s",
                            idler, hoarder, units_moment(occupancy->longest.begin_ns).text,
                            units_moment(occupancy->longest.end_ns).text));
}

static void finish(void *state, const struct model *model, struct results *out)
{
    struct occupancy *occupancy = state;
    if (!(model->classes & EVT_CLASS_SCHED) || model->is_filtered)
        return;
    take_stock(occupancy, model);
    occupancy->touched_ns = model->end_ns;
    for (guint i = 0; i < model->processes->len; i++)
        review_all(occupancy, model->processes->pdata[i], true);
    uint64_t running_ns = model->totals.activity_ns[ACTIVITY_RUNNING];
    uint64_t elapsed_ns = (model->end_ns - model->begin_ns) * model->processes->len;
    results_metric(out, metrics, "sched.idle_while_queued_ns", value_whole(occupancy->wasted_ns));
    results_metric(out, metrics, "sched.idle_while_queued_share",
                   value_ratio(occupancy->wasted_ns, elapsed_ns));
    results_metric(out, metrics, "machine.stall_share",
                   value_ratio(occupancy->stalled_ns, occupancy->stalled_ns + running_ns));
    report_longest(occupancy, model, out);
}

static void release(void *state)
{
    g_free(((struct occupancy *)state)->processes);
}

const struct analysis occupancy_analysis = {
    .state_size = sizeof(struct occupancy),
    .metrics = metrics,
    .start = start,
    .on_begin = on_begin,
    .kinds = ANALYSIS_KINDS(EVT_KIND_thread_run, EVT_KIND_thread_stop, EVT_KIND_thread_create,
                            EVT_KIND_thread_runnable, EVT_KIND_thread_migrate, EVT_KIND_thread_wakeup,
                            EVT_KIND_thread_status, EVT_KIND_cap_create, EVT_KIND_cap_shutdown,
                            EVT_KIND_cap_disable, EVT_KIND_cap_enable, EVT_KIND_cap_idle, EVT_KIND_gc_begin,
                            EVT_KIND_gc_end, EVT_KIND_gc_request_seq, EVT_KIND_gc_request_par,
                            EVT_KIND_trace_classes, EVT_KIND_gap),
    .on_event = on_event,
    .on_context = on_event,
    .finish = finish,
    .release = release,
};
