/* For a run that did not end well: what each capability and thread was doing last. */
#include "analyses/stats.h"
#include "results/results.h"
#include "words.h"

#include <inttypes.h>

enum {
    THREADS_SHOWN = 30
};

static const struct column cap_columns[] = {
    { "name", "", UNIT_TEXT },         { "cap", NULL, UNIT_ID },           { "state", "was", UNIT_TEXT },
    { "thread", "thread", UNIT_TEXT }, { "since_ns", "since", UNIT_TIME }, { NULL },
};

static const struct column thread_columns[] = {
    { "thread", "thread", UNIT_ID },    { "label", "label", UNIT_TEXT },
    { "state", "was", UNIT_TEXT },      { "reason", "for", UNIT_TEXT },
    { "object", "object", UNIT_TEXT },  { "holder", "held by", UNIT_ID },
    { "span", "in span", UNIT_TEXT },   { "site", "at", UNIT_TEXT },
    { "since_ns", "since", UNIT_TIME }, { NULL },
};

bool last_moments_are_due(const struct model *model)
{
    struct evlog_outcome outcome = evlog_outcome(model->reader);
    for (size_t i = 0; model->reached_log_end && i < outcome.problem_count; i++)
        if (outcome.problems[i].kind == EVLOG_ABRUPT_END || outcome.problems[i].kind == EVLOG_TRUNCATED)
            return true;
    return false;
}

bool last_moments_include(const struct model *model, const struct span *span)
{
    return span->cut_end && !span->crosses_loss && span->thread->state != EVT_THREAD_FINISHED &&
           model->reached_log_end && last_moments_are_due(model);
}

static void add_caps(const struct model *model, struct table *table)
{
    static const char *const states[LANE_LIMIT] = { "idle", "running", "collecting", "off", "unknown" };
    g_autoptr(GPtrArray) caps = model_caps(model);
    for (guint i = 0; i < caps->len; i++) {
        const struct lane *lane = caps->pdata[i];
        g_autofree char *name = model_describe_lane(model, lane);
        g_autofree char *thread =
            lane->thread ? model_describe_thread(model, lane->thread->id, lane->thread->label) : NULL;
        bool is_known = lane->state != LANE_IDLE || (model->classes & EVT_CLASS_SCHED);
        TABLE_ADD(table, value_string(name), value_whole(lane->cap),
                  value_string(states[is_known ? lane->state : LANE_UNKNOWN]), value_string(thread),
                  value_whole(lane->since_ns));
    }
}

static void add_thread(const struct model *model, const struct thread *thread, struct table *table)
{
    bool blocked = thread->state == EVT_THREAD_BLOCKED;
    g_autofree char *object = blocked && thread->object ? model_describe_object(model, thread->object) : NULL;
    const struct span *span = thread->spans && thread->spans->len
                                  ? &g_array_index(thread->spans, struct span, thread->spans->len - 1)
                                  : NULL;
    TABLE_ADD(table, value_whole(model_local_id(model, thread->id)),
              thread->label ? value_text(thread->label->text) : value_absent(),
              value_string(words_state(thread->state)),
              value_if(blocked, value_string(words_reason(thread->reason))), value_string(object),
              value_if(blocked && thread->holder, value_whole(model_local_id(model, thread->holder))),
              span ? value_text(span->name->text) : value_absent(),
              blocked && thread->site ? value_text(model_symbol_name(model, thread->site)->text)
                                      : value_absent(),
              value_whole(thread->since_ns));
}

static void on_end(void *state, const struct model *model, struct results *out)
{
    (void)state;
    if (!last_moments_are_due(model))
        return;
    add_caps(model,
             results_table(out, "last_caps",
                           "The run ended abruptly, or its log is cut short. At the end:", cap_columns));
    struct table *threads = results_table(out, "last_threads", NULL, thread_columns);
    MODEL_EACH_THREAD (thread, model) {
        if (thread->selected && thread->state != EVT_THREAD_FINISHED && thread->state != EVT_THREAD_UNKNOWN)
            add_thread(model, thread, threads);
    }
    table_sort(threads, 0, 0);
    table_sort(threads, (size_t)table_find_column(thread_columns, "since"), THREADS_SHOWN);
}

static void start(void *state, struct model *model, const void *options)
{
    (void)state, (void)options;
    model_watch(model, &last_stacks_analysis, NULL);
}

const struct analysis last_moments_analysis = { .start = start, .on_end = on_end };
