#include "analyses/threads.h"

#include "analyses/values.h"
#include "model/top.h"
#include "results/units.h"
#include "words.h"

enum {
    /* Past this many objects, the half that was waited for least is forgotten. */
    MAX_OBJECTS = 1 << 17,
    FIRST_REASONS = 2
};

/* One thread, or all that bear one label. */
struct row {
    uint64_t key;
    uint64_t id; /* or for a label, how many threads */
    const struct process *process;
    const struct name *label;
    uint64_t activity_ns[ACTIVITY_LIMIT];
    uint64_t blocked_ns[EVT_STOP_LIMIT];
    uint64_t runs;
    uint64_t wakeups;
    uint64_t migrations;
};

struct object {
    uint64_t waited_ns;
    uint64_t id;
    uint64_t reason;
    uint64_t waits;
    uint64_t longest_ns;
    uint64_t longest_holder;
};

/* Most threads block for few reasons. Any further ones are summed in the annex. */
struct blocked {
    uint64_t ns[FIRST_REASONS];
    uint8_t reasons[FIRST_REASONS];
    bool has_further;
};

struct threads {
    struct threads_options options;
    size_t blocked_at;
    size_t further_at;
    struct top rows;
    GPtrArray *labels; /* of struct row, by the label's index plus 1; with holes */
    GHashTable *objects;
    struct object *recent[256];
    bool forgot_objects;
    bool shares_a_label; /* otherwise the table of labels only repeats that of threads */
};

static guint hash_object(gconstpointer object)
{
    return (guint)(((const struct object *)object)->id * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

static gboolean objects_equal(gconstpointer left, gconstpointer right)
{
    const struct object *a = left;
    const struct object *b = right;
    return a->id == b->id && a->reason == b->reason;
}

static void start(void *state, struct model *model, const void *options)
{
    struct threads *threads = state;
    threads->options = *(const struct threads_options *)options;
    threads->blocked_at = model_reserve_thread(model, sizeof(struct blocked));
    threads->further_at = model_reserve_annex(model, EVT_STOP_LIMIT * sizeof(uint64_t));
    threads->rows = top_make(sizeof(struct row), threads->options.top, NULL);
    threads->labels = g_ptr_array_new_with_free_func(g_free);
    threads->objects = g_hash_table_new_full(hash_object, objects_equal, g_free, NULL);
}

static struct top rank(GHashTable *table, size_t item_size, size_t keep)
{
    struct top top = top_make(item_size, keep, NULL);
    GHashTableIter each;
    void *item = NULL;
    for (g_hash_table_iter_init(&each, table); g_hash_table_iter_next(&each, NULL, &item);)
        if (top_wants(&top, *(uint64_t *)item))
            top_add(&top, item);
    top_settle(&top);
    return top;
}

static gboolean is_at_or_below(void *object, void *unused, void *bar)
{
    (void)unused;
    return ((struct object *)object)->waited_ns <= *(uint64_t *)bar;
}

static struct object *object_of(struct threads *threads, uint64_t id, uint64_t reason)
{
    struct object wanted = { .id = id, .reason = reason };
    struct object **recent = &threads->recent[hash_object(&wanted) % G_N_ELEMENTS(threads->recent)];
    if ((*recent && objects_equal(*recent, &wanted)) ||
        (*recent = g_hash_table_lookup(threads->objects, &wanted)))
        return *recent;
    if (g_hash_table_size(threads->objects) == MAX_OBJECTS) {
        struct top kept = rank(threads->objects, sizeof(uint64_t), MAX_OBJECTS / 2);
        g_hash_table_foreach_remove(threads->objects, is_at_or_below, &kept.bar);
        top_release(&kept);
        memset(threads->recent, 0, sizeof threads->recent);
        threads->forgot_objects = true;
    }
    g_hash_table_add(threads->objects, *recent = g_memdup2(&wanted, sizeof wanted));
    return *recent;
}

static uint64_t *blocked_total(const struct threads *threads, const struct model *model,
                               const struct thread *thread)
{
    struct blocked *blocked = MODEL_DATA(struct blocked, thread, threads->blocked_at);
    for (size_t i = 0; i < FIRST_REASONS; i++) {
        if (blocked->ns[i] == 0 || blocked->reasons[i] == thread->reason) {
            blocked->reasons[i] = thread->reason;
            return &blocked->ns[i];
        }
    }
    blocked->has_further = true;
    return &MODEL_ANNEX(uint64_t, model, thread, threads->further_at)[thread->reason];
}

static void on_blocked(void *state, const struct model *model, const struct thread *thread,
                       const struct interval *interval)
{
    struct threads *threads = state;
    uint64_t length_ns = interval->end_ns - interval->begin_ns;
    *blocked_total(threads, model, thread) += length_ns;
    if (!thread->object)
        return;
    struct object *object = object_of(threads, thread->object, thread->reason);
    object->waits++;
    object->waited_ns += length_ns;
    if (length_ns >= object->longest_ns) {
        object->longest_ns = length_ns;
        object->longest_holder = thread->holder;
    }
}

static uint64_t key_of(const struct thread *thread, enum threads_sort sort)
{
    const uint64_t *ns = thread->activity_ns;
    const uint64_t keys[] = { ns[ACTIVITY_RUNNING], ns[ACTIVITY_RUNNABLE], ns[ACTIVITY_BLOCKED],
                              ns[ACTIVITY_FOREIGN], ns[ACTIVITY_GC],       thread->runs,
                              thread->wakeups,      thread->migrations,    ~thread->id };
    return keys[sort];
}

static void add_thread(struct row *row, const struct threads *threads, const struct thread *thread)
{
    const struct blocked *blocked = MODEL_DATA(struct blocked, thread, threads->blocked_at);
    for (int activity = 0; activity < ACTIVITY_LIMIT; activity++)
        row->activity_ns[activity] += thread->activity_ns[activity];
    for (size_t i = 0; i < FIRST_REASONS; i++)
        row->blocked_ns[blocked->reasons[i]] += blocked->ns[i];
    for (int reason = 0; blocked->has_further && reason < EVT_STOP_LIMIT; reason++)
        row->blocked_ns[reason] += MODEL_DATA(uint64_t, thread->annex, threads->further_at)[reason];
    row->runs += thread->runs;
    row->wakeups += thread->wakeups;
    row->migrations += thread->migrations;
}

static struct row *group_of(struct threads *threads, const struct name *label)
{
    guint index = label ? label->index + 1 : 0;
    if (index >= threads->labels->len)
        g_ptr_array_set_size(threads->labels, (gint)index + 1);
    if (!threads->labels->pdata[index])
        threads->labels->pdata[index] = g_memdup2(&(struct row){ .label = label }, sizeof(struct row));
    return threads->labels->pdata[index];
}

static bool did_anything(const struct thread *thread)
{
    uint64_t known_ns = 0;
    for (int activity = ACTIVITY_UNKNOWN + 1; activity < ACTIVITY_LIMIT; activity++)
        known_ns += thread->activity_ns[activity];
    return known_ns > 0 || thread->runs > 0;
}

static void on_thread_end(void *state, const struct model *model, const struct thread *thread)
{
    struct threads *threads = state;
    if (!model->in_window || !thread->id || !thread->selected || !did_anything(thread))
        return;
    uint64_t key = key_of(thread, threads->options.sort);
    if (top_wants(&threads->rows, key)) {
        struct row row = { key, thread->id, thread->lane->process, thread->label };
        add_thread(&row, threads, thread);
        top_add(&threads->rows, &row);
    }
    struct row *group = group_of(threads, thread->label);
    threads->shares_a_label |= group->id++ > 0 && group->label;
    group->key += threads->options.sort == THREADS_BY_ID ? 1 : key;
    add_thread(group, threads, thread);
}

/* "lock 90%, sleep 10%" */
static char *describe_reasons(const struct row *row)
{
    GString *text = g_string_new(NULL);
    uint64_t left_ns[EVT_STOP_LIMIT];
    memcpy(left_ns, row->blocked_ns, sizeof left_ns);
    left_ns[EVT_STOP_FOREIGN] = 0;
    for (int shown = 0; shown < 3; shown++) {
        size_t most = 0;
        for (size_t reason = 1; reason < EVT_STOP_LIMIT; reason++)
            most = left_ns[reason] > left_ns[most] ? reason : most;
        double percent = 100.0 * (double)left_ns[most] / (double)MAX(row->activity_ns[ACTIVITY_BLOCKED], 1);
        if (percent >= 0.5)
            g_string_append_printf(text, shown == 0 && percent >= 99.5 ? "%s%s" : "%s%s %.0f%%",
                                   shown ? ", " : "", words_reason(most), percent);
        left_ns[most] = 0;
    }
    return g_string_free(text, text->len == 0);
}

#define REASON_COLUMN(NAME, word, number, phrase) { "blocked_" #word "_ns", NULL, UNIT_NS },
#define ROW_COLUMNS \
    { "label", "label", UNIT_TEXT }, ACTIVITY_COLUMNS, { "runs", "runs", UNIT_COUNT }, \
        { "wakeups", NULL, UNIT_COUNT }, { "migrations", "moves", UNIT_COUNT }, \
        { "blocked_on", "blocked on", UNIT_TEXT }, EVT_STOP_REASONS(REASON_COLUMN)

static const struct column thread_columns[] = { { "process", "process", UNIT_ID },
                                                { "thread", "thread", UNIT_ID },
                                                ROW_COLUMNS{ NULL } };
static const struct column label_columns[] = { { "process", NULL, UNIT_ID },
                                               { "threads", "threads", UNIT_COUNT },
                                               ROW_COLUMNS{ NULL } };

static void report_rows(const struct model *model, const struct top *top, struct table *table)
{
    for (guint i = 0; i < top->items->len; i++) {
        const struct row *row = &g_array_index(top->items, struct row, i);
        g_autofree char *reasons = describe_reasons(row);
        struct value cells[G_N_ELEMENTS(thread_columns)] = {
            row->process ? value_process(model, row->process) : value_absent(),
            row->process ? value_thread(model, row->id) : value_whole(row->id),
            value_name(row->label),
            ACTIVITY_CELLS(row->activity_ns),
            value_whole(row->runs),
            value_whole(row->wakeups),
            value_whole(row->migrations),
            value_string(reasons),
        };
        for (size_t reason = 0; reason < EVT_STOP_LIMIT; reason++)
            cells[table->column_count - EVT_STOP_LIMIT + reason] =
                value_nonzero(reason == EVT_STOP_FOREIGN ? 0 : row->blocked_ns[reason]);
        table_add(table, cells);
    }
    table->rows_left_out = top->seen - top->items->len;
}

static void report_objects(const struct threads *threads, const struct model *model, struct results *out)
{
    static const struct column columns[] = {
        { "object", "object", UNIT_TEXT },
        { "reason", "kind", UNIT_TEXT },
        { "waits", "waits", UNIT_COUNT },
        { "waited_ns", "waited", UNIT_NS },
        { "longest_ns", "longest", UNIT_NS },
        { "holder", "then held by", UNIT_ID },
        { NULL },
    };
    struct top top = rank(threads->objects, sizeof(struct object), threads->options.top);
    struct table *table = results_table(out, "objects", "Waited for", columns);
    for (guint i = 0; i < top.items->len; i++) {
        const struct object *object = &g_array_index(top.items, struct object, i);
        g_autofree char *name = model_describe_object(model, object->id);
        TABLE_ADD(table, value_string(name), value_string(words_reason(object->reason)),
                  value_whole(object->waits), value_whole(object->waited_ns), value_whole(object->longest_ns),
                  value_thread(model, object->longest_holder));
    }
    table->rows_left_out = top.seen - top.items->len;
    top_release(&top);
    if (threads->forgot_objects)
        results_note(
            out,
            "threads waited for more than %s objects, so those waited for least were forgotten on the way.",
            units_count(MAX_OBJECTS).text);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    struct threads *threads = state;
    top_settle(&threads->rows);
    report_rows(model, &threads->rows, results_table(out, "threads", "Threads", thread_columns));
    struct top labels = top_make(sizeof(struct row), threads->options.top_labels, NULL);
    for (guint i = 0; i < threads->labels->len; i++) {
        const struct row *group = threads->labels->pdata[i];
        if (group && top_wants(&labels, group->key))
            top_add(&labels, group);
    }
    top_settle(&labels);
    struct table *table = results_table(out, "labels", "By label", label_columns);
    report_rows(model, &labels, table);
    table->is_quiet = !threads->shares_a_label;
    top_release(&labels);
    report_objects(threads, model, out);
}

static void release(void *state)
{
    struct threads *threads = state;
    top_release(&threads->rows);
    g_ptr_array_unref(threads->labels);
    g_hash_table_unref(threads->objects);
}

const struct analysis threads_analysis = {
    .state_size = sizeof(struct threads),
    .start = start,
    .states = 1 << EVT_THREAD_BLOCKED,
    .on_interval = on_blocked,
    .on_thread_end = on_thread_end,
    .finish = finish,
    .release = release,
};
