/* Whether returns match calls. Tracing may start and stop mid-stack, and an exception may skip frames. */
#include "gate/invariants.h"
#include "model/stacks.h"

struct balance {
    struct breaches *breaches;
    size_t slot;       /* holds how many of a stack's frames were open when an exception was last raised */
    uint64_t reported; /* the count of events when the latest was, so that one return is one breach */
};

static size_t raised_depth(const struct balance *balance, const struct stack *stack)
{
    return GPOINTER_TO_SIZE(stack->data[balance->slot]);
}

static bool may_be_unbalanced(const struct balance *balance, const struct stack *stack)
{
    const struct process *process = stack->thread->lane->process;
    /* Ruby skips returns without a word on a stack overflow, a continuation or a tail call. */
    return process->runtime == RUNTIME_RUBY || stack->is_partial || process->gap_until_ns > 0 ||
           raised_depth(balance, stack) >= stack->depth || stack_top(stack)->is_restated;
}

static void on_leave(void *state, const struct model *model, struct stack *stack, enum frame_end end)
{
    struct balance *balance = state;
    if (G_UNLIKELY(end == FRAME_UNWOUND) && balance->reported != balance->breaches->trail.count) {
        bool is_note = model->event->kind == EVT_KIND_rescue || may_be_unbalanced(balance, stack);
        balance->reported = is_note ? 0 : balance->breaches->trail.count;
        breaches_add(balance->breaches, model, (struct breach){ INVARIANT_CALLS, is_note }, stack->thread,
                     "leaves %s without a return from it", stack_top(stack)->method->name->text.data);
    }
    stack->data[balance->slot] = GSIZE_TO_POINTER(MIN(raised_depth(balance, stack), stack->depth - 1));
}

static void on_stray_return(void *state, const struct model *model, struct stack *stack,
                            const struct site *method, bool counts)
{
    (void)counts;
    struct balance *balance = state;
    breaches_add(
        balance->breaches, model, (struct breach){ INVARIANT_CALLS, may_be_unbalanced(balance, stack) },
        stack->thread, "returns from %s, which %s%s", method->name->text.data,
        stack->depth ? "was not called; the innermost call is " : "may have been called before tracing began",
        stack->depth ? stack_top(stack)->method->name->text.data : "");
}

static void on_note(void *state, const struct model *model, struct stack *stack, bool counts)
{
    (void)counts;
    if (model->event->kind == EVT_KIND_raise)
        stack->data[((struct balance *)state)->slot] = GSIZE_TO_POINTER(stack->depth);
}

static void start(void *state, struct model *model, const void *options)
{
    static const struct stack_watcher watcher = { .on_leave = on_leave,
                                                  .on_stray_return = on_stray_return,
                                                  .on_note = on_note };
    struct balance *balance = state;
    balance->breaches = (struct breaches *)options;
    balance->slot = stacks_last_slot(stacks_watch(model, &watcher, state));
}

const struct analysis balance_analysis = { .state_size = sizeof(struct balance), .start = start };
