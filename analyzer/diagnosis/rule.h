/* What rules share. A rule watches for one mechanism, and at the end turns what it saw into findings.
 *
 * `stats` runs every rule, so a callback must cost a few nanoseconds, and memory may follow only live
 * threads.
 */
#ifndef DIAGNOSIS_RULE_H
#define DIAGNOSIS_RULE_H

#include "diagnosis/diagnosis.h"
#include "model/series.h"
#include "model/top.h"
#include "results/units.h"

#define US UINT64_C(1000)
#define MS UINT64_C(1000000)
#define REASON(name) (1U << EVT_STOP_##name)

enum {
    SLICES = 64, /* equal parts of the window, in which losses are reckoned */
    OCTAVES = 64,
    THREADS_NAMED = 8,
    LOCK_SLOTS = 1024,
    /* Waking an OS thread, or stopping one that allocates, is well under this on a free processor. */
    LONG_DELAY_NS = 400000
};

/* Elapsed time lost in each slice. */
struct loss {
    double ns[SLICES];
};

/* How long collections waited for a running thread to stop, by the octave of the wait. */
struct stalls {
    uint64_t count[OCTAVES];
    uint64_t total_ns[OCTAVES];
    struct series series;
};

/* What is known when the rules conclude. */
struct inquest {
    const struct model *model;
    uint64_t elapsed_ns;
    enum runtime runtime;
    double running_ns[SLICES];
    double spare_ns[SLICES]; /* capabilities' idle time outside pauses, less what rules have claimed */
    const struct stalls *stalls;
    /* Set when the machine was busy: stalls below this octave, and this much of the pauses, were its doing.
     */
    unsigned excused_octaves;
    struct loss excused_pauses;
    struct loss machine; /* all that it cost, which also leaves capabilities idle */
    unsigned explained;  /* bits by enum activity: delays that some finding accounts for */
    GPtrArray *findings;
    GPtrArray *notes;
};

/* Every member but `conclude` is optional. Those that struct analysis has too mean the same here. */
struct rule {
    size_t state_size;
    void (*start)(void *state, struct model *model);
    void (*on_begin)(void *state, const struct model *model);
    const uint8_t *kinds;
    void (*on_event)(void *state, const struct model *model, const evlog_event *event);
    /* A wait for one of `reasons` ends in a wake-up. */
    unsigned reasons;
    void (*on_wakeup)(void *state, const struct model *model, const struct thread *thread,
                      const struct interval *wait);
    /* A blocked thread runs, with no wake-up and not after a foreign call. */
    void (*on_unwoken)(void *state, const struct model *model, const struct thread *thread,
                       const struct interval *wait);
    /* A thread runs after at least LONG_DELAY_NS in a queue. */
    void (*on_delay)(void *state, const struct model *model, const struct thread *thread,
                     const struct interval *delay);
    /* The present moment stands for the time since `from_ns`. */
    void (*on_sample)(void *state, const struct model *model, uint64_t from_ns);
    void (*on_collection)(void *state, const struct model *model, const struct collection *collection);
    void (*on_span)(void *state, const struct model *model, const struct span *span);
    void (*on_thread_finish)(void *state, const struct model *model, const struct thread *thread);
    void (*on_thread_end)(void *state, const struct model *model, const struct thread *thread);
    void (*on_end)(void *state, const struct model *model);
    void (*conclude)(void *state, struct inquest *inquest);
    void (*release)(void *state);
};

#define RULE(name) extern const struct rule name##_rule;
#include "diagnosis/rules.def"
#undef RULE

static inline unsigned octave_of(uint64_t ns)
{
    return (unsigned)(63 - __builtin_clzll(ns | 1));
}

/* Locks come and go without number, so rules keep them in tables of a fixed size. */
static inline size_t lock_slot(uint64_t object)
{
    return (object * UINT64_C(0x9E3779B97F4A7C15) >> 40) % LOCK_SLOTS;
}

/* The thread that is waking `thread`, or NULL. */
static inline const struct thread *waker_of(const struct model *model, const struct thread *thread)
{
    const struct thread *running = model_lane_of(model, model->event)->thread;
    if (G_LIKELY(running && running->id == thread->waker))
        return running;
    return thread->waker ? model_find_thread(model, thread->waker) : NULL;
}

/* loss.c */
/* How long the collection waited for a thread that went on running, or 0 if that was not long. */
uint64_t stall_ns(const struct collection *collection);
struct series loss_series(const struct model *model);
/* A series of one process's delays at a time, as a loss to the whole run. */
struct loss loss_from_delays(const struct inquest *inquest, const struct series *delays);
/* The stalls from one octave up to but without another. */
struct loss loss_from_stalls(const struct inquest *inquest, unsigned from_octave, unsigned to_octave);
/* What would be saved if idle capabilities had run threads for the time in `wanted`. */
struct loss loss_from_idling(const struct inquest *inquest, const struct series *wanted);
/* Keeps later rules from blaming the same idle time. */
void loss_claim_idling(struct inquest *inquest, const struct series *wanted);
void loss_add(struct loss *loss, const struct loss *more, double factor);
uint64_t loss_total_ns(const struct loss *loss);
/* Whether it is `share` of the run, or is a second or more and that share of some stretch thrice over. */
bool loss_matters(const struct inquest *inquest, const struct loss *loss, double share);

/* finding.c */
struct suspect {
    uint64_t weight;
    uint64_t id;
    const struct name *label;
};

/* The threads with the most weight; each is offered once. A weight of 0 is ignored. */
struct top suspects_make(void);
void suspects_offer(struct top *suspects, const struct thread *thread, uint64_t weight);

/* What the log cannot settle, as a sentence that follows "Note: ". */
void inquest_note(const struct inquest *inquest, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds a finding. Its window is the whole run's, or with a `loss` the worst of that. */
struct finding *finding_add(struct inquest *inquest, const char *kind, const struct loss *loss);
void finding_free(void *finding);
/* The stretch, with a margin on each side. */
void finding_frame(struct finding *finding, const struct model *model, uint64_t from_ns, uint64_t to_ns);
/* An absent value adds nothing. */
void finding_figure(struct finding *finding, const char *key, const char *title, enum unit unit,
                    struct value value);
void finding_name_threads(struct finding *finding, const struct model *model, struct top *suspects);

#endif
