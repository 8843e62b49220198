/* The model: what every thread and capability is doing, as of the event being read.
 *
 * It alone tracks states and pairs collections and spans. Analyses watch it through the callbacks of `struct
 * analysis`, read its fields, and never change them. Memory follows live threads and distinct names.
 *
 * Reading may start before the window, so that states are right at its edge. All totals restart from 0 there,
 * intervals are cut at both edges, and only on_context and on_thread_end are called before it.
 */
#ifndef MODEL_H
#define MODEL_H

#include "evlog.h"
#include "model/histogram.h"
#include "model/series.h"
#include "model/slabs.h"

#include <glib.h>

struct model;
struct results;
struct metric_spec;

/* What to look at. Starts as selection_everything(). */
struct selection {
    uint64_t from_ns;
    uint64_t to_ns;
    const char *from_marker; /* the first marker with this text, in place of from_ns */
    const char *to_marker;   /* the first after the window opens */
    GArray *caps;            /* of uint64_t; NULL for all */
    GPtrArray *threads;      /* ids in decimal, or patterns for labels; NULL for all */
};

static inline struct selection selection_everything(void)
{
    return (struct selection){ .to_ns = UINT64_MAX };
}

/* A label or a span's name. Equal texts are one object, which lasts as long as the model. */
struct name {
    evlog_text text; /* ends in NUL, but may hold others */
    uint32_t index;  /* counts up from 0 */
};

/* How a thread spends its time. The first three are its states of the same number. */
enum activity {
    ACTIVITY_UNKNOWN = EVT_THREAD_UNKNOWN,
    ACTIVITY_RUNNABLE = EVT_THREAD_RUNNABLE,
    ACTIVITY_RUNNING = EVT_THREAD_RUNNING,
    ACTIVITY_BLOCKED,
    ACTIVITY_FOREIGN,
    ACTIVITY_GC, /* running or runnable, but the world was stopped */
    ACTIVITY_LIMIT
};

/* A log may have millions alive, so every byte here, and in model_reserve_thread(), costs time. */
struct thread {
    uint64_t id;    /* 0 for the stand-in that owns what happens on a lane where no thread is known to run */
    uint8_t state;  /* enum evt_thread_state */
    uint8_t reason; /* of its last stop; EVT_STOP_BLOCKED for one that we do not know */
    bool woken;     /* runnable because of a wake-up */
    bool partial;   /* its state began before since_ns */
    bool selected;
    bool created : 1;    /* the log has its creation */
    bool restated : 1;   /* a checkpoint has spoken of it */
    bool held_up_gc : 1; /* it was the last to stop for a collection before it had a label */
    bool lingers : 1;
    bool was_displaced : 1;
    uint8_t lingers_at;
    uint64_t since_ns;
    uint64_t since_paused_ns;
    struct lane *lane; /* where it runs, is queued, or last ran */
    uint64_t object;   /* while blocked, if known */
    uint64_t holder;
    uint64_t waker; /* who last woke it, or 0 */
    uint64_t runs;
    uint64_t activity_ns[ACTIVITY_LIMIT]; /* up to since_ns */
    uint64_t wakeups;
    uint64_t migrations;
    uint64_t born_ns;
    uint64_t site; /* a symbol: where it last said that it would wait */
    const struct name *label;
    GArray *spans; /* its open ones, outermost first; or NULL */
    char *annex;   /* see model_reserve_annex() */
};

enum lane_state {
    LANE_IDLE,
    LANE_RUNNING,
    LANE_GC,
    LANE_OFF,     /* not yet created, disabled or shut down */
    LANE_UNKNOWN, /* events are missing */
    LANE_LIMIT
};

/* A capability, or with cap EVT_NO_CAP a process's own events. */
struct lane {
    struct process *process;
    struct thread *thread; /* running here, or NULL */
    enum lane_state state;
    enum lane_state resting; /* its state when it neither runs nor collects */
    uint64_t since_ns;
    uint64_t state_ns[LANE_LIMIT]; /* up to since_ns */
    uint32_t queued;               /* runnable threads */
    uint32_t index;                /* in model.lanes */
    uint16_t cap;
    bool selected;
    bool shut_down;
    struct lane *older;   /* the one that its process had before it, or NULL */
    uint64_t last_thread; /* the last to stop here */
    uint64_t last_stop_ns;
    uint64_t allocated;      /* its latest running total */
    bool allocated_is_known; /* false when reading began mid-run, until the first total */
    struct thread *stand_in;
};

/* One stop-the-world pause, as its leader saw it. */
struct collection {
    struct lane *leader;
    uint64_t request_ns; /* begin_ns when there was no request */
    uint64_t begin_ns;
    uint64_t end_ns;
    bool requested;
    bool crosses_loss;
    bool is_cut;    /* by the end of the window or the log; if it had not begun, begin_ns is that end too */
    bool has_stats; /* false for an incremental collector's further pauses, and in logs that have none */
    bool has_balance;
    bool has_live;
    uint64_t generation;
    uint64_t threads;
    uint64_t copied;
    uint64_t balanced_copied;
    uint64_t slop;
    uint64_t live;
    uint64_t last_thread;  /* the last to stop between the request and the beginning, or 0 */
    uint64_t last_stop_ns; /* when it stopped; request_ns if there is none */
    const struct name *last_label;
    const struct lane *last_lane;
};

static inline bool collection_has_pause(const struct collection *collection)
{
    return !collection->is_cut || collection->end_ns > collection->begin_ns;
}

enum runtime {
    RUNTIME_GHC,
    RUNTIME_RUBY,
    RUNTIME_OS_THREADS, /* each thread has a capability of its own */
    RUNTIME_OTHER
};

struct process {
    const struct evlog_process *info;
    uint32_t index;
    enum runtime runtime;
    bool is_ghc;
    bool mid_run; /* reading began after the program did */
    /* The time for which the world has been stopped is pause_base_ns + (now & pause_mask). */
    uint64_t pause_base_ns;
    uint64_t pause_mask;
    uint64_t gap_until_ns; /* whatever began by then may have lost events; 0 when nothing was lost */
    uint64_t begin_ns;
    uint64_t last_allocated_ns;
    GPtrArray *lanes;   /* by cap + 1, which wraps EVT_NO_CAP to 0; with holes */
    uint64_t restating; /* the thread to which restated spans and calls belong, or 0 when they are stale */
    struct thread *restating_stand_in; /* in its place, after a restated status of thread 0 */
    struct lane *newest_lane;          /* to visit them all without the holes */
    const struct name *version;        /* of its runtime, or NULL */
    enum {
        PHASE_NONE,
        PHASE_REQUESTED,
        PHASE_PAUSED,
        PHASE_ENDED
    } phase;
    struct collection collection;
};

/* A stretch in one state, reported as it ends and before the thread's fields change. */
struct interval {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t gc_ns; /* the part in which the world was stopped */
    uint8_t next;   /* the state that follows; the same one when the window's end cuts it */
    bool whole;     /* not cut by a window or by lost events */
};

struct span {
    const struct name *name;
    struct thread *thread;
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t activity_ns[ACTIVITY_LIMIT]; /* adds up to end_ns - begin_ns */
    uint32_t depth;
    bool cut_begin; /* it began before begin_ns */
    bool cut_end;   /* still open when its thread, the window or the log ended */
    bool crosses_loss;
    bool is_restated; /* known only from a checkpoint */
    bool never_began; /* an end without a beginning; it takes no time */
};

#define ANALYSIS_KINDS(...) ((const uint8_t[]){ __VA_ARGS__, EVT_KIND_LIMIT })
#define ANALYSIS_ALL_KINDS ((const uint8_t[]){ UINT8_MAX })

/* An analysis folds the model into results, and never prints. Every member is optional. */
struct analysis {
    size_t state_size;                 /* zeroed bytes, passed to each callback */
    const struct metric_spec *metrics; /* those that it may report, ending with a NULL name */
    /* Before any event. May call the model_reserve functions. */
    void (*start)(void *state, struct model *model, const void *options);
    /* As the window opens, which makes begin_ns known. */
    void (*on_begin)(void *state, const struct model *model);
    /* Both see `kinds`, before the model applies them. on_event gets selected events inside the window, and
     * on_context all the rest, restated records and gaps included. */
    const uint8_t *kinds;
    bool sees_unselected; /* on_event then ignores --cap and --thread */
    void (*on_event)(void *state, const struct model *model, const evlog_event *event);
    void (*on_context)(void *state, const struct model *model, const evlog_event *event);
    /* For selected threads that leave one of `states`: bits by enum evt_thread_state. */
    unsigned states;
    uint64_t least_ns[EVT_THREAD_LIMIT]; /* by state: shorter intervals may be left out, which is cheaper */
    void (*on_interval)(void *state, const struct model *model, const struct thread *thread,
                        const struct interval *interval);
    /* A selected lane leaves its state, which lasted from since_ns to now. */
    void (*on_lane)(void *state, const struct model *model, const struct lane *lane, enum lane_state next);
    /* Soon after the pause, once its statistics have come; or at the end, cut. */
    void (*on_collection)(void *state, const struct model *model, const struct collection *collection);
    void (*on_span)(void *state, const struct model *model, const struct span *span);
    /* A thread, selected or not, has just finished. */
    void (*on_thread_finish)(void *state, const struct model *model, const struct thread *thread);
    /* Once for every thread, selected or not, before it is freed: soon after it finishes, or at the end. */
    void (*on_thread_end)(void *state, const struct model *model, const struct thread *thread);
    /* At even steps that double in length every MODEL_TICKS_PER_STEP ticks: a cheap way to sample totals. */
    void (*on_tick)(void *state, const struct model *model);
    /* At times of its own choosing, starting with begin_ns, and before any event of that time. No event comes
     * before `quiet_until_ns`. Returns a later time, or UINT64_MAX. */
    uint64_t (*on_alarm)(void *state, const struct model *model, uint64_t quiet_until_ns);
    /* The last call before the remaining threads are ended, while they can still be looked at. */
    void (*on_end)(void *state, const struct model *model, struct results *out);
    void (*finish)(void *state, const struct model *model, struct results *out);
    void (*release)(void *state);
};

enum {
    MODEL_TICKS_PER_STEP = 256,
    MODEL_MAX_ANALYSES = 32,
    MODEL_MAX_SPAN_DEPTH = 4096,
    /* Finished threads linger, since labels and stray wake-ups can come late. */
    MODEL_LINGERING = 256
};

/* Sums over the selected threads. */
struct totals {
    uint64_t blocks[EVT_STOP_LIMIT]; /* stops, by reason */
    uint64_t blocked_ns[EVT_STOP_LIMIT];
    struct histogram queue_waits[2]; /* from runnable to running, less GC; [1] holds those after a wake-up */
    uint64_t activity_ns[ACTIVITY_LIMIT]; /* of the threads that have ended, which at finish is all */
    uint64_t wakeups;
    uint64_t migrations;
    uint64_t allocated;
    uint64_t paused_ns; /* at finish */
};

struct watcher {
    const struct analysis *analysis;
    void *state;
    uint64_t alarm_ns;
    bool is_muted;
};

struct model {
    const evlog_reader *reader;
    const evlog_event *event; /* being applied; NULL at a tick and at the end */
    uint64_t now_ns;
    uint64_t begin_ns; /* of the window, within the log */
    uint64_t end_ns;   /* at the end */
    bool in_window;
    bool window_is_empty; /* the log ended before it began */
    bool reached_log_end;
    bool has_loss;
    bool has_gc_stats;
    bool has_selected_thread;
    bool stop;        /* an analysis's command may set it to end reading early */
    uint32_t classes; /* those that were recorded, as far as is known */
    struct selection selection;
    GHashTable *labelled; /* optional: the ids of threads that will bear a selected label */
    GPtrArray *processes;
    GPtrArray *lanes;
    GPtrArray *names;
    size_t thread_count; /* without stand-ins */
    struct totals totals;
    uint64_t *type_counts;                /* selected events in the window, by evlog_event.type */
    size_t type_limit;                    /* at finish */
    uint64_t kind_counts[EVT_KIND_LIMIT]; /* at finish */
    uint64_t event_count;                 /* at finish */

    /* The rest is the model's own. */
    uint64_t alarm_ns;
    uint64_t tick_ns;
    uint64_t tick_step_ns;
    uint64_t ticks;
    uint64_t paused_before_ns;
    size_t thread_size;
    size_t annex_size;
    size_t lane_size;
    bool is_filtered;
    bool classes_are_stated; /* rather than inferred from the events met */
    bool lanes_watched;
    uint64_t watched_from_ns[EVT_THREAD_LIMIT]; /* the shortest interval that anyone wants */
    bool kind_is_slow[EVT_KIND_LIMIT];
    uint32_t kind_watchers[EVT_KIND_LIMIT];
    uint32_t state_watchers[EVT_THREAD_LIMIT];
    uint32_t lane_watchers;
    size_t watcher_count;
    struct watcher watchers[MODEL_MAX_ANALYSES];
    struct lane **lane_by_number; /* by evlog_event.lane */
    struct thread **thread_index;
    size_t thread_index_mask;
    uint64_t highest_thread;
    GHashTable *displaced_threads;
    struct slabs *thread_slabs;
    struct slabs *annex_slabs;
    char *empty_annex;
    bool has_spans;
    struct thread *lingering[MODEL_LINGERING];
    uint8_t lingering_at;
    struct recent_names *recent_names;
    GHashTable *name_table;
    GHashTable *symbol_names;
    GHashTable *object_labels;
};

struct model *model_create(const evlog_reader *reader, const struct selection *selection);
/* Before any event. Returns the analysis's state, which the model owns. `options` must outlive the reading.
 */
void *model_watch(struct model *model, const struct analysis *analysis, const void *options);
/* While muted, an analysis costs nothing for each event: on_event, on_context, on_interval and on_lane stop.
 */
void model_mute(struct model *model, const void *state, bool is_muted);
/* Before any analysis is attached: the selection then only sets `selected`, and leaves nothing out. */
static inline void model_count_all_threads(struct model *model)
{
    model->is_filtered = false;
}
/* False once the window has closed. */
bool model_feed(struct model *model, const void *batch, size_t size);
/* Ends all intervals at `end_ns` or the last event, and has each analysis report. */
void model_finish(struct model *model, uint64_t end_ns, struct results *out);
void model_destroy(struct model *model);

/* Zeroed space of an analysis's own in each thread or lane. Returns the offset for MODEL_DATA(). */
size_t model_reserve_thread(struct model *model, size_t size);
size_t model_reserve_lane(struct model *model, size_t size);
#define MODEL_DATA(type, owner, offset) ((type *)(void *)((char *)(owner) + (offset)))

/* The same for what most threads never need. A thread's annex is made by the first MODEL_ANNEX(), and until
 * then MODEL_PEEK() reads zeros. */
size_t model_reserve_annex(struct model *model, size_t size);
char *model_make_annex(const struct model *model, const struct thread *thread);
#define MODEL_ANNEX(type, model, thread, offset) \
    MODEL_DATA(type, G_LIKELY((thread)->annex) ? (thread)->annex : model_make_annex(model, thread), offset)
#define MODEL_PEEK(type, model, thread, offset) \
    MODEL_DATA(type const, (thread)->annex ? (thread)->annex : (model)->empty_annex, offset)

/* Visits the threads, without stand-ins, in an order that depends on the events alone. */
#define MODEL_EACH_THREAD(name, model) \
    SLABS_EACH (const struct thread, name, (model)->thread_slabs) \
        if (name->lane && name != name->lane->stand_in)

/* The lane of the event being applied, or of one applied before. */
static inline struct lane *model_lane_of(const struct model *model, const evlog_event *event)
{
    return model->lane_by_number[event->lane];
}

/* NULL for a capability that has not been seen. */
static inline struct lane *model_find_lane(const struct process *process, uint64_t cap)
{
    uint16_t key = (uint16_t)(cap + 1);
    return key < process->lanes->len ? process->lanes->pdata[key] : NULL;
}

/* Whoever ends such a wait is only passing on news from outside the program. */
static inline bool model_waits_for_outside(const struct thread *thread)
{
    const uint32_t outside = 1U << EVT_STOP_FOREIGN | 1U << EVT_STOP_SLEEP | 1U << EVT_STOP_IO |
                             1U << EVT_STOP_IO_READ | 1U << EVT_STOP_IO_WRITE;
    return thread->state == EVT_THREAD_BLOCKED && (outside >> thread->reason & 1);
}

/* Whether the selection takes in a thread of this id and label, which may be NULL. */
bool model_selects_thread(const struct model *model, uint64_t id, const char *label);
/* NULL for a thread that has not been seen, or finished long ago. */
struct thread *model_find_thread(const struct model *model, uint64_t id);
/* The thread that runs on the lane, or else its stand-in. */
static inline struct thread *model_current_thread(const struct lane *lane)
{
    return lane->thread ? lane->thread : lane->stand_in;
}

static inline uint64_t model_paused_ns(const struct process *process, uint64_t now_ns)
{
    return process->pause_base_ns + (now_ns & process->pause_mask);
}

/* The collection that is under way, as if reading ended at `end_ns`. False when there is none. */
bool model_cut_collection(const struct process *process, uint64_t end_ns, struct collection *cut);

/* What the thread's time in `state` counts as, GC aside. */
static inline enum activity model_activity(const struct thread *thread, unsigned state)
{
    return state == EVT_THREAD_BLOCKED && thread->reason == EVT_STOP_FOREIGN ? ACTIVITY_FOREIGN
                                                                             : (enum activity)state;
}

/* Totals up to now, the present state included. */
void model_thread_activity(const struct model *model, const struct thread *thread,
                           uint64_t ns[ACTIVITY_LIMIT]);
static inline uint64_t model_lane_ns(const struct model *model, const struct lane *lane,
                                     enum lane_state state)
{
    return lane->state_ns[state] + (lane->state == state ? model->now_ns - lane->since_ns : 0);
}

/* The selected capabilities, by process and number. The caller frees the array. */
GPtrArray *model_caps(const struct model *model);

/* Interning changes nothing that an analysis can see, so these take a const model. */
const struct name *model_name(const struct model *model, const char *text, size_t size);
const struct name *model_symbol_name(const struct model *model, uint64_t symbol);
/* NULL when it has none. */
const struct name *model_object_label(const struct model *model, uint64_t object);

/* An id without its process's number. */
uint64_t model_local_id(const struct model *model, uint64_t id);

/* The time that the window's `index`th of `count` equal columns begins at. At finish. */
static inline uint64_t model_column_ns(const struct model *model, size_t index, size_t count)
{
    return model->begin_ns + (uint64_t)((unsigned __int128)(model->end_ns - model->begin_ns) * index / count);
}

/* What a series holds in that column. Its last bucket reaches past the end, and holds nothing from there. */
static inline double model_column_amount(const struct model *model, const struct series *series, size_t index,
                                         size_t count)
{
    return series_over(series, model_column_ns(model, index, count),
                       index + 1 == count ? UINT64_MAX : model_column_ns(model, index + 1, count));
}

/* Names for people, such as "cap 1", "process 3 cap 1" or "thread 7", to be freed. They are not yet escaped.
 */
char *model_describe_lane(const struct model *model, const struct lane *lane);
char *model_describe_object(const struct model *model, uint64_t object);
char *model_describe_thread(const struct model *model, uint64_t id, const struct name *label);
/* A stand-in goes by its lane's name. */
char *model_describe_owner(const struct model *model, const struct thread *thread);

/* Whether a name fits a pattern with * and ?. Bytes that are not text match only themselves, or a wildcard.
 */
bool name_matches(const char *pattern, const char *name);

#endif
