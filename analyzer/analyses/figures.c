#include "analyses/figures.h"

enum {
    MAX_WOKEN = 16384 /* live threads whose wakers are counted */
};

struct counted {
    size_t type;
    enum total total;
};

static void meet_types(struct tally *tally, const struct model *model)
{
    if (!tally->counted)
        tally->counted = g_array_new(false, false, sizeof(struct counted));
    for (size_t count = evlog_type_count(model->reader); tally->types_met < count; tally->types_met++) {
        enum evt_kind kind = evlog_type(model->reader, (uint16_t)tally->types_met)->kind;
        struct counted counted = { tally->types_met, kind == EVT_KIND_thread_run      ? TOTAL_SWITCHES
                                                     : kind == EVT_KIND_thread_create ? TOTAL_THREADS
                                                     : kind == EVT_KIND_gc_stats      ? TOTAL_COLLECTIONS
                                                                                      : TOTAL_LIMIT };
        if (counted.total != TOTAL_LIMIT)
            g_array_append_val(tally->counted, counted);
    }
}

static void sample_lane(const struct model *model, const struct lane *lane, uint64_t totals[TOTAL_LIMIT])
{
    if (lane->thread) {
        uint64_t ns[ACTIVITY_LIMIT];
        model_thread_activity(model, lane->thread, ns);
        totals[TOTAL_RUNNING] += ns[ACTIVITY_RUNNING] - lane->thread->activity_ns[ACTIVITY_RUNNING];
    }
    if (!lane->selected || lane->cap == EVT_NO_CAP)
        return;
    totals[TOTAL_CAP_RUNNING] += model_lane_ns(model, lane, LANE_RUNNING);
    for (enum lane_state state = 0; state < LANE_LIMIT; state++)
        totals[TOTAL_CAP_LIFETIME] += state == LANE_OFF ? 0 : model_lane_ns(model, lane, state);
}

void tally_sample(struct tally *tally, const struct model *model, uint64_t totals[TOTAL_LIMIT])
{
    meet_types(tally, model);
    memset(totals, 0, TOTAL_LIMIT * sizeof *totals);
    uint64_t events = 0;
    for (size_t type = 0; type < tally->types_met; type++)
        events += model->type_counts[type];
    totals[TOTAL_EVENTS] = events;
    for (guint i = 0; i < tally->counted->len; i++) {
        const struct counted *counted = &g_array_index(tally->counted, struct counted, i);
        totals[counted->total] += model->type_counts[counted->type];
    }
    totals[TOTAL_ALLOCATED] = model->totals.allocated;
    totals[TOTAL_RUNNING] = tally->ran_ns;
    for (guint i = 0; i < model->processes->len; i++)
        totals[TOTAL_PAUSED] += model_paused_ns(model->processes->pdata[i], model->now_ns);
    for (guint i = 0; i < model->lanes->len; i++)
        sample_lane(model, model->lanes->pdata[i], totals);
}

void tally_release(struct tally *tally)
{
    if (tally->counted)
        g_array_unref(tally->counted);
}

static void start(void *state, struct model *model, const void *options)
{
    struct figures *figures = state;
    figures->buckets = *(const size_t *)options;
    figures->woken = top_make(sizeof(struct woken), FIGURES_WOKEN_THREADS, NULL);
    figures->woken_at = model_reserve_annex(model, sizeof(struct woken));
}

static void on_begin(void *state, const struct model *model)
{
    struct figures *figures = state;
    figures->queued_ns = series_make(SERIES_SUM, model->begin_ns, figures->buckets);
    for (int total = 0; total < TOTAL_LIMIT; total++)
        figures->growth[total] = figures->queued_ns;
    figures->most_queued = figures->longest_pause = figures->longest_sync =
        series_make(SERIES_MAX, model->begin_ns, figures->buckets);
    figures->cut_pause = figures->cut_sync = series_make(SERIES_LAST, model->begin_ns, figures->buckets);
    tally_sample(&figures->tally, model, figures->totals);
    figures->sampled_ns = model->begin_ns;
    MODEL_EACH_THREAD (thread, model)
        figures->queued += thread->state == EVT_THREAD_RUNNABLE && thread->selected && thread->lane->selected;
    figures->peak_queued = figures->queued;
    figures->queued_base_ns = 0 - figures->queued * model->now_ns;
}

static void count_waker(struct woken *woken, const struct model *model, uint64_t id)
{
    woken->wakeups++;
    for (struct waker *waker = woken->wakers; waker < woken->wakers + FIGURES_WAKERS; waker++) {
        if (waker->count == 0) {
            const struct thread *thread = model_find_thread(model, id);
            *waker = (struct waker){ id, 0, thread ? thread->label : NULL };
        }
        if (waker->id == id) {
            waker->count++;
            return;
        }
    }
}

static void on_interval(void *state, const struct model *model, const struct thread *thread,
                        const struct interval *interval)
{
    struct figures *figures = state;
    tally_interval(&figures->tally, thread, interval);
    bool joins = interval->next == EVT_THREAD_RUNNABLE;
    uint64_t change = (uint64_t)joins - (thread->state == EVT_THREAD_RUNNABLE && figures->queued > 0);
    figures->queued += change;
    figures->queued_base_ns -= change * MAX(model->now_ns, figures->sampled_ns);
    figures->peak_queued = MAX(figures->peak_queued, figures->queued);
    if (!joins || thread->state != EVT_THREAD_BLOCKED)
        return;
    /* A count that missed the first wake-ups would be wrong. */
    bool may_start = thread->wakeups == 0 && figures->woken_count < MAX_WOKEN;
    bool has_started = MODEL_PEEK(struct woken, model, thread, figures->woken_at)->wakeups > 0;
    figures->woken_count += may_start && !has_started;
    if (may_start || has_started)
        count_waker(MODEL_ANNEX(struct woken, model, thread, figures->woken_at), model, thread->waker);
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    struct figures *figures = state;
    if (MODEL_PEEK(struct woken, model, thread, figures->woken_at)->wakeups == 0)
        return;
    struct woken *woken = MODEL_ANNEX(struct woken, model, thread, figures->woken_at);
    figures->woken_count--;
    woken->id = thread->id;
    if (top_wants(&figures->woken, woken->wakeups))
        top_add(&figures->woken, woken);
}

static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    (void)model;
    struct figures *figures = state;
    if (collection->crosses_loss)
        return;
    series_add(&figures->longest_pause, collection->end_ns, collection->end_ns - collection->begin_ns);
    series_add(&figures->longest_sync, collection->end_ns, collection->begin_ns - collection->request_ns);
}

static void sample_collections(struct figures *figures, const struct model *model)
{
    uint64_t pause_ns = 0;
    uint64_t sync_ns = 0;
    for (guint i = 0; i < model->processes->len; i++) {
        struct collection cut;
        if (!model_cut_collection(model->processes->pdata[i], model->now_ns, &cut) || cut.crosses_loss)
            continue;
        pause_ns = MAX(pause_ns, cut.end_ns - cut.begin_ns);
        sync_ns = MAX(sync_ns, cut.begin_ns - cut.request_ns);
    }
    series_add(&figures->cut_pause, figures->sampled_ns, pause_ns + 1);
    series_add(&figures->cut_sync, figures->sampled_ns, sync_ns + 1);
}

/* All that happened since the last edge goes in that edge's bucket. */
static void sample(struct figures *figures, const struct model *model)
{
    uint64_t totals[TOTAL_LIMIT];
    tally_sample(&figures->tally, model, totals);
    for (int total = 0; total < TOTAL_LIMIT; total++)
        if (totals[total] != figures->totals[total])
            series_add(&figures->growth[total], figures->sampled_ns, totals[total] - figures->totals[total]);
    memcpy(figures->totals, totals, sizeof totals);
    series_add(&figures->queued_ns, figures->sampled_ns,
               figures->queued_base_ns + figures->queued * model->now_ns);
    series_add(&figures->most_queued, figures->sampled_ns, figures->peak_queued);
    sample_collections(figures, model);
    figures->queued_base_ns = 0 - figures->queued * model->now_ns;
    figures->peak_queued = figures->queued;
    figures->sampled_ns = model->now_ns;
}

static uint64_t on_alarm(void *state, const struct model *model, uint64_t quiet_until_ns)
{
    struct figures *figures = state;
    sample(figures, model);
    series_reach(&figures->queued_ns, quiet_until_ns);
    uint64_t next_ns = series_bucket_end_ns(&figures->queued_ns, model->now_ns);
    return next_ns > model->now_ns ? next_ns : UINT64_MAX;
}

static void each_series(struct figures *figures, void (*visit)(struct series *series, uint64_t time_ns),
                        uint64_t time_ns)
{
    struct series *others[] = { &figures->longest_pause, &figures->longest_sync, &figures->cut_pause,
                                &figures->cut_sync,      &figures->queued_ns,    &figures->most_queued };
    for (size_t i = 0; i < TOTAL_LIMIT + G_N_ELEMENTS(others); i++)
        visit(i < TOTAL_LIMIT ? &figures->growth[i] : others[i - TOTAL_LIMIT], time_ns);
}

static void on_end(void *state, const struct model *model, struct results *out)
{
    (void)out;
    sample(state, model);
    each_series(state, series_reach, model->end_ns);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    (void)model;
    (void)out;
    top_settle(&((struct figures *)state)->woken);
}

static void release_series(struct series *series, uint64_t unused)
{
    (void)unused;
    series_release(series);
}

static void release(void *state)
{
    struct figures *figures = state;
    each_series(figures, release_series, 0);
    top_release(&figures->woken);
    tally_release(&figures->tally);
}

const struct analysis figures_analysis = {
    .state_size = sizeof(struct figures),
    .start = start,
    .on_begin = on_begin,
    .states = (1 << EVT_THREAD_LIMIT) - 1,
    .on_interval = on_interval,
    .on_collection = on_collection,
    .on_thread_end = on_thread_end,
    .on_alarm = on_alarm,
    .on_end = on_end,
    .finish = finish,
    .release = release,
};
