#include "analyses/bands.h"

#include "analyses/values.h"

static void free_band(void *band)
{
    series_release(&((struct band *)band)->bytes);
    g_free(((struct band *)band)->name);
    g_free(band);
}

static void start(void *state, struct model *model, const void *options)
{
    (void)model;
    struct bands *bands = state;
    bands->options = *(const struct bands_options *)options;
    bands->bands = g_ptr_array_new_with_free_func(free_band);
    bands->by_key = g_hash_table_new(NULL, NULL);
    bands->info_tables = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    bands->cost_centres = g_hash_table_new_full(NULL, NULL, NULL, g_free);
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
    (void)model;
    struct bands *bands = state;
    if (event->kind == EVT_KIND_info_table)
        g_hash_table_insert(bands->info_tables, GSIZE_TO_POINTER(EVLOG_FIELDS(event, info_table)->address),
                            g_strdup_printf("%.*s (%.*s %.*s)", TEXT_OF(event, info_table, name),
                                            TEXT_OF(event, info_table, module),
                                            TEXT_OF(event, info_table, location)));
    if (event->kind == EVT_KIND_cost_centre)
        g_hash_table_insert(bands->cost_centres, GSIZE_TO_POINTER(EVLOG_FIELDS(event, cost_centre)->centre),
                            g_strdup_printf("%.*s.%.*s", TEXT_OF(event, cost_centre, module),
                                            TEXT_OF(event, cost_centre, label)));
}

static void add_sample(struct bands *bands, const struct model *model, const evlog_event *event)
{
    evlog_text text = evlog_text_of(event, event->field[1]);
    const struct name *key = model_name(model, text.data, text.size);
    struct band *band = g_hash_table_lookup(bands->by_key, key);
    if (!band) {
        band = g_new0(struct band, 1);
        band->bytes = series_make(SERIES_MAX, model->begin_ns, bands->options.buckets);
        band->key = key;
        band->is_stack = event->kind == EVT_KIND_heap_sample_stack;
        g_ptr_array_add(bands->bands, band);
        g_hash_table_insert(bands->by_key, (void *)key, band);
    }
    /* GHC opens and closes a profile with empty samples, which would only lower the means. */
    if (bands->sample_is_new || bands->samples == 0) {
        bands->samples++;
        bands->sample_is_new = false;
        series_add(&bands->sampled, bands->sample_ns, 1);
    }
    band->last_bytes = event->field[0] + (band->last_sample == bands->samples ? band->last_bytes : 0);
    band->last_sample = bands->samples;
    band->sum_bytes += event->field[0];
    series_add(&band->bytes, bands->sample_ns, band->last_bytes);
    if (band->last_bytes > band->peak_bytes) {
        band->peak_bytes = band->last_bytes;
        band->peak_ns = bands->sample_ns;
    }
}

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct bands *bands = state;
    if (event->kind == EVT_KIND_heap_sample_begin) {
        /* A biographical profile is written at exit, and says when each sample was taken. */
        uint64_t taken_ns = EVLOG_FIELDS(event, heap_sample_begin)->taken_ns;
        const struct evlog_process *info = model_lane_of(model, event)->process->info;
        bands->sample_ns =
            taken_ns ? MIN(taken_ns + info->born_ns + info->offset_ns, model->now_ns) : model->now_ns;
        bands->sample_is_new = true;
    } else if (event->kind == EVT_KIND_heap_sample_label || event->kind == EVT_KIND_heap_sample_stack) {
        add_sample(bands, model, event);
    } else {
        on_context(state, model, event);
    }
}

static char *name_stack(const struct bands *bands, evlog_text stack)
{
    GString *name = g_string_new(stack.size < 4 ? "MAIN" : NULL);
    for (size_t at = 0; at + 4 <= stack.size; at += 4) {
        uint32_t centre = 0;
        memcpy(&centre, stack.data + at, sizeof centre);
        const char *known = g_hash_table_lookup(bands->cost_centres, GSIZE_TO_POINTER(centre));
        g_string_append(name, at ? " < " : "");
        if (known)
            g_string_append(name, known);
        else
            g_string_append_printf(name, "cost centre %u", centre);
    }
    return g_string_free(name, false);
}

static char *name_band(const struct bands *bands, const struct band *band)
{
    const char *label = band->key->text.data;
    guint64 address = 0;
    if (band->is_stack)
        return name_stack(bands, band->key->text);
    bool is_address = g_str_has_prefix(label, "0x") &&
                      g_ascii_string_to_unsigned(label + 2, 16, 0, G_MAXUINT64, &address, NULL);
    const char *known =
        is_address ? g_hash_table_lookup(bands->info_tables, GSIZE_TO_POINTER(address)) : NULL;
    return g_strdup(known ? known : label);
}

static int compare_bands(const void *left, const void *right)
{
    uint64_t a = (*(struct band *const *)left)->sum_bytes;
    uint64_t b = (*(struct band *const *)right)->sum_bytes;
    return (a < b) - (a > b);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    (void)model;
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
        band->name = name_band(bands, band);
        TABLE_ADD(table, value_whole(band->sum_bytes / bands->samples), value_whole(band->peak_bytes),
                  value_whole(band->peak_ns),
                  value_whole(band->last_sample == bands->samples ? band->last_bytes : 0),
                  value_string(band->name));
    }
    table_sort(table, 0, bands->options.top);
}

static void release(void *state)
{
    struct bands *bands = state;
    series_release(&bands->sampled);
    g_ptr_array_unref(bands->bands);
    g_hash_table_unref(bands->by_key);
    g_hash_table_unref(bands->info_tables);
    g_hash_table_unref(bands->cost_centres);
}

const struct analysis bands_analysis = {
    .name = "bands",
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
