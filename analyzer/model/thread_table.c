/* Where threads live: slabs that are reused, a hash table of all, and a direct index in front of it.
 *
 * Ids mostly count up, so an index twice as large as the table finds nearly every thread in one step.
 */
#include "model/inside.h"

enum {
    FIRST_INDEX = 4096,
    FIRST_SLAB = 64, /* threads; each further slab has twice as many, up to the limit */
    LARGEST_SLAB = 1 << 16
};

struct slab {
    char *start;
    size_t room;
    size_t used;
};

static guint hash_id(gconstpointer id)
{
    return (guint)(*(const uint64_t *)id ^ *(const uint64_t *)id >> 29);
}

void thread_table_create(struct model *model)
{
    model->threads = g_hash_table_new(hash_id, g_int64_equal);
    model->thread_index = g_new0(struct thread *, FIRST_INDEX);
    model->thread_index_mask = FIRST_INDEX - 1;
    model->slabs = g_array_new(false, false, sizeof(struct slab));
    model->spare_threads = g_ptr_array_new();
}

static struct thread *take_place(struct model *model)
{
    if (model->spare_threads->len > 0)
        return g_ptr_array_steal_index_fast(model->spare_threads, model->spare_threads->len - 1);
    struct slab *slab =
        model->slabs->len ? &g_array_index(model->slabs, struct slab, model->slabs->len - 1) : NULL;
    if (!slab || slab->used == slab->room) {
        size_t room = slab ? MIN(2 * slab->room, LARGEST_SLAB) : FIRST_SLAB;
        g_array_append_vals(model->slabs, &(struct slab){ g_malloc0(room * model->thread_size), room, 0 }, 1);
        slab = &g_array_index(model->slabs, struct slab, model->slabs->len - 1);
    }
    return MODEL_DATA(struct thread, slab->start, slab->used++ * model->thread_size);
}

struct thread *threads_create(struct model *model, uint64_t id, struct lane *lane)
{
    struct thread *thread = take_place(model);
    thread->id = id;
    thread->lane = lane;
    thread->born_ns = thread->since_ns = model->now_ns;
    thread->since_paused_ns = model_paused_ns(lane->process, model->now_ns);
    thread->selected = model_selects_thread(model, id, NULL);
    return thread;
}

void thread_table_each(struct model *model, void (*visit)(struct model *model, struct thread *thread))
{
    for (guint i = 0; i < model->slabs->len; i++) {
        const struct slab *slab = &g_array_index(model->slabs, struct slab, i);
        for (size_t place = 0; place < slab->used; place++) {
            struct thread *thread = MODEL_DATA(struct thread, slab->start, place * model->thread_size);
            if (thread->lane)
                visit(model, thread);
        }
    }
}

static void index_thread(struct model *model, struct thread *thread)
{
    if (thread != thread->lane->stand_in)
        *thread_index_slot(model, thread->id) = thread;
}

struct thread *threads_fetch(struct model *model, uint64_t id, struct lane *lane)
{
    struct thread *thread = id > model->highest_thread ? NULL : g_hash_table_lookup(model->threads, &id);
    if (!thread) {
        g_hash_table_add(model->threads, thread = threads_create(model, id, lane));
        model->highest_thread = MAX(model->highest_thread, id);
    }
    if (g_hash_table_size(model->threads) > model->thread_index_mask / 2) {
        model->thread_index_mask = 4 * model->thread_index_mask + 3;
        g_free(model->thread_index);
        model->thread_index = g_malloc0((model->thread_index_mask + 1) * sizeof(struct thread *));
        thread_table_each(model, index_thread);
    }
    index_thread(model, thread);
    return thread;
}

struct thread *model_find_thread(const struct model *model, uint64_t id)
{
    struct thread *indexed = *thread_index_slot(model, id);
    return indexed && indexed->id == id ? indexed : g_hash_table_lookup(model->threads, &id);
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
    g_hash_table_remove(model->threads, &thread->id);
    clear_thread(model, thread);
    g_ptr_array_add(model->spare_threads, memset(thread, 0, model->thread_size));
}

static bool names_a_thread(const evlog_event *event)
{
    return event->kind >= EVT_KIND_thread_run && event->kind <= EVT_KIND_thread_wakeup;
}

size_t thread_table_prefetch(const struct model *model, const void *batch, size_t size)
{
    enum {
        AHEAD = 4096 /* bytes of events */
    };
    size_t covered = 0;
    EVLOG_FOREACH (event, batch, MIN(size, AHEAD)) {
        if (names_a_thread(event))
            __builtin_prefetch(thread_index_slot(model, event->field[0]));
        covered += evlog_event_size(event);
    }
    EVLOG_FOREACH (event, batch, covered) {
        const char *thread =
            names_a_thread(event) ? (const char *)*thread_index_slot(model, event->field[0]) : NULL;
        for (size_t at = 0; thread && at < model->thread_size + 56; at += 64)
            __builtin_prefetch(thread + at, 1);
    }
    return covered;
}

void thread_table_release(struct model *model)
{
    thread_table_each(model, clear_thread);
    for (guint i = 0; i < model->slabs->len; i++)
        g_free(g_array_index(model->slabs, struct slab, i).start);
    g_array_unref(model->slabs);
    g_ptr_array_unref(model->spare_threads);
    g_free(model->thread_index);
    g_hash_table_unref(model->threads);
}
