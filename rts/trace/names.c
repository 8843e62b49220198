#include "names.h"

#include "header.h"
#include "symbols.h"
#include "words.h"
#include "writer.h"

#include <errno.h>
#include <stdlib.h>
#include <xxhash.h>

enum {
    /* Of each string in a symbol, so that three fit one record. */
    MAX_SYMBOL_TEXT = EVT_MAX_TEXT / 3
};

/* Open addressing over symbol ids. A full index is replaced, and kept for readers that are still in it. */
struct index {
    struct index *smaller;
    uint32_t mask;
    _Atomic uint32_t ids[];
};

static struct symbols symbols;
static _Atomic uint32_t symbol_count;
static struct index *_Atomic current_index;
static evt_type *_Atomic declared[FORMAT_MAX_TYPES];
static _Atomic uint32_t next_tag = EVT_KIND_LIMIT;

const struct evlog_symbol *names_symbol(uint64_t id)
{
    return symbols_find(&symbols, id);
}

const evt_type *names_declared(uint32_t tag)
{
    return declared[tag];
}

static void define_symbol(uint32_t id, emission_sink *sink, void *context)
{
    const struct evlog_symbol *symbol = names_symbol(id);
    evt_value values[] = { { .u = id },
                           { .text = evt_bytes(symbol->name.data, symbol->name.size) },
                           { .text = evt_bytes(symbol->owner.data, symbol->owner.size) },
                           { .text = evt_bytes(symbol->file.data, symbol->file.size) },
                           { .u = symbol->line } };
    sink(context,
         &(struct emission){ EVT_KIND_define_symbol, &schema_builtin[EVT_KIND_define_symbol], values });
}

static void define_type(uint32_t tag, emission_sink *sink, void *context)
{
    uint8_t cbor[HEADER_MAX_TYPE];
    evt_value value = { .text = evt_bytes((const char *)cbor,
                                          header_pack_type(tag, &declared[tag]->spec, cbor)) };
    sink(context, &(struct emission){ EVT_KIND_define_type, &schema_builtin[EVT_KIND_define_type], &value });
}

void names_restate(emission_sink *sink, void *context)
{
    for (uint32_t tag = EVT_KIND_LIMIT, end = next_tag; tag < end; tag++)
        define_type(tag, sink, context);
    for (uint32_t id = 1, last = symbol_count; id <= last; id++)
        define_symbol(id, sink, context);
}

static void tell_log(void *context, const struct emission *emission)
{
    (void)context;
    struct session *session = session_current();
    if (session && !session->options.to_stderr)
        writer_record(session, &caps_definitions, true, emission);
}

/* Where `symbol` is in the index, or where it would go. */
static _Atomic uint32_t *place_of(struct index *index, const struct evlog_symbol *symbol, uint32_t *id)
{
    uint64_t hash = XXH3_64bits_withSeed(symbol->name.data, symbol->name.size, symbol->line);
    if (symbol->owner.size + symbol->file.size > 0)
        hash = XXH3_64bits_withSeed(symbol->file.data, symbol->file.size,
                                    XXH3_64bits_withSeed(symbol->owner.data, symbol->owner.size, hash));
    while ((*id = index->ids[hash & index->mask]) && !symbols_equal(names_symbol(*id), symbol))
        hash++;
    return &index->ids[hash & index->mask];
}

static struct index *index_with_room(void)
{
    struct index *index = current_index;
    if (index && symbol_count < index->mask / 2)
        return index;
    uint32_t size = index ? 4 * (index->mask + 1) : 256;
    struct index *larger = calloc(1, sizeof *larger + size * sizeof larger->ids[0]);
    if (!larger)
        return NULL;
    larger->smaller = index;
    larger->mask = size - 1;
    for (uint32_t id = 1, absent = 0; id <= symbol_count; id++)
        *place_of(larger, names_symbol(id), &absent) = id;
    current_index = larger;
    return larger;
}

static evt_symbol add_symbol(const struct evlog_symbol *symbol)
{
    uint32_t id = 0;
    struct index *index = index_with_room();
    _Atomic uint32_t *place = index ? place_of(index, symbol, &id) : NULL;
    if (!place || id || !symbols_define(&symbols, symbol_count + 1, symbol))
        return id;
    id = ++symbol_count;
    /* The log hears of it before any other thread can find it and use it. */
    define_symbol(id, tell_log, NULL);
    *place = id;
    return id;
}

static evlog_text text_from(const char *string)
{
    return (evlog_text){ string ? string : "", string ? strnlen(string, MAX_SYMBOL_TEXT) : 0, false };
}

evt_symbol evt_intern(const char *name, const char *owner, const char *file, uint32_t line)
{
    struct evlog_symbol symbol = { text_from(name), text_from(owner), text_from(file), line };
    struct index *index = current_index;
    uint32_t id = 0;
    if (index)
        place_of(index, &symbol, &id);
    if (id || !name)
        return id;
    int saved_errno = errno;
    lock_take(&caps_shared_lock);
    id = add_symbol(&symbol);
    lock_give(&caps_shared_lock);
    errno = saved_errno;
    return id;
}

/* Cuts `list` into fields in place. Returns the fault, or NULL. */
static const char *parse_fields(evt_type *type, char *list)
{
    char *rest = NULL;
    for (char *name = strtok_r(list, " ,\t\n", &rest); name; name = strtok_r(NULL, " ,\t\n", &rest)) {
        char *colon = strchr(name, ':');
        int field = colon ? words_find(words_field_type, EVT_FIELD_LIMIT, colon + 1, strlen(colon + 1)) : -1;
        if (field < 0 || field == EVT_FIELD_transient)
            return "each field is NAME:TYPE, with type count, int, float, bytes, ns, address, thread, "
                   "object, symbol or text";
        if (type->spec.field_count == EVT_MAX_FIELDS)
            return "an event has at most 32 fields";
        *colon = '\0';
        type->fields[type->spec.field_count++] = (struct field_spec){ name, (enum evt_field_type)field };
    }
    return schema_kind_named(type->spec.name) ? "a built-in event has that name"
                                              : schema_spec_fault(&type->spec);
}

static uint32_t plain_bound(const struct type_spec *spec)
{
    for (uint32_t i = 0; i < spec->field_count; i++)
        if (spec->fields[i].type == EVT_FIELD_int || EVT_FIELD_IS_TEXT(spec->fields[i].type))
            return 0;
    return (spec->field_count + 1) * EVT_VARINT_MAX;
}

/* Returns the type that is in force under this name, which is `type` if that was added. */
static evt_type *add_type(evt_type *type, const char **fault)
{
    for (uint32_t tag = EVT_KIND_LIMIT; tag < next_tag; tag++) {
        if (schema_same(declared[tag]->built, type->built))
            return declared[tag];
        if (strcmp(declared[tag]->spec.name, type->spec.name) == 0)
            *fault = "it was declared before, with other fields";
    }
    if (next_tag == FORMAT_MAX_TYPES)
        *fault = "there are too many declared events";
    if (*fault)
        return NULL;
    type->tag = next_tag;
    declared[type->tag] = type;
    define_type(next_tag++, tell_log, NULL);
    return type;
}

const evt_type *evt_declare(const char *name, const char *fields)
{
    name = name ? name : "";
    fields = fields ? fields : "";
    evt_type *type = calloc(1, sizeof *type + strlen(name) + strlen(fields) + 2);
    if (!type)
        return NULL;
    char *strings = (char *)(type + 1);
    char *list = stpcpy(strings, name) + 1;
    stpcpy(list, fields);
    type->spec = (struct type_spec){ strings, EVT_CLASS_USER, 0, type->fields, NULL };
    const char *fault = parse_fields(type, list);
    type->plain_bound = plain_bound(&type->spec);
    evt_type *in_force = NULL;
    if (!fault && (type->built = schema_build(&type->spec))) {
        lock_take(&caps_shared_lock);
        in_force = add_type(type, &fault);
        lock_give(&caps_shared_lock);
    }
    if (fault)
        os_warn("cannot declare event '%.100s': %s", name, fault);
    if (in_force != type) {
        free((void *)type->built);
        free(type);
    }
    return in_force;
}
