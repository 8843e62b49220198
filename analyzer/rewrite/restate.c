#include "rewrite/restate.h"

#include "model/stacks.h"
#include "record.h"

/* The latest record of its sort, which still holds. */
struct fact {
    uint64_t sort; /* kind, and process or lane */
    uint64_t subject;
    evlog_event *record;
};

struct restater {
    const evlog_reader *reader;
    const struct stacks *stacks;
    GPtrArray *facts; /* in the order met */
    GHashTable *fact_index;
    GHashTable *name_symbols; /* by process << 32 | name's index */
    GHashTable *symbols;
    uint64_t next_symbol;
    struct type *types[EVT_KIND_LIMIT];
    /* During a run. */
    const struct model *model;
    struct restate_sink sink;
    uint64_t record[EVLOG_MAX_EVENT / 8 + 1];
};

static guint hash_fact(gconstpointer key)
{
    const struct fact *fact = key;
    return (guint)((fact->sort * 31 + fact->subject) * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

static gboolean facts_equal(gconstpointer left, gconstpointer right)
{
    const struct fact *a = left;
    const struct fact *b = right;
    return a->sort == b->sort && a->subject == b->subject;
}

static void free_fact(void *fact)
{
    g_free(((struct fact *)fact)->record);
    g_free(fact);
}

static void start(void *state, struct model *model, const void *options)
{
    (void)options;
    struct restater *restater = state;
    restater->reader = model->reader;
    restater->facts = g_ptr_array_new_with_free_func(free_fact);
    restater->fact_index = g_hash_table_new(hash_fact, facts_equal);
    restater->name_symbols = g_hash_table_new(NULL, NULL);
    restater->symbols = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    restater->next_symbol = FORMAT_MAX_SYMBOLS - 1;
}

static void release(void *state)
{
    struct restater *restater = state;
    g_hash_table_unref(restater->fact_index);
    g_ptr_array_unref(restater->facts);
    g_hash_table_unref(restater->name_symbols);
    g_hash_table_unref(restater->symbols);
    for (size_t kind = 0; kind < EVT_KIND_LIMIT; kind++)
        free(restater->types[kind]);
}

static void keep_fact(void *state, const struct model *model, const evlog_event *event)
{
    struct restater *restater = state;
    const struct lane *lane = model_lane_of(model, event);
    struct fact key = { (uint64_t)lane->process->index << 8 | event->kind, 0, NULL };
    if (event->kind == EVT_KIND_heap_allocated || event->kind == EVT_KIND_spark_counters)
        key.subject = lane->cap;
    else if (event->kind == EVT_KIND_object_label || event->kind == EVT_KIND_cost_centre ||
             event->kind == EVT_KIND_info_table)
        key.subject = event->field[0];
    struct fact *fact = g_hash_table_lookup(restater->fact_index, &key);
    /* A checkpoint's copy may be shortened, or older than what it follows. */
    if (fact && (event->flags & EVLOG_NOT_EVENT))
        return;
    if (!fact) {
        fact = g_memdup2(&key, sizeof key);
        g_hash_table_add(restater->fact_index, fact);
        g_ptr_array_add(restater->facts, fact);
    }
    if (!fact->record || fact->record->words != event->words)
        fact->record = g_realloc(fact->record, evlog_event_size(event));
    memcpy(fact->record, event, evlog_event_size(event));
}

static const struct analysis fact_keeper = {
    .state_size = sizeof(struct restater),
    .start = start,
    .kinds = ANALYSIS_KINDS(EVT_KIND_runtime_version, EVT_KIND_program_args, EVT_KIND_program_env,
                            EVT_KIND_process_id, EVT_KIND_process_parent, EVT_KIND_trace_classes,
                            EVT_KIND_object_label, EVT_KIND_heap_allocated, EVT_KIND_heap_info,
                            EVT_KIND_cost_centre, EVT_KIND_info_table, EVT_KIND_time_profile_begin,
                            EVT_KIND_spark_counters, EVT_KIND_machine_begin),
    .on_event = keep_fact,
    .on_context = keep_fact,
    .release = release,
};

struct restater *restater_watch(struct model *model)
{
    struct restater *restater = model_watch(model, &fact_keeper, NULL);
    restater->stacks = stacks_watch(model, NULL, NULL);
    return restater;
}

const struct evlog_symbol *restater_symbol(const struct restater *restater, uint64_t id)
{
    const struct evlog_symbol *own = g_hash_table_lookup(restater->symbols, GSIZE_TO_POINTER(id));
    return own ? own : evlog_symbol(restater->reader, id);
}

/* The model keeps a span's name as text, and GHC's never had a symbol. Ours count down from the last id. */
static uint64_t symbol_for(struct restater *restater, const struct process *process, const struct name *name)
{
    void *key = GSIZE_TO_POINTER((uint64_t)process->index << 32 | name->index);
    uint64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(restater->name_symbols, key));
    if (id)
        return id;
    do
        id = restater->next_symbol-- | (uint64_t)process->index << EVLOG_PROCESS_SHIFT;
    while (evlog_symbol(restater->reader, id));
    struct evlog_symbol symbol = { .name = name->text };
    g_hash_table_insert(restater->name_symbols, key, GSIZE_TO_POINTER(id));
    g_hash_table_insert(restater->symbols, GSIZE_TO_POINTER(id), g_memdup2(&symbol, sizeof symbol));
    return id;
}

static evlog_event *begin(struct restater *restater, enum evt_kind kind, const void *fields)
{
    if (!restater->types[kind] && !(restater->types[kind] = schema_build(&schema_builtin[kind])))
        g_error("out of memory");
    evlog_event *record = (evlog_event *)restater->record;
    record_begin(record, restater->types[kind]);
    memcpy(record->field, fields, evlog_event_size(record) - sizeof *record);
    return record;
}

static void put(struct restater *restater, const struct evlog_type *type, struct evlog_lane lane,
                evlog_event *record)
{
    record->time_ns = restater->model->now_ns;
    record->flags = EVLOG_NOT_EVENT;
    restater->sink.put(restater->sink.context, type, lane, record);
}

static void put_builtin(struct restater *restater, const struct process *process, uint16_t cap,
                        evlog_event *record)
{
    put(restater, &restater->types[record->kind]->info, (struct evlog_lane){ (uint16_t)process->index, cap },
        record);
}

#define BEGIN(restater, name, ...) \
    begin(restater, EVT_KIND_##name, &(struct evlog_fields_##name){ __VA_ARGS__ })
#define PUT(restater, process, name, ...) \
    put_builtin(restater, process, EVT_NO_CAP, BEGIN(restater, name, __VA_ARGS__))

static void put_bare(struct restater *restater, const struct lane *lane, enum evt_kind kind)
{
    put_builtin(restater, lane->process, lane->cap, begin(restater, kind, ""));
}

static void put_lane(struct restater *restater, const struct lane *lane)
{
    if (lane->cap == EVT_NO_CAP || !lane->selected || lane->resting == LANE_UNKNOWN)
        return;
    enum evt_kind kind = lane->shut_down             ? EVT_KIND_cap_shutdown
                         : lane->resting == LANE_OFF ? EVT_KIND_cap_disable
                                                     : EVT_KIND_cap_create;
    put_builtin(restater, lane->process, EVT_NO_CAP, begin(restater, kind, &(uint64_t){ lane->cap }));
    /* Totals count from 0 until the first is logged. */
    static const enum evt_kind totals[] = { EVT_KIND_heap_allocated, EVT_KIND_spark_counters };
    static const uint64_t zeros[EVT_MAX_FIELDS];
    for (size_t i = 0; !lane->process->mid_run && i < G_N_ELEMENTS(totals); i++) {
        struct fact key = { (uint64_t)lane->process->index << 8 | totals[i], lane->cap, NULL };
        if (!g_hash_table_contains(restater->fact_index, &key))
            put_builtin(restater, lane->process, lane->cap, begin(restater, totals[i], zeros));
    }
}

static void put_stack(struct restater *restater, const struct stack *stack, bool names_fiber)
{
    static const enum evt_kind calls[] = { [SITE_METHOD] = EVT_KIND_method_call,
                                           [SITE_BLOCK] = EVT_KIND_block_call,
                                           [SITE_CLASS] = EVT_KIND_class_begin };
    const struct process *process = stack->thread->lane->process;
    if (names_fiber)
        PUT(restater, process, fiber_switch, .fiber = stack->fiber);
    for (const struct frame *frame = stack->frames; stack->depth && frame < stack->frames + stack->depth;
         frame++) {
        struct evlog_fields_method_call call = { .method = frame->symbol };
        call.method |= call.method ? (uint64_t)process->index << EVLOG_PROCESS_SHIFT : 0;
        put_builtin(restater, process, EVT_NO_CAP, begin(restater, calls[frame->role], &call));
    }
}

/* The current one comes last, which leaves the thread on it. */
static void put_stacks(struct restater *restater, const struct thread *thread)
{
    const struct stack *current = stacks_current(restater->stacks, thread);
    GHashTable *suspended = stacks_suspended(restater->stacks, thread);
    g_autoptr(GList) others = suspended ? g_hash_table_get_values(suspended) : NULL;
    for (const GList *other = others; other; other = other->next)
        put_stack(restater, other->data, true);
    if (current)
        put_stack(restater, current, others || current->fiber);
}

static void put_thread(struct restater *restater, const struct thread *thread)
{
    const struct process *process = thread->lane->process;
    bool is_blocked = thread->state == EVT_THREAD_BLOCKED;
    guint span_count = thread->spans ? thread->spans->len : 0;
    if (thread->state == EVT_THREAD_FINISHED || !thread->selected ||
        (!thread->id && span_count == 0 && !stacks_current(restater->stacks, thread)))
        return;
    PUT(restater, process, thread_status, .thread = thread->id, .state = thread->state,
        .on = thread->lane->cap, .reason = is_blocked ? thread->reason : 0,
        .object = is_blocked ? thread->object : 0, .holder = is_blocked ? thread->holder : 0);
    if (thread->label) {
        evlog_event *record = BEGIN(restater, thread_label, .thread = thread->id);
        record->field[1] = record_add_text(record, thread->label->text.data, thread->label->text.size, false);
        put_builtin(restater, process, EVT_NO_CAP, record);
    }
    if (thread->site)
        PUT(restater, process, thread_site, .thread = thread->id, .site = thread->site);
    for (guint i = 0; i < span_count; i++)
        PUT(restater, process, span_begin,
            .name = symbol_for(restater, process, g_array_index(thread->spans, struct span, i).name));
    put_stacks(restater, thread);
}

static void put_process(struct restater *restater, const struct process *process)
{
    const struct lane *leader = process->collection.leader;
    if (process->gap_until_ns > restater->model->now_ns + 1)
        PUT(restater, process, gap, .until_ns = process->gap_until_ns - 1);
    if (process->phase != PHASE_REQUESTED && process->phase != PHASE_PAUSED)
        leader = NULL;
    if (leader && leader->selected) {
        put_bare(restater, leader, EVT_KIND_gc_request_seq);
        if (process->phase == PHASE_PAUSED)
            put_bare(restater, leader, EVT_KIND_gc_begin);
    }
    for (guint key = 0; key < process->lanes->len; key++) {
        const struct lane *lane = process->lanes->pdata[key];
        if (lane && lane != leader && lane->state == LANE_GC && lane->selected)
            put_bare(restater, lane, EVT_KIND_gc_begin);
    }
}

struct listed_thread {
    uint64_t id;
    const struct thread *thread;
};

static int compare_threads(const void *left, const void *right)
{
    const struct listed_thread *a = left;
    const struct listed_thread *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

/* In the order of their ids, which then take almost no space. */
static void put_threads(struct restater *restater, const struct model *model)
{
    g_autofree struct listed_thread *list = g_new(struct listed_thread, model->thread_count + 1);
    size_t count = 0;
    bool is_sorted = true;
    MODEL_EACH_THREAD (thread, model) {
        is_sorted &= count == 0 || list[count - 1].id < thread->id;
        list[count++] = (struct listed_thread){ thread->id, thread };
    }
    if (!is_sorted)
        qsort(list, count, sizeof *list, compare_threads);
    for (size_t i = 0; i < count; i++)
        put_thread(restater, list[i].thread);
}

void restater_run(struct restater *restater, const struct model *model, struct restate_sink sink)
{
    restater->model = model;
    restater->sink = sink;
    for (guint i = 0; i < restater->facts->len; i++) {
        evlog_event *record = ((struct fact *)restater->facts->pdata[i])->record;
        if (model_lane_of(model, record)->selected || model_lane_of(model, record)->cap == EVT_NO_CAP)
            put(restater, evlog_type(model->reader, record->type), evlog_lane(model->reader, record->lane),
                record);
    }
    for (guint i = 0; i < model->lanes->len; i++) {
        put_lane(restater, model->lanes->pdata[i]);
        put_thread(restater, ((const struct lane *)model->lanes->pdata[i])->stand_in);
    }
    put_threads(restater, model);
    for (guint i = 0; i < model->processes->len; i++)
        put_process(restater, model->processes->pdata[i]);
}
