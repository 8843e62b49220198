/* Where threads live, and how they are found: a direct index, and a hash table of those that another has
 * displaced from it.
 *
 * Ids mostly count up, so an index twice as large as their number holds nearly every thread.
 */
#include "model/inside.h"

enum {
    FIRST_INDEX = 4096,
    STRETCH_SIZE = 2048 /* bytes of events */
};

static guint hash_id(gconstpointer id)
{
    return (guint)(*(const uint64_t *)id ^ *(const uint64_t *)id >> 29);
}

void thread_table_create(struct model *model)
{
    model->displaced_threads = g_hash_table_new(hash_id, g_int64_equal);
    model->thread_index = g_new0(struct thread *, FIRST_INDEX);
    model->thread_index_mask = FIRST_INDEX - 1;
    model->thread_slabs = slabs_create();
    model->annex_slabs = slabs_create();
}

struct thread *threads_create(struct model *model, uint64_t id, struct lane *lane)
{
    struct thread *thread = slabs_take(model->thread_slabs, model->thread_size);
    thread->id = id;
    thread->lane = lane;
    thread->born_ns = thread->since_ns = model->now_ns;
    thread->since_paused_ns = model_paused_ns(lane->process, model->now_ns);
    thread->selected = model_selects_thread(model, id, NULL);
    return thread;
}

char *model_make_annex(const struct model *model, const struct thread *thread)
{
    return ((struct thread *)thread)->annex = slabs_take(model->annex_slabs, model->annex_size);
}

void thread_table_each(struct model *model, void (*visit)(struct model *model, struct thread *thread))
{
    SLABS_EACH (struct thread, thread, model->thread_slabs)
        if (thread->lane)
            visit(model, thread);
}

static void index_thread(struct model *model, struct thread *thread)
{
    struct thread **slot = thread_index_slot(model, thread->id);
    if (*slot && !(*slot)->was_displaced) {
        (*slot)->was_displaced = true;
        g_hash_table_add(model->displaced_threads, *slot);
    }
    *slot = thread;
}

static void grow_index(struct model *model)
{
    model->thread_index_mask = 4 * model->thread_index_mask + 3;
    g_free(model->thread_index);
    model->thread_index = slabs_allocate((model->thread_index_mask + 1) * sizeof(struct thread *));
    MODEL_EACH_THREAD (thread, model)
        index_thread(model, (struct thread *)thread);
}

static struct thread *find_displaced(const struct model *model, uint64_t id)
{
    return id > model->highest_thread ? NULL : g_hash_table_lookup(model->displaced_threads, &id);
}

struct thread *threads_fetch(struct model *model, uint64_t id, struct lane *lane)
{
    struct thread *thread = find_displaced(model, id);
    if (!thread) {
        if (++model->thread_count > model->thread_index_mask / 2)
            grow_index(model);
        thread = threads_create(model, id, lane);
        model->highest_thread = MAX(model->highest_thread, id);
    }
    index_thread(model, thread);
    return thread;
}

struct thread *model_find_thread(const struct model *model, uint64_t id)
{
    struct thread *indexed = *thread_index_slot(model, id);
    return indexed && indexed->id == id ? indexed : find_displaced(model, id);
}

static void clear_thread(struct model *model, struct thread *thread)
{
    (void)model;
    g_clear_pointer(&thread->spans, g_array_unref);
}

void thread_table_remove(struct model *model, struct thread *thread)
{
    if (*thread_index_slot(model, thread->id) == thread)
        *thread_index_slot(model, thread->id) = NULL;
    if (thread->was_displaced)
        g_hash_table_remove(model->displaced_threads, &thread->id);
    model->thread_count--;
    clear_thread(model, thread);
    if (thread->annex)
        slabs_give_back(model->annex_slabs, thread->annex);
    slabs_give_back(model->thread_slabs, thread);
}

void thread_table_scout(const struct model *model, const void *events, size_t size,
                        struct stretch_ahead *ahead)
{
    size_t count = 0;
    size_t covered = 0;
    uint64_t last = 0;
    EVLOG_FOREACH (event, events, MIN(size, STRETCH_SIZE)) {
        __builtin_prefetch((const char *)event + STRETCH_SIZE);
        covered += evlog_event_size(event);
        if (event->kind < EVT_KIND_thread_run || event->kind > EVT_KIND_thread_wakeup)
            continue;
        bool is_new = (event->kind != EVT_KIND_thread_stop) & (event->field[0] != last);
        ahead->ids[count] = event->field[0];
        last = is_new ? event->field[0] : last;
        if ((count += is_new) == G_N_ELEMENTS(ahead->ids))
            break;
    }
    ahead->size = covered;
    ahead->count = count;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(thread_index_slot(model, ahead->ids[i]));
}

void thread_table_prefetch(const struct model *model, const struct stretch_ahead *ahead)
{
    for (size_t at = 0; at < model->thread_size; at += CACHE_LINE) {
        for (size_t i = 0; i < ahead->count; i++) {
            const char *thread = (const char *)*thread_index_slot(model, ahead->ids[i]);
            if (thread)
                __builtin_prefetch(thread + at, 1);
        }
    }
}

void thread_table_release(struct model *model)
{
    if (model->has_spans)
        thread_table_each(model, clear_thread);
    slabs_destroy(model->thread_slabs);
    slabs_destroy(model->annex_slabs);
    g_free(model->empty_annex);
    g_free(model->thread_index);
    g_hash_table_unref(model->displaced_threads);
}
