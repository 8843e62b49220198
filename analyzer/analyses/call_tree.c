#include "analyses/call_tree.h"

#include "analyses/call_clock.h"
#include "analyses/cost_centres.h"
#include "model/stacks.h"

#include <inttypes.h>

enum verdict {
    UNDECIDED,
    KEPT,
    EXCLUDED
};

/* Where one stack is in its tree. */
struct cursor {
    struct call_tree *tree;
    struct call_node *node;
    uint64_t left_ns; /* when its thread last went to another fiber */
};

struct builder {
    struct profile profile;
    struct call_nodes *nodes;
    GHashTable *trees; /* a set, by key */
    GByteArray *verdicts;
    struct cost_centres centres;
    const struct site *top_level;
    size_t slot;
    size_t clock_offset;
};

static guint hash_tree(gconstpointer tree)
{
    const uint64_t *key = ((const struct call_tree *)tree)->key;
    return (guint)((key[0] * 1000003 + key[1]) * 1000003 + key[2]);
}

static int compare_trees(gconstpointer left, gconstpointer right)
{
    const struct call_tree *a = *(struct call_tree *const *)left;
    const struct call_tree *b = *(struct call_tree *const *)right;
    for (size_t i = 0; i < G_N_ELEMENTS(a->key); i++)
        if (a->key[i] != b->key[i])
            return a->key[i] < b->key[i] ? -1 : 1;
    return 0;
}

static gboolean trees_equal(gconstpointer left, gconstpointer right)
{
    return compare_trees(&left, &right) == 0;
}

static void free_tree(void *tree)
{
    g_free(((struct call_tree *)tree)->title);
    g_free(tree);
}

static struct call_tree *tree_with_key(struct builder *builder, const struct call_tree *wanted)
{
    struct call_tree *tree = g_hash_table_lookup(builder->trees, wanted);
    if (tree)
        return tree;
    tree = g_memdup2(wanted, sizeof *wanted);
    struct call_node **roots[] = { &tree->calls, &tree->lines, &tree->allocations, &tree->raises,
                                   &tree->rescues };
    for (size_t i = 0; i < G_N_ELEMENTS(roots); i++)
        *roots[i] = call_nodes_root(builder->nodes);
    g_hash_table_add(builder->trees, tree);
    g_ptr_array_add(builder->profile.trees, tree);
    return tree;
}

static void entitle(const struct builder *builder, const struct model *model, struct call_tree *tree,
                    const struct thread *thread)
{
    enum grouping grouping = builder->profile.options.grouping;
    if (grouping == GROUP_BY_NOTHING)
        return;
    const struct process *process = thread->lane->process;
    g_autofree char *name = grouping == GROUP_BY_PROCESS
                                ? g_strdup_printf("process %u %s", process->index, process->info->program)
                                : model_describe_owner(model, thread);
    g_free(tree->title);
    tree->title =
        tree->key[2] ? g_strdup_printf("%s, fiber %" PRIu64, name, tree->key[2]) : g_strdup(g_strchomp(name));
}

static struct call_tree *tree_of(struct builder *builder, const struct model *model,
                                 const struct thread *thread, uint64_t fiber)
{
    enum grouping grouping = builder->profile.options.grouping;
    uint64_t owner = thread->id ? thread->id : UINT64_MAX - EVT_NO_CAP + thread->lane->cap;
    struct call_tree *tree = tree_with_key(
        builder, &(struct call_tree){ .key = {
                                          grouping >= GROUP_BY_PROCESS ? thread->lane->process->index : 0,
                                          grouping >= GROUP_BY_THREAD ? owner : 0,
                                          grouping >= GROUP_BY_FIBER ? fiber : 0,
                                      } });
    if (!tree->title)
        entitle(builder, model, tree, thread);
    return tree;
}

static struct cursor *create_cursor(struct builder *builder, const struct model *model, struct stack *stack)
{
    struct cursor *cursor = stack->data[builder->slot] = g_new0(struct cursor, 1);
    cursor->tree = tree_of(builder, model, stack->thread, stack->fiber);
    cursor->node = cursor->tree->calls;
    return cursor;
}

static inline struct cursor *cursor_of(struct builder *builder, const struct model *model,
                                       struct stack *stack)
{
    struct cursor *cursor = stack->data[builder->slot];
    return G_LIKELY(cursor) ? cursor : create_cursor(builder, model, stack);
}

bool profile_matches(const char *pattern, const struct site *site)
{
    return name_matches(pattern, site->plain->text.data) || name_matches(pattern, site->name->text.data);
}

static bool judge(struct builder *builder, const struct site *site)
{
    const GPtrArray *patterns = builder->profile.options.excluded;
    while (builder->verdicts->len <= site->index)
        g_byte_array_append(builder->verdicts, &(guint8){ UNDECIDED }, 1);
    guint8 *verdict = &builder->verdicts->data[site->index];
    if (*verdict == UNDECIDED) {
        *verdict = KEPT;
        for (guint i = 0; i < patterns->len; i++)
            if (profile_matches(patterns->pdata[i], site))
                *verdict = EXCLUDED;
    }
    return *verdict == EXCLUDED;
}

static inline bool is_excluded(struct builder *builder, const struct site *site)
{
    return G_UNLIKELY(builder->profile.options.excluded) && judge(builder, site);
}

static const struct site *method_at(const struct builder *builder, const struct cursor *cursor)
{
    return cursor->node->site ? cursor->node->site : builder->top_level;
}

static struct call_node *line_node(struct builder *builder, const struct cursor *cursor, uint64_t position)
{
    struct call_node *method =
        call_nodes_child(builder->nodes, cursor->tree->lines, method_at(builder, cursor));
    return call_nodes_child(builder->nodes, method, sites_find(builder->profile.sites, position, SITE_LINE));
}

static inline uint64_t position_at(const struct stack *stack, size_t depth)
{
    return depth > 0 ? stack->frames[depth - 1].position : stack->position;
}

/* Gives the thread's time since it was last charged to the frame at `depth`, where the cursor is. */
static inline __attribute__((always_inline)) void charge(struct builder *builder, const struct model *model,
                                                         const struct stack *stack, struct cursor *cursor,
                                                         size_t depth)
{
    if (G_UNLIKELY(!model->in_window))
        return;
    struct call_clock *clock = MODEL_ANNEX(struct call_clock, model, stack->thread, builder->clock_offset);
    struct lapse lapse = call_clock_advance(clock, model, stack->thread);
    lapse_add(&cursor->node->self, lapse);
    uint64_t position = position_at(stack, depth);
    if (position)
        lapse_add(&line_node(builder, cursor, position)->self, lapse);
}

static void charge_suspended(const struct model *model, const struct stack *stack, struct cursor *cursor)
{
    uint64_t until_ns = call_clock_now(model, stack->thread);
    uint64_t from_ns = MAX(cursor->left_ns, model->begin_ns);
    if (model->in_window && stack->thread->selected && stack->thread->lane->selected && until_ns > from_ns)
        cursor->node->self.suspended_ns += until_ns - from_ns;
    cursor->left_ns = model->now_ns;
}

static void on_call(void *state, const struct model *model, struct stack *stack, bool counts)
{
    struct builder *builder = state;
    struct cursor *cursor = cursor_of(builder, model, stack);
    const struct frame *frame = &stack->frames[stack->depth - 1];
    /* A restated stack has stood since the thread's last event. */
    if (G_LIKELY(!frame->is_restated))
        charge(builder, model, stack, cursor, stack->depth - 1);
    builder->profile.has_calls = true;
    if (is_excluded(builder, frame->method))
        return;
    cursor->node = call_nodes_child(builder->nodes, cursor->node, frame->method);
    cursor->node->calls += counts;
}

static void on_leave(void *state, const struct model *model, struct stack *stack, enum frame_end end)
{
    struct builder *builder = state;
    struct cursor *cursor = stack->data[builder->slot];
    if (G_LIKELY(stack->is_current))
        charge(builder, model, stack, cursor, stack->depth);
    else
        charge_suspended(model, stack, cursor);
    if (G_UNLIKELY(end == FRAME_UNWOUND))
        builder->profile.unwound_frames += model->in_window && stack->thread->selected;
    if (!is_excluded(builder, stack->frames[stack->depth - 1].method))
        cursor->node = cursor->node->parent;
}

static void on_stray_return(void *state, const struct model *model, struct stack *stack,
                            const struct site *method, bool counts)
{
    (void)model, (void)stack, (void)method;
    ((struct builder *)state)->profile.stray_returns += counts;
}

/* Counts an object or an exception, whose events both start with its class and its position. */
static struct call_node *tally(struct builder *builder, const struct model *model, const struct stack *stack,
                               const struct cursor *cursor, struct call_node *node)
{
    const uint64_t *field = model->event->field;
    uint64_t position = model_local_id(model, field[1]) ? field[1] : position_at(stack, stack->depth);
    node = call_nodes_child(builder->nodes, node, sites_find(builder->profile.sites, field[0], SITE_METHOD));
    node = call_nodes_child(builder->nodes, node, sites_find(builder->profile.sites, position, SITE_LINE));
    node = call_nodes_child(builder->nodes, node, method_at(builder, cursor));
    node->calls++;
    return node;
}

static void on_note(void *state, const struct model *model, struct stack *stack, bool counts)
{
    struct builder *builder = state;
    struct cursor *cursor = cursor_of(builder, model, stack);
    const evlog_event *event = model->event;
    if (event->kind == EVT_KIND_line)
        charge(builder, model, stack, cursor, stack->depth);
    if (!counts)
        return;
    if (event->kind == EVT_KIND_line) {
        line_node(builder, cursor, event->field[0])->calls++;
    } else if (event->kind == EVT_KIND_object_create) {
        struct costs object = { .objects = 1, .bytes = EVLOG_FIELDS(event, object_create)->bytes };
        uint64_t position = position_at(stack, stack->depth);
        costs_add(&cursor->node->self, &object);
        costs_add(&tally(builder, model, stack, cursor, cursor->tree->allocations)->self, &object);
        if (position)
            costs_add(&line_node(builder, cursor, position)->self, &object);
    } else {
        tally(builder, model, stack, cursor,
              event->kind == EVT_KIND_raise ? cursor->tree->raises : cursor->tree->rescues);
    }
}

static void on_switch(void *state, const struct model *model, struct stack *from, struct stack *to)
{
    struct cursor *cursor = cursor_of(state, model, from);
    charge(state, model, from, cursor, from->depth);
    cursor->left_ns = model->now_ns;
    if (to->depth > 0)
        charge_suspended(model, to, cursor_of(state, model, to));
}

static void on_stack_end(void *state, const struct model *model, struct stack *stack)
{
    struct builder *builder = state;
    struct cursor *cursor = stack->data[builder->slot];
    if (cursor && stack->is_current)
        charge(builder, model, stack, cursor, 0);
    /* Labels can come late. */
    if (cursor)
        entitle(builder, model, cursor->tree, stack->thread);
    g_free(cursor);
}

static const struct stack_watcher watcher = {
    on_call, on_leave, on_stray_return, on_note, on_switch, on_stack_end,
};

static void add_sample(struct builder *builder, const struct model *model, const evlog_event *event)
{
    const struct lane *writer = model_lane_of(model, event);
    const struct process *process = writer->process;
    const struct lane *lane = model_find_lane(process, EVLOG_FIELDS(event, time_sample)->on);
    const struct thread *thread = model_current_thread(lane ? lane : writer);
    if (!thread->selected || !thread->lane->selected)
        return;
    struct call_node *node = tree_of(builder, model, thread, 0)->calls;
    struct costs costs = { 0 };
    const GPtrArray *methods = cost_centres_stack(&builder->centres, model, event, &costs);
    for (guint i = 0; i < methods->len; i++)
        if (!is_excluded(builder, methods->pdata[i]))
            node = call_nodes_child(builder->nodes, node, methods->pdata[i]);
    costs_add(&node->self, &costs);
    builder->profile.has_samples = true;
}

static void on_context(void *state, const struct model *model, const evlog_event *event)
{
    cost_centres_learn(&((struct builder *)state)->centres, model, event);
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    if (event->kind == EVT_KIND_time_sample)
        add_sample(state, model, event);
    else
        on_context(state, model, event);
}

static void start(void *state, struct model *model, const void *options)
{
    struct builder *builder = state;
    struct stacks *stacks = stacks_watch(model, &watcher, builder);
    builder->slot = stacks_last_slot(stacks);
    builder->clock_offset = model_reserve_annex(model, sizeof(struct call_clock));
    builder->nodes = call_nodes_create();
    builder->trees = g_hash_table_new(hash_tree, trees_equal);
    builder->verdicts = g_byte_array_new();
    builder->profile.trees = g_ptr_array_new_with_free_func(free_tree);
    builder->profile.sites = stacks_sites(stacks);
    if (options)
        builder->profile.options = *(const struct profile_options *)options;
    static const char top_level[] = "(top level)";
    builder->top_level = sites_named(builder->profile.sites, model_name(model, top_level, strlen(top_level)),
                                     (evlog_text){ 0 }, 0);
    cost_centres_start(&builder->centres, model, builder->profile.sites);
    if (builder->profile.options.grouping == GROUP_BY_NOTHING)
        tree_with_key(builder, &(struct call_tree){ 0 });
}

static void finish(void *state, const struct model *model, struct results *out)
{
    (void)model, (void)out;
    struct builder *builder = state;
    for (guint i = 0; i < builder->profile.trees->len; i++) {
        struct call_node *root = ((struct call_tree *)builder->profile.trees->pdata[i])->calls;
        /* Objects made outside every frame still belong in the total. */
        struct costs objects = { .objects = root->self.objects, .bytes = root->self.bytes };
        root->self = (struct costs){ 0 };
        if (objects.objects > 0)
            call_nodes_child(builder->nodes, root, builder->top_level)->self = objects;
    }
    call_nodes_finish(builder->nodes, builder->profile.options.measure);
    g_ptr_array_sort(builder->profile.trees, compare_trees);
}

static void release(void *state)
{
    struct builder *builder = state;
    cost_centres_release(&builder->centres);
    g_hash_table_unref(builder->trees);
    g_ptr_array_unref(builder->profile.trees);
    g_byte_array_unref(builder->verdicts);
    call_nodes_destroy(builder->nodes);
}

static const struct analysis call_tree_analysis = {
    .state_size = sizeof(struct builder),
    .start = start,
    .kinds = ANALYSIS_KINDS(EVT_KIND_cost_centre, EVT_KIND_time_profile_begin, EVT_KIND_time_sample),
    .sees_unselected = true,
    .on_event = on_event,
    .on_context = on_context,
    .finish = finish,
    .release = release,
};

const struct profile *profile_watch(struct model *model, const struct profile_options *options)
{
    return &((struct builder *)model_watch(model, &call_tree_analysis, options))->profile;
}
