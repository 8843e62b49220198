#include "emission.h"

#include "block.h"
#include "record.h"

struct emission emission_of(uint32_t kind, const void *fields, size_t size, evt_value values[EVT_MAX_FIELDS])
{
    const struct type_spec *spec = &schema_builtin[kind];
    const char *field = fields;
    const char *end = field + size;
    for (uint32_t i = 0; i < spec->field_count; i++) {
        if (field >= end) {
            values[i].text = evt_bytes(NULL, 0);
        } else if (EVT_FIELD_IS_TEXT(spec->fields[i].type)) {
            memcpy(&values[i].text, field, sizeof(evt_text));
            field += sizeof(evt_text);
        } else {
            memcpy(&values[i].u, field, sizeof(uint64_t));
            field += sizeof(uint64_t);
        }
    }
    return (struct emission){ kind, spec, values };
}

size_t emission_bound(const struct emission *emission)
{
    size_t room = EVT_MAX_TEXT;
    for (uint32_t i = 0; i < emission->spec->field_count; i++)
        if (EVT_FIELD_IS_TEXT(emission->spec->fields[i].type))
            emission_cut(emission->values[i].text, &room);
    return (size_t)(emission->spec->field_count + 1) * EVT_VARINT_MAX + EVT_MAX_TEXT - room;
}

uint8_t *emission_encode(uint8_t *out, const struct emission *emission)
{
    out = evt_put_varint(out, emission->tag);
    size_t room = EVT_MAX_TEXT;
    for (uint32_t i = 0; i < emission->spec->field_count; i++) {
        enum evt_field_type type = emission->spec->fields[i].type;
        const evt_value *value = &emission->values[i];
        if (EVT_FIELD_IS_TEXT(type)) {
            evlog_text text = emission_cut(value->text, &room);
            out = record_put_text(out, text.data, text.size, text.cut);
        } else if (type != EVT_FIELD_transient) {
            out = evt_put_varint(out, type == EVT_FIELD_int ? evt_zigzag(value->u) : value->u);
        }
    }
    return out;
}

void chunk_append(struct evt_chunk *chunk, uint64_t delta, const struct emission *emission)
{
    uint64_t cursor = __atomic_load_n(&chunk->cursor, __ATOMIC_RELAXED);
    const uint16_t *slot = block_put_delta(chunk->slots + (cursor >> 32), delta);
    const uint8_t *out = emission_encode(chunk->data + (uint32_t)cursor, emission);
    cursor = (uint64_t)(slot - chunk->slots) << 32 | (uint64_t)(out - chunk->data);
    /* Pairs with the acquire in pool_collect(): the flusher sees whole events or nothing. */
    __atomic_store_n(&chunk->cursor, cursor, __ATOMIC_RELEASE);
}
