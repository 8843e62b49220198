/* CSV (RFC 4180). A log's text is escaped as in a terminal, and never starts a spreadsheet's formula. */
#include "escape.h"
#include "export/export.h"
#include "export/sink.h"
#include "words.h"

enum {
    TYPE_SPACE = 1 << 16,
    NO_SLOT = EVT_MAX_FIELDS
};

/* Which of a type's fields have a column of their own. */
struct layout {
    const struct evlog_type *type;
    uint32_t thread;
    uint32_t text;
    uint32_t value;
    uint32_t others; /* bits by slot */
};

struct csv {
    const struct export_job *job;
    struct sink sink;
    struct layout *layouts; /* by type */
    char *scratch;
};

static bool starts_formula(const char *text, const char *end)
{
    while (text < end && (*text == ' ' || *text == '"'))
        text++;
    return text < end && (*text == '=' || *text == '+' || *text == '-' || *text == '@');
}

/* A quoted cell of text that is printable already. Where cells end at semicolons, a spreadsheet ignores these
 * quotes, so a semicolon before a formula is escaped too. */
static char *put_quoted(char *out, const char *text, const char *end)
{
    *out++ = '"';
    if (starts_formula(text, end))
        *out++ = '\'';
    for (; text < end; text++) {
        if (*text == '"')
            *out++ = '"';
        if (*text == ';' && starts_formula(text + 1, end))
            out = PUT(out, "\\x3b");
        else
            *out++ = *text;
    }
    return PUT(out, "\"");
}

static char *put_text(const struct csv *csv, char *out, evlog_text text)
{
    size_t size = MIN(text.size, EVT_MAX_TEXT);
    return put_quoted(out, csv->scratch, escape_terminal(csv->scratch, text.data, size, false));
}

/* These write a cell and its comma. */
static char *number_cell(char *out, uint64_t value)
{
    return PUT(escape_decimal(out, value), ",");
}

static char *optional_cell(char *out, bool known, uint64_t value)
{
    return known ? number_cell(out, value) : PUT(out, ",");
}

static char *name_cell(const struct csv *csv, char *out, const struct name *name)
{
    return PUT(name ? put_text(csv, out, name->text) : out, ",");
}

static char *place_cells(char *out, const struct lane *lane)
{
    return optional_cell(number_cell(out, lane->process->index), lane->cap != EVT_NO_CAP, lane->cap);
}

static char *stretch_cells(char *out, uint64_t begin_ns, uint64_t end_ns)
{
    return number_cell(number_cell(out, begin_ns), end_ns - begin_ns);
}

static char *thread_cells(const struct csv *csv, char *out, uint64_t id, const struct name *label)
{
    return name_cell(csv, optional_cell(out, id != 0, model_local_id(csv->sink.model, id)), label);
}

/* In place of the last comma. */
static void end_row(struct csv *csv, char *out)
{
    sink_commit(&csv->sink, PUT(out - 1, "\n"));
}

static struct layout lay_out(const struct evlog_type *type)
{
    struct layout layout = { type, NO_SLOT, NO_SLOT, NO_SLOT, 0 };
    for (uint32_t slot = 0; slot < type->field_count; slot++) {
        enum evt_field_type kind = type->fields[slot].type;
        bool is_text = kind == EVT_FIELD_text || kind == EVT_FIELD_symbol || kind == EVT_FIELD_reason;
        uint32_t *column = kind == EVT_FIELD_thread  ? &layout.thread
                           : is_text                 ? &layout.text
                           : kind <= EVT_FIELD_float ? &layout.value
                                                     : NULL;
        if (!type->fields[slot].present)
            continue;
        if (column && *column == NO_SLOT)
            *column = slot;
        else
            layout.others |= 1U << slot;
    }
    return layout;
}

static char *put_main_text(const struct csv *csv, char *out, const struct model *model,
                           const evlog_event *event, const struct layout *layout)
{
    uint64_t value = event->field[layout->text];
    enum evt_field_type kind = layout->type->fields[layout->text].type;
    if (kind == EVT_FIELD_reason)
        return words_reason(value) ? stpcpy(out, words_reason(value)) : escape_decimal(out, value);
    return put_text(csv, out,
                    kind == EVT_FIELD_text ? evlog_text_of(event, value)
                                           : model_symbol_name(model, value)->text);
}

static char *put_others(const struct csv *csv, char *out, const struct model *model, const evlog_event *event,
                        const struct layout *layout)
{
    char *end = csv->scratch;
    for (uint32_t left = layout->others; left; left &= left - 1) {
        uint32_t slot = (uint32_t)__builtin_ctz(left);
        end = PUT(stpcpy(end, layout->type->fields[slot].name), "=");
        end = PUT(sink_field(end, model, event, slot, false), " ");
    }
    return layout->others ? put_quoted(out, csv->scratch, end - 1) : out;
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct csv *csv = state;
    struct layout *layout = &csv->layouts[event->type];
    if (export_withholds(csv->job, event))
        return;
    if (!layout->type)
        *layout = lay_out(evlog_type(model->reader, event->type));
    const struct lane *lane = model_lane_of(model, event);
    uint64_t thread = layout->thread == NO_SLOT ? 0 : event->field[layout->thread];
    thread = thread ? thread : model_current_thread(lane)->id;
    char *out = place_cells(number_cell(csv->sink.end, event->time_ns), lane);
    out =
        optional_cell(PUT(stpcpy(out, layout->type->name), ","), thread != 0, model_local_id(model, thread));
    out = PUT(layout->text == NO_SLOT ? out : put_main_text(csv, out, model, event, layout), ",");
    out = PUT(layout->value == NO_SLOT ? out : sink_field(out, model, event, layout->value, false), ",");
    end_row(csv, PUT(put_others(csv, out, model, event, layout), ","));
}

static void on_span(void *state, const struct model *model, const struct span *span)
{
    (void)model;
    struct csv *csv = state;
    if (span->never_began)
        return;
    char *out = stretch_cells(csv->sink.end, span->begin_ns, span->end_ns);
    out = number_cell(out, span->thread->lane->process->index);
    out = name_cell(csv, thread_cells(csv, out, span->thread->id, span->thread->label), span->name);
    out = number_cell(out, span->depth);
    for (int activity = 0; activity < ACTIVITY_LIMIT; activity++)
        out = number_cell(out, span->activity_ns[activity]);
    end_row(csv, number_cell(out, !span->cut_begin && !span->cut_end && !span->crosses_loss));
}

static void on_collection(void *state, const struct model *model, const struct collection *collection)
{
    struct csv *csv = state;
    char *out = stretch_cells(csv->sink.end, MAX(collection->begin_ns, model->begin_ns), collection->end_ns);
    out = place_cells(out, collection->leader);
    out = optional_cell(out, collection->requested, collection->begin_ns - collection->request_ns);
    out = optional_cell(out, collection->has_stats, collection->generation);
    out = optional_cell(out, collection->has_stats, collection->copied);
    out = optional_cell(out, collection->has_live, collection->live);
    out = thread_cells(csv, out, collection->last_thread, collection->last_label);
    end_row(csv, number_cell(out, !collection->crosses_loss && !collection->is_cut &&
                                      collection->begin_ns >= model->begin_ns));
}

static void on_interval(void *state, const struct model *model, const struct thread *thread,
                        const struct interval *interval)
{
    (void)model;
    struct csv *csv = state;
    char *out = place_cells(stretch_cells(csv->sink.end, interval->begin_ns, interval->end_ns), thread->lane);
    out = PUT(stpcpy(thread_cells(csv, out, thread->id, thread->label), words_state(thread->state)), ",");
    out = PUT(thread->state == EVT_THREAD_BLOCKED ? stpcpy(out, words_reason(thread->reason)) : out, ",");
    end_row(csv, number_cell(number_cell(out, interval->gc_ns), interval->whole));
}

/* In the order of the words of --rows. */
static const struct {
    const char *header;
    struct analysis analysis;
} kinds_of_row[] = {
    { "time_ns,process,cap,event,thread,text,value,other_fields\n",
      { .state_size = sizeof(struct csv), .kinds = ANALYSIS_ALL_KINDS, .on_event = on_event } },
    { "begin_ns,duration_ns,process,thread,label,span,depth,unknown_ns,runnable_ns,running_ns,blocked_ns,"
      "foreign_ns,gc_ns,whole\n",
      { .state_size = sizeof(struct csv), .on_span = on_span } },
    { "begin_ns,duration_ns,process,cap,sync_ns,generation,copied_bytes,live_bytes,last_thread,last_label,"
      "whole\n",
      { .state_size = sizeof(struct csv), .on_collection = on_collection } },
    { "begin_ns,duration_ns,process,cap,thread,label,state,reason,gc_ns,whole\n",
      { .state_size = sizeof(struct csv),
        .states = 1U << EVT_THREAD_RUNNABLE | 1U << EVT_THREAD_RUNNING | 1U << EVT_THREAD_BLOCKED,
        .on_interval = on_interval } },
};

bool export_csv(const struct export_job *job)
{
    int rows = 0;
    if (!option_choice(job->reading->request, "rows", &rows))
        return false;
    g_autofree struct layout *layouts = g_new0(struct layout, TYPE_SPACE);
    g_autofree char *scratch = g_malloc(EVLOG_MAX_LINE);
    struct csv *csv = model_watch(job->reading->model, &kinds_of_row[rows].analysis, NULL);
    *csv = (struct csv){ job, sink_open(job->out, job->reading->model), layouts, scratch };
    sink_commit(&csv->sink, stpcpy(csv->sink.end, kinds_of_row[rows].header));
    bool is_read = reading_run(job->reading);
    sink_close(&csv->sink);
    return is_read;
}
