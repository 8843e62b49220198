#include "report/detail.h"

#include "render/terminal.h"
#include "results/units.h"
#include "rewrite/rewrite.h"
#include "words.h"

enum {
    MAX_TEXT_WIDTH = 240,
    PLACE_BYTES = 80,       /* with the slice that ends it */
    LANES_PER_BYTE = 16,    /* each sample visits all lanes, so that time is charged to the budget too */
    MAX_QUIET_THREADS = 500 /* that have no event in a window, and are shown in it */
};

struct recorder {
    struct detail_options options;
    struct model *model;
    size_t next;
    struct detail *open; /* or NULL between windows */
    struct tally tally;
    uint64_t totals[TOTAL_LIMIT];
    uint64_t sampled_ns;
    char *line;
};

struct place place_of_lane(const struct lane *lane)
{
    return (struct place){ lane->process->index, lane->cap, 0 };
}

struct place place_of_thread(const struct model *model, uint64_t id)
{
    return (struct place){ model->processes->len > 1 ? (uint32_t)(id >> EVLOG_PROCESS_SHIFT) : 0, 0,
                           model_local_id(model, id) };
}

enum page_fill fill_of_lane(enum lane_state state)
{
    static const enum page_fill fills[LANE_LIMIT] = { [LANE_IDLE] = FILL_NONE,
                                                      [LANE_RUNNING] = FILL_RUNNING,
                                                      [LANE_GC] = FILL_GC,
                                                      [LANE_OFF] = FILL_OFF,
                                                      [LANE_UNKNOWN] = FILL_UNKNOWN };
    return fills[state];
}

enum page_fill fill_of_activity(enum activity activity)
{
    static const enum page_fill fills[ACTIVITY_LIMIT] = {
        [ACTIVITY_UNKNOWN] = FILL_NONE,    [ACTIVITY_RUNNABLE] = FILL_RUNNABLE,
        [ACTIVITY_RUNNING] = FILL_RUNNING, [ACTIVITY_BLOCKED] = FILL_BLOCKED,
        [ACTIVITY_FOREIGN] = FILL_FOREIGN, [ACTIVITY_GC] = FILL_NONE,
    };
    return fills[activity];
}

static void clear_place(void *place)
{
    g_free(((struct named_place *)place)->name);
}

struct detail *detail_create(uint64_t from_ns, uint64_t to_ns)
{
    struct detail *detail = g_new0(struct detail, 1);
    detail->from_ns = from_ns;
    detail->to_ns = to_ns;
    for (int list = 0; list < DETAIL_LISTS; list++)
        detail->lists[list] = g_array_new(false, false, sizeof(int64_t));
    for (int total = 0; total < TOTAL_LIMIT; total++)
        detail->curves[total] = g_array_new(false, false, sizeof(int64_t));
    detail->texts = g_ptr_array_new_with_free_func(g_free);
    detail->places = g_array_new(false, false, sizeof(struct named_place));
    g_array_set_clear_func(detail->places, clear_place);
    detail->text_indexes = g_hash_table_new(g_str_hash, g_str_equal);
    detail->place_indexes = g_hash_table_new(NULL, NULL);
    return detail;
}

void detail_destroy(struct detail *detail)
{
    for (int list = 0; list < DETAIL_LISTS; list++)
        g_array_unref(detail->lists[list]);
    for (int total = 0; total < TOTAL_LIMIT; total++)
        g_array_unref(detail->curves[total]);
    g_hash_table_unref(detail->text_indexes);
    g_hash_table_unref(detail->place_indexes);
    g_ptr_array_unref(detail->texts);
    g_array_unref(detail->places);
    g_free(detail);
}

static void add_numbers(struct detail *detail, GArray *list, const int64_t *numbers, guint count)
{
    g_array_append_vals(list, numbers, count);
    for (guint i = 0; i < count; i++)
        detail->bytes += (numbers[i] < 0 ? 3 : 2) + g_bit_storage((gulong)llabs(numbers[i] | 1)) * 3 / 10;
}

/* The first number is the record's time. */
static void add_record(struct detail *detail, enum detail_list list, int64_t *numbers, guint count)
{
    uint64_t time_ns = (uint64_t)numbers[0];
    numbers[0] = (int64_t)(time_ns - detail->latest_ns[list]);
    detail->latest_ns[list] = time_ns;
    add_numbers(detail, detail->lists[list], numbers, count);
}

#define RECORD(detail, list, ...) \
    add_record(detail, list, (int64_t *)(uint64_t[]){ __VA_ARGS__ }, \
               sizeof(uint64_t[]){ __VA_ARGS__ } / sizeof(uint64_t))

static uint64_t printable_index(struct detail *detail, const char *text)
{
    void *index = NULL;
    if (g_hash_table_lookup_extended(detail->text_indexes, text, NULL, &index))
        return GPOINTER_TO_SIZE(index);
    char *kept = g_strdup(text);
    g_hash_table_insert(detail->text_indexes, kept, GSIZE_TO_POINTER(detail->texts->len));
    g_ptr_array_add(detail->texts, kept);
    for (detail->bytes += 3; *text; text++)
        detail->bytes += *text == '<' ? 6 : *text == '"' || *text == '\\' ? 2 : 1;
    return detail->texts->len - 1;
}

static uint64_t text_index(struct detail *detail, evlog_text text)
{
    g_autofree char *printable = terminal_escape(text, DETAIL_NAME_WIDTH);
    return printable_index(detail, printable);
}

/* A thread's key is its id, and a lane's counts down from the largest number. */
static struct named_place *find_place(const struct detail *detail, uint64_t key)
{
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(detail->place_indexes, GSIZE_TO_POINTER(key)));
    return number ? &g_array_index(detail->places, struct named_place, number - 1) : NULL;
}

static uint64_t add_place(struct detail *detail, uint64_t key, struct place place, char *name)
{
    g_array_append_vals(detail->places, &(struct named_place){ place, name }, 1);
    g_hash_table_insert(detail->place_indexes, GSIZE_TO_POINTER(key), GSIZE_TO_POINTER(detail->places->len));
    detail->bytes += PLACE_BYTES + MIN(strlen(name), MAX_TEXT_WIDTH);
    return detail->places->len - 1;
}

static uint64_t lane_index(struct detail *detail, const struct model *model, const struct lane *lane)
{
    const struct named_place *found = find_place(detail, ~(uint64_t)lane->index);
    return found ? (uint64_t)(found - &g_array_index(detail->places, struct named_place, 0))
                 : add_place(detail, ~(uint64_t)lane->index, place_of_lane(lane),
                             model_describe_lane(model, lane));
}

static uint64_t thread_index(struct detail *detail, const struct model *model, const struct thread *thread)
{
    if (!thread->id)
        return lane_index(detail, model, thread->lane);
    const struct named_place *found = find_place(detail, thread->id);
    return found ? (uint64_t)(found - &g_array_index(detail->places, struct named_place, 0))
                 : add_place(detail, thread->id, place_of_thread(model, thread->id),
                             model_describe_thread(model, thread->id, thread->label));
}

/* A label may come after a thread's first event. */
static void rename_thread(struct detail *detail, const struct model *model, const struct thread *thread)
{
    struct named_place *found = thread->id && thread->label ? find_place(detail, thread->id) : NULL;
    if (!found)
        return;
    g_free(found->name);
    found->name = model_describe_thread(model, thread->id, thread->label);
    detail->bytes += MIN(thread->label->text.size, MAX_TEXT_WIDTH);
}

static uint64_t length_within(const struct detail *detail, uint64_t begin_ns, uint64_t end_ns)
{
    return end_ns - MIN(end_ns, MAX(begin_ns, detail->from_ns));
}

static void on_lane(void *state, const struct model *model, const struct lane *lane, enum lane_state next)
{
    (void)next;
    struct detail *detail = ((struct recorder *)state)->open;
    uint64_t length_ns = detail ? length_within(detail, lane->since_ns, model->now_ns) : 0;
    if (length_ns == 0 || fill_of_lane(lane->state) == FILL_NONE)
        return;
    uint64_t place = lane_index(detail, model, lane);
    uint64_t who =
        lane->state == LANE_RUNNING && lane->thread ? thread_index(detail, model, lane->thread) : UINT64_MAX;
    RECORD(detail, DETAIL_SLICES, model->now_ns, length_ns, place, fill_of_lane(lane->state), who);
}

static uint64_t reason_index(struct detail *detail, const struct model *model, const struct thread *thread)
{
    if (!thread->object)
        return printable_index(detail, words_reason_phrase(thread->reason));
    g_autofree char *object = model_describe_object(model, thread->object);
    g_autofree char *text = g_strdup_printf("%s: %s", words_reason_phrase(thread->reason), object);
    return text_index(detail, value_string(text).text);
}

static void add_state(struct detail *detail, const struct model *model, const struct thread *thread)
{
    uint64_t length_ns = length_within(detail, thread->since_ns, model->now_ns);
    if (length_ns == 0 || thread->state == EVT_THREAD_UNKNOWN || thread->state == EVT_THREAD_FINISHED)
        return;
    uint64_t place = thread_index(detail, model, thread);
    uint64_t why = thread->state == EVT_THREAD_BLOCKED ? reason_index(detail, model, thread) : UINT64_MAX;
    RECORD(detail, DETAIL_SLICES, model->now_ns, length_ns, place,
           fill_of_activity(model_activity(thread, thread->state)), why);
}

static void on_interval(void *state, const struct model *model, const struct thread *thread,
                        const struct interval *interval)
{
    struct recorder *recorder = state;
    struct detail *detail = recorder->open;
    if (!detail)
        return;
    tally_interval(&recorder->tally, thread, interval);
    add_state(detail, model, thread);
    if (thread->state != EVT_THREAD_BLOCKED || interval->next != EVT_THREAD_RUNNABLE || !model->event)
        return;
    const struct thread *waker = thread->waker ? model_find_thread(model, thread->waker) : NULL;
    uint64_t from = waker ? thread_index(detail, model, waker)
                          : lane_index(detail, model, model_lane_of(model, model->event));
    uint64_t to = thread_index(detail, model, thread);
    RECORD(detail, DETAIL_WAKEUPS, model->now_ns, from, to);
}

static void on_span(void *state, const struct model *model, const struct span *span)
{
    struct detail *detail = ((struct recorder *)state)->open;
    if (!detail || span->never_began)
        return;
    uint64_t place = thread_index(detail, model, span->thread);
    uint64_t name = text_index(detail, span->name->text);
    RECORD(detail, DETAIL_SPANS, model->now_ns, model->now_ns - span->begin_ns, place, span->depth, name);
}

static uint64_t pause_index(struct detail *detail, const struct model *model,
                            const struct collection *collection)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *leader = model_describe_lane(model, collection->leader);
    g_autofree char *last = model_describe_thread(model, collection->last_thread, collection->last_label);
    if (collection->has_stats)
        g_string_printf(text, "generation %u, %s copied, ", (unsigned)collection->generation,
                        units_bytes(collection->copied).text);
    g_string_append_printf(text, collection->last_thread ? "led by %s; last to stop: %s" : "led by %s",
                           leader, last);
    g_autofree char *printable = terminal_escape_string(text->str, MAX_TEXT_WIDTH);
    return printable_index(detail, printable);
}

/* It is reported late, perhaps after its window has closed. */
static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    const struct recorder *recorder = state;
    for (size_t i = 0; i < recorder->next && !collection->crosses_loss; i++) {
        struct detail *detail = recorder->options.details[i];
        if ((detail != recorder->open && !detail->is_done) || collection->end_ns < detail->from_ns ||
            collection->request_ns > detail->to_ns)
            continue;
        uint64_t text = pause_index(detail, model, collection);
        RECORD(detail, DETAIL_PAUSES, collection->end_ns, collection->end_ns - collection->begin_ns,
               collection->begin_ns - collection->request_ns, text);
    }
}

static void stop_recording(struct recorder *recorder)
{
    recorder->open = NULL;
    model_mute(recorder->model, recorder, true);
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct recorder *recorder = state;
    struct detail *detail = recorder->open;
    if (!detail || event->kind == EVT_KIND_program_env ||
        rewrite_holds_arguments(evlog_type(model->reader, event->type)))
        return;
    /* A window is cut between two moments, so one moment with too many events loses it. */
    if (detail->bytes > recorder->options.budget + recorder->options.budget / 8) {
        stop_recording(recorder);
        return;
    }
    char *end = evlog_format_text(model->reader, event, recorder->line) - 1;
    char *text = recorder->line + strspn(recorder->line, " 0123456789.");
    *end = '\0';
    if (end - text > MAX_TEXT_WIDTH)
        strcpy(g_utf8_prev_char(text + MAX_TEXT_WIDTH), "\xE2\x80\xA6"); // NOLINT(*strcpy): the line has room
    uint64_t line = printable_index(detail, text);
    RECORD(detail, DETAIL_EVENTS, model->now_ns, line);
    if (event->kind != EVT_KIND_user_marker)
        return;
    uint64_t name = text_index(detail, evlog_text_of(event, EVLOG_FIELDS(event, user_marker)->text));
    RECORD(detail, DETAIL_MARKERS, model->now_ns, name);
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    struct detail *detail = ((struct recorder *)state)->open;
    if (detail)
        rename_thread(detail, model, thread);
}

/* A piece that goes on as steeply as the one before only lengthens it. */
static void sample(struct recorder *recorder, const struct model *model)
{
    uint64_t totals[TOTAL_LIMIT];
    tally_sample(&recorder->tally, model, totals);
    for (int total = 0; total < TOTAL_LIMIT; total++) {
        GArray *curve = recorder->open->curves[total];
        int64_t piece[] = { (int64_t)(model->now_ns - recorder->sampled_ns),
                            (int64_t)(totals[total] - recorder->totals[total]) };
        int64_t *last = curve->len ? &g_array_index(curve, int64_t, curve->len - 2) : NULL;
        if (last && (__int128)last[0] * piece[1] == (__int128)last[1] * piece[0]) {
            last[0] = (int64_t)((uint64_t)last[0] + (uint64_t)piece[0]);
            last[1] = (int64_t)((uint64_t)last[1] + (uint64_t)piece[1]);
        } else {
            add_numbers(recorder->open, curve, piece, 2);
            recorder->open->bytes += 2; /* it may grow */
        }
    }
    memcpy(recorder->totals, totals, sizeof totals);
    recorder->sampled_ns = model->now_ns;
    recorder->open->bytes += model->lanes->len / LANES_PER_BYTE;
}

static void end_thread(struct recorder *recorder, const struct model *model, const struct thread *thread)
{
    add_state(recorder->open, model, thread);
    rename_thread(recorder->open, model, thread);
    for (guint i = 0; thread->spans && i < thread->spans->len; i++)
        on_span(recorder, model, &g_array_index(thread->spans, struct span, i));
}

static void close_window(struct recorder *recorder, const struct model *model)
{
    struct detail *detail = recorder->open;
    for (guint i = 0; i < model->lanes->len; i++) {
        const struct lane *lane = model->lanes->pdata[i];
        if (lane->selected && lane->cap != EVT_NO_CAP)
            on_lane(recorder, model, lane, lane->state);
        if (lane->selected)
            end_thread(recorder, model, lane->stand_in);
    }
    size_t quiet = 0;
    MODEL_EACH_THREAD (thread, model) {
        bool was_active = find_place(detail, thread->id) || thread->since_ns > detail->from_ns;
        if (thread->selected && thread->lane->selected && (was_active || quiet++ < MAX_QUIET_THREADS))
            end_thread(recorder, model, thread);
    }
    detail->to_ns = model->now_ns;
    detail->is_done = detail->bytes <= recorder->options.budget + recorder->options.budget / 4;
    stop_recording(recorder);
}

/* Totals bend only at an event, so they are sampled just before and just after each moment that has one. */
static uint64_t on_alarm(void *state, const struct model *model, uint64_t quiet_until_ns)
{
    struct recorder *recorder = state;
    const struct detail_options *options = &recorder->options;
    if (recorder->open) {
        sample(recorder, model);
        bool is_full = recorder->open->bytes > options->budget;
        if (is_full && !options->may_cut)
            stop_recording(recorder);
        else if (is_full || model->now_ns >= recorder->open->to_ns)
            close_window(recorder, model);
    }
    if (!recorder->open) {
        if (recorder->next == options->count) {
            recorder->model->stop |= options->may_cut;
            return UINT64_MAX;
        }
        if (options->details[recorder->next]->from_ns > model->now_ns)
            return options->details[recorder->next]->from_ns;
        recorder->open = options->details[recorder->next++];
        recorder->open->from_ns = recorder->sampled_ns = model->now_ns;
        tally_sample(&recorder->tally, model, recorder->totals);
        model_mute(recorder->model, recorder, false);
    }
    return MAX(model->now_ns + 1, MIN(quiet_until_ns, recorder->open->to_ns));
}

static void on_end(void *state, const struct model *model, struct results *out)
{
    (void)out;
    struct recorder *recorder = state;
    if (!recorder->open)
        return;
    sample(recorder, model);
    close_window(recorder, model);
}

static void start(void *state, struct model *model, const void *options)
{
    struct recorder *recorder = state;
    recorder->options = *(const struct detail_options *)options;
    recorder->model = model;
    recorder->line = g_malloc(EVLOG_MAX_LINE);
    stop_recording(recorder);
}

static void release(void *state)
{
    tally_release(&((struct recorder *)state)->tally);
    g_free(((struct recorder *)state)->line);
}

const struct analysis detail_analysis = {
    .state_size = sizeof(struct recorder),
    .start = start,
    .kinds = ANALYSIS_ALL_KINDS,
    .on_event = on_event,
    .states = 1 << EVT_THREAD_RUNNABLE | 1 << EVT_THREAD_RUNNING | 1 << EVT_THREAD_BLOCKED,
    .on_interval = on_interval,
    .on_lane = on_lane,
    .on_collection = on_collection,
    .on_span = on_span,
    .on_thread_end = on_thread_end,
    .on_alarm = on_alarm,
    .on_end = on_end,
    .release = release,
};
