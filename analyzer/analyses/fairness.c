/* Whether every thread got its turn. */
#include "analyses/properties.h"
#include "results/units.h"
#include "words.h"

static const struct metric_spec metrics[] = {
    { "sched.starvation.max_ns", UNIT_NS, WORSE_HIGHER, NULL,
      "The longest that a runnable thread went without running, less GC pauses, even if it never ran" },
    { "sched.fairness", UNIT_SHARE, WORSE_LOWER, NULL,
      "How evenly threads of one label were served (Jain's index), for the least fair label" },
    { "sched.left_runnable", UNIT_COUNT, WORSE_HIGHER, NULL, "Threads still runnable at the end" },
    { "sched.left_blocked", UNIT_COUNT, WORSE_HIGHER, NULL,
      "Threads still blocked at the end, sleep, I/O and foreign calls aside" },
    { NULL },
};

enum {
    /* A label whose threads wanted a capability for less than this part of the run is not judged. */
    MINOR_PART = 100
};

struct witness {
    uint64_t id;
    const struct name *label;
};

/* A thread's demand is its time running or runnable, and its service the share of that in which it ran. */
struct family {
    uint64_t threads;
    double running_ns;
    double demand_ns;
    double squares; /* of service, weighted by demand */
    struct served {
        struct witness thread;
        double running_ns;
        double demand_ns;
    } most_waiting, most_running;
};

struct fairness {
    GHashTable *families; /* by name */
    GHashTable *family_of_label;
    struct {
        struct witness thread;
        const struct lane *lane;
        struct interval interval;
        uint64_t length_ns;
    } starved;
    uint64_t left[EVT_THREAD_LIMIT]; /* threads in each state at the end */
};

static void start(void *state, struct model *model, const void *options)
{
    (void)model, (void)options;
    struct fairness *fairness = state;
    fairness->families = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    fairness->family_of_label = g_hash_table_new(NULL, NULL);
}

static void on_runnable(void *state, const struct model *model, const struct thread *thread,
                        const struct interval *interval)
{
    (void)model;
    struct fairness *fairness = state;
    uint64_t length_ns = interval->end_ns - interval->begin_ns - interval->gc_ns;
    if (length_ns > fairness->starved.length_ns && interval->begin_ns >= thread->lane->process->gap_until_ns)
        fairness->starved = (__typeof__(fairness->starved)){
            { thread->id, thread->label }, thread->lane, *interval, length_ns
        };
}

/* "worker-1" and "worker-2" are of one family, and so is whatever a filter selects. */
static struct family *family_of(struct fairness *fairness, const struct model *model,
                                const struct name *label)
{
    struct family *family = g_hash_table_lookup(fairness->family_of_label, label);
    if (family)
        return family;
    size_t size = model->selection.threads ? 0 : strlen(label->text.data);
    size_t stem = size;
    while (stem > 0 && g_ascii_isdigit(label->text.data[stem - 1]))
        stem--;
    g_autofree char *name =
        g_strdup_printf("%.*s%s", (int)stem, size ? label->text.data : "", stem < size ? "*" : "");
    if (!(family = g_hash_table_lookup(fairness->families, name)))
        g_hash_table_insert(fairness->families, g_steal_pointer(&name), family = g_new0(struct family, 1));
    g_hash_table_insert(fairness->family_of_label, (void *)label, family);
    return family;
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    struct fairness *fairness = state;
    if (!model->in_window || !thread->id || !thread->selected)
        return;
    if (thread->label && thread->id == fairness->starved.thread.id)
        fairness->starved.thread.label = thread->label;
    double running_ns = (double)thread->activity_ns[ACTIVITY_RUNNING];
    struct served served = { { thread->id, thread->label },
                             running_ns,
                             running_ns + (double)thread->activity_ns[ACTIVITY_RUNNABLE] };
    if (served.demand_ns == 0 || (!thread->label && !model->selection.threads))
        return;
    struct family *family = family_of(fairness, model, thread->label);
    family->threads++;
    family->running_ns += running_ns;
    family->demand_ns += served.demand_ns;
    family->squares += running_ns * running_ns / served.demand_ns;
    if (served.demand_ns - running_ns >= family->most_waiting.demand_ns - family->most_waiting.running_ns)
        family->most_waiting = served;
    if (running_ns * family->most_running.demand_ns >= family->most_running.running_ns * served.demand_ns)
        family->most_running = served;
}

/* One that waits to join another is a consequence, so any other makes a better example. */
static bool is_better_example(const struct thread *thread, const struct thread *than)
{
    if ((thread->reason == EVT_STOP_JOIN) != (than->reason == EVT_STOP_JOIN))
        return than->reason == EVT_STOP_JOIN;
    return thread->since_ns != than->since_ns ? thread->since_ns < than->since_ns : thread->id < than->id;
}

static char *describe(const struct model *model, struct witness thread)
{
    g_autofree char *who = model_describe_thread(model, thread.id, NULL);
    return thread.label ? g_strdup_printf("%s (%s)", who, thread.label->text.data) : g_steal_pointer(&who);
}

static char *explain_blocked(const struct model *model, const struct thread *thread)
{
    g_autofree char *who = describe(model, (struct witness){ thread->id, thread->label });
    g_autofree char *object = thread->object ? model_describe_object(model, thread->object) : NULL;
    return g_strdup_printf("%s got no wake-up after it stopped at %s (%s%s%s)", who,
                           units_moment(thread->since_ns).text, words_reason_phrase(thread->reason),
                           object ? ": " : "", object ? object : "");
}

static char *explain_runnable(const struct model *model, const struct thread *thread)
{
    g_autofree char *who = describe(model, (struct witness){ thread->id, thread->label });
    g_autofree char *where = model_describe_lane(model, thread->lane);
    return g_strdup_printf(
        "%s %s on %s at %s and never ran%s", who, thread->woken ? "was woken" : "became runnable", where,
        units_moment(thread->since_ns).text, thread->woken ? ", as after a lost wake-up" : "");
}

static void on_end(void *state, const struct model *model, struct results *out)
{
    struct fairness *fairness = state;
    const struct thread *examples[EVT_THREAD_LIMIT] = { NULL };
    MODEL_EACH_THREAD (thread, model) {
        if (!thread->selected || !thread->lane->selected || model_waits_for_outside(thread))
            continue;
        fairness->left[thread->state]++;
        if (!examples[thread->state] || is_better_example(thread, examples[thread->state]))
            examples[thread->state] = thread;
    }
    if (examples[EVT_THREAD_BLOCKED])
        results_evidence(out, "sched.left_blocked", explain_blocked(model, examples[EVT_THREAD_BLOCKED]));
    if (examples[EVT_THREAD_RUNNABLE])
        results_evidence(out, "sched.left_runnable", explain_runnable(model, examples[EVT_THREAD_RUNNABLE]));
}

static void report_starvation(const struct fairness *fairness, const struct model *model, struct results *out)
{
    results_metric(out, metrics, "sched.starvation.max_ns", value_whole(fairness->starved.length_ns));
    if (fairness->starved.length_ns == 0)
        return;
    const struct interval *wait = &fairness->starved.interval;
    g_autofree char *who = describe(model, fairness->starved.thread);
    g_autofree char *where = model_describe_lane(model, fairness->starved.lane);
    results_evidence(out, "sched.starvation.max_ns",
                     g_strdup_printf("%s starved in the queue of %s from %s to %s%s", who, where,
                                     units_moment(wait->begin_ns).text, units_moment(wait->end_ns).text,
                                     wait->next == EVT_THREAD_RUNNABLE ? ", and still had not run" : ""));
}

static double jain_index(const struct family *family)
{
    return family->squares > 0
               ? MIN(1, family->running_ns * family->running_ns / family->demand_ns / family->squares)
               : 1;
}

static void report_fairness(const struct fairness *fairness, const struct model *model, struct results *out)
{
    const struct family *worst = NULL;
    double least_ns = model->selection.threads ? 0 : (double)(model->end_ns - model->begin_ns) / MINOR_PART;
    GHashTableIter each;
    void *value = NULL;
    for (g_hash_table_iter_init(&each, fairness->families); g_hash_table_iter_next(&each, NULL, &value);) {
        const struct family *family = value;
        if (family->threads > 1 && family->demand_ns >= least_ns &&
            (!worst || jain_index(family) < jain_index(worst)))
            worst = family;
    }
    if (!worst)
        return;
    results_metric(out, metrics, "sched.fairness", value_real(jain_index(worst)));
    const struct served *best = &worst->most_running;
    const struct served *starved = &worst->most_waiting;
    g_autofree char *winner = describe(model, best->thread);
    g_autofree char *loser = describe(model, starved->thread);
    results_evidence(
        out, "sched.fairness",
        g_strdup_printf("unfair turns: %s ran for %s of the time that it could have, and %s for %s", winner,
                        units_share(best->running_ns / best->demand_ns).text, loser,
                        units_share(starved->running_ns / starved->demand_ns).text));
}

static void finish(void *state, const struct model *model, struct results *out)
{
    if (!(model->classes & EVT_CLASS_SCHED))
        return;
    report_starvation(state, model, out);
    report_fairness(state, model, out);
    const uint64_t *left = ((const struct fairness *)state)->left;
    results_metric(out, metrics, "sched.left_runnable", value_whole(left[EVT_THREAD_RUNNABLE]));
    results_metric(out, metrics, "sched.left_blocked", value_whole(left[EVT_THREAD_BLOCKED]));
}

static void release(void *state)
{
    g_hash_table_unref(((struct fairness *)state)->families);
    g_hash_table_unref(((struct fairness *)state)->family_of_label);
}

const struct analysis fairness_analysis = {
    .state_size = sizeof(struct fairness),
    .metrics = metrics,
    .start = start,
    .states = 1 << EVT_THREAD_RUNNABLE,
    .on_interval = on_runnable,
    .on_thread_end = on_thread_end,
    .on_end = on_end,
    .finish = finish,
    .release = release,
};
