/* A collection is requested, and everything waits for one thread that goes on running. */
#include "diagnosis/rule.h"

#define SHARE 0.1
#define NOTICEABLE_NS (50 * MS) /* one such freeze matters, however long the run */

enum {
    /* GHC writes each 2 MiB of events from the thread that filled it. */
    GHC_EVENTS_PER_WRITE = 50000
};

struct sync_stall {
    size_t stalled_at; /* in each thread: how long it held up collections */
    struct top culprits;
    uint64_t longest_ns;
    uint64_t longest_from_ns;
    uint64_t longest_pause_ns;
};

static void start(void *state, struct model *model)
{
    struct sync_stall *rule = state;
    rule->stalled_at = model_reserve_annex(model, sizeof(uint64_t));
    rule->culprits = suspects_make();
}

static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    struct sync_stall *rule = state;
    uint64_t ns = stall_ns(collection);
    const struct thread *culprit = ns > 0 ? model_find_thread(model, collection->last_thread) : NULL;
    if (culprit)
        *MODEL_ANNEX(uint64_t, model, culprit, rule->stalled_at) += ns;
    if (ns > rule->longest_ns) {
        rule->longest_ns = ns;
        rule->longest_from_ns = collection->request_ns;
    }
    rule->longest_pause_ns = MAX(rule->longest_pause_ns, collection->end_ns - collection->begin_ns);
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    struct sync_stall *rule = state;
    suspects_offer(&rule->culprits, thread, *MODEL_PEEK(uint64_t, model, thread, rule->stalled_at));
}

static void conclude(void *state, struct inquest *inquest)
{
    struct sync_stall *rule = state;
    struct loss loss = loss_from_stalls(inquest, inquest->excused_octaves, OCTAVES);
    bool froze = rule->longest_ns >= NOTICEABLE_NS && octave_of(rule->longest_ns) >= inquest->excused_octaves;
    if (!froze && !loss_matters(inquest, &loss, SHARE))
        return;
    uint64_t count = 0;
    for (unsigned octave = inquest->excused_octaves; octave < OCTAVES; octave++)
        count += octave + 4 > octave_of(rule->longest_ns) ? inquest->stalls->count[octave] : 0;

    if (inquest->runtime == RUNTIME_GHC && !froze &&
        count <= inquest->model->event_count / GHC_EVENTS_PER_WRITE) {
        inquest_note(inquest,
                     "collections waited %s for threads to stop, but so large a log stalls them "
                     "as GHC writes it; record less to tell.",
                     units_ns(loss_total_ns(&loss)).text);
        return;
    }

    struct finding *finding = finding_add(inquest, "gc-sync-stall", &loss);
    finding_name_threads(finding, inquest->model, &rule->culprits);
    finding_frame(finding, inquest->model, rule->longest_from_ns, rule->longest_from_ns + rule->longest_ns);
    finding->sentence = g_strdup_printf(
        "%s collection%s could not start for up to %s, because %s%s went on running while the rest of the "
        "program had stopped.",
        units_count(count).text, count == 1 ? "" : "s", units_ns(rule->longest_ns).text,
        finding->threads->len ? (char *)finding->threads->pdata[0] : "a thread",
        finding->threads->len > 1 ? " or another thread" : "");
    finding_figure(finding, "stalls", "long stalls", UNIT_COUNT, value_whole(count));
    finding_figure(finding, "longest_stall_ns", "longest stall", UNIT_NS, value_whole(rule->longest_ns));
    finding_figure(finding, "longest_pause_ns", "longest GC pause", UNIT_NS,
                   value_whole(rule->longest_pause_ns));
    finding->advice =
        g_strdup(inquest->runtime == RUNTIME_GHC ? "A thread stops only when it allocates. Compile its inner "
                                                   "loop with -fno-omit-yields, or if it is "
                                                   "in an unsafe foreign call, import that as safe."
                                                 : "Let that thread reach a safepoint inside its long loop, "
                                                   "or mark the stretch as a foreign call so "
                                                   "that collections need not wait for it.");
    inquest->explained |= 1 << ACTIVITY_RUNNABLE;
}

static void release(void *state)
{
    top_release(&((struct sync_stall *)state)->culprits);
}

const struct rule gc_sync_stall_rule = {
    .state_size = sizeof(struct sync_stall),
    .start = start,
    .on_collection = on_collection,
    .on_thread_end = on_thread_end,
    .conclude = conclude,
    .release = release,
};
