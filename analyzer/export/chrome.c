/* The Trace Event Format, which Perfetto, chrome://tracing and speedscope read.
 *
 * Slices on one track must nest, so each process becomes three groups of tracks: its capabilities, its spans
 * and its threads' states. A slice is written whole as it ends; viewers sort them.
 */
#include "escape.h"
#include "export/export.h"
#include "export/sink.h"
#include "words.h"

enum group {
    CAPS,
    SPANS,
    STATES,
    GROUPS
};

enum {
    PAUSES_TRACK = 1,
    GLOBAL_TRACK,
    FIRST_CAP_TRACK,
    FIRST_THREAD_TRACK = FIRST_CAP_TRACK + EVT_NO_CAP
};

/* Holds spans that overlap others of their thread without nesting. */
struct side_track {
    uint64_t track;
    uint64_t busy_until_ns;
};

struct thread_tracks {
    uint64_t tracks[GROUPS]; /* 0 until used */
    GArray *side_tracks;
    const struct lane *woken_from; /* until it runs */
    uint64_t woken_ns;
};

struct chrome {
    const struct export_job *job;
    struct sink sink;
    size_t tracks_at;
    uint64_t next_track;
    uint64_t flows;
    GPtrArray *quoted; /* of GString, by name index */
};

static void free_string(void *string)
{
    if (string)
        g_string_free(string, true);
}

/* Viewers need a string, so bytes that are not UTF-8 are spelled out. */
static char *put_string(char *out, const char *text, size_t size)
{
    size = MIN(size, EVT_MAX_TEXT);
    char *end = escape_json(out, text, size);
    if (*out == '"')
        return end;
    g_autofree char *spelled = g_malloc(ESCAPE_BOUND(size));
    return escape_json(out, spelled, (size_t)(escape_terminal(spelled, text, size, false) - spelled));
}

static char *put_name(struct chrome *chrome, char *out, const struct name *name)
{
    if (name->index >= chrome->quoted->len)
        g_ptr_array_set_size(chrome->quoted, (int)name->index + 1);
    GString **quoted = (GString **)&chrome->quoted->pdata[name->index];
    if (!*quoted)
        *quoted = g_string_new_len(out, put_string(out, name->text.data, name->text.size) - out);
    return mempcpy(out, (*quoted)->str, (*quoted)->len);
}

static char *put_microseconds(char *out, uint64_t ns)
{
    out = escape_decimal(out, ns / 1000);
    char *end = escape_decimal(out, 1000 + ns % 1000);
    *out = '.';
    return end;
}

static char *open_record(struct chrome *chrome, char phase, const struct process *process, enum group group,
                         uint64_t track)
{
    char *out = PUT(chrome->sink.end, ",\n{\"ph\":\"");
    *out++ = phase;
    out = escape_decimal(PUT(out, "\",\"pid\":"), 1 + process->index * GROUPS + group);
    return escape_decimal(PUT(out, ",\"tid\":"), track);
}

/* These leave the record open at its name. */
static char *put_moment(char *out, uint64_t time_ns)
{
    return PUT(put_microseconds(PUT(out, ",\"ts\":"), time_ns), ",\"name\":");
}

static char *put_stretch(char *out, uint64_t begin_ns, uint64_t end_ns)
{
    return put_moment(put_microseconds(PUT(out, ",\"dur\":"), end_ns - begin_ns), begin_ns);
}

static uint64_t track_of_lane(const struct lane *lane)
{
    return lane->cap == EVT_NO_CAP ? GLOBAL_TRACK : FIRST_CAP_TRACK + lane->cap;
}

static char *open_on_lane(struct chrome *chrome, char phase, const struct lane *lane)
{
    return open_record(chrome, phase, lane->process, CAPS, track_of_lane(lane));
}

static struct thread_tracks *tracks_of(const struct chrome *chrome, const struct thread *thread)
{
    return MODEL_DATA(struct thread_tracks, thread, chrome->tracks_at);
}

static uint64_t track_of_thread(struct chrome *chrome, const struct thread *thread, enum group group)
{
    uint64_t *track = &tracks_of(chrome, thread)->tracks[group];
    return *track ? *track : (*track = chrome->next_track++);
}

/* Track 0 stands for the group. */
static void name_track(struct chrome *chrome, const struct process *process, enum group group, uint64_t track,
                       const char *name)
{
    const char *what = track ? "thread" : "process";
    char *out = stpcpy(PUT(open_record(chrome, 'M', process, group, track), ",\"name\":\""), what);
    sink_commit(&chrome->sink,
                PUT(put_string(PUT(out, "_name\",\"args\":{\"name\":"), name, strlen(name)), "}}"));
    out = stpcpy(PUT(open_record(chrome, 'M', process, group, track), ",\"name\":\""), what);
    out = escape_decimal(PUT(out, "_sort_index\",\"args\":{\"sort_index\":"),
                         track ? track : process->index * GROUPS + group);
    sink_commit(&chrome->sink, PUT(out, "}}"));
}

static void on_lane(void *state, const struct model *model, const struct lane *lane, enum lane_state next)
{
    (void)next;
    struct chrome *chrome = state;
    if (lane->state == LANE_IDLE || lane->state == LANE_OFF || lane->since_ns == model->now_ns)
        return;
    const struct thread *thread = model_current_thread(lane);
    char *out = put_stretch(open_on_lane(chrome, 'X', lane), lane->since_ns, model->now_ns);
    if (lane->state == LANE_GC)
        out = PUT(out, "\"GC\",\"cat\":\"gc\"}");
    else if (lane->state == LANE_UNKNOWN)
        out = PUT(out, "\"unknown\",\"cat\":\"gap\"}");
    else if (thread->label)
        out = PUT(put_name(chrome, out, thread->label), ",\"cat\":\"run\"}");
    else
        out = PUT(escape_decimal(PUT(out, "\"thread "), model_local_id(model, thread->id)),
                  "\",\"cat\":\"run\"}");
    sink_commit(&chrome->sink, out);
}

static void write_flow_end(struct chrome *chrome, char phase, const struct lane *lane, uint64_t time_ns)
{
    char *out = put_moment(open_on_lane(chrome, phase, lane), time_ns);
    out = escape_decimal(PUT(out, "\"wake-up\",\"cat\":\"wake\",\"id\":"), chrome->flows);
    sink_commit(&chrome->sink, phase == 'f' ? PUT(out, ",\"bp\":\"e\"}") : PUT(out, "}"));
}

/* A flow joins two slices: the run in which the wake-up was made, and the run that it led to. */
static void follow_wakeup(struct chrome *chrome, const struct model *model, const struct thread *thread,
                          unsigned next)
{
    struct thread_tracks *tracks = tracks_of(chrome, thread);
    const struct lane *lane = model->event ? model_lane_of(model, model->event) : NULL;
    if (lane && lane->selected && tracks->woken_from && next == EVT_THREAD_RUNNING) {
        chrome->flows++;
        write_flow_end(chrome, 's', tracks->woken_from, tracks->woken_ns);
        write_flow_end(chrome, 'f', lane, model->now_ns);
    }
    bool is_woken = thread->state == EVT_THREAD_BLOCKED && next == EVT_THREAD_RUNNABLE;
    tracks->woken_from = is_woken && lane && lane->selected && lane->thread ? lane : NULL;
    tracks->woken_ns = model->now_ns;
}

static void on_interval(void *state, const struct model *model, const struct thread *thread,
                        const struct interval *interval)
{
    struct chrome *chrome = state;
    follow_wakeup(chrome, model, thread, interval->next);
    if (interval->begin_ns == interval->end_ns)
        return;
    char *out =
        open_record(chrome, 'X', thread->lane->process, STATES, track_of_thread(chrome, thread, STATES));
    bool is_blocked = thread->state == EVT_THREAD_BLOCKED;
    out = stpcpy(PUT(put_stretch(out, interval->begin_ns, interval->end_ns), "\""),
                 is_blocked ? words_reason_phrase(thread->reason) : words_state(thread->state));
    out = PUT(out, "\",\"cat\":\"state\"");
    const struct name *object =
        is_blocked && thread->object ? model_object_label(model, thread->object) : NULL;
    if (object)
        out = PUT(put_name(chrome, PUT(out, ",\"args\":{\"object\":"), object), "}");
    sink_commit(&chrome->sink, PUT(out, "}"));
}

static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    struct chrome *chrome = state;
    const struct process *process = collection->leader->process;
    uint64_t request_ns = MAX(collection->request_ns, model->begin_ns);
    uint64_t begin_ns = MAX(collection->begin_ns, model->begin_ns);
    if (request_ns < begin_ns) {
        char *out = put_stretch(open_record(chrome, 'X', process, CAPS, PAUSES_TRACK), request_ns, begin_ns);
        out = PUT(out, "\"waiting for threads to stop\",\"cat\":\"gc\"");
        if (collection->last_thread) {
            g_autofree char *last =
                model_describe_thread(model, collection->last_thread, collection->last_label);
            out = PUT(put_string(PUT(out, ",\"args\":{\"last\":"), last, strlen(last)), "}");
        }
        sink_commit(&chrome->sink, PUT(out, "}"));
    }
    if (!collection_has_pause(collection))
        return;
    char *out =
        put_stretch(open_record(chrome, 'X', process, CAPS, PAUSES_TRACK), begin_ns, collection->end_ns);
    out = PUT(out, "\"GC pause\",\"cat\":\"gc\"");
    if (collection->has_stats) {
        out = escape_decimal(PUT(out, ",\"args\":{\"generation\":"), collection->generation);
        out = PUT(escape_decimal(PUT(out, ",\"copied_bytes\":"), collection->copied), "}");
    }
    sink_commit(&chrome->sink, PUT(out, "}"));
}

static bool outlived_by_inner_span(const struct span *span)
{
    const GArray *open = span->thread->spans;
    for (guint i = open->len; i-- > 0 && g_array_index(open, struct span, i).begin_ns > span->begin_ns;)
        if (g_array_index(open, struct span, i).begin_ns < span->end_ns)
            return true;
    return false;
}

static uint64_t side_track_for(struct chrome *chrome, const struct span *span)
{
    GArray **sides = &tracks_of(chrome, span->thread)->side_tracks;
    if (!*sides)
        *sides = g_array_new(false, false, sizeof(struct side_track));
    guint i = 0;
    while (i < (*sides)->len && g_array_index(*sides, struct side_track, i).busy_until_ns > span->begin_ns)
        i++;
    if (i == (*sides)->len)
        g_array_append_vals(*sides, &(struct side_track){ chrome->next_track++, 0 }, 1);
    g_array_index(*sides, struct side_track, i).busy_until_ns = span->end_ns;
    return g_array_index(*sides, struct side_track, i).track;
}

static void on_span(void *state, const struct model *model, const struct span *span)
{
    (void)model;
    struct chrome *chrome = state;
    if (span->never_began)
        return;
    uint64_t track = outlived_by_inner_span(span) ? side_track_for(chrome, span)
                                                  : track_of_thread(chrome, span->thread, SPANS);
    char *out = open_record(chrome, 'X', span->thread->lane->process, SPANS, track);
    out = PUT(put_name(chrome, put_stretch(out, span->begin_ns, span->end_ns), span->name),
              ",\"cat\":\"span\"");
    bool is_cut = span->cut_begin || span->cut_end || span->crosses_loss;
    sink_commit(&chrome->sink, is_cut ? PUT(out, ",\"args\":{\"cut\":true}}") : PUT(out, "}"));
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    struct chrome *chrome = state;
    const struct thread_tracks *tracks = tracks_of(chrome, thread);
    g_autoptr(GArray) sides = tracks->side_tracks;
    g_autofree char *name = model_describe_owner(model, thread);
    for (enum group group = SPANS; group < GROUPS; group++)
        if (tracks->tracks[group])
            name_track(chrome, thread->lane->process, group, tracks->tracks[group], name);
    for (guint i = 0; sides && i < sides->len; i++)
        name_track(chrome, thread->lane->process, SPANS, g_array_index(sides, struct side_track, i).track,
                   name);
}

static void write_counter(struct chrome *chrome, const struct model *model, const evlog_event *event)
{
    const struct lane *lane = model_lane_of(model, event);
    char *out = put_moment(open_record(chrome, 'C', lane->process, CAPS, 0), model->now_ns);
    uint32_t slot = 0;
    if (event->kind == EVT_KIND_user_counter) {
        out = put_name(chrome, out, model_symbol_name(model, EVLOG_FIELDS(event, user_counter)->name));
        slot = offsetof(struct evlog_fields_user_counter, value) / sizeof(uint64_t);
    } else if (event->kind == EVT_KIND_spark_counters) {
        out = PUT(escape_decimal(PUT(out, "\"sparks on cap "), lane->cap), "\"");
        slot = offsetof(struct evlog_fields_spark_counters, remaining) / sizeof(uint64_t);
    } else {
        out = stpcpy(out, event->kind == EVT_KIND_heap_size ? "\"heap bytes\"" : "\"live bytes\"");
    }
    sink_commit(&chrome->sink,
                PUT(sink_field(PUT(out, ",\"args\":{\"value\":"), model, event, slot, true), "}}"));
}

static void write_instant(struct chrome *chrome, const struct model *model, const evlog_event *event)
{
    const struct evlog_type *type = evlog_type(model->reader, event->type);
    char *out = put_moment(open_on_lane(chrome, 'i', model_lane_of(model, event)), model->now_ns);
    if (event->kind == EVT_KIND_user_marker || event->kind == EVT_KIND_user_message) {
        evlog_text text = evlog_text_of(event, event->field[0]);
        out = stpcpy(put_string(out, text.data, text.size), event->kind == EVT_KIND_user_marker
                                                                ? ",\"cat\":\"marker\",\"s\":\"g\"}"
                                                                : ",\"cat\":\"message\",\"s\":\"t\"}");
        sink_commit(&chrome->sink, out);
        return;
    }
    out = PUT(put_string(out, type->name, strlen(type->name)), ",\"cat\":\"event\",\"s\":\"t\",\"args\":{");
    for (uint32_t slot = 0; slot < type->field_count; slot++)
        if (type->fields[slot].present)
            out = PUT(sink_field(PUT(stpcpy(PUT(out, "\""), type->fields[slot].name), "\":"), model, event,
                                 slot, true),
                      ",");
    sink_commit(&chrome->sink, PUT(out - (out[-1] == ','), "}}"));
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct chrome *chrome = state;
    /* GHC's own bookkeeping would only clutter the tracks. */
    if (event->kind == EVT_KIND_other && model_lane_of(model, event)->process->is_ghc)
        return;
    if (event->kind == EVT_KIND_user_counter || event->kind == EVT_KIND_spark_counters ||
        event->kind == EVT_KIND_heap_size || event->kind == EVT_KIND_heap_live)
        write_counter(chrome, model, event);
    else if (!export_withholds(chrome->job, event))
        write_instant(chrome, model, event);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    (void)out;
    static const char *const groups[] = { "capabilities", "spans", "threads" };
    for (guint i = 0; i < model->processes->len; i++) {
        const struct process *process = model->processes->pdata[i];
        for (enum group group = CAPS; group < GROUPS; group++) {
            g_autofree char *name = model->processes->len > 1
                                        ? g_strdup_printf("process %u %s", i, groups[group])
                                        : g_strdup(groups[group]);
            name_track(state, process, group, 0, name);
        }
        name_track(state, process, CAPS, PAUSES_TRACK, "GC pauses");
    }
    for (guint i = 0; i < model->lanes->len; i++) {
        const struct lane *lane = model->lanes->pdata[i];
        g_autofree char *name = model_describe_lane(model, lane);
        if (lane->selected)
            name_track(state, lane->process, CAPS, track_of_lane(lane), name);
    }
}

static const struct analysis chrome_analysis = {
    .state_size = sizeof(struct chrome),
    .kinds =
        ANALYSIS_KINDS(EVT_KIND_other, EVT_KIND_user_marker, EVT_KIND_user_message, EVT_KIND_user_counter,
                       EVT_KIND_heap_size, EVT_KIND_heap_live, EVT_KIND_spark_counters, EVT_KIND_program_args,
                       EVT_KIND_program_env, EVT_KIND_trace_stall, EVT_KIND_raise, EVT_KIND_message_send,
                       EVT_KIND_message_receive),
    .on_event = on_event,
    .states = 1U << EVT_THREAD_RUNNABLE | 1U << EVT_THREAD_RUNNING | 1U << EVT_THREAD_BLOCKED,
    .on_interval = on_interval,
    .on_lane = on_lane,
    .on_collection = on_collection,
    .on_span = on_span,
    .on_thread_end = on_thread_end,
    .finish = finish,
};

bool export_chrome(const struct export_job *job)
{
    struct model *model = job->reading->model;
    g_autoptr(GPtrArray) quoted = g_ptr_array_new_with_free_func(free_string);
    struct chrome *chrome = model_watch(model, &chrome_analysis, NULL);
    *chrome = (struct chrome){ .job = job,
                               .sink = sink_open(job->out, model),
                               .tracks_at = model_reserve_thread(model, sizeof(struct thread_tracks)),
                               .next_track = FIRST_THREAD_TRACK,
                               .quoted = quoted };
    /* Every later record begins with its comma. */
    sink_commit(&chrome->sink, PUT(chrome->sink.end, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                                                     "{\"ph\":\"M\",\"pid\":1,\"tid\":0,\"name\":\"process_"
                                                     "labels\",\"args\":{\"labels\":\"evtrace\"}}"));
    bool is_read = reading_run(job->reading);
    sink_commit(&chrome->sink, PUT(chrome->sink.end, "\n]}\n"));
    sink_close(&chrome->sink);
    return is_read;
}
