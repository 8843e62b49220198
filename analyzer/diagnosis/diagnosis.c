/* Runs the rules as one analysis, and keeps the accounts that several of them need. */
#include "diagnosis/rule.h"

#define SAMPLE_EVERY_NS (16 * US)

static const struct rule *const rules[] = {
#define RULE(name) &name##_rule,
#include "diagnosis/rules.def"
#undef RULE
};

enum {
    RULES = G_N_ELEMENTS(rules)
};

struct listener {
    const struct rule *rule;
    void *state;
};

/* A lane's totals at the last sample. */
struct sampled {
    uint64_t running_ns;
    uint64_t idle_ns;
    uint64_t gc_ns;
    uint64_t paused_ns;
};

struct diagnosis {
    /* Each ends with a NULL rule. The frequent callbacks have lists of their own. */
    struct listener all[RULES + 1];
    struct listener on_wakeup[EVT_STOP_LIMIT][RULES + 1];
    struct listener on_event[RULES + 1];
    struct listener on_unwoken[RULES + 1];
    struct listener on_delay[RULES + 1];
    struct listener on_collection[RULES + 1];
    struct listener on_span[RULES + 1];
    struct listener on_thread_finish[RULES + 1];
    struct listener on_thread_end[RULES + 1];
    size_t sampled_at;
    uint64_t sampled_ns;
    struct series running;
    struct series spare;
    struct stalls stalls;
    bool reports_top;
    GPtrArray *findings;
    GPtrArray *notes;
};

#define TELL(list, callback, ...) \
    for (const struct listener *each = ((struct diagnosis *)state)->list; each->rule; each++) \
        if (each->rule->callback) \
    each->rule->callback(each->state, ##__VA_ARGS__)

static void enlist(struct listener *list, struct listener listener, bool wanted)
{
    while (list->rule)
        list++;
    if (wanted)
        *list = listener;
}

static void start(void *state, struct model *model, const void *options)
{
    (void)options;
    struct diagnosis *diagnosis = state;
    diagnosis->findings = g_ptr_array_new_with_free_func(finding_free);
    diagnosis->notes = g_ptr_array_new_with_free_func(g_free);
    diagnosis->sampled_at = model_reserve_lane(model, sizeof(struct sampled));
    for (size_t i = 0; i < RULES; i++) {
        const struct rule *rule = rules[i];
        struct listener listener = diagnosis->all[i] = (struct listener){ rule, g_malloc0(rule->state_size) };
        enlist(diagnosis->on_event, listener, rule->on_event);
        enlist(diagnosis->on_unwoken, listener, rule->on_unwoken);
        enlist(diagnosis->on_delay, listener, rule->on_delay);
        enlist(diagnosis->on_collection, listener, rule->on_collection);
        enlist(diagnosis->on_span, listener, rule->on_span);
        enlist(diagnosis->on_thread_finish, listener, rule->on_thread_finish);
        enlist(diagnosis->on_thread_end, listener, rule->on_thread_end);
        for (unsigned reason = 0; reason < EVT_STOP_LIMIT; reason++)
            enlist(diagnosis->on_wakeup[reason], listener, rule->reasons >> reason & 1);
    }
    TELL(all, start, model);
}

static void on_begin(void *state, const struct model *model)
{
    struct diagnosis *diagnosis = state;
    diagnosis->sampled_ns = model->begin_ns;
    diagnosis->running = diagnosis->spare = diagnosis->stalls.series = loss_series(model);
    for (guint i = 0; i < model->lanes->len; i++) {
        const struct lane *lane = model->lanes->pdata[i];
        MODEL_DATA(struct sampled, lane, diagnosis->sampled_at)->paused_ns =
            model_paused_ns(lane->process, model->now_ns);
    }
    TELL(all, on_begin, model);
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    TELL(on_event, on_event, model, event);
}

static void on_interval(void *state, const struct model *model, const struct thread *thread,
                        const struct interval *interval)
{
    if (G_LIKELY(thread->state == EVT_THREAD_BLOCKED && interval->next == EVT_THREAD_RUNNABLE)) {
        TELL(on_wakeup[thread->reason], on_wakeup, model, thread, interval);
    } else if (interval->next != EVT_THREAD_RUNNING || !model->event) {
        return;
    } else if (thread->state == EVT_THREAD_BLOCKED && thread->reason != EVT_STOP_FOREIGN) {
        TELL(on_unwoken, on_unwoken, model, thread, interval);
    } else if (thread->state == EVT_THREAD_RUNNABLE &&
               interval->end_ns - interval->begin_ns >= LONG_DELAY_NS) {
        TELL(on_delay, on_delay, model, thread, interval);
    }
}

static uint64_t grown(uint64_t *before, uint64_t now)
{
    uint64_t growth = now - MIN(now, *before);
    *before = now;
    return growth;
}

static void sample(void *state, const struct model *model)
{
    struct diagnosis *diagnosis = state;
    uint64_t running_ns = 0;
    uint64_t spare_ns = 0;
    for (guint i = 0; i < model->lanes->len; i++) {
        const struct lane *lane = model->lanes->pdata[i];
        if (!lane->selected || lane->cap == EVT_NO_CAP)
            continue;
        struct sampled *last = MODEL_DATA(struct sampled, lane, diagnosis->sampled_at);
        uint64_t idle_ns = grown(&last->idle_ns, model_lane_ns(model, lane, LANE_IDLE));
        uint64_t paused_ns = grown(&last->paused_ns, model_paused_ns(lane->process, model->now_ns));
        /* One that has no work may also be slow to leave a collection that is over. */
        idle_ns += grown(&last->gc_ns, model_lane_ns(model, lane, LANE_GC));
        running_ns += grown(&last->running_ns, model_lane_ns(model, lane, LANE_RUNNING));
        spare_ns += idle_ns - MIN(idle_ns, paused_ns);
    }
    series_share(&diagnosis->running, diagnosis->sampled_ns, model->now_ns, running_ns);
    series_share(&diagnosis->spare, diagnosis->sampled_ns, model->now_ns, spare_ns);
    TELL(all, on_sample, model, diagnosis->sampled_ns);
    diagnosis->sampled_ns = model->now_ns;
}

static void on_tick(void *state, const struct model *model)
{
    if (model->now_ns - ((struct diagnosis *)state)->sampled_ns >= SAMPLE_EVERY_NS)
        sample(state, model);
}

static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    struct stalls *stalls = &((struct diagnosis *)state)->stalls;
    uint64_t ns = stall_ns(collection);
    if (ns > 0) {
        stalls->count[octave_of(ns)]++;
        stalls->total_ns[octave_of(ns)] += ns;
        series_spread(&stalls->series, collection->request_ns, collection->request_ns + ns, 1);
    }
    if (!collection->crosses_loss)
        TELL(on_collection, on_collection, model, collection);
}

static void on_span(void *state, const struct model *model, const struct span *span)
{
    TELL(on_span, on_span, model, span);
}

static void on_thread_finish(void *state, const struct model *model, const struct thread *thread)
{
    TELL(on_thread_finish, on_thread_finish, model, thread);
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    TELL(on_thread_end, on_thread_end, model, thread);
}

static void on_end(void *state, const struct model *model, struct results *out)
{
    (void)out;
    sample(state, model);
    TELL(all, on_end, model);
}

static void note_missing_classes(const struct inquest *inquest)
{
    static const struct {
        uint32_t bit;
        const char *word;
        const char *hides;
    } needs[] = {
        { EVT_CLASS_SCHED, "sched", "lock convoys, STM contention, load imbalance and deadlocks" },
        { EVT_CLASS_GC, "gc", "time lost to the collector and heap growth" },
    };
    const struct model *model = inquest->model;
    bool is_ghc = inquest->runtime == RUNTIME_GHC;
    for (size_t i = 0; i < G_N_ELEMENTS(needs) && (is_ghc || model->classes_are_stated); i++) {
        if (model->classes & needs[i].bit)
            continue;
        g_autofree char *flag = is_ghc ? g_strdup_printf("+RTS -l%c", needs[i].word[0])
                                       : g_strdup_printf("+trace=default,%s", needs[i].word);
        inquest_note(inquest, "the log has no %s events, so %s cannot be seen; record them with %s.",
                     needs[i].word, needs[i].hides, flag);
    }
}

/* A deadlock ends the run's progress for good, however soon the run was stopped. */
static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = *(struct finding *const *)left;
    const struct finding *b = *(struct finding *const *)right;
    int stuck = (b->waits->len > 0) - (a->waits->len > 0);
    return stuck ? stuck : (a->lost_ns < b->lost_ns) - (a->lost_ns > b->lost_ns);
}

static void report_top(const struct diagnosis *diagnosis, struct results *out)
{
    results_heading(out, "Diagnosis");
    if (diagnosis->findings->len == 0) {
        results_paragraph(out, "No finding%s.",
                          diagnosis->notes->len ? ", but see 'evtrace diagnose' for what this log cannot show"
                                                : "");
        return;
    }
    const struct finding *top = diagnosis->findings->pdata[0];
    results_fact(out, (struct column){ "top_finding", NULL, UNIT_TEXT }, value_string(top->kind));
    results_fact(out, (struct column){ "top_finding_lost_ns", NULL, UNIT_NS }, value_whole(top->lost_ns));
    results_paragraph(out, "%s, about %s lost. %s See 'evtrace diagnose'.", top->kind,
                      units_ns(top->lost_ns).text, top->sentence);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    struct diagnosis *diagnosis = state;
    struct inquest inquest = { .model = model,
                               .elapsed_ns = model->end_ns - model->begin_ns,
                               .runtime = ((const struct process *)model->processes->pdata[0])->runtime,
                               .stalls = &diagnosis->stalls,
                               .findings = diagnosis->findings,
                               .notes = diagnosis->notes };
    struct loss running = loss_from_delays(&inquest, &diagnosis->running);
    struct loss spare = loss_from_delays(&inquest, &diagnosis->spare);
    for (size_t slice = 0; slice < SLICES && (model->classes & EVT_CLASS_SCHED); slice++) {
        inquest.running_ns[slice] = running.ns[slice] * model->processes->len;
        inquest.spare_ns[slice] = spare.ns[slice] * model->processes->len;
    }
    note_missing_classes(&inquest);
    TELL(all, conclude, &inquest);
    g_ptr_array_sort(diagnosis->findings, compare_findings);
    if (diagnosis->reports_top)
        report_top(diagnosis, out);
}

static void release(void *state)
{
    struct diagnosis *diagnosis = state;
    TELL(all, release);
    for (size_t i = 0; i < RULES; i++)
        g_free(diagnosis->all[i].state);
    series_release(&diagnosis->running);
    series_release(&diagnosis->spare);
    series_release(&diagnosis->stalls.series);
    g_ptr_array_unref(diagnosis->findings);
    g_ptr_array_unref(diagnosis->notes);
}

static struct diagnosis *watch(struct model *model)
{
    static uint8_t kinds[EVT_KIND_LIMIT + 1];
    static const struct analysis analysis = {
        .state_size = sizeof(struct diagnosis),
        .start = start,
        .on_begin = on_begin,
        .kinds = kinds,
        .sees_unselected = true,
        .on_event = on_event,
        .states = 1 << EVT_THREAD_BLOCKED | 1 << EVT_THREAD_RUNNABLE,
        .least_ns = { [EVT_THREAD_RUNNABLE] = LONG_DELAY_NS },
        .on_interval = on_interval,
        .on_collection = on_collection,
        .on_span = on_span,
        .on_thread_finish = on_thread_finish,
        .on_thread_end = on_thread_end,
        .on_tick = on_tick,
        .on_end = on_end,
        .finish = finish,
        .release = release,
    };
    size_t count = 0;
    for (size_t i = 0; i < RULES; i++)
        for (const uint8_t *kind = rules[i]->kinds; kind && *kind != EVT_KIND_LIMIT; kind++)
            kinds[count++] = *kind;
    kinds[count] = EVT_KIND_LIMIT;
    return model_watch(model, &analysis, NULL);
}

const struct diagnosis *diagnosis_watch(struct model *model)
{
    return watch(model);
}

const struct diagnosis *diagnosis_watch_for_top(struct model *model)
{
    struct diagnosis *diagnosis = watch(model);
    diagnosis->reports_top = true;
    return diagnosis;
}

const GPtrArray *diagnosis_findings(const struct diagnosis *diagnosis)
{
    return diagnosis->findings;
}

const GPtrArray *diagnosis_notes(const struct diagnosis *diagnosis)
{
    return diagnosis->notes;
}
