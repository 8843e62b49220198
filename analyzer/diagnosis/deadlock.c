/* Threads wait for ever. A log shows that in one of three ways:
 *
 * - at its end, waits for locks or threads form a cycle;
 * - at its end, every thread is waiting for another;
 * - GHC's collector finds blocked threads that nothing can wake, and they run with no wake-up.
 */
#include "diagnosis/rule.h"
#include "words.h"

#include <inttypes.h>

/* A holder may have changed unseen, so while other threads run, only a cycle that has lasted counts. */
#define LASTING_NS (100 * MS)
/* A wait on a condition may have a time limit that the log does not show. */
#define LONG_SILENCE_NS (1000 * MS)
#define SOON_NS (50 * MS)

#define FOR_THREADS \
    (REASON(LOCK) | REASON(CHANNEL) | REASON(JOIN) | REASON(CONDITION) | REASON(MESSAGE) | REASON(BLACK_HOLE))
#define COLLECTABLE (REASON(MVAR) | REASON(MVAR_READ) | REASON(STM) | REASON(BLACK_HOLE))

enum {
    WAITS_SHOWN = 64
};

enum proof {
    PROOF_NONE,
    PROOF_CYCLE,
    PROOF_SILENCE,
    PROOF_COLLECTOR
};

struct waiter {
    struct suspect thread;
    uint8_t reason;
    uint64_t object;
    uint64_t site;
    struct suspect holder;
};

/* The last time that a lock was given to a thread that had waited for it. */
struct grant {
    uint64_t object;
    uint64_t thread;
    uint64_t time_ns;
};

struct deadlock {
    struct grant grants[LOCK_SLOTS];
    enum proof proof;
    struct waiter waiters[WAITS_SHOWN];
    uint64_t count;
    uint64_t from_ns; /* when the last of them blocked */
    uint64_t to_ns;
    uint64_t cycles;
    uint64_t eldest_finished_ns; /* the earliest birth among finished threads */
    bool has_eldest;             /* the oldest thread that waits is among them */
    bool has_first;              /* so is one that is older than every thread that has finished */
    uint64_t eldest_id;
    size_t mark_at; /* in each thread: the search for a cycle that reached it */
};

static void start(void *state, struct model *model)
{
    struct deadlock *rule = state;
    rule->eldest_finished_ns = UINT64_MAX;
    rule->mark_at = model_reserve_annex(model, sizeof(uint64_t));
}

static void on_thread_finish(void *state, const struct model *model, const struct thread *thread)
{
    (void)model;
    struct deadlock *rule = state;
    rule->eldest_finished_ns = MIN(rule->eldest_finished_ns, thread->born_ns);
}

static void add_waiter(struct deadlock *rule, const struct thread *thread, const struct thread *holder)
{
    if (rule->count < WAITS_SHOWN)
        rule->waiters[rule->count] =
            (struct waiter){ { 0, thread->id, thread->label },
                             thread->reason,
                             thread->object,
                             thread->site,
                             { 0, holder ? holder->id : 0, holder ? holder->label : NULL } };
    rule->count++;
    rule->from_ns = MAX(rule->from_ns, thread->since_ns);
}

static bool waits_for(const struct thread *thread, unsigned reasons)
{
    return thread && thread->state == EVT_THREAD_BLOCKED && (reasons >> thread->reason & 1);
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = (*(struct thread *const *)left)->id;
    uint64_t b = (*(struct thread *const *)right)->id;
    return (a > b) - (a < b);
}

static GPtrArray *find_waiting(const struct model *model, unsigned reasons)
{
    GPtrArray *waiting = g_ptr_array_new();
    MODEL_EACH_THREAD (thread, model)
        if (waits_for(thread, reasons))
            g_ptr_array_add(waiting, (void *)thread);
    return waiting;
}

/* A thread that is killed also runs with no wake-up, but then its killer has run since the collection. One
 * that was abandoned does too, but then the rest of the program is at work. */
static bool follows_collection(const struct model *model, const struct process *process)
{
    const struct collection *collection = &process->collection;
    if (process->phase != PHASE_ENDED || !collection->has_live ||
        model->now_ns > collection->end_ns + SOON_NS)
        return false;
    for (guint key = 1; key < process->lanes->len; key++) {
        const struct lane *lane = process->lanes->pdata[key];
        if (lane && (lane->thread || lane->queued > 0 ||
                     (lane->last_stop_ns > collection->end_ns &&
                      !waits_for(model_find_thread(model, lane->last_thread), REASON(FOREIGN)))))
            return false;
    }
    return true;
}

/* One thread left waiting on a channel that nobody uses is no deadlock, nor are several as the program exits.
 */
static bool is_proved(const struct deadlock *rule)
{
    if (rule->proof != PROOF_COLLECTOR)
        return rule->proof != PROOF_NONE;
    return rule->has_first ||
           ((rule->has_eldest || rule->count > 1) && rule->to_ns >= rule->from_ns + SOON_NS);
}

static void on_wakeup(void *state, const struct model *model, const struct thread *thread,
                      const struct interval *wait)
{
    (void)model;
    ((struct deadlock *)state)->grants[lock_slot(thread->object)] =
        (struct grant){ thread->object, thread->id, wait->end_ns };
}

static void on_unwoken(void *state, const struct model *model, const struct thread *thread,
                       const struct interval *wait)
{
    struct deadlock *rule = state;
    const struct process *process = thread->lane->process;
    if (thread->reason == EVT_STOP_LOCK)
        on_wakeup(state, model, thread, wait);
    if (!process->is_ghc || !waits_for(thread, COLLECTABLE) || wait->begin_ns < process->gap_until_ns)
        return;
    bool joins = rule->proof == PROOF_COLLECTOR && wait->begin_ns < rule->to_ns &&
                 wait->end_ns < rule->to_ns + SOON_NS;
    if (!joins) {
        if (is_proved(rule) || wait->begin_ns > process->collection.begin_ns ||
            !follows_collection(model, process))
            return;
        rule->proof = PROOF_COLLECTOR;
        rule->count = rule->from_ns = 0;
        rule->has_eldest = false;
        rule->to_ns = process->collection.end_ns;
        rule->eldest_id = thread->id;
        g_autoptr(GPtrArray) waiting = find_waiting(model, COLLECTABLE | REASON(SLEEP));
        for (guint i = 0; i < waiting->len; i++)
            rule->eldest_id = MIN(rule->eldest_id, ((const struct thread *)waiting->pdata[i])->id);
    }
    add_waiter(rule, thread, thread->holder ? model_find_thread(model, thread->holder) : NULL);
    rule->has_eldest |= thread->id == rule->eldest_id;
    rule->has_first |=
        thread->id == rule->eldest_id && thread->created && thread->born_ns < rule->eldest_finished_ns;
}

/* A lock may have been handed on since a wait began. The waiter that came last knows best who holds it. */
static GHashTable *find_latest_waiters(const GPtrArray *waiting)
{
    GHashTable *latest = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < waiting->len; i++) {
        const struct thread *thread = waiting->pdata[i];
        if (thread->reason != EVT_STOP_LOCK || !thread->object || !thread->holder)
            continue;
        const struct thread *rival = g_hash_table_lookup(latest, GSIZE_TO_POINTER(thread->object));
        if (!rival || rival->since_ns <= thread->since_ns)
            g_hash_table_insert(latest, GSIZE_TO_POINTER(thread->object), (void *)thread);
    }
    return latest;
}

static const struct thread *holder_of(const struct deadlock *rule, const struct model *model,
                                      GHashTable *latest, const struct thread *thread)
{
    const struct thread *witness = thread->reason == EVT_STOP_LOCK
                                       ? g_hash_table_lookup(latest, GSIZE_TO_POINTER(thread->object))
                                       : NULL;
    witness = witness ? witness : thread;
    const struct grant *grant = &rule->grants[lock_slot(thread->object)];
    bool was_handed_on =
        thread->reason == EVT_STOP_LOCK && thread->object && grant->object == thread->object &&
        (grant->time_ns > witness->since_ns || !witness->holder) && grant->thread != thread->id;
    uint64_t id = was_handed_on ? grant->thread : witness->holder;
    return id ? model_find_thread(model, id) : NULL;
}

static void take_cycle(struct deadlock *rule, const struct model *model, GHashTable *latest,
                       const struct thread *first, bool is_silent)
{
    const struct thread *thread = first;
    uint64_t closed_ns = 0;
    bool is_selected = false;
    do {
        closed_ns = MAX(closed_ns, thread->since_ns);
        is_selected |= thread->selected;
        /* Its wake-up may be among the events that were lost. */
        if (thread->since_ns < thread->lane->process->gap_until_ns)
            return;
        thread = holder_of(rule, model, latest, thread);
    } while (thread != first);
    if (!is_selected || (!is_silent && model->now_ns < closed_ns + LASTING_NS) || rule->cycles++ > 0)
        return;
    rule->proof = PROOF_CYCLE;
    rule->count = rule->from_ns = 0;
    do {
        const struct thread *holder = holder_of(rule, model, latest, thread);
        add_waiter(rule, thread, holder);
        thread = holder;
    } while (thread != first);
}

static void find_cycles(struct deadlock *rule, const struct model *model, const GPtrArray *waiting,
                        GHashTable *latest, bool is_silent)
{
    for (guint search = 1; search <= waiting->len; search++) {
        const struct thread *thread = waiting->pdata[search - 1];
        while (waits_for(thread, FOR_THREADS) && *MODEL_PEEK(uint64_t, model, thread, rule->mark_at) == 0) {
            *MODEL_ANNEX(uint64_t, model, thread, rule->mark_at) = search;
            thread = holder_of(rule, model, latest, thread);
        }
        if (thread && *MODEL_PEEK(uint64_t, model, thread, rule->mark_at) == search)
            take_cycle(rule, model, latest, thread, is_silent);
    }
}

/* Workers that are left waiting when the first thread finishes are a normal end. */
static bool hangs(const struct deadlock *rule, const struct model *model, const GPtrArray *waiting)
{
    uint64_t eldest_ns = UINT64_MAX;
    uint64_t last_ns = 0;
    bool may_time_out = false;
    for (guint i = 0; i < waiting->len; i++) {
        const struct thread *thread = waiting->pdata[i];
        if (thread->lane->process->mid_run || thread->lane->process->is_ghc)
            return false;
        eldest_ns = MIN(eldest_ns, thread->born_ns);
        last_ns = MAX(last_ns, thread->since_ns);
        may_time_out |= waits_for(thread, REASON(CONDITION) | REASON(MESSAGE)) ||
                        thread->lane->process->runtime == RUNTIME_RUBY;
    }
    struct evlog_outcome outcome = evlog_outcome(model->reader);
    for (size_t i = 0; i < outcome.problem_count; i++)
        if (outcome.problems[i].kind == EVLOG_TRUNCATED)
            return false;
    return model->reached_log_end && !model->has_loss && eldest_ns < rule->eldest_finished_ns &&
           (!may_time_out || model->now_ns >= last_ns + LONG_SILENCE_NS);
}

static void on_end(void *state, const struct model *model)
{
    struct deadlock *rule = state;
    if (is_proved(rule))
        return;
    bool is_all = true;
    /* Of a million waiting threads, few wait for a thread that the log can name. */
    g_autoptr(GPtrArray) held_up = g_ptr_array_new();
    MODEL_EACH_THREAD (thread, model) {
        if (!waits_for(thread, FOR_THREADS))
            is_all &= thread->state == EVT_THREAD_FINISHED;
        else if (thread->holder || thread->reason == EVT_STOP_LOCK)
            g_ptr_array_add(held_up, (void *)thread);
    }
    g_ptr_array_sort(held_up, compare_ids);
    g_autoptr(GHashTable) latest = find_latest_waiters(held_up);
    find_cycles(rule, model, held_up, latest, is_all);
    g_autoptr(GPtrArray) waiting =
        rule->proof != PROOF_CYCLE && is_all ? find_waiting(model, FOR_THREADS) : NULL;
    if (waiting && hangs(rule, model, waiting)) {
        g_ptr_array_sort(waiting, compare_ids);
        rule->proof = PROOF_SILENCE;
        rule->count = rule->from_ns = 0;
        for (guint i = 0; i < waiting->len; i++)
            add_waiter(rule, waiting->pdata[i], holder_of(rule, model, latest, waiting->pdata[i]));
    }
    rule->to_ns = rule->proof == PROOF_COLLECTOR ? rule->to_ns : model->now_ns;
}

/* Several threads or locks may bear one label, and a cycle must tell them apart. */
static char *name_thread(const struct deadlock *rule, const struct model *model, const struct suspect *thread)
{
    g_autofree char *name = model_describe_thread(model, thread->id, thread->label);
    for (size_t i = 0; thread->label && i < MIN(rule->count, WAITS_SHOWN); i++)
        if (rule->waiters[i].thread.label == thread->label && rule->waiters[i].thread.id != thread->id)
            return g_strdup_printf("%s (thread %" PRIu64 ")", name, model_local_id(model, thread->id));
    return g_steal_pointer(&name);
}

static char *name_object(const struct deadlock *rule, const struct model *model, uint64_t object)
{
    g_autofree char *name = model_describe_object(model, object);
    const struct name *label = model_object_label(model, object);
    for (size_t i = 0; label && i < MIN(rule->count, WAITS_SHOWN); i++)
        if (rule->waiters[i].object != object && model_object_label(model, rule->waiters[i].object) == label)
            return g_strdup_printf("%s (%#" PRIx64 ")", name, model_local_id(model, object));
    return g_steal_pointer(&name);
}

static void list_waits(const struct deadlock *rule, const struct model *model, struct finding *finding)
{
    for (const struct waiter *each = rule->waiters; each < rule->waiters + MIN(rule->count, WAITS_SHOWN);
         each++) {
        struct stuck wait = { .thread = name_thread(rule, model, &each->thread),
                              .reason = words_reason(each->reason),
                              .object = each->object && each->reason != EVT_STOP_JOIN
                                            ? name_object(rule, model, each->object)
                                            : NULL,
                              .holder = each->holder.id ? name_thread(rule, model, &each->holder) : NULL,
                              .site = each->site ? g_strdup(model_symbol_name(model, each->site)->text.data)
                                                 : NULL };
        g_array_append_val(finding->waits, wait);
        g_ptr_array_add(finding->threads, model_describe_thread(model, each->thread.id, each->thread.label));
        if (wait.object &&
            !g_ptr_array_find_with_equal_func(finding->objects, wait.object, g_str_equal, NULL))
            g_ptr_array_add(finding->objects, g_strdup(wait.object));
    }
    finding->more_threads = rule->count - finding->threads->len;
}

static void conclude(void *state, struct inquest *inquest)
{
    const struct deadlock *rule = state;
    if (!is_proved(rule))
        return;
    struct finding *finding = finding_add(inquest, "deadlock", NULL);
    finding->lost_ns = rule->to_ns - MIN(rule->to_ns, rule->from_ns);
    finding->is_cycle = rule->proof == PROOF_CYCLE;
    finding->command = "threads";
    finding_frame(finding, inquest->model, MIN(rule->from_ns, rule->to_ns - MIN(rule->to_ns, US)),
                  rule->to_ns);
    list_waits(rule, inquest->model, finding);
    struct amount count = units_count(rule->count);
    struct amount since = units_moment(rule->from_ns / US * US);
    if (rule->proof == PROOF_COLLECTOR)
        finding->sentence = g_strdup_printf(
            "From %s on, %s thread%s blocked with nothing left that could wake %s. The collector "
            "noticed, and ended the wait with an exception.",
            since.text, count.text, rule->count == 1 ? " was" : "s were", rule->count == 1 ? "it" : "them");
    else if (rule->proof == PROOF_SILENCE)
        finding->sentence = g_strdup_printf(
            "From %s on, every thread was blocked, with none left to wake the others.", since.text);
    else if (rule->count == 1)
        finding->sentence =
            g_strdup_printf("From %s on, a thread waited for what it holds itself.", since.text);
    else
        finding->sentence = g_strdup_printf("From %s on, %s threads waited for each other in a cycle.",
                                            since.text, count.text);
    finding_figure(finding, "threads", "threads stuck", UNIT_COUNT, value_whole(rule->count));
    finding_figure(finding, "stuck_ns", "stuck for", UNIT_NS, value_whole(finding->lost_ns));
    finding_figure(finding, "cycles", "separate cycles", UNIT_COUNT,
                   value_if(rule->cycles > 1, value_whole(rule->cycles)));
    finding->advice =
        g_strdup(rule->proof == PROOF_CYCLE
                     ? "Take locks in one order everywhere, and release a lock before waiting for "
                       "another lock or thread."
                 : rule->proof == PROOF_COLLECTOR
                     ? "Take MVars in one order everywhere, use withMVar so that an exception puts them "
                       "back, or use STM. "
                       "GHC does not log which MVar a thread waits on, so the cycle itself cannot be shown."
                     : "Find which thread should have sent, signalled or unlocked, and why it finished or "
                       "blocked first.");
    inquest->explained |= 1 << ACTIVITY_BLOCKED;
}

const struct rule deadlock_rule = {
    .state_size = sizeof(struct deadlock),
    .start = start,
    .reasons = REASON(LOCK),
    .on_wakeup = on_wakeup,
    .on_unwoken = on_unwoken,
    .on_thread_finish = on_thread_finish,
    .on_end = on_end,
    .conclude = conclude,
};
