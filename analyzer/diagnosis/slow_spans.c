/* A few instances of a span take far longer than the typical one. */
#include "diagnosis/rule.h"

#define SHARE 0.1
#define LEAST_EXCESS_NS (1 * MS)
#define NOTICEABLE_NS (50 * MS) /* such an outlier matters, however long the run */

enum {
    MAX_NAMES = 2048,
    MAX_FINDINGS = 3,
    LEAST_INSTANCES = 5,
    SLOW_FACTOR = 5,
    FIRST_OCTAVE = 9, /* shorter spans are not told apart */
    BINS = 36
};

/* The instances whose lengths lie in one octave. */
struct bin {
    uint64_t count;
    uint64_t activity_ns[ACTIVITY_LIMIT];
};

struct instance {
    struct suspect thread; /* its weight is the length */
    uint64_t begin_ns;
    const struct name *parent;
};

struct profile {
    const struct name *name;
    struct instance slowest[THREADS_NAMED]; /* slowest first */
    struct bin bins[BINS];
    /* The verdict. */
    uint64_t count;
    uint64_t slow;
    uint64_t slow_ns;
    uint64_t typical_ns;
    uint64_t excess_ns[ACTIVITY_LIMIT];
    uint64_t total_ns;
    uint64_t lost_ns;
    enum activity cause;
    bool is_outer;
};

struct slow_spans {
    GPtrArray *by_name; /* by name index, with holes */
    GPtrArray *profiles;
    uint64_t running_ns; /* inside outermost spans */
    bool overflowed;
};

static void start(void *state, struct model *model)
{
    (void)model;
    struct slow_spans *rule = state;
    rule->by_name = g_ptr_array_new();
    rule->profiles = g_ptr_array_new_with_free_func(g_free);
}

static struct profile *find_profile(const struct slow_spans *rule, const struct name *name)
{
    return name && name->index < rule->by_name->len ? rule->by_name->pdata[name->index] : NULL;
}

static struct profile *add_profile(struct slow_spans *rule, const struct name *name)
{
    if (rule->profiles->len == MAX_NAMES) {
        rule->overflowed = true;
        return NULL;
    }
    if (name->index >= rule->by_name->len)
        g_ptr_array_set_size(rule->by_name, (gint)name->index + 1);
    struct profile *profile = rule->by_name->pdata[name->index] = g_new0(struct profile, 1);
    profile->name = name;
    g_ptr_array_add(rule->profiles, profile);
    return profile;
}

static void rank_instance(struct profile *profile, const struct span *span, uint64_t length_ns)
{
    const GArray *open = span->thread->spans;
    size_t place = THREADS_NAMED - 1;
    for (; place > 0 && profile->slowest[place - 1].thread.weight < length_ns; place--)
        profile->slowest[place] = profile->slowest[place - 1];
    profile->slowest[place] = (struct instance){ { length_ns, span->thread->id, span->thread->label },
                                                 span->begin_ns,
                                                 span->depth > 0 && span->depth <= open->len
                                                     ? g_array_index(open, struct span, span->depth - 1).name
                                                     : NULL };
}

static void on_span(void *state, const struct model *model, const struct span *span)
{
    (void)model;
    struct slow_spans *rule = state;
    rule->running_ns += span->depth == 0 ? span->activity_ns[ACTIVITY_RUNNING] : 0;
    if (span->cut_begin || span->cut_end || span->crosses_loss || span->never_began)
        return;
    struct profile *profile = find_profile(rule, span->name);
    if (!profile && !(profile = add_profile(rule, span->name)))
        return;
    uint64_t length_ns = span->end_ns - span->begin_ns;
    struct bin *bin = &profile->bins[MIN(octave_of(length_ns >> FIRST_OCTAVE), BINS - 1)];
    bin->count++;
    for (int activity = 0; activity < ACTIVITY_LIMIT; activity++)
        bin->activity_ns[activity] += span->activity_ns[activity];
    if (length_ns > profile->slowest[THREADS_NAMED - 1].thread.weight)
        rank_instance(profile, span, length_ns);
}

static uint64_t mean_ns(const struct bin *bin, unsigned ignored)
{
    uint64_t total_ns = 0;
    for (int activity = 0; activity < ACTIVITY_LIMIT; activity++)
        total_ns += ignored >> activity & 1 ? 0 : bin->activity_ns[activity];
    return total_ns / MAX(bin->count, 1);
}

/* `ignored` has a bit for each activity that does not make an instance slow. */
static void judge(struct profile *profile, unsigned ignored, uint64_t least_excess_ns)
{
    for (size_t i = 0; i < BINS; i++) {
        profile->count += profile->bins[i].count;
        profile->total_ns += mean_ns(&profile->bins[i], 0) * profile->bins[i].count;
    }
    if (profile->count < LEAST_INSTANCES)
        return;
    const struct bin *typical = profile->bins;
    for (uint64_t below = typical->count; below <= profile->count / 2; below += typical->count)
        typical++;
    profile->typical_ns = mean_ns(typical, 0);
    uint64_t bar_ns = MAX(SLOW_FACTOR * profile->typical_ns, profile->typical_ns + least_excess_ns);
    for (const struct bin *bin = typical + 1; bin < profile->bins + BINS; bin++) {
        if (mean_ns(bin, ignored) < bar_ns)
            continue;
        profile->slow += bin->count;
        profile->slow_ns += mean_ns(bin, 0) * bin->count;
        for (int activity = 0; activity < ACTIVITY_LIMIT; activity++) {
            uint64_t usual_ns = typical->activity_ns[activity] / typical->count * bin->count;
            if (!(ignored >> activity & 1))
                profile->excess_ns[activity] +=
                    bin->activity_ns[activity] - MIN(bin->activity_ns[activity], usual_ns);
        }
    }
    for (int activity = 0; activity < ACTIVITY_LIMIT; activity++) {
        profile->lost_ns += profile->excess_ns[activity];
        if (profile->excess_ns[activity] > profile->excess_ns[profile->cause])
            profile->cause = (enum activity)activity;
    }
}

static bool matters(const struct profile *profile, const struct inquest *inquest)
{
    if (profile->slow == 0)
        return false;
    return (double)profile->lost_ns >= SHARE * (double)inquest->elapsed_ns ||
           profile->lost_ns / profile->slow >= MAX(NOTICEABLE_NS, 4 * SLOW_FACTOR * profile->typical_ns);
}

static void report(const struct profile *profile, struct inquest *inquest)
{
    static const struct {
        const char *key;
        const char *phrase;
        const char *advice;
    } causes[ACTIVITY_LIMIT] = {
        [ACTIVITY_UNKNOWN] = { "extra_unknown_ns", "unaccounted for",
                               "Record the scheduler's events too, to see what these instances were doing." },
        [ACTIVITY_RUNNABLE] = { "extra_runnable_ns", "waiting for a capability",
                                "Other threads kept the capabilities. Add capabilities, or have those "
                                "threads yield "
                                "more often." },
        [ACTIVITY_RUNNING] = { "extra_running_ns", "running",
                               "These instances do more work than the others: compare their inputs, or "
                               "profile them. A few milliseconds can also be the operating system giving the "
                               "processor to another thread." },
        [ACTIVITY_BLOCKED] = { "extra_blocked_ns", "blocked",
                               "Find what they wait for: 'evtrace why' follows the slowest one's waits." },
        [ACTIVITY_FOREIGN] = { "extra_foreign_ns", "in foreign calls",
                               "The delay is outside the runtime. Look at the call that this span makes and "
                               "at what "
                               "serves it, or give it a time limit." },
        [ACTIVITY_GC] = { "extra_gc_ns", "stopped for GC",
                          "Collections interrupt them. 'evtrace gc' lists the longest pauses." },
    };
    const struct instance *slowest = profile->slowest;
    struct finding *finding = finding_add(inquest, "slow-spans", NULL);
    /* Instances that overlap lose their time together. */
    finding->lost_ns = (uint64_t)((double)profile->lost_ns /
                                  MAX(1, value_number(value_ratio(profile->total_ns, inquest->elapsed_ns))));
    finding->command = "why";
    finding->span = profile->name->text.data;
    finding_frame(finding, inquest->model, slowest->begin_ns, slowest->begin_ns + slowest->thread.weight);
    g_ptr_array_add(finding->objects, g_strdup(profile->name->text.data));
    for (size_t i = 0; i < MIN(profile->slow, THREADS_NAMED) && slowest[i].thread.id; i++) {
        g_autofree char *thread =
            model_describe_thread(inquest->model, slowest[i].thread.id, slowest[i].thread.label);
        if (!g_ptr_array_find_with_equal_func(finding->threads, thread, g_str_equal, NULL))
            g_ptr_array_add(finding->threads, g_steal_pointer(&thread));
    }
    g_autofree char *inside =
        slowest->parent ? g_strdup_printf(" (inside \"%s\")", slowest->parent->text.data) : g_strdup("");
    finding->sentence = g_strdup_printf(
        "%s of %s \"%s\" spans%s took %s%s, against a typical %s. Most of the extra time was %s%s.",
        units_count(profile->slow).text, units_count(profile->count).text, profile->name->text.data, inside,
        units_ns(profile->slow_ns / profile->slow).text, profile->slow > 1 ? " on average" : "",
        units_ns(profile->typical_ns).text, profile->cause == ACTIVITY_UNKNOWN ? "" : "spent ",
        causes[profile->cause].phrase);
    finding_figure(finding, "instances", "instances", UNIT_COUNT, value_whole(profile->count));
    finding_figure(finding, "slow_instances", "slow ones", UNIT_COUNT, value_whole(profile->slow));
    finding_figure(finding, "typical_ns", "typical", UNIT_NS, value_whole(profile->typical_ns));
    finding_figure(finding, "slowest_ns", "slowest", UNIT_NS, value_whole(slowest->thread.weight));
    finding_figure(finding, causes[profile->cause].key, causes[profile->cause].phrase, UNIT_NS,
                   value_whole(profile->excess_ns[profile->cause]));
    finding->advice = g_strdup(causes[profile->cause].advice);
}

static int compare_profiles(const void *left, const void *right)
{
    const struct profile *a = *(struct profile *const *)left;
    const struct profile *b = *(struct profile *const *)right;
    return (a->lost_ns < b->lost_ns) - (a->lost_ns > b->lost_ns);
}

/* A span is slow when one inside it is, and the inner one says more. */
static void mark_outer(const struct slow_spans *rule, const struct profile *inner)
{
    for (struct profile *outer = find_profile(rule, inner->slowest->parent);
         outer && outer != inner && !outer->is_outer && inner->lost_ns > outer->lost_ns / 2;
         outer = find_profile(rule, outer->slowest->parent))
        outer->is_outer = true;
}

static void conclude(void *state, struct inquest *inquest)
{
    struct slow_spans *rule = state;
    struct profile **profiles = (struct profile **)rule->profiles->pdata;
    /* Where the spans themselves fill the capabilities, one waits only while another gets on. */
    bool share_time = rule->running_ns > inquest->model->totals.activity_ns[ACTIVITY_RUNNING] / 2;
    /* A busy machine stretches any span by a time slice now and then. */
    uint64_t least_excess_ns =
        MAX(LEAST_EXCESS_NS, UINT64_C(1) << MIN(inquest->excused_octaves, OCTAVES - 2));
    for (guint i = 0; i < rule->profiles->len; i++)
        judge(profiles[i], inquest->explained | (unsigned)share_time << ACTIVITY_RUNNABLE, least_excess_ns);
    g_ptr_array_sort(rule->profiles, compare_profiles);
    for (guint i = 0; i < rule->profiles->len; i++)
        if (matters(profiles[i], inquest) && !profiles[i]->is_outer)
            mark_outer(rule, profiles[i]);
    for (guint i = 0, reported = 0; i < rule->profiles->len && reported < MAX_FINDINGS; i++) {
        if (profiles[i]->is_outer || !matters(profiles[i], inquest))
            continue;
        report(profiles[i], inquest);
        reported++;
    }
    if (rule->overflowed)
        inquest_note(inquest, "only the first %d span names were searched for slow instances.", MAX_NAMES);
}

static void release(void *state)
{
    struct slow_spans *rule = state;
    g_ptr_array_unref(rule->by_name);
    g_ptr_array_unref(rule->profiles);
}

const struct rule slow_spans_rule = {
    .state_size = sizeof(struct slow_spans),
    .start = start,
    .on_span = on_span,
    .conclude = conclude,
    .release = release,
};
