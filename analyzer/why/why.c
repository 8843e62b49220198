#include "why/why.h"

#include "analyses/stats.h"
#include "results/units.h"
#include "why/crossings.h"
#include "why/explain.h"

struct why {
    const struct why_options *options;
    struct trail *trail;
    const struct name *span;
    struct top whole; /* of struct delay */
    struct top cut;   /* spans whose true length is unknown */
    char *failure;
};

static void start(void *state, struct model *model, const void *options)
{
    struct why *why = state;
    why->options = options;
    why->span = why->options->span ? model_name(model, why->options->span, strlen(why->options->span)) : NULL;
    why->whole = top_make(sizeof(struct delay), why->options->rank, NULL);
    why->cut = top_make(sizeof(struct delay), why->options->rank, NULL);
}

static void offer(struct top *candidates, const struct thread *thread, struct delay delay)
{
    delay.thread = thread->id;
    if (thread->selected && thread->lane->selected && top_wants(candidates, delay.length_ns))
        top_add(candidates, &delay);
}

static void on_span(void *state, const struct model *model, const struct span *span)
{
    struct why *why = state;
    bool is_cut = span->cut_begin || span->cut_end || span->crosses_loss;
    if (span->name == why->span && !span->never_began)
        offer(is_cut && !last_moments_include(model, span) ? &why->cut : &why->whole, span->thread,
              (struct delay){ span->end_ns - span->begin_ns, span->begin_ns, .span = span->name,
                              .is_cut = is_cut });
}

static void offer_thread(struct why *why, const struct model *model, const struct thread *thread)
{
    bool is_over = thread->state == EVT_THREAD_FINISHED;
    uint64_t begin_ns = MAX(thread->born_ns, model->begin_ns);
    uint64_t end_ns = is_over ? thread->since_ns : model->now_ns;
    if (!why->span && model->selection.threads && thread->id && end_ns >= begin_ns)
        offer(
            &why->whole, thread,
            (struct delay){ end_ns - begin_ns, begin_ns, .is_cut = !is_over || begin_ns > thread->born_ns });
}

static void on_thread_finish(void *state, const struct model *model, const struct thread *thread)
{
    offer_thread(state, model, thread);
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    if (thread->state != EVT_THREAD_FINISHED)
        offer_thread(state, model, thread);
}

static char *describe_absence(const struct why *why, uint64_t count)
{
    if (count > 0)
        return g_strdup_printf("--rank is too high: only %s %s", units_count(count).text,
                               count == 1 ? "matches" : "match");
    if (why->span)
        return g_strdup_printf("no span named '%s' was found; 'evtrace spans' lists them",
                               why->options->span);
    return g_strdup("no such thread lives in this window; 'evtrace threads' lists them");
}

static void note_longer_cut(struct why *why, const struct delay *chosen, struct results *out)
{
    top_settle(&why->cut);
    const struct delay *cut = why->cut.seen > 0 ? &g_array_index(why->cut.items, struct delay, 0) : NULL;
    if (cut && cut->length_ns > chosen->length_ns)
        results_note(out, "an instance that the log or the window cuts took longer: at least %s from %s.",
                     units_ns(cut->length_ns).text, units_moment(cut->begin_ns).text);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    struct why *why = state;
    struct top *candidates = why->whole.seen > 0 ? &why->whole : &why->cut;
    struct delay run = { model->end_ns - model->begin_ns, model->begin_ns, .is_run = true };
    struct question question = { &run, why->options->rank, candidates->seen, why->options->top };
    if (why->span || model->selection.threads) {
        if (candidates->seen < question.rank) {
            why->failure = describe_absence(why, candidates->seen);
            return;
        }
        top_settle(candidates);
        question.delay = &g_array_index(candidates->items, struct delay, question.rank - 1);
    }
    explain(model, why->trail, &question, out);
    if (candidates == &why->whole)
        note_longer_cut(why, question.delay, out);
    const char *error = trail_records(why->trail)->error;
    why->failure = g_strdup(error ? error : trail_labels(why->trail)->error);
}

static void release(void *state)
{
    struct why *why = state;
    top_release(&why->whole);
    top_release(&why->cut);
    g_free(why->failure);
}

static const struct analysis why_analysis = {
    .state_size = sizeof(struct why),
    .start = start,
    .on_span = on_span,
    .on_thread_finish = on_thread_finish,
    .on_thread_end = on_thread_end,
    .finish = finish,
    .release = release,
};

const struct why *why_watch(struct model *model, const struct why_options *options)
{
    model_count_all_threads(model);
    struct why *why = model_watch(model, &why_analysis, options);
    crossings_watch(model, &why->trail);
    why->trail = trail_watch(model);
    return why;
}

const char *why_failure(const struct why *why)
{
    return why->failure;
}
