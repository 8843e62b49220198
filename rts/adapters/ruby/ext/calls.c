/* Calls, lines, exceptions, fibers and allocations.
 *
 * Ruby's calls and returns do not always pair up: a stack overflow reports no returns, and tracing may start
 * in mid-stack. So each fiber has a shadow stack, and the log's calls and returns are those of that stack.
 */
#include "adapter.h"

#define CALLS (RUBY_EVENT_CALL | RUBY_EVENT_C_CALL | RUBY_EVENT_B_CALL | RUBY_EVENT_CLASS)
#define RETURNS (RUBY_EVENT_RETURN | RUBY_EVENT_C_RETURN | RUBY_EVENT_B_RETURN | RUBY_EVENT_END)
#ifndef RUBY_EVENT_RESCUE
#define RUBY_EVENT_RESCUE 0
#endif

_Static_assert(RETURNS == CALLS << 1, "each return's flag follows its call's");

enum {
    RESTATED_DEPTH = 4096
};

/* How rb_trace_arg_t has begun since Ruby 2.0. Ruby offers no other cheap way to tell a frame's depth. The
 * frame, which is the caller's for a C method, is only ever compared. */
struct __attribute__((may_alias)) event_head {
    rb_event_flag_t kind;
    const void *context;
    uintptr_t frame;
};

static ID holder_id;
static uint64_t last_fiber;

static inline __attribute__((always_inline)) void emit(evt_cap *cap, rb_event_flag_t event, evt_symbol symbol)
{
    if (!symbol)
        return;
    if (event == RUBY_EVENT_C_CALL)
        EVT(cap, c_call, .method = symbol);
    else if (event == RUBY_EVENT_C_RETURN)
        EVT(cap, c_return, .method = symbol);
    else if (event == RUBY_EVENT_CALL)
        EVT(cap, method_call, .method = symbol);
    else if (event == RUBY_EVENT_RETURN)
        EVT(cap, method_return, .method = symbol);
    else if (event == RUBY_EVENT_B_CALL)
        EVT(cap, block_call, .method = symbol);
    else if (event == RUBY_EVENT_B_RETURN)
        EVT(cap, block_return, .method = symbol);
    else if (event == RUBY_EVENT_CLASS)
        EVT(cap, class_begin, .name = symbol);
    else
        EVT(cap, class_end, .name = symbol);
}

static inline void pop(evt_cap *cap, struct stack *stack)
{
    const struct frame *frame = &stack->frames[--stack->depth];
    emit(cap, frame->event << 1, frame->symbol);
}

static __attribute__((noinline)) void pop_below(evt_cap *cap, struct stack *stack, uintptr_t place)
{
    while (stack->depth > 0 && stack->frames[stack->depth - 1].place < place)
        pop(cap, stack);
}

void calls_close(evt_cap *cap, struct stack *stack)
{
    pop_below(cap, stack, UINTPTR_MAX);
}

void calls_restate(evt_cap *cap, const struct thread *thread)
{
    const struct stack *stack = __atomic_load_n(&thread->stack, __ATOMIC_ACQUIRE);
    if (stack->fiber)
        EVT(cap, fiber_switch, .fiber = stack->fiber);
    uint32_t depth = __atomic_load_n(&stack->depth, __ATOMIC_ACQUIRE);
    for (uint32_t i = 0; i < depth && i < RESTATED_DEPTH; i++)
        emit(cap, stack->frames[i].event, stack->frames[i].symbol);
}

static __attribute__((noinline)) bool grow(struct stack *stack)
{
    pthread_mutex_lock(&threads_lock);
    uint32_t room = stack->room ? 2 * stack->room : 16;
    struct frame *frames = realloc(stack->frames, room * sizeof *frames);
    if (frames) {
        stack->frames = frames;
        stack->room = room;
    }
    pthread_mutex_unlock(&threads_lock);
    return frames != NULL;
}

static __attribute__((noinline)) struct thread *learn_context(const void *context)
{
    struct thread *thread = threads_self();
    if (thread)
        thread->context = context;
    return thread;
}

/* Cheaper than asking Ruby which thread this is. */
static inline struct thread *thread_of(const struct event_head *head)
{
    struct thread *thread = threads_current;
    return __builtin_expect(thread && thread->context == head->context && thread->cap, 1)
               ? thread
               : learn_context(head->context);
}

static inline void on_call(struct thread *thread, rb_trace_arg_t *event)
{
    const struct event_head *head = (const struct event_head *)event;
    struct stack *stack = thread->stack;
    /* A new method's frame takes the place of any that was there. Other events can share a frame. */
    uintptr_t live_from = head->frame + (head->kind == RUBY_EVENT_CALL);
    if (stack->depth > 0 && __builtin_expect(stack->frames[stack->depth - 1].place < live_from, 0))
        pop_below(thread->cap, stack, live_from);
    if (stack->depth == stack->room && !grow(stack))
        return;
    struct callee callee = names_of_call(event, head->kind);
    stack->frames[stack->depth] = (struct frame){ head->frame, callee.symbol, head->kind };
    /* Pairs with the acquire in calls_restate(). */
    __atomic_store_n(&stack->depth, stack->depth + 1, __ATOMIC_RELEASE);
    emit(thread->cap, head->kind, callee.symbol);
    if (!HAS_GVL_HOOKS && __builtin_expect(callee.waits, 0))
        threads_wait(thread);
}

static inline void on_return(const struct thread *thread, const struct event_head *head)
{
    struct stack *stack = thread->stack;
    if (stack->depth > 0 && __builtin_expect(stack->frames[stack->depth - 1].place < head->frame, 0))
        pop_below(thread->cap, stack, head->frame);
    if (stack->depth == 0)
        return;
    /* A C method that is unwound reports its own frame, and one that returns its caller's. */
    const struct frame *top = &stack->frames[stack->depth - 1];
    if (top->event << 1 == head->kind && (top->place == head->frame || head->kind == RUBY_EVENT_C_RETURN))
        pop(thread->cap, stack);
}

/* One hook for both, since Ruby walks its whole list of hooks at each event. */
static void on_call_or_return(VALUE data, rb_trace_arg_t *event)
{
    (void)data;
    const struct event_head *head = (const struct event_head *)event;
    struct thread *thread = thread_of(head);
    if (thread && head->kind & CALLS)
        on_call(thread, event);
    else if (thread)
        on_return(thread, head);
}

static void on_line(VALUE data, rb_trace_arg_t *event)
{
    (void)data;
    EVT(threads_cap(), line, .position = names_of_position(event));
}

static void on_exception(VALUE data, rb_trace_arg_t *event)
{
    (void)data;
    evt_symbol exception = names_of_class_once(rb_obj_class(rb_tracearg_raised_exception(event)));
    if (rb_tracearg_event_flag(event) == RUBY_EVENT_RAISE)
        EVT(threads_cap(), raise, .exception = exception, .position = names_of_position_once(event));
    else
        EVT(threads_cap(), rescue, .exception = exception, .position = names_of_position_once(event));
}

static void free_stack(void *stack)
{
    /* The restater may have found it while it was a thread's. */
    pthread_mutex_lock(&threads_lock);
    free(((struct stack *)stack)->frames);
    pthread_mutex_unlock(&threads_lock);
    xfree(stack);
}

static const rb_data_type_t holder_type = { .wrap_struct_name = "evtrace fiber",
                                            .function.dfree = free_stack,
                                            .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED };

/* A fiber's stack hangs from a variable that Ruby code cannot see, so it moves and dies with the fiber. */
static VALUE holder_of(VALUE fiber)
{
    VALUE holder = rb_attr_get(fiber, holder_id);
    if (NIL_P(holder)) {
        holder = rb_data_typed_object_zalloc(0, sizeof(struct stack), &holder_type);
        if (!RB_OBJ_FROZEN(fiber))
            rb_ivar_set(fiber, holder_id, holder);
    }
    struct stack *stack = RTYPEDDATA_DATA(holder);
    if (stack->epoch != adapter_epoch) {
        stack->epoch = adapter_epoch;
        stack->depth = 0;
        stack->fiber = ++last_fiber;
    }
    return holder;
}

static void on_fiber_switch(VALUE data, rb_trace_arg_t *event)
{
    (void)data;
    (void)event;
    struct thread *thread = threads_self();
    if (!thread)
        return;
    VALUE fiber = rb_fiber_current();
    thread->stack_holder = fiber == thread->own_fiber ? Qfalse : holder_of(fiber);
    struct stack *stack = thread->stack_holder ? RTYPEDDATA_DATA(thread->stack_holder) : &thread->own_stack;
    if (stack == thread->stack)
        return;
    __atomic_store_n(&thread->stack, stack, __ATOMIC_RELEASE);
    EVT(threads_cap(), fiber_switch, .fiber = stack->fiber);
}

/* The object is half built, and the VM's own have no class. */
static void on_allocation(VALUE data, rb_trace_arg_t *event)
{
    (void)data;
    VALUE object = rb_tracearg_object(event);
    if (RB_BUILTIN_TYPE(object) == T_IMEMO || RB_BUILTIN_TYPE(object) == T_ICLASS || !RBASIC_CLASS(object) ||
        (adapter_has_ractors && !adapter_is_home_ractor()))
        return;
    EVT(threads_cap(), object_create, .type = names_of_class(RBASIC_CLASS(object)),
        .position = names_of_position(event), .address = object);
}

void calls_listen(uint32_t classes)
{
    bool calls = classes & EVT_CLASS_CALL;
    bool threads = classes & EVT_CLASS_THREAD;
    adapter_set_hook(on_fiber_switch, threads ? RUBY_EVENT_FIBER_SWITCH : 0);
    /* A hook for rescues makes Ruby rewrite all its code and drop what it has compiled, as one for calls
     * does. */
    adapter_set_hook(on_exception, (threads ? RUBY_EVENT_RAISE : 0) | calls * RUBY_EVENT_RESCUE);
    adapter_set_hook(on_allocation, classes & EVT_CLASS_ALLOC ? RUBY_INTERNAL_EVENT_NEWOBJ : 0);
    adapter_set_hook(on_line, classes & EVT_CLASS_LINE ? RUBY_EVENT_LINE : 0);
    adapter_set_hook(on_call_or_return, calls ? CALLS | RETURNS : 0);
}

void calls_init(void)
{
    holder_id = rb_intern("evtrace_stack");
}
