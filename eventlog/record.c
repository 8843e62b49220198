#include "record.h"

void record_decode(struct cursor *in, const struct type *type, evlog_event *event)
{
    record_begin(event, type);
    uint64_t text_room = EVT_MAX_TEXT;
    for (uint32_t i = 0; i < type->stored_count; i++) {
        uint8_t slot = type->stored_slot[i];
        enum evt_field_type field_type = type->info.fields[slot].type;
        uint64_t value = cursor_varint(in);
        if (EVT_FIELD_IS_TEXT(field_type) && !record_take_text(in, event, &value, &text_room))
            return;
        if (field_type == EVT_FIELD_int)
            value = (value >> 1) ^ (0 - (value & 1));
        event->field[slot] = value;
    }
}
