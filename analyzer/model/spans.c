/* Pairs spans. Each belongs to a thread, so it follows that thread from capability to capability.
 *
 * While a span is open, its activity_ns holds its thread's totals at the beginning.
 */
#include "model/inside.h"

static void begin_span(struct model *model, struct thread *thread, const struct name *name, bool is_restated)
{
    model->has_spans = true;
    if (!thread->spans)
        thread->spans = g_array_new(false, false, sizeof(struct span));
    struct span span = { .name = name,
                         .thread = thread,
                         .begin_ns = model->now_ns,
                         .depth = thread->spans->len,
                         .cut_begin = is_restated,
                         .is_restated = is_restated };
    model_thread_activity(model, thread, span.activity_ns);
    g_array_append_val(thread->spans, span);
}

static void report(struct model *model, const struct span *span)
{
    if (model->in_window && thread_counts(model, span->thread))
        MODEL_NOTIFY(model, on_span, span);
}

static void end_span(struct model *model, struct thread *thread, guint index, bool cut_end)
{
    struct span span = g_array_index(thread->spans, struct span, index);
    if (index + 1 == thread->spans->len)
        thread->spans->len--;
    else
        g_array_remove_index(thread->spans, index);
    uint64_t now_ns[ACTIVITY_LIMIT];
    model_thread_activity(model, thread, now_ns);
    span.end_ns = model->now_ns;
    span.cut_end = cut_end;
    span.crosses_loss = crosses_loss(thread->lane->process, span.begin_ns);
    /* Whatever a filter kept out of the thread's totals is unknown. */
    span.activity_ns[ACTIVITY_UNKNOWN] = span.end_ns - span.begin_ns;
    for (int activity = ACTIVITY_UNKNOWN + 1; activity < ACTIVITY_LIMIT; activity++) {
        span.activity_ns[activity] =
            MIN(now_ns[activity] - span.activity_ns[activity], span.activity_ns[ACTIVITY_UNKNOWN]);
        span.activity_ns[ACTIVITY_UNKNOWN] -= span.activity_ns[activity];
    }
    report(model, &span);
}

/* The innermost of that name: spans may overlap without nesting. */
static bool end_named(struct model *model, struct thread *thread, const struct name *name)
{
    for (guint index = thread->spans ? thread->spans->len : 0; index-- > 0;) {
        if (g_array_index(thread->spans, struct span, index).name == name) {
            end_span(model, thread, index, false);
            return true;
        }
    }
    return false;
}

static void apply_end(struct model *model, struct thread *thread, const struct name *name)
{
    if (end_named(model, thread, name))
        return;
    /* Without the scheduler's events, a span that moved is found on another lane. */
    for (struct lane *lane = thread->lane->process->newest_lane; lane; lane = lane->older)
        if ((thread->id == 0 || lane == thread->lane) && end_named(model, lane->stand_in, name))
            return;
    report(model, &(struct span){ .name = name,
                                  .thread = thread,
                                  .begin_ns = model->now_ns,
                                  .end_ns = model->now_ns,
                                  .crosses_loss = thread->lane->process->gap_until_ns > 0,
                                  .never_began = true });
}

static void apply_begin(struct model *model, struct thread *thread, const struct name *name)
{
    if (thread->spans && thread->spans->len == MODEL_MAX_SPAN_DEPTH)
        end_span(model, thread, 0, true);
    begin_span(model, thread, name, false);
}

/* The name after a GHC message's "START " or "STOP ", or NULL. */
static const struct name *name_after(const struct model *model, evlog_text text, const char *word)
{
    size_t size = strlen(word);
    return text.size > size && memcmp(text.data, word, size) == 0
               ? model_name(model, text.data + size, text.size - size)
               : NULL;
}

/* Restating takes a moment, in which a span may begin and so be told twice. */
static bool saw_begin(const struct thread *thread, const struct name *name)
{
    for (guint i = 0; thread->spans && i < thread->spans->len; i++)
        if (g_array_index(thread->spans, struct span, i).name == name &&
            !g_array_index(thread->spans, struct span, i).is_restated)
            return true;
    return false;
}

void spans_apply(struct model *model, struct lane *lane, const evlog_event *event)
{
    struct thread *thread = model_current_thread(lane);
    if (event->kind == EVT_KIND_user_message) {
        if (!lane->process->is_ghc)
            return;
        evlog_text text = evlog_text_of(event, EVLOG_FIELDS(event, user_message)->text);
        const struct name *name = NULL;
        if ((name = name_after(model, text, "START ")))
            apply_begin(model, thread, name);
        else if ((name = name_after(model, text, "STOP ")))
            apply_end(model, thread, name);
        return;
    }
    const struct evlog_fields_span_begin *fields = EVLOG_FIELDS(event, span_begin);
    const struct name *name = model_symbol_name(model, fields->name);
    if (event->flags & EVLOG_NOT_EVENT) {
        thread = lane->process->restating ? model_find_thread(model, lane->process->restating)
                                          : lane->process->restating_stand_in;
        if (thread && event->kind == EVT_KIND_span_begin && !saw_begin(thread, name) &&
            (!thread->spans || thread->spans->len < MODEL_MAX_SPAN_DEPTH))
            begin_span(model, thread, name, true);
        return;
    }
    if (fields->thread)
        thread = thread_of(model, fields->thread, lane);
    if (event->kind == EVT_KIND_span_begin)
        apply_begin(model, thread, name);
    else
        apply_end(model, thread, name);
}

void spans_rebase(const struct model *model, struct thread *thread)
{
    for (guint i = 0; thread->spans && i < thread->spans->len; i++) {
        struct span *span = &g_array_index(thread->spans, struct span, i);
        span->cut_begin |= span->begin_ns < model->now_ns;
        span->begin_ns = model->now_ns;
        memset(span->activity_ns, 0, sizeof span->activity_ns);
    }
}

void spans_cut(struct model *model, struct thread *thread)
{
    while (thread->spans && thread->spans->len > 0)
        end_span(model, thread, thread->spans->len - 1, true);
}
