/* The model's life, and the analyses that watch it. */
#include "model/inside.h"

enum {
    ID_SPACE = 1 << 16 /* of lanes and of types */
};

static struct process *create_process(const evlog_reader *reader, size_t index)
{
    struct process *process = g_new0(struct process, 1);
    process->info = evlog_process(reader, index);
    process->index = (uint32_t)index;
    process->is_ghc = strcmp(process->info->origin, "ghc") == 0;
    process->runtime = process->is_ghc ? RUNTIME_GHC : RUNTIME_OTHER;
    process->mid_run =
        process->info->start_ns > process->info->born_ns || evlog_entry(reader) != EVLOG_AT_START;
    process->begin_ns = process->info->start_ns + process->info->offset_ns;
    process->lanes = g_ptr_array_new();
    return process;
}

static void free_process(void *process)
{
    g_ptr_array_unref(((struct process *)process)->lanes);
    g_free(process);
}

static void note_slow_kinds(struct model *model)
{
    for (int kind = 0; kind < EVT_KIND_LIMIT; kind++)
        model->kind_is_slow[kind] = model->kind_watchers[kind] || model->is_filtered ||
                                    kind == EVT_KIND_user_marker || kind == EVT_KIND_thread_create;
}

struct model *model_create(const evlog_reader *reader, const struct selection *selection)
{
    struct model *model = g_new0(struct model, 1);
    model->reader = reader;
    model->selection = *selection;
    model->is_filtered = selection->caps || selection->threads;
    model->processes = g_ptr_array_new_with_free_func(free_process);
    model->lanes = g_ptr_array_new_with_free_func(g_free);
    thread_table_create(model);
    model->type_counts = g_new0(uint64_t, ID_SPACE);
    model->lane_by_number = g_new0(struct lane *, ID_SPACE);
    model->thread_size = sizeof(struct thread);
    model->lane_size = sizeof(struct lane);
    names_create_tables(model);

    model->now_ns = UINT64_MAX;
    for (size_t i = 0; i < evlog_process_count(reader); i++) {
        struct process *process = create_process(reader, i);
        g_ptr_array_add(model->processes, process);
        model->now_ns = MIN(model->now_ns, process->begin_ns);
        model->classes |= (uint32_t)process->info->classes;
    }
    model->classes_are_stated = model->classes != 0;
    model->begin_ns = selection->from_marker ? UINT64_MAX : MAX(model->now_ns, selection->from_ns);
    note_slow_kinds(model);
    window_set_alarm(model);
    return model;
}

static bool lists_kind(const uint8_t *listed, int kind)
{
    while (listed && *listed < EVT_KIND_LIMIT && *listed != kind)
        listed++;
    return listed && *listed != EVT_KIND_LIMIT;
}

static void set_bit(uint32_t *bits, size_t index, bool is_set)
{
    *bits = (*bits & ~(1U << index)) | (uint32_t)is_set << index;
}

static void subscribe(struct model *model, size_t index)
{
    const struct analysis *analysis = model->watchers[index].analysis;
    bool hears = !model->watchers[index].is_muted;
    for (int kind = 0; kind < EVT_KIND_LIMIT; kind++)
        set_bit(&model->kind_watchers[kind], index, hears && lists_kind(analysis->kinds, kind));
    note_slow_kinds(model);
    for (int state = 0; state < EVT_THREAD_LIMIT; state++)
        set_bit(&model->state_watchers[state], index,
                hears && analysis->on_interval && (analysis->states >> state & 1));
    set_bit(&model->lane_watchers, index, hears && analysis->on_lane);
    window_note_watchers(model);
}

void *model_watch(struct model *model, const struct analysis *analysis, const void *options)
{
    g_assert(model->watcher_count < MODEL_MAX_ANALYSES);
    void *state = g_malloc0(analysis->state_size);
    model->watchers[model->watcher_count++] = (struct watcher){ analysis, state };
    subscribe(model, model->watcher_count - 1);
    if (analysis->start)
        analysis->start(state, model, options);
    return state;
}

void model_mute(struct model *model, const void *state, bool is_muted)
{
    for (size_t i = 0; i < model->watcher_count; i++) {
        if (model->watchers[i].state != state)
            continue;
        model->watchers[i].is_muted = is_muted;
        subscribe(model, i);
    }
}

static size_t reserve(size_t *size, size_t more)
{
    *size += (more + 7) / 8 * 8;
    return *size - (more + 7) / 8 * 8;
}

size_t model_reserve_thread(struct model *model, size_t size)
{
    return reserve(&model->thread_size, size);
}

size_t model_reserve_annex(struct model *model, size_t size)
{
    size_t offset = reserve(&model->annex_size, size);
    g_free(model->empty_annex);
    model->empty_annex = g_malloc0(model->annex_size);
    return offset;
}

size_t model_reserve_lane(struct model *model, size_t size)
{
    return reserve(&model->lane_size, size);
}

static void count_events(struct model *model)
{
    model->type_limit = evlog_type_count(model->reader);
    for (size_t type = 0; type < model->type_limit; type++) {
        const struct evlog_type *info = evlog_type(model->reader, (uint16_t)type);
        model->kind_counts[info->kind] += model->type_counts[type];
        model->event_count += model->type_counts[type];
        model->classes |= model->type_counts[type] ? info->class_bit : 0;
    }
}

void model_finish(struct model *model, uint64_t end_ns, struct results *out)
{
    model->event = NULL;
    end_ns = MAX(end_ns, model->now_ns);
    model->reached_log_end = !model->stop && window_ring(model, end_ns);
    if (model->reached_log_end)
        model->now_ns = end_ns;
    model->end_ns = model->now_ns;
    if (!model->in_window)
        window_open_empty(model);
    for (guint i = 0; i < model->processes->len; i++) {
        struct process *process = model->processes->pdata[i];
        collections_close(model, process);
        model->totals.paused_ns += model_paused_ns(process, model->now_ns);
    }
    model->totals.paused_ns -= model->paused_before_ns;
    count_events(model);
    MODEL_NOTIFY(model, on_end, out);
    if (model->processes->len > 1)
        window_close(model);
    else
        window_settle(model);
    thread_table_each(model, threads_end);
    MODEL_NOTIFY(model, finish, out);
}

void model_destroy(struct model *model)
{
    for (size_t i = 0; i < model->watcher_count; i++) {
        if (model->watchers[i].analysis->release)
            model->watchers[i].analysis->release(model->watchers[i].state);
        g_free(model->watchers[i].state);
    }
    histogram_release(&model->totals.queue_waits[0]);
    histogram_release(&model->totals.queue_waits[1]);
    g_clear_pointer(&model->labelled, g_hash_table_unref);
    thread_table_release(model);
    g_ptr_array_unref(model->lanes);
    g_ptr_array_unref(model->processes);
    names_release_tables(model);
    g_free(model->type_counts);
    g_free(model->lane_by_number);
    g_free(model);
}
