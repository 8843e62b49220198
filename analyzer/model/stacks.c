#include "model/stacks.h"

#include "model/inside.h"

struct thread_stacks {
    struct stack *current;
    GHashTable *suspended; /* fiber -> its stack, for those with frames; or NULL */
};

struct stacks {
    struct sites *sites;
    size_t thread_offset;
    size_t watcher_count;
    struct listener {
        const struct stack_watcher *watcher;
        void *state;
    } listeners[STACKS_MAX_WATCHERS];
    uint64_t restating;     /* the thread of the latest restated status, if its stack may be taken */
    bool restates_the_root; /* the next restated call is the first of its stack */
    bool takes_restated;
};

#define TELL(stacks, callback, ...) \
    for (const struct listener *each = (stacks)->listeners; \
         each < (stacks)->listeners + (stacks)->watcher_count; each++) \
        if (each->watcher->callback) \
    each->watcher->callback(each->state, __VA_ARGS__)

/* Of a thread that has an annex. */
static struct thread_stacks *stacks_of(const struct stacks *stacks, const struct thread *thread)
{
    return MODEL_DATA(struct thread_stacks, thread->annex, stacks->thread_offset);
}

struct stack *stacks_current(const struct stacks *stacks, const struct thread *thread)
{
    return thread->annex ? stacks_of(stacks, thread)->current : NULL;
}

GHashTable *stacks_suspended(const struct stacks *stacks, const struct thread *thread)
{
    return thread->annex ? stacks_of(stacks, thread)->suspended : NULL;
}

static struct stack *create_stack(const struct model *model, const struct thread *thread, uint64_t fiber)
{
    const struct process *process = thread->lane->process;
    struct stack *stack = g_new(struct stack, 1);
    *stack =
        (struct stack){ .thread = thread,
                        .fiber = fiber,
                        .is_partial = (process->mid_run && !thread->created) || process->gap_until_ns > 0,
                        .known_ns = model->now_ns };
    return stack;
}

HOT struct stack *current_stack(const struct stacks *stacks, const struct model *model,
                                const struct thread *thread)
{
    struct thread_stacks *own = MODEL_ANNEX(struct thread_stacks, model, thread, stacks->thread_offset);
    if (G_UNLIKELY(!own->current)) {
        own->current = create_stack(model, thread, 0);
        own->current->is_current = true;
    }
    return own->current;
}

static void count_open(struct stack *stack, const struct frame *frame, gssize change)
{
    gssize count = (gssize)GPOINTER_TO_SIZE(g_hash_table_lookup(stack->open, frame->method));
    g_hash_table_insert(stack->open, (void *)frame->method, GSIZE_TO_POINTER(count + change));
}

/* Frames are counted only when a return fails to match, so many strays on a deep stack take linear time. */
static bool is_open(struct stack *stack, const struct site *method)
{
    if (!stack->open)
        stack->open = g_hash_table_new(NULL, NULL);
    for (; stack->indexed < stack->depth; stack->indexed++)
        count_open(stack, &stack->frames[stack->indexed], 1);
    return g_hash_table_lookup(stack->open, method) != NULL;
}

HOT void push(const struct stacks *stacks, const struct model *model, struct stack *stack, struct frame frame,
              bool counts)
{
    if (G_UNLIKELY(stack->depth == stack->capacity)) {
        stack->capacity = MAX(8, 2 * stack->capacity);
        stack->frames = g_renew(struct frame, stack->frames, stack->capacity);
    }
    stack->frames[stack->depth++] = frame;
    TELL(stacks, on_call, model, stack, counts);
}

HOT void pop(const struct stacks *stacks, const struct model *model, struct stack *stack, enum frame_end end)
{
    TELL(stacks, on_leave, model, stack, end);
    if (G_UNLIKELY(stack->depth-- == stack->indexed))
        count_open(stack, &stack->frames[--stack->indexed], -1);
}

static void cut(const struct stacks *stacks, const struct model *model, struct stack *stack)
{
    while (stack->depth > 0)
        pop(stacks, model, stack, FRAME_CUT);
}

static void end_stack(const struct stacks *stacks, const struct model *model, struct stack *stack)
{
    cut(stacks, model, stack);
    TELL(stacks, on_stack_end, model, stack);
    if (stack->open)
        g_hash_table_unref(stack->open);
    g_free(stack->frames);
    g_free(stack);
}

static void end_thread(void *state, const struct model *model, const struct thread *thread)
{
    if (!thread->annex)
        return;
    struct thread_stacks *own = stacks_of(state, thread);
    if (own->current)
        end_stack(state, model, own->current);
    if (own->suspended) {
        GHashTableIter each;
        void *stack = NULL;
        for (g_hash_table_iter_init(&each, own->suspended); g_hash_table_iter_next(&each, NULL, &stack);)
            end_stack(state, model, stack);
        g_hash_table_unref(own->suspended);
    }
    *own = (struct thread_stacks){ 0 };
}

static void switch_fiber(const struct stacks *stacks, const struct model *model, struct stack *from,
                         uint64_t fiber)
{
    if (from->fiber == fiber)
        return;
    struct thread_stacks *own = stacks_of(stacks, from->thread);
    if (!own->suspended)
        own->suspended = g_hash_table_new(NULL, NULL);
    void *found = NULL;
    g_hash_table_steal_extended(own->suspended, GSIZE_TO_POINTER(fiber), NULL, &found);
    struct stack *to = found ? found : create_stack(model, from->thread, fiber);
    TELL(stacks, on_switch, model, from, to);
    from->is_current = false;
    to->is_current = true;
    own->current = to;
    if (from->depth > 0)
        g_hash_table_insert(own->suspended, GSIZE_TO_POINTER(from->fiber), from);
    else
        end_stack(stacks, model, from);
}

static void return_unpaired(const struct stacks *stacks, const struct model *model, struct stack *stack,
                            const struct site *method, bool counts)
{
    if (stack->depth == 0 || !is_open(stack, method)) {
        TELL(stacks, on_stray_return, model, stack, method, counts);
        return;
    }
    while (stack_top(stack)->method != method)
        pop(stacks, model, stack, FRAME_UNWOUND);
    pop(stacks, model, stack, FRAME_RETURNED);
}

/* A position names the method around it even inside a block or a class body, so unwinding stops at those. */
static void rescue(const struct stacks *stacks, const struct model *model, struct stack *stack,
                   uint64_t position)
{
    const struct site *method = sites_find(stacks->sites, position, SITE_METHOD);
    if (stack->depth > 0 && is_open(stack, method))
        while (stack_top(stack)->method != method && stack_top(stack)->role == SITE_METHOD)
            pop(stacks, model, stack, FRAME_UNWOUND);
}

HOT enum site_role role_of(unsigned kind)
{
    return kind < EVT_KIND_block_call ? SITE_METHOD : kind < EVT_KIND_class_begin ? SITE_BLOCK : SITE_CLASS;
}

HOT bool is_call_or_return(unsigned kind)
{
    return kind >= EVT_KIND_method_call && kind <= EVT_KIND_class_end;
}

/* Each kind of call is followed in the table by its return. */
HOT bool is_call(unsigned kind)
{
    return (kind - EVT_KIND_method_call) % 2 == 0;
}

static void lose(const struct stacks *stacks, const struct model *model, const struct lane *lane)
{
    const struct thread *threads[] = { lane->thread, lane->stand_in };
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        if (threads[i])
            end_thread((void *)stacks, model, threads[i]);
}

static void apply_gap(const struct stacks *stacks, const struct model *model, const struct lane *lane)
{
    for (struct lane *other = lane->process->newest_lane; other; other = other->older)
        if (lane->cap == EVT_NO_CAP || other == lane)
            lose(stacks, model, other);
}

static void apply_other(struct stacks *stacks, const struct model *model, const evlog_event *event,
                        bool counts)
{
    const struct lane *lane = model_lane_of(model, event);
    if (event->kind == EVT_KIND_thread_status)
        return;
    struct stack *stack = current_stack(stacks, model, model_current_thread(lane));
    if (event->kind == EVT_KIND_fiber_switch) {
        switch_fiber(stacks, model, stack, EVLOG_FIELDS(event, fiber_switch)->fiber);
        return;
    }
    if (event->kind == EVT_KIND_rescue)
        rescue(stacks, model, stack, EVLOG_FIELDS(event, rescue)->position);
    TELL(stacks, on_note, model, stack, counts);
    if (event->kind == EVT_KIND_line)
        *(stack->depth ? &stack->frames[stack->depth - 1].position : &stack->position) = event->field[0];
}

HOT void apply(struct stacks *stacks, const struct model *model, const evlog_event *event, bool counts)
{
    if (!is_call_or_return(event->kind)) {
        apply_other(stacks, model, event, counts);
        return;
    }
    struct stack *stack = current_stack(stacks, model, model_current_thread(model_lane_of(model, event)));
    enum site_role role = role_of(event->kind);
    const struct site *method = sites_find(stacks->sites, event->field[0], role);
    if (is_call(event->kind)) {
        push(stacks, model, stack,
             (struct frame){ .method = method, .symbol = (uint32_t)event->field[0], .role = (uint8_t)role },
             counts);
    } else if (G_LIKELY(stack->depth > 0 && stack_top(stack)->method == method)) {
        pop(stacks, model, stack, FRAME_RETURNED);
    } else {
        return_unpaired(stacks, model, stack, method, counts);
    }
}

static void begin_restating(struct stacks *stacks, const struct model *model, const evlog_event *event)
{
    const struct evlog_fields_thread_status *status = EVLOG_FIELDS(event, thread_status);
    const struct process *process = model_lane_of(model, event)->process;
    const struct thread *thread = model_find_thread(model, status->thread);
    const struct stack *stack = thread ? stacks_current(stacks, thread) : NULL;
    bool is_stale = process->gap_until_ns > 0 && (!stack || crosses_loss(process, stack->known_ns));
    stacks->restating = !thread || !(thread->restated || thread->created) || is_stale ? status->thread : 0;
    stacks->restates_the_root = true;

    /* Until now the thread's calls went to the stand-in. */
    const struct lane *lane = model_find_lane(process, status->on);
    if (status->state == EVT_THREAD_RUNNING && lane && !lane->thread &&
        (!thread || thread->state == EVT_THREAD_UNKNOWN))
        end_thread(stacks, model, lane->stand_in);
}

/* The program runs on while it is restated, so a stack that we followed from its root is the more exact. */
static void apply_restated(struct stacks *stacks, const struct model *model, const evlog_event *event)
{
    const struct thread *thread = stacks->restating
                                      ? model_find_thread(model, stacks->restating)
                                      : model_lane_of(model, event)->process->restating_stand_in;
    if (!thread)
        return;
    struct stack *stack = current_stack(stacks, model, thread);
    if (event->kind == EVT_KIND_fiber_switch) {
        switch_fiber(stacks, model, stack, EVLOG_FIELDS(event, fiber_switch)->fiber);
        stacks->restates_the_root = true;
    }
    if (!is_call_or_return(event->kind) || !is_call(event->kind))
        return;
    enum site_role role = role_of(event->kind);
    const struct site *method = sites_find(stacks->sites, event->field[0], role);
    if (stacks->restates_the_root) {
        stacks->restates_the_root = false;
        stacks->takes_restated = stack->depth == 0 || stack->frames[0].method != method ||
                                 crosses_loss(thread->lane->process, stack->known_ns);
        if (stacks->takes_restated)
            cut(stacks, model, stack);
        stack->known_ns = model->now_ns;
    }
    if (stacks->takes_restated)
        push(stacks, model, stack,
             (struct frame){ method, 0, (uint32_t)event->field[0], (uint8_t)role, true }, false);
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    apply(state, model, event, true);
}

static void on_context(void *state, const struct model *model, const evlog_event *event)
{
    if (event->kind == EVT_KIND_gap)
        apply_gap(state, model, model_lane_of(model, event));
    else if (!(event->flags & EVLOG_NOT_EVENT))
        apply(state, model, event, false);
    else if (event->kind == EVT_KIND_thread_status)
        begin_restating(state, model, event);
    else
        apply_restated(state, model, event);
}

static void start(void *state, struct model *model, const void *options)
{
    (void)options;
    struct stacks *stacks = state;
    stacks->sites = sites_create(model);
    stacks->thread_offset = model_reserve_annex(model, sizeof(struct thread_stacks));
}

static void release(void *state)
{
    sites_destroy(((struct stacks *)state)->sites);
}

static const struct analysis stacks_analysis = {
    .state_size = sizeof(struct stacks),
    .start = start,
    .kinds = ANALYSIS_KINDS(
        EVT_KIND_method_call, EVT_KIND_method_return, EVT_KIND_c_call, EVT_KIND_c_return, EVT_KIND_block_call,
        EVT_KIND_block_return, EVT_KIND_class_begin, EVT_KIND_class_end, EVT_KIND_line, EVT_KIND_raise,
        EVT_KIND_rescue, EVT_KIND_object_create, EVT_KIND_fiber_switch, EVT_KIND_thread_status, EVT_KIND_gap),
    .on_event = on_event,
    .on_context = on_context,
    .on_thread_finish = end_thread,
    .on_thread_end = end_thread,
    .release = release,
};

struct stacks *stacks_watch(struct model *model, const struct stack_watcher *watcher, void *state)
{
    struct stacks *stacks = NULL;
    for (size_t i = 0; i < model->watcher_count; i++)
        if (model->watchers[i].analysis == &stacks_analysis)
            stacks = model->watchers[i].state;
    if (!stacks)
        stacks = model_watch(model, &stacks_analysis, NULL);
    if (watcher) {
        g_assert(stacks->watcher_count < STACKS_MAX_WATCHERS);
        stacks->listeners[stacks->watcher_count++] = (struct listener){ watcher, state };
    }
    return stacks;
}

size_t stacks_last_slot(const struct stacks *stacks)
{
    return stacks->watcher_count - 1;
}

struct sites *stacks_sites(const struct stacks *stacks)
{
    return stacks->sites;
}
