#include "record.h"

void record_decode(struct cursor *in, const struct type *type, evlog_event *event)
{
    record_begin(event, type);
    uint64_t text_room = EVT_MAX_TEXT;
    for (uint32_t i = 0; i < type->stored_count; i++) {
        uint8_t slot = type->stored_slot[i];
        enum evt_field_type field_type = type->info.fields[slot].type;
        uint64_t value = cursor_varint(in);
        if (EVT_FIELD_IS_TEXT(field_type)) {
            uint64_t size = value >> 1;
            const uint8_t *text = cursor_take(in, size <= text_room ? size : UINT64_MAX);
            if (!text)
                return;
            text_room -= size;
            value = record_add_text(event, text, size, value & 1);
        } else if (field_type == EVT_FIELD_int) {
            value = (value >> 1) ^ (0 - (value & 1));
        }
        event->field[slot] = value;
    }
}

uint8_t *record_encode(uint8_t *out, uint32_t tag, const struct type *type, const evlog_event *event)
{
    out = evt_put_varint(out, tag);
    for (uint32_t i = 0; i < type->stored_count; i++) {
        uint8_t slot = type->stored_slot[i];
        enum evt_field_type field_type = type->info.fields[slot].type;
        uint64_t value = event->field[slot];
        if (EVT_FIELD_IS_TEXT(field_type)) {
            evlog_text text = evlog_text_of(event, value);
            out = record_put_text(out, text.data, text.size, text.cut);
        } else {
            out = evt_put_varint(out, field_type == EVT_FIELD_int ? evt_zigzag(value) : value);
        }
    }
    return out;
}
