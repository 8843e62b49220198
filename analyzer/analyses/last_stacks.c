/* For a run that did not end well: the calls that were open. */
#include "analyses/stats.h"
#include "model/stacks.h"
#include "results/results.h"

#include <inttypes.h>

enum {
    STACKS_SHOWN = 10,
    ROWS_OF_STACK = 20
};

static const struct column columns[] = {
    { "thread", NULL, UNIT_ID },
    { "in", "thread", UNIT_TEXT },
    { "depth", "depth", UNIT_COUNT },
    { "repeats", "repeats", UNIT_COUNT },
    { "position", "at", UNIT_TEXT },
    { "name", "method", UNIT_TEXT },
    { NULL },
};

/* GHC's logs have no calls. */
static void start(void *state, struct model *model, const void *options)
{
    (void)options;
    for (guint i = 0; i < model->processes->len; i++)
        if (!((const struct process *)model->processes->pdata[i])->is_ghc)
            *(const struct stacks **)state = stacks_watch(model, NULL, NULL);
}

/* The line that it had reached, or else where the method is defined. */
static char *position_of(const struct stacks *stacks, const struct frame *frame)
{
    if (frame->position)
        return g_strdup(sites_find(stacks_sites(stacks), frame->position, SITE_LINE)->name->text.data);
    const struct site *method = frame->method;
    return method->file ? g_strdup_printf("%s:%" PRIu64, method->file->text.data, method->line) : NULL;
}

/* Direct recursion takes one row, so that a stack overflow still shows where it began. */
static void add_stack(const struct stacks *stacks, const struct model *model, const struct stack *stack,
                      struct table *table)
{
    const struct thread *thread = stack->thread;
    g_autofree char *name = model_describe_owner(model, thread);
    size_t depth = stack->depth;
    for (size_t row = 0; depth > 0 && row < ROWS_OF_STACK; row++) {
        const struct frame *frame = &stack->frames[depth - 1];
        size_t repeats = 1;
        while (repeats < depth && stack->frames[depth - 1 - repeats].method == frame->method)
            repeats++;
        g_autofree char *position = position_of(stacks, frame);
        TABLE_ADD(table, value_if(thread->id, value_whole(model_local_id(model, thread->id))),
                  value_string(name), value_whole(depth), value_if(repeats > 1, value_whole(repeats)),
                  value_string(position), value_text(frame->method->name->text));
        depth -= repeats;
    }
    table->rows_left_out += depth;
}

/* Those that were running come first, and then those that stopped last. */
static int compare_stacks(const void *left, const void *right)
{
    const struct thread *a = (*(struct stack *const *)left)->thread;
    const struct thread *b = (*(struct stack *const *)right)->thread;
    int by_state = (b->state == EVT_THREAD_RUNNING) - (a->state == EVT_THREAD_RUNNING);
    int by_time = (a->since_ns < b->since_ns) - (a->since_ns > b->since_ns);
    return by_state ? by_state : by_time ? by_time : (a->id > b->id) - (a->id < b->id);
}

static void gather(GPtrArray *found, const struct stacks *stacks, const struct thread *thread)
{
    struct stack *stack = stacks_current(stacks, thread);
    if (stack && stack->depth > 0 && thread->selected && thread->lane->selected)
        g_ptr_array_add(found, stack);
}

static void on_end(void *state, const struct model *model, struct results *out)
{
    const struct stacks *stacks = *(const struct stacks **)state;
    if (!stacks || !last_moments_are_due(model))
        return;
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    MODEL_EACH_THREAD (thread, model)
        gather(found, stacks, thread);
    for (guint i = 0; i < model->lanes->len; i++)
        gather(found, stacks, ((const struct lane *)model->lanes->pdata[i])->stand_in);
    if (found->len == 0)
        return;
    g_ptr_array_sort(found, compare_stacks);
    struct table *table = results_table(
        out, "last_stacks", "The calls that were open when the log ended, innermost first", columns);
    for (guint i = 0; i < found->len; i++) {
        if (i < STACKS_SHOWN)
            add_stack(stacks, model, found->pdata[i], table);
        else
            table->rows_left_out += ((const struct stack *)found->pdata[i])->depth;
    }
}

const struct analysis last_stacks_analysis = {
    .state_size = sizeof(const struct stacks *),
    .start = start,
    .on_end = on_end,
};
