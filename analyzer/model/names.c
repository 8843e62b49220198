/* Interned names, and how things are named to people. */
#include "model/inside.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    RECENT = 256
};

/* In front of the hash tables, since a name may be asked for at every event. */
struct recent_names {
    const struct name *by_text[RECENT];
    struct named_symbol {
        uint64_t symbol;
        const struct name *name;
    } by_symbol[RECENT];
};

static guint hash_name(gconstpointer name)
{
    const evlog_text *text = &((const struct name *)name)->text;
    return (guint)XXH3_64bits(text->data, text->size);
}

static gboolean names_equal(gconstpointer left, gconstpointer right)
{
    const evlog_text *a = &((const struct name *)left)->text;
    const evlog_text *b = &((const struct name *)right)->text;
    return a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
}

void names_create_tables(struct model *model)
{
    model->names = g_ptr_array_new_with_free_func(g_free);
    model->recent_names = g_new0(struct recent_names, 1);
    model->name_table = g_hash_table_new(hash_name, names_equal);
    model->symbol_names = g_hash_table_new(NULL, NULL);
    model->object_labels = g_hash_table_new(NULL, NULL);
}

void names_release_tables(struct model *model)
{
    g_hash_table_unref(model->object_labels);
    g_hash_table_unref(model->symbol_names);
    g_hash_table_unref(model->name_table);
    g_free(model->recent_names);
    g_ptr_array_unref(model->names);
}

const struct name *model_name(const struct model *model, const char *text, size_t size)
{
    const struct name wanted = { .text = { text, size, false } };
    const struct name **recent = &model->recent_names->by_text[hash_name(&wanted) % RECENT];
    if ((*recent && names_equal(*recent, &wanted)) ||
        (*recent = g_hash_table_lookup(model->name_table, &wanted)))
        return *recent;
    struct name *name = g_malloc0(sizeof *name + size + 1);
    *name = (struct name){ { memcpy(name + 1, text, size), size, false }, model->names->len };
    g_ptr_array_add(model->names, name);
    g_hash_table_add(model->name_table, name);
    return *recent = name;
}

const struct name *model_symbol_name(const struct model *model, uint64_t symbol)
{
    struct named_symbol *recent = &model->recent_names->by_symbol[symbol % RECENT];
    if (recent->symbol != symbol || !recent->name)
        *recent = (struct named_symbol){ symbol,
                                         g_hash_table_lookup(model->symbol_names, GSIZE_TO_POINTER(symbol)) };
    if (recent->name)
        return recent->name;
    const struct evlog_symbol *defined = evlog_symbol(model->reader, symbol);
    if (!defined) {
        char number[24];
        return model_name(
            model, number,
            (size_t)g_snprintf(number, sizeof number, "#%" PRIu64, model_local_id(model, symbol)));
    }
    const struct name *name = model_name(model, defined->name.data, defined->name.size);
    g_hash_table_insert(model->symbol_names, GSIZE_TO_POINTER(symbol), (void *)name);
    return name;
}

const struct name *model_object_label(const struct model *model, uint64_t object)
{
    return g_hash_table_lookup(model->object_labels, GSIZE_TO_POINTER(object));
}

uint64_t model_local_id(const struct model *model, uint64_t id)
{
    return model->processes->len > 1 ? id & ((UINT64_C(1) << EVLOG_PROCESS_SHIFT) - 1) : id;
}

char *model_describe_lane(const struct model *model, const struct lane *lane)
{
    g_autofree char *cap =
        lane->cap == EVT_NO_CAP ? g_strdup("global") : g_strdup_printf("cap %u", lane->cap);
    return model->processes->len > 1 ? g_strdup_printf("process %u %s", lane->process->index, cap)
                                     : g_steal_pointer(&cap);
}

char *model_describe_object(const struct model *model, uint64_t object)
{
    const struct name *label = model_object_label(model, object);
    uint64_t id = model_local_id(model, object);
    return label      ? g_strdup(label->text.data)
           : id >> 32 ? g_strdup_printf("0x%" PRIx64, id)
                      : g_strdup_printf("%" PRIu64, id);
}

char *model_describe_thread(const struct model *model, uint64_t id, const struct name *label)
{
    g_autofree char *thread = label ? g_strdup(label->text.data)
                              : id  ? g_strdup_printf("thread %" PRIu64, model_local_id(model, id))
                                    : g_strdup("no thread");
    return model->processes->len > 1 && id
               ? g_strdup_printf("process %" PRIu64 " %s", id >> EVLOG_PROCESS_SHIFT, thread)
               : g_steal_pointer(&thread);
}

char *model_describe_owner(const struct model *model, const struct thread *thread)
{
    return thread->id ? model_describe_thread(model, thread->id, thread->label)
                      : model_describe_lane(model, thread->lane);
}

bool name_matches(const char *pattern, const char *name)
{
    if (!g_utf8_validate(pattern, -1, NULL))
        return strcmp(pattern, name) == 0;
    g_autofree char *text = g_utf8_make_valid(name, -1);
    return g_pattern_match_simple(pattern, text);
}
