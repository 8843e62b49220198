#include "analyses/timeline.h"

enum {
    /* Most threads are short, so each keeps a list of stretches until it has this many. */
    MAX_STRETCHES = 64,
    /* Of live threads with series at once; further ones are drawn more coarsely. */
    MAX_DETAILED = 256,
    COARSE_BUCKETS = 512,
    /* Of live threads with a history at once. A further one gets its own only from when it proves busy, by
     * having run for one part in BUSY_PARTS of the time so far. */
    MAX_FOLLOWED = 4096,
    BUSY_PARTS = 1000
};

struct stretch {
    uint64_t begin_ns;
    uint64_t end_ns;
    enum activity activity;
};

/* The series of a thousand threads outgrow the cache, so their latest bucket is summed here. */
struct history {
    struct thread_track *track;
    uint64_t bucket_end_ns;
    uint64_t bucket_ns[ACTIVITY_GC];
    uint32_t count;
    struct stretch stretches[MAX_STRETCHES];
};

/* Stands for the history of a thread that there was no room to follow. */
static struct history passed_over;

static void clear_thread_track(void *track)
{
    for (int activity = 0; activity < ACTIVITY_LIMIT; activity++)
        series_release(&((struct thread_track *)track)->activities[activity]);
}

static void clear_cap_track(void *track)
{
    for (int state = 0; state < LANE_LIMIT; state++)
        series_release(&((struct cap_track *)track)->states[state]);
}

static void start(void *state, struct model *model, const void *options)
{
    struct timeline *timeline = state;
    timeline->options = *(const struct timeline_options *)options;
    if (timeline->options.thread_buckets == 0)
        timeline->options.thread_buckets = timeline->options.buckets;
    timeline->caps = g_array_new(false, false, sizeof(struct cap_track));
    g_array_set_clear_func(timeline->caps, clear_cap_track);
    timeline->threads = top_make(sizeof(struct thread_track), timeline->options.threads, clear_thread_track);
    timeline->markers = g_array_new(false, false, sizeof(struct marker));
    timeline->cap_at = model_reserve_lane(model, sizeof(struct cap_track));
    timeline->thread_at = model_reserve_thread(model, sizeof(struct history *));
    timeline->spare_histories = g_ptr_array_new_with_free_func(g_free);
}

static void on_begin(void *state, const struct model *model)
{
    struct timeline *timeline = state;
    timeline->paused = timeline->stopping =
        series_make(SERIES_SUM, model->begin_ns, timeline->options.buckets);
}

static void on_lane(void *state, const struct model *model, const struct lane *lane, enum lane_state next)
{
    (void)next;
    const struct timeline *timeline = state;
    if (lane->state == LANE_IDLE || lane->since_ns == model->now_ns)
        return;
    struct series *series = &MODEL_DATA(struct cap_track, lane, timeline->cap_at)->states[lane->state];
    if (!series->buckets)
        *series = series_make(SERIES_SUM, model->begin_ns, timeline->options.buckets);
    series_spread(series, lane->since_ns, model->now_ns, 1);
}

static void give_track(struct history *history, const struct model *model, size_t buckets)
{
    history->track = g_new0(struct thread_track, 1);
    for (int activity = 0; activity < ACTIVITY_LIMIT; activity++)
        history->track->activities[activity] = series_make(SERIES_SUM, model->begin_ns, buckets);
    for (const struct stretch *stretch = history->stretches; history->count > 0; stretch++, history->count--)
        series_spread(&history->track->activities[stretch->activity], stretch->begin_ns, stretch->end_ns, 1);
}

static struct history *start_history(struct timeline *timeline)
{
    GPtrArray *spare = timeline->spare_histories;
    struct history *history =
        spare->len ? g_ptr_array_steal_index_fast(spare, spare->len - 1) : g_new(struct history, 1);
    timeline->followed_threads++;
    return memset(history, 0, offsetof(struct history, stretches));
}

static void settle_bucket(struct history *history)
{
    for (int activity = 0; activity < ACTIVITY_GC; activity++) {
        if (history->bucket_ns[activity] > 0)
            series_add(&history->track->activities[activity], history->bucket_end_ns - 1,
                       history->bucket_ns[activity]);
        history->bucket_ns[activity] = 0;
    }
}

static void add_stretch(struct timeline *timeline, const struct model *model, struct history *history,
                        struct stretch stretch)
{
    if (history->count == MAX_STRETCHES) {
        bool is_detailed = timeline->detailed_threads < MAX(MAX_DETAILED, timeline->options.threads);
        give_track(history, model,
                   is_detailed ? timeline->options.thread_buckets
                               : MIN(COARSE_BUCKETS, timeline->options.thread_buckets / 4 * 2));
        timeline->detailed_threads += is_detailed;
    }
    if (!history->track) {
        history->stretches[history->count++] = stretch;
        return;
    }
    struct series *series = &history->track->activities[stretch.activity];
    settle_bucket(history);
    series_spread(series, stretch.begin_ns, stretch.end_ns, 1);
    history->bucket_end_ns = series_bucket_end_ns(series, stretch.end_ns);
}

static void on_interval(void *state, const struct model *model, const struct thread *thread,
                        const struct interval *interval)
{
    struct timeline *timeline = state;
    struct history **history = MODEL_DATA(struct history *, thread, timeline->thread_at);
    if (!*history || *history == &passed_over) {
        bool has_room = !*history && timeline->followed_threads < MAX_FOLLOWED;
        bool is_busy = thread->activity_ns[ACTIVITY_RUNNING] > (model->now_ns - model->begin_ns) / BUSY_PARTS;
        *history = has_room || is_busy ? start_history(timeline) : &passed_over;
        if (*history == &passed_over)
            return;
    }
    enum activity activity = model_activity(thread, thread->state);
    if (interval->end_ns < (*history)->bucket_end_ns)
        (*history)->bucket_ns[activity] += interval->end_ns - interval->begin_ns;
    else
        add_stretch(timeline, model, *history,
                    (struct stretch){ interval->begin_ns, interval->end_ns, activity });
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    struct timeline *timeline = state;
    struct history *history = *MODEL_DATA(struct history *, thread, timeline->thread_at);
    timeline->threads.seen += history == &passed_over;
    if (!history || history == &passed_over)
        return;
    uint64_t busy_ns = thread->activity_ns[ACTIVITY_RUNNING] + thread->activity_ns[ACTIVITY_RUNNABLE];
    if (history->track && history->track->activities[0].count == timeline->options.thread_buckets)
        timeline->detailed_threads -= timeline->detailed_threads > 0;
    if (top_wants(&timeline->threads, busy_ns)) {
        if (!history->track)
            give_track(history, model, timeline->options.thread_buckets);
        settle_bucket(history);
        history->track->busy_ns = busy_ns;
        history->track->id = thread->id;
        history->track->label = thread->label;
        top_add(&timeline->threads, history->track);
    } else if (history->track) {
        clear_thread_track(history->track);
    }
    g_free(history->track);
    g_ptr_array_add(timeline->spare_histories, history);
    timeline->followed_threads--;
}

static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    (void)model;
    struct timeline *timeline = state;
    if (collection->crosses_loss)
        return;
    series_spread(&timeline->paused, collection->begin_ns, collection->end_ns, 1);
    if (collection->requested)
        series_spread(&timeline->stopping, collection->request_ns, collection->begin_ns, 1);
}

static void on_marker(void *state, const struct model *model, const evlog_event *event)
{
    struct timeline *timeline = state;
    evlog_text text = evlog_text_of(event, EVLOG_FIELDS(event, user_marker)->text);
    if (timeline->marker_count++ < TIMELINE_MAX_MARKERS)
        g_array_append_vals(timeline->markers,
                            &(struct marker){ model->now_ns, model_name(model, text.data, text.size) }, 1);
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = ((const struct thread_track *)left)->id;
    uint64_t b = ((const struct thread_track *)right)->id;
    return (a > b) - (a < b);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    (void)out;
    struct timeline *timeline = state;
    g_autoptr(GPtrArray) caps = model_caps(model);
    for (guint i = 0; i < caps->len; i++) {
        struct cap_track *track = MODEL_DATA(struct cap_track, caps->pdata[i], timeline->cap_at);
        track->lane = caps->pdata[i];
        g_array_append_vals(timeline->caps, track, 1);
    }
    top_settle(&timeline->threads);
    g_array_sort(timeline->threads.items, compare_ids);
}

static void release(void *state)
{
    struct timeline *timeline = state;
    g_array_unref(timeline->caps);
    top_release(&timeline->threads);
    series_release(&timeline->paused);
    series_release(&timeline->stopping);
    g_array_unref(timeline->markers);
    g_ptr_array_unref(timeline->spare_histories);
}

#define TIMELINE_MEMBERS \
    .state_size = sizeof(struct timeline), .start = start, .on_begin = on_begin, \
    .kinds = ANALYSIS_KINDS(EVT_KIND_user_marker), .sees_unselected = true, .on_event = on_marker, \
    .on_lane = on_lane, .on_collection = on_collection, .finish = finish, .release = release

const struct analysis timeline_analysis = { TIMELINE_MEMBERS };

const struct analysis timeline_with_threads_analysis = {
    TIMELINE_MEMBERS,
    .states = 1 << EVT_THREAD_RUNNABLE | 1 << EVT_THREAD_RUNNING | 1 << EVT_THREAD_BLOCKED,
    .on_interval = on_interval,
    .on_thread_end = on_thread_end,
};

char *timeline_name_thread(const struct model *model, const struct timeline *timeline,
                           const struct thread_track *track)
{
    const GArray *tracks = timeline->threads.items;
    g_autofree char *name = model_describe_thread(model, track->id, track->label);
    for (guint i = 0; track->label && i < tracks->len; i++) {
        const struct thread_track *other = &g_array_index(tracks, struct thread_track, i);
        if (other != track && other->label == track->label)
            return g_strdup_printf("%s (%" G_GUINT64_FORMAT ")", name, model_local_id(model, track->id));
    }
    return g_steal_pointer(&name);
}
