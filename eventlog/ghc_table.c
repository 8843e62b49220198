#include "ghc_table.h"

#define WIRE(wire, type, name) { WIRE_##wire, { #name, EVT_FIELD_##type } },
#define U8(type, name) WIRE(U8, type, name)
#define U16(type, name) WIRE(U16, type, name)
#define U32(type, name) WIRE(U32, type, name)
#define U64(type, name) WIRE(U64, type, name)
#define LOG2(type, name) WIRE(LOG2, type, name)
#define TEXT(type, name) WIRE(TEXT, type, name)
#define CSTR(type, name) WIRE(CSTR, type, name)
#define STACK(type, name) WIRE(STACK, type, name)

const struct ghc_layout ghc_layouts[] = {
#define GHC(id, name, class, fields) { id, EVT_CLASS_##class, #name, { fields WIRE(END, count, end) } },
#include "ghc_events.def"
};

const size_t ghc_layout_count = COUNT_OF(ghc_layouts);

size_t ghc_layout_size(const struct ghc_layout *layout, bool *is_variable)
{
    size_t size = 0;
    const struct ghc_field *field = layout->fields;
    for (; ghc_wire_size(field->wire) > 0; field++)
        size += ghc_wire_size(field->wire);
    *is_variable = field->wire != WIRE_END;
    return size;
}

static const uint8_t reasons[] = {
    [1] = EVT_STOP_HEAP_OVERFLOW, [2] = EVT_STOP_STACK_OVERFLOW, [3] = EVT_STOP_YIELD,
    [4] = EVT_STOP_BLOCKED,       [5] = EVT_STOP_FINISHED,       [6] = EVT_STOP_FOREIGN,
    [7] = EVT_STOP_MVAR,          [8] = EVT_STOP_BLACK_HOLE,     [9] = EVT_STOP_IO_READ,
    [10] = EVT_STOP_IO_WRITE,     [11] = EVT_STOP_SLEEP,         [12] = EVT_STOP_STM,
    [18] = EVT_STOP_THROW_TO,     [20] = EVT_STOP_MVAR_READ,
};

uint64_t ghc_reason(uint64_t code, bool shifted)
{
    if (shifted && code >= 8)
        code = code == 8 ? 20 : code - 1;
    return code < COUNT_OF(reasons) && reasons[code] ? reasons[code] : GHC_UNKNOWN_REASON + code;
}

uint64_t ghc_stop_code(uint64_t reason)
{
    if (reason >= GHC_UNKNOWN_REASON)
        return reason - GHC_UNKNOWN_REASON;
    reason = reason == EVT_STOP_NONE ? EVT_STOP_YIELD : reason == EVT_STOP_IO ? EVT_STOP_IO_READ : reason;
    for (uint64_t code = 1; code < COUNT_OF(reasons); code++)
        if (reasons[code] == reason)
            return code;
    return ghc_stop_code(EVT_STOP_MVAR);
}
