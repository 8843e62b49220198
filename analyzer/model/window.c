/* The window's edges, and the ticks between them. */
#include "model/inside.h"

enum {
    FIRST_TICK_STEP_NS = 1024
};

/* The next tick, or an analysis's own alarm. */
static uint64_t due_ns(const struct model *model)
{
    uint64_t time_ns = model->tick_ns;
    for (size_t i = 0; i < model->watcher_count; i++)
        time_ns = MIN(time_ns, model->watchers[i].alarm_ns);
    return time_ns;
}

void window_set_alarm(struct model *model)
{
    model->alarm_ns = MIN(model->in_window ? due_ns(model) : model->begin_ns, model->selection.to_ns);
}

void window_note_watchers(struct model *model)
{
    model->lanes_watched = model->in_window && model->lane_watchers != 0;
    for (unsigned state = 0; state < EVT_THREAD_LIMIT; state++) {
        uint64_t least_ns = UINT64_MAX;
        for (size_t i = 0; model->in_window && i < model->watcher_count; i++)
            if (model->state_watchers[state] >> i & 1)
                least_ns = MIN(least_ns, model->watchers[i].analysis->least_ns[state]);
        model->watched_from_ns[state] = least_ns;
    }
}

static void settle_thread(struct model *model, struct thread *thread)
{
    if (thread == thread->lane->stand_in)
        return;
    /* A state that began at this very moment is whole. */
    bool partial = thread->partial || thread->since_ns < model->now_ns;
    thread_change(model, thread, thread->state);
    thread->lane->queued += thread->state == EVT_THREAD_RUNNABLE;
    thread->partial = partial;
}

void window_settle(struct model *model)
{
    thread_table_each(model, settle_thread);
    for (guint i = 0; i < model->lanes->len; i++) {
        struct lane *lane = model->lanes->pdata[i];
        lane_enter(model, lane, lane->state);
    }
}

/* When something of this process stopped counting: at its log's end, though not before `since_ns`. */
static uint64_t over_ns(const struct model *model, const struct process *process, uint64_t since_ns)
{
    return CLAMP(evlog_process_end_ns(model->reader, process->index), since_ns, model->end_ns);
}

static void close_thread(struct model *model, struct thread *thread)
{
    const struct span *innermost = thread->spans && thread->spans->len > 0
                                       ? &g_array_index(thread->spans, struct span, thread->spans->len - 1)
                                       : NULL;
    model->now_ns =
        over_ns(model, thread->lane->process, MAX(thread->since_ns, innermost ? innermost->begin_ns : 0));
    settle_thread(model, thread);
    spans_cut(model, thread);
}

void window_close(struct model *model)
{
    thread_table_each(model, close_thread);
    for (guint i = 0; i < model->lanes->len; i++) {
        struct lane *lane = model->lanes->pdata[i];
        model->now_ns = over_ns(model, lane->process, lane->since_ns);
        if (model->now_ns < model->end_ns)
            lane_enter(model, lane, LANE_OFF);
        model->now_ns = model->end_ns;
        lane_enter(model, lane, lane->state);
    }
    model->now_ns = model->end_ns;
}

static void restart_thread(struct model *model, struct thread *thread)
{
    spans_rebase(model, thread);
    memset(thread->activity_ns, 0, sizeof thread->activity_ns);
    thread->runs = thread->wakeups = thread->migrations = 0;
    thread->since_ns = model->now_ns;
    thread->since_paused_ns = model_paused_ns(thread->lane->process, model->now_ns);
}

static void restart_totals(struct model *model)
{
    thread_table_each(model, restart_thread);
    for (guint i = 0; i < model->lanes->len; i++) {
        struct lane *lane = model->lanes->pdata[i];
        memset(lane->state_ns, 0, sizeof lane->state_ns);
    }
    for (guint i = 0; i < model->processes->len; i++)
        model->paused_before_ns += model_paused_ns(model->processes->pdata[i], model->now_ns);
    histogram_release(&model->totals.queue_waits[0]);
    histogram_release(&model->totals.queue_waits[1]);
    model->totals = (struct totals){ 0 };
    for (size_t type = 0, count = evlog_type_count(model->reader); type < count; type++) {
        model->classes |= model->type_counts[type] && !model->classes_are_stated
                              ? evlog_type(model->reader, (uint16_t)type)->class_bit
                              : 0;
        model->type_counts[type] = 0;
    }
}

static void open_window(struct model *model, uint64_t begin_ns)
{
    model->begin_ns = model->now_ns = MAX(model->now_ns, begin_ns);
    for (guint i = 0; i < model->processes->len; i++)
        collections_report(model, model->processes->pdata[i]);
    window_settle(model);
    restart_totals(model);
    model->in_window = true;
    window_note_watchers(model);
    model->tick_step_ns = FIRST_TICK_STEP_NS;
    model->tick_ns = UINT64_MAX;
    for (size_t i = 0; i < model->watcher_count; i++) {
        struct watcher *watcher = &model->watchers[i];
        watcher->alarm_ns = watcher->analysis->on_alarm ? model->begin_ns : UINT64_MAX;
        if (watcher->analysis->on_tick)
            model->tick_ns = model->begin_ns + model->tick_step_ns;
    }
    MODEL_NOTIFY(model, on_begin);
    window_set_alarm(model);
}

void window_open_empty(struct model *model)
{
    model->window_is_empty = true;
    open_window(model, model->now_ns);
}

static void ring_due(struct model *model, uint64_t quiet_until_ns)
{
    for (struct watcher *each = model->watchers; each < model->watchers + model->watcher_count; each++)
        if (each->alarm_ns == model->now_ns)
            each->alarm_ns = each->analysis->on_alarm(each->state, model, quiet_until_ns);
    if (model->tick_ns != model->now_ns)
        return;
    MODEL_NOTIFY(model, on_tick);
    model->tick_step_ns <<= ++model->ticks % MODEL_TICKS_PER_STEP == 0;
    if (__builtin_add_overflow(model->tick_ns, model->tick_step_ns, &model->tick_ns))
        model->tick_ns = UINT64_MAX;
}

bool window_ring(struct model *model, uint64_t time_ns)
{
    uint64_t until_ns = MIN(time_ns, model->selection.to_ns);
    model->event = NULL;
    if (!model->in_window && until_ns >= model->begin_ns)
        open_window(model, model->begin_ns);
    for (uint64_t at_ns = 0;
         model->in_window && (at_ns = due_ns(model)) <= until_ns && at_ns != UINT64_MAX;) {
        model->now_ns = at_ns;
        ring_due(model, until_ns);
    }
    window_set_alarm(model);
    if (time_ns < model->selection.to_ns)
        return true;
    model->now_ns = MAX(model->now_ns, until_ns);
    return false;
}

static bool is_named(const evlog_event *marker, const char *name)
{
    evlog_text text = evlog_text_of(marker, EVLOG_FIELDS(marker, user_marker)->text);
    return name && text.size == strlen(name) && memcmp(text.data, name, text.size) == 0;
}

bool window_meet_marker(struct model *model, const evlog_event *marker)
{
    struct selection *selection = &model->selection;
    if (is_named(marker, selection->from_marker)) {
        selection->from_marker = NULL;
        open_window(model, model->now_ns);
    } else if (model->in_window && is_named(marker, selection->to_marker)) {
        selection->to_marker = NULL;
        selection->to_ns = model->now_ns;
        return false;
    }
    return true;
}
