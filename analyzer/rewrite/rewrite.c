#include "rewrite/rewrite.h"

#include "rewrite/restate.h"

#include <errno.h>

enum {
    CHECKPOINT_EVERY = 1 << 19, /* events */
    /* With much to restate, checkpoints thin out, so that they stay a small part of the log. */
    EVENTS_PER_RESTATED = 32
};

struct rewrite {
    struct model *model;
    struct restater *restater;
    FILE *out;
    evlog_writer *writer;
    bool scrubs;
    uint64_t last_ns;
    uint64_t records;
    uint64_t checkpoint_at;
};

static void put(void *context, const struct evlog_type *type, struct evlog_lane lane,
                const evlog_event *record)
{
    struct rewrite *rewrite = context;
    uint64_t emptied[sizeof *record / 8 + EVT_MAX_FIELDS];
    if (G_UNLIKELY(rewrite->scrubs) &&
        (rewrite_holds_arguments(type) || type->kind == EVT_KIND_program_env)) {
        evlog_event *copy = memcpy(emptied, record, sizeof *record + type->field_count * sizeof(uint64_t));
        for (uint32_t slot = 0; slot < type->field_count; slot++)
            copy->field[slot] = EVT_FIELD_IS_TEXT(type->fields[slot].type) ? 0 : copy->field[slot];
        record = copy;
    }
    rewrite->records++;
    if (G_UNLIKELY(!rewrite->writer || !evlog_write(rewrite->writer, type, lane, record)))
        rewrite->model->stop = true;
}

static const struct evlog_symbol *find_symbol(const void *context, uint64_t id)
{
    return restater_symbol(context, id);
}

/* The events are written on the common timeline, so every process gets its origin. */
static struct evlog_process describe(const struct model *model, const struct process *process,
                                     uint64_t wall_ns)
{
    struct evlog_process info = *process->info;
    info.wall_ns = wall_ns;
    info.born_ns += info.offset_ns;
    info.start_ns = MAX(process->begin_ns, model->begin_ns);
    if (info.start_ns > process->begin_ns)
        info.classes = model->classes;
    return info;
}

static void on_begin(void *state, const struct model *model)
{
    struct rewrite *rewrite = *(struct rewrite **)state;
    guint count = model->processes->len;
    g_autofree struct evlog_process *processes = g_new(struct evlog_process, count);
    uint64_t wall_ns = 0;
    for (guint i = 0; i < count && !wall_ns; i++) {
        const struct evlog_process *info = evlog_process(model->reader, i);
        wall_ns = info->wall_ns - MIN(info->wall_ns, info->offset_ns);
    }
    for (guint i = 0; i < count; i++)
        processes[i] = describe(model, model->processes->pdata[i], wall_ns);
    rewrite->writer = evlog_writer_open(rewrite->out, processes, count,
                                        (struct evlog_symbols){ find_symbol, rewrite->restater });
    restater_run(rewrite->restater, model, (struct restate_sink){ put, rewrite });
    rewrite->checkpoint_at = CHECKPOINT_EVERY;
}

static __attribute__((noinline)) void write_checkpoint(struct rewrite *rewrite, const struct model *model)
{
    uint64_t before = rewrite->records;
    evlog_checkpoint_begin(rewrite->writer, model->now_ns);
    restater_run(rewrite->restater, model, (struct restate_sink){ put, rewrite });
    evlog_checkpoint_end(rewrite->writer);
    rewrite->checkpoint_at =
        rewrite->records + MAX(CHECKPOINT_EVERY, EVENTS_PER_RESTATED * (rewrite->records - before));
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct rewrite *rewrite = *(struct rewrite **)state;
    if (G_UNLIKELY(rewrite->records >= rewrite->checkpoint_at) && model->now_ns > rewrite->last_ns &&
        rewrite->writer && !event->flags)
        write_checkpoint(rewrite, model);
    rewrite->last_ns = model->now_ns;
    const struct lane *lane = model_lane_of(model, event);
    put(rewrite, evlog_type(model->reader, event->type),
        (struct evlog_lane){ (uint16_t)lane->process->index, lane->cap }, event);
}

/* A filter keeps gaps, and what is said of the process as a whole. */
static void on_context(void *state, const struct model *model, const evlog_event *event)
{
    bool is_filtered = model->selection.caps || model->selection.threads;
    bool is_fact = event->kind >= EVT_KIND_runtime_version && event->kind <= EVT_KIND_process_parent;
    if (model->in_window && (!is_filtered || is_fact || event->kind == EVT_KIND_gap))
        on_event(state, model, event);
}

static const struct analysis copier = {
    .state_size = sizeof(struct rewrite *),
    .on_begin = on_begin,
    .kinds = ANALYSIS_ALL_KINDS,
    .on_event = on_event,
    .on_context = on_context,
};

bool rewrite_log(struct reading *reading, FILE *out, bool scrubs)
{
    struct rewrite rewrite = { .model = reading->model, .out = out, .scrubs = scrubs };
    /* First, so that a checkpoint is made before the others hear of the event that follows it. */
    *(struct rewrite **)model_watch(reading->model, &copier, NULL) = &rewrite;
    rewrite.restater = restater_watch(reading->model);
    bool has_run = reading_run(reading);
    struct evlog_outcome outcome = reading->outcome;
    outcome.end_ns = reading->model->end_ns;
    outcome.continues |= !reading->model->reached_log_end;
    for (guint i = 0; rewrite.writer && i < reading->model->processes->len; i++)
        evlog_writer_end_process(rewrite.writer, i,
                                 MIN(evlog_process_end_ns(reading->reader, i), outcome.end_ns));
    bool is_written = rewrite.writer && evlog_writer_close(rewrite.writer, &outcome);
    if (!is_written && errno != EPIPE)
        complain("cannot write the log: %s", g_strerror(errno));
    return has_run && is_written;
}
