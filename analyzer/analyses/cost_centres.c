#include "analyses/cost_centres.h"

#include <inttypes.h>

enum {
    /* GHC's own when it profiles, for a slice that lacks time_profile_begin. */
    DEFAULT_INTERVAL_NS = 1000000
};

static const struct name *name_of(const struct model *model, const char *text)
{
    return model_name(model, text, strlen(text));
}

void cost_centres_start(struct cost_centres *centres, const struct model *model, struct sites *sites)
{
    *centres = (struct cost_centres){ sites,
                                      g_hash_table_new(NULL, NULL),
                                      g_new0(uint64_t, model->processes->len),
                                      g_ptr_array_new(),
                                      name_of(model, "MAIN"),
                                      name_of(model, "IDLE"),
                                      name_of(model, "GC") };
}

void cost_centres_release(struct cost_centres *centres)
{
    g_hash_table_unref(centres->known);
    g_free(centres->interval_ns);
    g_ptr_array_unref(centres->stack);
}

static void *key_of(const struct process *process, uint64_t centre)
{
    return GSIZE_TO_POINTER((uint64_t)process->index << 32 | (uint32_t)centre);
}

/* A location reads "Main.hs:12:5-40", "Main.hs:(12,1)-(14,30)" or "<built-in>". */
static void define(struct cost_centres *centres, const struct model *model, const evlog_event *event)
{
    const struct evlog_fields_cost_centre *fields = EVLOG_FIELDS(event, cost_centre);
    evlog_text label = evlog_text_of(event, fields->label);
    evlog_text module = evlog_text_of(event, fields->module);
    evlog_text location = evlog_text_of(event, fields->location);
    g_autoptr(GString) name = g_string_new_len(module.data, (gssize)module.size);
    /* The runtime's own, such as GC, are each in a module of the same name. */
    bool is_built_in = location.size > 0 && location.data[0] == '<' && label.size == module.size &&
                       memcmp(label.data, module.data, label.size) == 0;
    if (!is_built_in)
        g_string_append_len(g_string_append(name, module.size ? "." : ""), label.data, (gssize)label.size);

    g_autofree char *file = g_strndup(location.data, location.size);
    const char *colon = file ? strchr(file, ':') : NULL;
    const struct site *site =
        sites_named(centres->sites, model_name(model, name->str, name->len),
                    (evlog_text){ file, colon ? (size_t)(colon - file) : 0, false },
                    colon ? g_ascii_strtoull(colon + 1 + (colon[1] == '('), NULL, 10) : 0);
    g_hash_table_insert(centres->known, key_of(model_lane_of(model, event)->process, fields->centre),
                        (void *)site);
}

void cost_centres_learn(struct cost_centres *centres, const struct model *model, const evlog_event *event)
{
    if (event->kind == EVT_KIND_cost_centre)
        define(centres, model, event);
    else if (event->kind == EVT_KIND_time_profile_begin)
        centres->interval_ns[model_lane_of(model, event)->process->index] =
            EVLOG_FIELDS(event, time_profile_begin)->interval_ns;
}

static const struct site *site_of(struct cost_centres *centres, const struct model *model,
                                  const struct process *process, uint32_t centre)
{
    const struct site *site = g_hash_table_lookup(centres->known, key_of(process, centre));
    if (site)
        return site;
    g_autofree char *name = g_strdup_printf("cost centre %" PRIu32, centre);
    return sites_named(centres->sites, name_of(model, name), (evlog_text){ 0 }, 0);
}

const GPtrArray *cost_centres_stack(struct cost_centres *centres, const struct model *model,
                                    const evlog_event *sample, struct costs *costs)
{
    const struct process *process = model_lane_of(model, sample)->process;
    evlog_text list = evlog_text_of(sample, EVLOG_FIELDS(sample, time_sample)->stack);
    /* Every stack starts at MAIN, which samples leave out. */
    const struct site *site = sites_named(centres->sites, centres->main, (evlog_text){ 0 }, 0);
    g_ptr_array_set_size(centres->stack, 0);
    g_ptr_array_add(centres->stack, (void *)site);
    for (size_t i = list.size / sizeof(uint32_t); i-- > 0;) {
        uint32_t centre = 0;
        memcpy(&centre, list.data + i * sizeof centre, sizeof centre);
        site = site_of(centres, model, process, GUINT32_FROM_LE(centre));
        g_ptr_array_add(centres->stack, (void *)site);
    }
    uint64_t ns =
        centres->interval_ns[process->index] ? centres->interval_ns[process->index] : DEFAULT_INTERVAL_NS;
    *costs = (struct costs){ .wall_ns = ns,
                             .wait_ns = site->name == centres->idle ? ns : 0,
                             .gc_ns = site->name == centres->gc ? ns : 0 };
    return centres->stack;
}
