#include "why/trail.h"

struct walker {
    struct depth depth; /* up to the thread's since_ns */
    const struct name *label_seen;
    uint8_t serves;       /* the enum evt_stop_reason that it handles for the runtime, or 0 */
    bool awaited_message; /* in its latest wait, and none has arrived since */
    bool is_submitted;    /* created outside any capability, and yet to run */
    uint64_t waited_from_ns;
};

struct stopped {
    uint64_t synced_ns; /* by the collections reported so far */
    uint64_t written_paused_ns;
    uint64_t written_sync_ns;
};

struct trail {
    size_t walker_at;
    struct stopped *stopped; /* by process */
    struct spool *records;
    struct spool *labels;
    struct depth deepest;
    uint64_t submitted;
};

static struct walker *walker_of(const struct trail *trail, const struct thread *thread)
{
    return MODEL_DATA(struct walker, thread, trail->walker_at);
}

/* GHC's runtime wakes sleepers and readers from threads of its own, to which it gives these labels. */
static inline uint8_t service_of(const struct trail *trail, const struct thread *thread)
{
    struct walker *walker = walker_of(trail, thread);
    if (G_UNLIKELY(walker->label_seen != thread->label)) {
        const char *label = thread->lane->process->is_ghc ? thread->label->text.data : "";
        walker->label_seen = thread->label;
        walker->serves = strcmp(label, "TimerManager") == 0     ? EVT_STOP_SLEEP
                         : g_str_has_prefix(label, "IOManager") ? EVT_STOP_IO
                                                                : 0;
    }
    return walker->serves;
}

static uint64_t span_of(const struct thread *thread)
{
    const GArray *spans = thread->spans;
    return spans && spans->len ? g_array_index(spans, struct span, spans->len - 1).name->index + 1 : 0;
}

static uint8_t doing_of(const struct thread *thread)
{
    return thread->state == EVT_THREAD_BLOCKED    ? (uint8_t)(DOING_WAIT + thread->reason)
           : thread->state == EVT_THREAD_FINISHED ? DOING_UNKNOWN
                                                  : thread->state;
}

static uint64_t sync_ns(const struct trail *trail, const struct process *process, uint64_t now_ns)
{
    const struct collection *collection = &process->collection;
    uint64_t until_ns = process->phase == PHASE_REQUESTED ? now_ns : collection->begin_ns;
    return trail->stopped[process->index].synced_ns +
           (process->phase == PHASE_NONE ? 0 : until_ns - collection->request_ns);
}

/* If the world has been stopped, or stopping, since the last record. */
static inline void write_stop(struct trail *trail, const struct process *process, uint64_t now_ns,
                              uint64_t running)
{
    struct stopped *stopped = &trail->stopped[process->index];
    uint64_t paused_ns = model_paused_ns(process, now_ns);
    uint64_t synced_ns = MAX(sync_ns(trail, process, now_ns), stopped->written_sync_ns);
    if (G_LIKELY(paused_ns == stopped->written_paused_ns && synced_ns == stopped->written_sync_ns))
        return;
    /* A thread that stops while a collection is waiting is what it was waiting for. */
    spool_write(trail->records, &(struct spooled){ now_ns,
                                                   process->phase == PHASE_REQUESTED ? running : 0,
                                                   { process->index, paused_ns - stopped->written_paused_ns,
                                                     synced_ns - stopped->written_sync_ns },
                                                   TAG_STOPPED });
    stopped->written_paused_ns = paused_ns;
    stopped->written_sync_ns = synced_ns;
}

static inline __attribute__((always_inline)) void
write_record(struct trail *trail, const struct process *process, const struct spooled *record)
{
    write_stop(trail, process, record->time_ns, record->tag == DOING_RUNNING ? record->thread : 0);
    spool_write(trail->records, record);
}

static struct depth deeper(struct depth a, struct depth b)
{
    return (struct depth){ MAX(a.work_ns, b.work_ns), MAX(a.elapsed_ns, b.elapsed_ns) };
}

static struct depth depth_now(const struct trail *trail, const struct model *model,
                              const struct thread *thread)
{
    struct depth depth = walker_of(trail, thread)->depth;
    if (thread->state == EVT_THREAD_RUNNING) {
        uint64_t length_ns = model->now_ns - thread->since_ns;
        depth.elapsed_ns += length_ns;
        depth.work_ns +=
            length_ns - (model_paused_ns(thread->lane->process, model->now_ns) - thread->since_paused_ns);
    }
    return depth;
}

static const struct thread *find_cause(const struct model *model, const struct thread *thread,
                                       const struct interval *interval)
{
    bool is_blocked = thread->state == EVT_THREAD_BLOCKED;
    uint64_t id = interval->next == EVT_THREAD_RUNNABLE ? thread->waker : 0;
    if (model_waits_for_outside(thread))
        return NULL;
    id = is_blocked && (!id || id == thread->id) ? thread->holder : id;
    const struct thread *cause = id && id != thread->id ? model_find_thread(model, id) : NULL;
    /* Joining a thread that has finished already is no wait for it. */
    return cause && cause->state == EVT_THREAD_FINISHED && cause->since_ns < interval->begin_ns ? NULL
                                                                                                : cause;
}

static void end_wait(struct trail *trail, const struct model *model, const struct thread *thread,
                     const struct interval *interval, struct spooled *record)
{
    struct walker *walker = walker_of(trail, thread);
    const struct thread *cause = find_cause(model, thread, interval);
    uint8_t service = cause ? service_of(trail, cause) : 0;
    bool is_blocked = thread->state == EVT_THREAD_BLOCKED;
    if (cause && !service) {
        record->extra[TRAIL_CAUSE] = cause->id;
        record->extra[TRAIL_CAUSE_SPAN] = span_of(cause);
        record->extra[TRAIL_CAUSE_DOING] =
            (cause->state == EVT_THREAD_FINISHED ? DOING_RUNNABLE : doing_of(cause)) ^ DOING_RUNNING;
        walker->depth = deeper(walker->depth, depth_now(trail, model, cause));
    } else if (is_blocked &&
               (service || model_waits_for_outside(thread) || thread->reason == EVT_STOP_BLOCKED)) {
        /* A wait with neither a reason nor a waker may be a sleep, so nothing is known to shorten it. */
        record->tag = service ? (uint8_t)(DOING_WAIT + service) : record->tag;
        /* A background thread that is still asleep at the end has delayed nothing. */
        walker->depth.elapsed_ns +=
            interval->next != thread->state ? interval->end_ns - interval->begin_ns : 0;
    }
    if (G_UNLIKELY(!cause && !is_blocked) && model->event && model->event->kind == EVT_KIND_thread_create) {
        walker->is_submitted = model_lane_of(model, model->event)->cap == EVT_NO_CAP;
        trail->submitted += walker->is_submitted;
    }
    record->extra[TRAIL_OBJECT] = is_blocked ? thread->object : 0;
    walker->awaited_message = is_blocked && thread->reason == EVT_STOP_MESSAGE;
    walker->waited_from_ns = interval->begin_ns;
}

/* A job with no creator to go back to was waiting for whichever had its capability before it. */
static void end_first_wait(struct trail *trail, const struct model *model, const struct thread *thread,
                           const struct interval *interval, struct spooled *record)
{
    if (interval->next != EVT_THREAD_RUNNING || !model->event)
        return;
    walker_of(trail, thread)->is_submitted = false;
    const struct lane *lane = model_lane_of(model, model->event);
    if (lane->last_stop_ns > interval->begin_ns && lane->last_thread != thread->id) {
        record->extra[TRAIL_CAUSE] = lane->last_thread;
        record->extra[TRAIL_CAUSE_DOING] = DOING_RUNNABLE ^ DOING_RUNNING;
    }
}

static void on_interval(void *state, const struct model *model, const struct thread *thread,
                        const struct interval *interval)
{
    struct trail *trail = state;
    if (service_of(trail, thread) ||
        (thread->state == EVT_THREAD_FINISHED && interval->next == thread->state))
        return;
    struct depth *depth = &walker_of(trail, thread)->depth;
    struct spooled record = { interval->end_ns, thread->id, { span_of(thread) }, doing_of(thread) };
    if (thread->state == EVT_THREAD_RUNNING) {
        depth->work_ns += interval->end_ns - interval->begin_ns - interval->gc_ns;
        depth->elapsed_ns += interval->end_ns - interval->begin_ns;
    } else if (thread->state == EVT_THREAD_RUNNABLE) {
        depth->elapsed_ns += interval->gc_ns;
        if (G_UNLIKELY(walker_of(trail, thread)->is_submitted))
            end_first_wait(trail, model, thread, interval, &record);
    } else {
        end_wait(trail, model, thread, interval, &record);
    }
    write_record(trail, thread->lane->process, &record);
}

/* The innermost span may be about to change. */
static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    const struct thread *thread = model_lane_of(model, event)->thread;
    if (event->kind == EVT_KIND_user_message) {
        evlog_text text = evlog_text_of(event, EVLOG_FIELDS(event, user_message)->text);
        if (text.size < 2 || memcmp(text.data, "ST", 2) != 0)
            return;
    } else if (EVLOG_FIELDS(event, span_begin)->thread) {
        thread = model_find_thread(model, EVLOG_FIELDS(event, span_begin)->thread);
    }
    if (thread && !service_of(state, thread))
        write_record(state, thread->lane->process,
                     &(struct spooled){ model->now_ns, thread->id, { span_of(thread) }, doing_of(thread) });
}

struct departure trail_depart(const struct trail *trail, const struct model *model,
                              const struct thread *sender)
{
    return (struct departure){ sender->id, model->now_ns, span_of(sender), depth_now(trail, model, sender) };
}

void trail_arrive(struct trail *trail, const struct model *model, const struct thread *receiver,
                  const struct departure *departure)
{
    struct walker *walker = walker_of(trail, receiver);
    bool waits = doing_of(receiver) == DOING_WAIT + EVT_STOP_MESSAGE;
    walker->depth = deeper(walker->depth, departure->depth);
    if (!model->in_window || !departure->thread || !(waits || walker->awaited_message))
        return;
    walker->awaited_message = false;
    uint64_t sent_ns = MAX(departure->time_ns, waits ? receiver->since_ns : walker->waited_from_ns);
    struct spooled record = { model->now_ns, receiver->id, .tag = TAG_ARRIVAL };
    record.extra[TRAIL_CAUSE] = departure->thread;
    record.extra[TRAIL_CAUSE_SPAN] = departure->span;
    record.extra[TRAIL_LAG_NS] = model->now_ns - MIN(model->now_ns, sent_ns);
    write_record(trail, receiver->lane->process, &record);
}

static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    (void)model;
    ((struct trail *)state)->stopped[collection->leader->process->index].synced_ns +=
        collection->is_cut ? 0 : collection->begin_ns - collection->request_ns;
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    struct trail *trail = state;
    trail->deepest = deeper(trail->deepest, walker_of(trail, thread)->depth);
    if (thread->label && model->in_window)
        spool_write(trail->labels, &(struct spooled){ 0, thread->id, { thread->label->index + 1 }, 0 });
}

static void on_begin(void *state, const struct model *model)
{
    struct trail *trail = state;
    for (guint i = 0; i < model->processes->len; i++) {
        trail->stopped[i].written_paused_ns = model_paused_ns(model->processes->pdata[i], model->now_ns);
        trail->stopped[i].written_sync_ns = sync_ns(trail, model->processes->pdata[i], model->now_ns);
    }
}

static void start(void *state, struct model *model, const void *options)
{
    (void)options;
    *(struct trail *)state = (struct trail){ .walker_at = model_reserve_thread(model, sizeof(struct walker)),
                                             .stopped = g_new0(struct stopped, model->processes->len),
                                             .records = spool_create(),
                                             .labels = spool_create() };
}

static void release(void *state)
{
    struct trail *trail = state;
    g_free(trail->stopped);
    spool_destroy(trail->records);
    spool_destroy(trail->labels);
}

static const struct analysis trail_analysis = {
    .state_size = sizeof(struct trail),
    .start = start,
    .on_begin = on_begin,
    .kinds = ANALYSIS_KINDS(EVT_KIND_user_message, EVT_KIND_span_begin, EVT_KIND_span_end),
    .on_event = on_event,
    .states = (1 << EVT_THREAD_LIMIT) - 1,
    .on_interval = on_interval,
    .on_collection = on_collection,
    .on_thread_end = on_thread_end,
    .release = release,
};

struct trail *trail_watch(struct model *model)
{
    return model_watch(model, &trail_analysis, NULL);
}

struct spool *trail_records(const struct trail *trail)
{
    return trail->records;
}

struct spool *trail_labels(const struct trail *trail)
{
    return trail->labels;
}

struct depth trail_deepest(const struct trail *trail)
{
    return trail->deepest;
}

uint64_t trail_submitted(const struct trail *trail)
{
    return trail->submitted;
}
