#include "gate/invariants.h"

#include "results/units.h"
#include "words.h"

#include <inttypes.h>

enum {
    /* The model soon forgets a finished thread, so its id is kept here, in a cache of bitmaps. */
    ID_PAGES = 4096,
    PAGE_IDS = 4096,
    SKEW_NS = EVLOG_HOLD_BACK_NS
};

struct id_page {
    uint64_t number;
    uint64_t bits[PAGE_IDS / 64];
};

static const struct phase {
    uint8_t begin;
    uint8_t end;
    const char *what;
} phases[] = {
    { EVT_KIND_gc_begin, EVT_KIND_gc_end, "a collection" },
    { EVT_KIND_gc_mark_begin, EVT_KIND_gc_mark_end, "concurrent marking" },
    { EVT_KIND_gc_sync_begin, EVT_KIND_gc_sync_end, "a concurrent collector's pause" },
    { EVT_KIND_gc_sweep_begin, EVT_KIND_gc_sweep_end, "a concurrent sweep" },
    { EVT_KIND_heap_sample_begin, EVT_KIND_heap_sample_end, "a heap sample" },
    { EVT_KIND_inbox_begin, EVT_KIND_inbox_end, "work on the inbox" },
};

struct lane_facts {
    struct {
        bool is_open;
        bool was_seen;
        uint64_t since_ns;
    } phases[G_N_ELEMENTS(phases)];
    bool has_scheduled;
    struct evlog_fields_spark_counters counters;
};

struct thread_facts {
    uint64_t early_wakeup_until_ns; /* another capability woke it while it still seemed to run */
};

struct process_facts {
    uint64_t classes_changed_ns;
    int64_t sparks; /* created, less those that have met a fate */
    bool logs_spark_creation;
};

struct invariants {
    struct breaches *breaches;
    size_t lane_at;
    size_t thread_at;
    struct process_facts *processes;
    struct id_page *finished;
    bool is_cut_short; /* by the window or a crash, so what is still open proves nothing */
};

#define BREACH(state, model, NAME, note, thread, ...) \
    breaches_add((state)->breaches, model, (struct breach){ INVARIANT_##NAME, note }, thread, __VA_ARGS__)
#define SUSPECT(state, model, NAME, deadline, key, lane, thread, ...) \
    breaches_add((state)->breaches, model, \
                 (struct breach){ INVARIANT_##NAME, false, 0, deadline, key, lane }, thread, __VA_ARGS__)

static struct lane_facts *facts_of(const struct invariants *state, const struct lane *lane)
{
    return MODEL_DATA(struct lane_facts, lane, state->lane_at);
}

/* Whether every event since then has been read. */
static bool is_whole_since(const struct invariants *state, const struct process *process, uint64_t since_ns)
{
    return since_ns >= MAX(process->gap_until_ns, state->processes[process->index].classes_changed_ns);
}

static bool is_whole(const struct invariants *state, const struct process *process)
{
    return !process->mid_run && is_whole_since(state, process, 0);
}

/* The opening of a window restarts since_ns, so the state of such a thread may be older. */
static bool is_trusted(const struct invariants *state, const struct thread *thread)
{
    /* A restated state was read beside the running program, and may be a step out. */
    if (thread && thread->restated && thread->partial && thread->lane->process->mid_run)
        return false;
    return thread && thread->state != EVT_THREAD_UNKNOWN &&
           is_whole_since(state, thread->lane->process, thread->partial ? 0 : thread->since_ns);
}

static struct id_page *page_of(const struct invariants *state, uint64_t id)
{
    return &state->finished[(id / PAGE_IDS + (id >> EVLOG_PROCESS_SHIFT) * 61) % ID_PAGES];
}

static bool has_finished(const struct invariants *state, uint64_t id)
{
    const struct id_page *page = page_of(state, id);
    return page->number == id / PAGE_IDS && (page->bits[id % PAGE_IDS / 64] >> id % 64 & 1);
}

static void set_finished(struct invariants *state, uint64_t id, bool finished)
{
    struct id_page *page = page_of(state, id);
    if (page->number != id / PAGE_IDS)
        *page = (struct id_page){ .number = id / PAGE_IDS };
    uint64_t *word = &page->bits[id % PAGE_IDS / 64];
    *word = (*word & ~(UINT64_C(1) << id % 64)) | (uint64_t)finished << id % 64;
}

static void check_run_of_blocked(struct invariants *state, const struct model *model, const struct lane *lane,
                                 const struct thread *thread)
{
    uint64_t woken_until_ns =
        MODEL_DATA(struct thread_facts, thread, state->thread_at)->early_wakeup_until_ns;
    /* These waits are ended from outside the process. */
    if (thread->reason == EVT_STOP_FOREIGN || thread->reason == EVT_STOP_MESSAGE ||
        thread->since_ns < woken_until_ns)
        return;
    bool is_note = lane->process->is_ghc;
    breaches_add(state->breaches, model,
                 (struct breach){ INVARIANT_RUNNABLE, is_note, 0, is_note ? 0 : model->now_ns + SKEW_NS,
                                  thread->id, lane },
                 thread, "runs with no wake-up after it stopped (%s)", words_reason_phrase(thread->reason));
}

/* Before GHC logged requests or statistics, its collections' edges were only approximate. */
static bool pause_is_exact(const struct invariants *state, const struct model *model,
                           const struct process *process)
{
    /* Boehm's collector and Ruby's halt other threads unseen, and leave some running on purpose. */
    if (process->runtime == RUNTIME_OS_THREADS || process->runtime == RUNTIME_RUBY)
        return false;
    /* Reading may have begun after the request, and then what seems to lead may be a follower. */
    if (process->mid_run && !process->collection.requested)
        return false;
    return is_whole_since(state, process, process->collection.begin_ns) &&
           (!process->is_ghc || process->collection.requested || model->has_gc_stats);
}

static void check_run(struct invariants *state, const struct model *model, const struct lane *lane,
                      uint64_t id)
{
    const struct thread *thread = model_find_thread(model, id);
    const struct process *process = lane->process;
    const struct thread forgotten = { .id = id, .lane = (struct lane *)lane };
    facts_of(state, lane)->has_scheduled = true;
    if (G_UNLIKELY(lane->thread) && lane->thread != thread && is_trusted(state, lane->thread))
        BREACH(state, model, ONE_THREAD, false, lane->thread,
               "still runs on cap %u as thread %" PRIu64 " starts there", lane->cap,
               model_local_id(model, id));
    if (G_UNLIKELY(process->phase == PHASE_PAUSED) && pause_is_exact(state, model, process))
        SUSPECT(state, model, PAUSE, MAX(model->now_ns, 1), process->index, lane,
                thread ? thread : &forgotten, "runs on cap %u inside the pause that began at %s", lane->cap,
                units_moment(process->collection.begin_ns).text);
    if (G_LIKELY(thread && thread->state == EVT_THREAD_RUNNABLE))
        return;
    if (!is_trusted(state, thread)) {
        if (has_finished(state, id) && is_whole_since(state, process, 0))
            BREACH(state, model, FINISHED, false, &forgotten, "runs after it finished");
    } else if (thread->state == EVT_THREAD_FINISHED) {
        BREACH(state, model, FINISHED, false, thread, "runs after it finished");
    } else if (thread->state == EVT_THREAD_BLOCKED) {
        check_run_of_blocked(state, model, lane, thread);
    } else if (!thread->partial || thread->lane != lane) {
        BREACH(state, model, ONE_CAP, false, thread, "starts on cap %u while it runs on cap %u", lane->cap,
               thread->lane->cap);
    }
}

/* The capability that leads a collection may do so on its thread's behalf, and so may one that has joined it.
 */
static void check_ran_in_pause(struct invariants *state, const struct model *model, const struct lane *lane)
{
    const struct collection *pause = &lane->process->collection;
    if (lane->state == LANE_RUNNING && lane->since_ns < pause->begin_ns && model->now_ns > pause->begin_ns &&
        is_trusted(state, lane->thread) && pause_is_exact(state, model, lane->process))
        BREACH(state, model, PAUSE, false, lane->thread,
               "went on running on cap %u in the pause that began at %s", lane->cap,
               units_moment(pause->begin_ns).text);
}

static void check_stop(struct invariants *state, const struct model *model, const struct lane *lane,
                       const struct evlog_fields_thread_stop *stop)
{
    struct lane_facts *facts = facts_of(state, lane);
    if (G_UNLIKELY(stop->reason == EVT_STOP_FINISHED))
        set_finished(state, stop->thread, true);
    if (G_LIKELY(lane->thread && lane->thread->id == stop->thread)) {
        /* Without a request, the first capability to arrive starts the pause before the rest have stopped. */
        if (G_UNLIKELY(lane->process->phase == PHASE_PAUSED) && lane->process->collection.requested)
            check_ran_in_pause(state, model, lane);
        return;
    }
    const struct thread *thread = model_find_thread(model, stop->thread);
    const struct thread unknown = { .id = stop->thread, .lane = (struct lane *)lane };
    /* Tracing may have started while it ran. */
    bool is_first = !facts->has_scheduled && !is_trusted(state, thread);
    if (is_trusted(state, thread) || is_whole(state, lane->process))
        BREACH(state, model, STOP, is_first, thread ? thread : &unknown,
               "stops on cap %u, where it was not running", lane->cap);
    facts->has_scheduled = true;
}

static void check_wakeup(struct invariants *state, const struct model *model, const struct lane *lane,
                         uint64_t id)
{
    const struct thread *thread = model_find_thread(model, id);
    if (G_UNLIKELY(state->breaches->is_busy))
        breaches_excuse(state->breaches, INVARIANT_RUNNABLE, id, lane);
    if (thread && thread->state == EVT_THREAD_RUNNING && thread->lane != lane)
        MODEL_DATA(struct thread_facts, thread, state->thread_at)->early_wakeup_until_ns =
            model->now_ns + SKEW_NS;
}

static void check_create(struct invariants *state, const struct model *model, uint64_t id)
{
    const struct thread *thread = model_find_thread(model, id);
    if (is_trusted(state, thread) && thread->created && thread->state != EVT_THREAD_FINISHED)
        BREACH(state, model, CREATED, false, thread, "is created a second time");
    if (has_finished(state, id))
        set_finished(state, id, false);
}

static void check_pause_end(struct invariants *state, const struct model *model, const struct lane *lane)
{
    const struct process *process = lane->process;
    if (process->phase != PHASE_PAUSED || lane != process->collection.leader)
        return;
    breaches_excuse(state->breaches, INVARIANT_PAUSE, process->index, NULL);
    for (struct lane *other = process->newest_lane; other; other = other->older)
        if (other->cap != EVT_NO_CAP)
            check_ran_in_pause(state, model, other);
}

/* GHC pairs its collections, but repeats or omits the events of other phases. */
static bool is_loose(const struct lane *lane, size_t phase)
{
    return lane->process->is_ghc && phases[phase].begin != EVT_KIND_gc_begin;
}

static void check_phase(struct invariants *state, const struct model *model, const struct lane *lane,
                        unsigned kind)
{
    size_t i = 0;
    while (i < G_N_ELEMENTS(phases) && phases[i].begin != kind && phases[i].end != kind)
        i++;
    if (i == G_N_ELEMENTS(phases))
        return;
    __auto_type phase = &facts_of(state, lane)->phases[i];
    bool begins = kind == phases[i].begin;
    bool is_known = phase->was_seen ? is_whole_since(state, lane->process, phase->since_ns)
                                    : is_whole(state, lane->process);
    if (begins == phase->is_open && is_known)
        BREACH(state, model, PHASES, is_loose(lane, i), NULL, "%s %s", phases[i].what,
               begins ? "begins before the last one has ended" : "ends without having begun");
    phase->is_open = begins;
    phase->was_seen = true;
    phase->since_ns = model->now_ns;
}

static void check_spark(struct invariants *state, const struct model *model, const struct lane *lane,
                        int change)
{
    const struct process *process = lane->process;
    struct process_facts *facts = &state->processes[process->index];
    facts->sparks += change;
    facts->logs_spark_creation |= change > 0 || !process->is_ghc;
    if (change > 0 && facts->sparks == 0)
        breaches_excuse(state->breaches, INVARIANT_SPARKS, process->index, NULL);
    /* GHC logs a spark after it has put it where thieves can see it. */
    else if (change < 0 && facts->sparks == -1 && facts->logs_spark_creation && is_whole(state, process))
        SUSPECT(state, model, SPARKS, process->is_ghc ? UINT64_MAX : model->now_ns + SKEW_NS, process->index,
                lane, NULL, "more sparks have met a fate than were created");
}

static void check_counters(struct invariants *state, const struct model *model, const struct lane *lane,
                           const struct evlog_fields_spark_counters *now)
{
    struct lane_facts *facts = facts_of(state, lane);
    const struct evlog_fields_spark_counters *before = &facts->counters;
    if (now->created < before->created || now->dud < before->dud || now->overflowed < before->overflowed ||
        now->converted < before->converted || now->collected < before->collected ||
        now->fizzled < before->fizzled)
        BREACH(state, model, SPARKS, false, NULL, "a spark total of cap %u falls", lane->cap);
    facts->counters = *now;
}

static void examine(struct invariants *state, const struct model *model, const evlog_event *event)
{
    const struct lane *lane = model_lane_of(model, event);
    breaches_see(state->breaches, event);
    switch (event->kind) {
    case EVT_KIND_thread_run:
        check_run(state, model, lane, event->field[0]);
        break;
    case EVT_KIND_thread_stop:
        check_stop(state, model, lane, EVLOG_FIELDS(event, thread_stop));
        break;
    case EVT_KIND_thread_wakeup:
    case EVT_KIND_thread_runnable:
        check_wakeup(state, model, lane, event->field[0]);
        break;
    case EVT_KIND_thread_create:
        check_create(state, model, event->field[0]);
        break;
    case EVT_KIND_spark_create:
        check_spark(state, model, lane, 1);
        break;
    case EVT_KIND_spark_run ... EVT_KIND_spark_fizzle:
    case EVT_KIND_spark_collect:
        check_spark(state, model, lane, -1);
        break;
    case EVT_KIND_spark_counters:
        check_counters(state, model, lane, EVLOG_FIELDS(event, spark_counters));
        break;
    case EVT_KIND_trace_classes:
        state->processes[lane->process->index].classes_changed_ns = model->now_ns + 1;
        break;
    case EVT_KIND_gc_end:
        check_pause_end(state, model, lane);
        __attribute__((fallthrough));
    case EVT_KIND_gc_begin:
    case EVT_KIND_gc_mark_begin ... EVT_KIND_heap_sample_end:
    case EVT_KIND_inbox_begin ... EVT_KIND_inbox_end:
        check_phase(state, model, lane, event->kind);
        break;
    default:
        break;
    }
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    ((struct invariants *)state)->breaches->is_muted = false;
    examine(state, model, event);
}

static void on_context(void *state, const struct model *model, const evlog_event *event)
{
    ((struct invariants *)state)->breaches->is_muted = true;
    if (!(event->flags & EVLOG_NOT_EVENT))
        examine(state, model, event);
}

static void on_span(void *pointer, const struct model *model, const struct span *span)
{
    struct invariants *state = pointer;
    const struct thread *thread = span->thread;
    const struct process *process = thread->lane->process;

    if (G_LIKELY(!span->never_began && !span->cut_end))
        return;
    if (span->never_began && is_whole(state, process))
        BREACH(state, model, SPANS, process->is_ghc, thread, "ends span '%s', which had not begun",
               span->name->text.data);
    /* A program may exit while its other threads wait inside spans. */
    else if (span->cut_end && is_whole_since(state, process, span->cut_begin ? 0 : span->begin_ns) &&
             !state->is_cut_short && !(span->cut_begin && process->mid_run))
        BREACH(state, model, SPANS, process->is_ghc || thread->state == EVT_THREAD_BLOCKED, thread,
               "never ends span '%s', which began at %s", span->name->text.data,
               units_moment(span->begin_ns).text);
}

static void check_spark_totals(struct invariants *state, const struct model *model,
                               const struct process *process)
{
    uint64_t created = 0;
    uint64_t accounted = 0;
    bool overflowed = false;
    for (guint key = 0; key < process->lanes->len; key++) {
        if (!process->lanes->pdata[key])
            continue;
        const struct evlog_fields_spark_counters *last =
            &facts_of(state, process->lanes->pdata[key])->counters;
        created += last->created;
        accounted += last->converted + last->collected + last->fizzled + last->remaining;
        overflowed |= last->overflowed > 0;
    }
    if (created != accounted && is_whole(state, process))
        BREACH(
            state, model, SPARKS, process->is_ghc && overflowed, NULL,
            "the last counters have %s sparks created, but %s converted, collected, fizzled or remaining%s",
            units_count(created).text, units_count(accounted).text,
            overflowed ? ", after a pool overflowed" : "");
}

static void on_end(void *pointer, const struct model *model, struct results *out)
{
    (void)out;
    struct invariants *state = pointer;
    struct evlog_outcome outcome = evlog_outcome(model->reader);
    state->is_cut_short = !model->reached_log_end || !outcome.complete || outcome.continues;
    state->breaches->is_muted = false;
    if (state->is_cut_short || model->selection.threads)
        return;
    for (guint i = 0; i < model->lanes->len; i++) {
        const struct lane *lane = model->lanes->pdata[i];
        for (size_t k = 0; lane->selected && k < G_N_ELEMENTS(phases); k++) {
            __auto_type phase = &facts_of(state, lane)->phases[k];
            if (phase->is_open && is_whole_since(state, lane->process, phase->since_ns))
                BREACH(state, model, PHASES, is_loose(lane, k), NULL,
                       "the log ends inside %s that began at %s", phases[k].what,
                       units_moment(phase->since_ns).text);
        }
    }
    for (guint i = 0; !model->selection.caps && i < model->processes->len; i++)
        check_spark_totals(state, model, model->processes->pdata[i]);
}

static void start(void *pointer, struct model *model, const void *options)
{
    struct invariants *state = pointer;
    state->breaches = (struct breaches *)options;
    state->lane_at = model_reserve_lane(model, sizeof(struct lane_facts));
    state->thread_at = model_reserve_thread(model, sizeof(struct thread_facts));
    state->processes = g_new0(struct process_facts, model->processes->len);
    state->finished = g_new0(struct id_page, ID_PAGES);
}

static void release(void *state)
{
    g_free(((struct invariants *)state)->processes);
    g_free(((struct invariants *)state)->finished);
}

const struct analysis invariants_analysis = {
    .state_size = sizeof(struct invariants),
    .start = start,
    .kinds = ANALYSIS_ALL_KINDS,
    .on_event = on_event,
    .on_context = on_context,
    .on_span = on_span,
    .on_end = on_end,
    .release = release,
};
