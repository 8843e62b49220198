#include "analyses/bands.h"

#include "analyses/values.h"

static void free_band(void *band)
{
    series_release(&((struct band *)band)->bytes);
    g_free(((struct band *)band)->name);
    g_free(band);
}

static void free_profiled(void *pointer)
{
    struct profiled *own = pointer;
    series_release(&own->sampled);
    g_hash_table_unref(own->by_key);
    g_hash_table_unref(own->info_tables);
    g_hash_table_unref(own->cost_centres);
    g_free(own);
}

static void start(void *state, struct model *model, const void *options)
{
    (void)model;
    struct bands *bands = state;
    bands->options = *(const struct bands_options *)options;
    bands->bands = g_ptr_array_new_with_free_func(free_band);
    bands->profiles = g_hash_table_new_full(NULL, NULL, NULL, free_profiled);
}

static struct profiled *profiled_of(struct bands *bands, const struct model *model, const evlog_event *event)
{
    struct process *process = model_lane_of(model, event)->process;
    struct profiled *own = g_hash_table_lookup(bands->profiles, process);
    if (own)
        return own;
    own = g_new(struct profiled, 1);
    *own = (struct profiled){ process, .by_key = g_hash_table_new(NULL, NULL),
                              .info_tables = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                              .cost_centres = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
    g_hash_table_insert(bands->profiles, process, own);
    return own;
}

static void on_begin(void *state, const struct model *model)
{
    struct bands *bands = state;
    bands->sampled = series_make(SERIES_MAX, model->begin_ns, bands->options.buckets);
}

#define TEXT_OF(event, kind, field) \
    (int)evlog_text_of(event, EVLOG_FIELDS(event, kind)->field).size, \
        evlog_text_of(event, EVLOG_FIELDS(event, kind)->field).data

static void on_context(void *state, const struct model *model, const evlog_event *event)
{
    const struct profiled *own = profiled_of(state, model, event);
    if (event->kind == EVT_KIND_info_table)
        g_hash_table_insert(own->info_tables, GSIZE_TO_POINTER(EVLOG_FIELDS(event, info_table)->address),
                            g_strdup_printf("%.*s (%.*s %.*s)", TEXT_OF(event, info_table, name),
                                            TEXT_OF(event, info_table, module),
                                            TEXT_OF(event, info_table, location)));
    if (event->kind == EVT_KIND_cost_centre)
        g_hash_table_insert(own->cost_centres, GSIZE_TO_POINTER(EVLOG_FIELDS(event, cost_centre)->centre),
                            g_strdup_printf("%.*s.%.*s", TEXT_OF(event, cost_centre, module),
                                            TEXT_OF(event, cost_centre, label)));
}

static void add_sample(struct bands *bands, const struct model *model, const evlog_event *event)
{
    struct profiled *own = profiled_of(bands, model, event);
    evlog_text text = evlog_text_of(event, event->field[1]);
    const struct name *key = model_name(model, text.data, text.size);
    struct band *band = g_hash_table_lookup(own->by_key, key);
    if (!band) {
        band = g_new0(struct band, 1);
        band->bytes = series_make(SERIES_MAX, model->begin_ns, bands->options.buckets);
        band->owner = own;
        band->key = key;
        band->is_stack = event->kind == EVT_KIND_heap_sample_stack;
        g_ptr_array_add(bands->bands, band);
        g_hash_table_insert(own->by_key, (void *)key, band);
    }
    /* GHC opens and closes a profile with empty samples, which would only lower the means. */
    if (own->sample_is_new || own->samples == 0) {
        if (own->samples++ == 0)
            own->sampled = series_make(SERIES_MAX, model->begin_ns, bands->options.buckets);
        bands->most_samples = MAX(bands->most_samples, own->samples);
        series_add(&own->sampled, own->sample_ns, 1);
        own->sample_is_new = false;
        series_add(&bands->sampled, own->sample_ns, 1);
    }
    band->last_bytes = event->field[0] + (band->last_sample == own->samples ? band->last_bytes : 0);
    band->last_sample = own->samples;
    band->sum_bytes += event->field[0];
    series_add(&band->bytes, own->sample_ns, band->last_bytes);
    if (band->last_bytes > band->peak_bytes) {
        band->peak_bytes = band->last_bytes;
        band->peak_ns = own->sample_ns;
    }
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct bands *bands = state;
    if (event->kind == EVT_KIND_heap_sample_begin) {
        /* A biographical profile is written at exit, and says when each sample was taken. */
        uint64_t taken_ns = EVLOG_FIELDS(event, heap_sample_begin)->taken_ns;
        struct profiled *own = profiled_of(bands, model, event);
        const struct evlog_process *info = own->process->info;
        own->sample_ns =
            taken_ns ? MIN(taken_ns + info->born_ns + info->offset_ns, model->now_ns) : model->now_ns;
        own->sample_is_new = true;
    } else if (event->kind == EVT_KIND_heap_sample_label || event->kind == EVT_KIND_heap_sample_stack) {
        add_sample(bands, model, event);
    } else {
        on_context(state, model, event);
    }
}

static char *name_stack(const struct profiled *own, evlog_text stack)
{
    GString *name = g_string_new(stack.size < 4 ? "MAIN" : NULL);
    for (size_t at = 0; at + 4 <= stack.size; at += 4) {
        uint32_t centre = 0;
        memcpy(&centre, stack.data + at, sizeof centre);
        const char *known = g_hash_table_lookup(own->cost_centres, GSIZE_TO_POINTER(centre));
        g_string_append(name, at ? " < " : "");
        if (known)
            g_string_append(name, known);
        else
            g_string_append_printf(name, "cost centre %u", centre);
    }
    return g_string_free(name, false);
}

static char *name_band(const struct band *band)
{
    const struct profiled *own = band->owner;
    const char *label = band->key->text.data;
    guint64 address = 0;
    if (band->is_stack)
        return name_stack(own, band->key->text);
    bool is_address = g_str_has_prefix(label, "0x") &&
                      g_ascii_string_to_unsigned(label + 2, 16, 0, G_MAXUINT64, &address, NULL);
    const char *known = is_address ? g_hash_table_lookup(own->info_tables, GSIZE_TO_POINTER(address)) : NULL;
    return g_strdup(known ? known : label);
}

static double mean_bytes(const struct band *band)
{
    return (double)band->sum_bytes / (double)band->owner->samples;
}

static int compare_bands(const void *left, const void *right)
{
    double a = mean_bytes(*(struct band *const *)left);
    double b = mean_bytes(*(struct band *const *)right);
    return (a < b) - (a > b);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    static const struct column columns[] = {
        { "mean_bytes", "mean", UNIT_BYTES }, { "peak_bytes", "peak", UNIT_BYTES },
        { "peak_ns", "at", UNIT_TIME },       { "last_bytes", "last", UNIT_BYTES },
        { "name", "band", UNIT_TEXT },        { NULL },
    };
    struct bands *bands = state;
    g_ptr_array_sort(bands->bands, compare_bands);
    struct table *table = results_table(out, "bands", "Heap profile", columns);
    for (guint i = 0; i < bands->bands->len; i++) {
        struct band *band = bands->bands->pdata[i];
        const struct profiled *own = band->owner;
        g_autofree char *name = name_band(band);
        band->name = model->processes->len > 1 ? g_strdup_printf("process %u %s", own->process->index, name)
                                               : g_steal_pointer(&name);
        TABLE_ADD(table, value_whole(band->sum_bytes / own->samples), value_whole(band->peak_bytes),
                  value_whole(band->peak_ns),
                  value_whole(band->last_sample == own->samples ? band->last_bytes : 0),
                  value_string(band->name));
    }
    table_sort(table, 0, bands->options.top);
}

static void release(void *state)
{
    struct bands *bands = state;
    series_release(&bands->sampled);
    g_ptr_array_unref(bands->bands);
    g_hash_table_unref(bands->profiles);
}

const struct analysis bands_analysis = {
    .state_size = sizeof(struct bands),
    .start = start,
    .on_begin = on_begin,
    .kinds = ANALYSIS_KINDS(EVT_KIND_heap_sample_begin, EVT_KIND_heap_sample_label,
                            EVT_KIND_heap_sample_stack, EVT_KIND_info_table, EVT_KIND_cost_centre),
    .sees_unselected = true,
    .on_event = on_event,
    .on_context = on_context,
    .finish = finish,
    .release = release,
};
