#include "schema.h"

#include <stdlib.h>
#include <string.h>

#define FIELD(type, name) { #name, EVT_FIELD_##type },
#define EVENT(id, name, class, sentence, fields) \
    static const struct field_spec name##_fields[] = { fields{ NULL, EVT_FIELD_count } };
#include "events.def"
#undef EVENT
#undef FIELD

const struct type_spec schema_builtin[EVT_KIND_LIMIT] = {
#define EVENT(id, name, class, sentence, fields) \
    [id] = { #name, EVT_CLASS_##class, COUNT_OF(name##_fields) - 1, name##_fields, sentence },
#include "events.def"
#undef EVENT
};

enum evt_kind schema_kind_named(const char *name)
{
    for (int kind = 1; kind < EVT_KIND_LIMIT; kind++)
        if (schema_builtin[kind].name && strcmp(schema_builtin[kind].name, name) == 0)
            return (enum evt_kind)kind;
    return EVT_KIND_other;
}

bool schema_name_is_valid(const char *name)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    return size > 0 && size < FORMAT_MAX_NAME && name[size] == '\0';
}

static bool name_is_reserved(const char *name)
{
    static const char *const reserved[] = { "time_ns", "cap", "event", "process" };
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (strcmp(name, reserved[i]) == 0)
            return true;
    return false;
}

const char *schema_spec_fault(const struct type_spec *spec)
{
    if (!schema_name_is_valid(spec->name))
        return "an event's name takes 1 to 63 letters, digits and underscores";
    if (spec->field_count > EVT_MAX_FIELDS)
        return "an event has at most 32 fields";
    for (uint32_t i = 0; i < spec->field_count; i++) {
        const char *name = spec->fields[i].name;
        if (!schema_name_is_valid(name))
            return "a field's name takes 1 to 63 letters, digits and underscores";
        if (name_is_reserved(name))
            return "no field may be named time_ns, cap, event or process";
        for (uint32_t j = 0; j < i; j++)
            if (strcmp(name, spec->fields[j].name) == 0)
                return "two fields have one name";
    }
    return NULL;
}

static uint32_t slot_named(const struct evlog_type *info, const char *name, size_t size)
{
    uint32_t slot = 0;
    while (slot < info->field_count &&
           (strncmp(info->fields[slot].name, name, size) != 0 || info->fields[slot].name[size] != '\0'))
        slot++;
    return slot;
}

/* Fails when a stored field contradicts the built-in one of its name, or the slots run out. */
static bool place_fields(struct type *type, const struct type_spec *spec, enum evt_kind kind)
{
    struct evlog_type *info = &type->info;
    const struct type_spec *builtin = &schema_builtin[kind];
    char *names = type->names;
    *info = (struct evlog_type){ names, kind, spec->class_bit, builtin->field_count, { { 0 } } };
    names = stpcpy(names, spec->name) + 1;
    for (uint32_t i = 0; i < builtin->field_count; i++)
        info->fields[i] = (struct evlog_field){ builtin->fields[i].name, builtin->fields[i].type, false };

    type->stored_count = 0;
    for (uint32_t i = 0; i < spec->field_count; i++) {
        const struct field_spec *field = &spec->fields[i];
        if (field->type == EVT_FIELD_transient)
            continue;
        uint32_t slot = slot_named(info, field->name, strlen(field->name));
        if (slot == EVT_MAX_FIELDS)
            return false;
        if (slot == info->field_count) {
            info->fields[info->field_count++] = (struct evlog_field){ names, field->type, true };
            names = stpcpy(names, field->name) + 1;
        }
        if (info->fields[slot].type != field->type)
            return false;
        info->fields[slot].present = true;
        type->stored_slot[type->stored_count++] = (uint8_t)slot;
    }
    return true;
}

static void split_sentence(struct type *type)
{
    const char *rest = type->info.kind ? schema_builtin[type->info.kind].sentence : type->info.name;
    for (uint32_t i = 0; i < type->stored_count; i++)
        type->unmentioned |= 1U << type->stored_slot[i];
    while (*rest) {
        struct phrase *phrase = &type->phrases[type->phrase_count++];
        *phrase = (struct phrase){ rest, (uint8_t)strcspn(rest, "{"), EVT_MAX_FIELDS };
        rest += phrase->size;
        if (*rest == '{') {
            size_t size = strcspn(++rest, "}");
            phrase->slot = (uint8_t)slot_named(&type->info, rest, size);
            type->unmentioned &= ~(1U << phrase->slot);
            rest += size + 1;
        }
    }
}

struct type *schema_build(const struct type_spec *spec)
{
    if (schema_spec_fault(spec))
        return NULL;
    struct type *type = calloc(1, sizeof *type + (size_t)(spec->field_count + 1) * FORMAT_MAX_NAME);
    if (!type)
        return NULL;
    if (!place_fields(type, spec, schema_kind_named(spec->name)))
        place_fields(type, spec, EVT_KIND_other);
    split_sentence(type);
    for (uint32_t slot = 0; slot < type->info.field_count; slot++)
        type->id_slots |= (uint32_t)SCHEMA_IS_ID(type->info.fields[slot].type) << slot;
    return type;
}

struct type_spec schema_spec_of(const struct evlog_type *type, struct field_spec fields[EVT_MAX_FIELDS])
{
    struct type_spec spec = { type->name, type->class_bit, 0, fields, NULL };
    for (uint32_t slot = 0; slot < type->field_count; slot++)
        if (type->fields[slot].present)
            fields[spec.field_count++] =
                (struct field_spec){ type->fields[slot].name, type->fields[slot].type };
    return spec;
}

bool schema_same(const struct type *a, const struct type *b)
{
    if (a->info.kind != b->info.kind || a->stored_count != b->stored_count ||
        a->info.class_bit != b->info.class_bit || strcmp(a->info.name, b->info.name) != 0)
        return false;
    for (uint32_t i = 0; i < a->stored_count; i++) {
        const struct evlog_field *left = &a->info.fields[a->stored_slot[i]];
        const struct evlog_field *right = &b->info.fields[b->stored_slot[i]];
        if (left->type != right->type || strcmp(left->name, right->name) != 0)
            return false;
    }
    return true;
}
