#include "cutting.h"

#include "cursor.h"
#include "names.h"

static void skip_record(struct cursor *in)
{
    uint32_t tag = (uint32_t)cursor_varint(in);
    const struct type_spec *spec = tag < EVT_KIND_LIMIT ? &schema_builtin[tag] : &names_declared(tag)->spec;
    for (uint32_t i = 0; i < spec->field_count; i++) {
        uint64_t value = spec->fields[i].type == EVT_FIELD_transient ? 0 : cursor_varint(in);
        if (EVT_FIELD_IS_TEXT(spec->fields[i].type))
            cursor_take(in, value >> 1);
    }
}

uint64_t cutting_find(const struct evt_chunk *chunk, uint64_t from, uint64_t to, uint64_t ticks)
{
    uint64_t end = from >> 32;
    uint64_t events = 0;
    for (uint64_t slot = end, passed = 0; slot < to >> 32; slot++) {
        bool is_long = chunk->slots[slot] >= EVT_SLOT_LONG;
        passed += (uint64_t)(chunk->slots[slot] % EVT_SLOT_LONG) << (is_long ? EVT_SLOT_BITS : 0);
        if (passed >= ticks)
            break;
        events += !is_long;
        end = is_long ? end : slot + 1;
    }
    if (end == to >> 32)
        return to;
    struct cursor in = cursor_over(chunk->data + (uint32_t)from, (uint32_t)to - (uint32_t)from);
    while (events-- > 0)
        skip_record(&in);
    return end << 32 | (uint64_t)(in.at - chunk->data);
}
