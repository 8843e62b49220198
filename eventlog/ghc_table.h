/* The layouts of GHC's events and the meaning of its stop codes, for reading and for writing. */
#ifndef GHC_TABLE_H
#define GHC_TABLE_H

#include "schema.h"

enum {
    GHC_BLOCK_MARKER = 18,
    GHC_MARKER_SIZE = 24,
    GHC_END = 0xFFFF,
    GHC_VARIABLE = 0xFFFF,
    GHC_EVENT_HEAD = 10,
    GHC_MAX_EVENT = GHC_EVENT_HEAD + 2 + 65535,
    GHC_MAX_ID = 4096,
    GHC_MAX_FIELDS = 12,
    /* A stop code that has no reason of ours is kept as this plus the code. */
    GHC_UNKNOWN_REASON = 1000
};

/* A fixed wire's value is its size. */
enum ghc_wire {
    WIRE_END,
    WIRE_U8 = 1,
    WIRE_U16 = 2,
    WIRE_U32 = 4,
    WIRE_U64 = 8,
    WIRE_LOG2,
    WIRE_TEXT,
    WIRE_CSTR,
    WIRE_STACK
};

struct ghc_layout {
    uint16_t id;
    uint32_t class_bit;
    const char *name;
    struct ghc_field {
        enum ghc_wire wire;
        struct field_spec spec;
    } fields[GHC_MAX_FIELDS];
};

extern const struct ghc_layout ghc_layouts[];
extern const size_t ghc_layout_count;

static inline size_t ghc_wire_size(enum ghc_wire wire)
{
    return wire <= WIRE_U64 ? (size_t)wire : wire == WIRE_LOG2;
}

/* The bytes that any event of this layout has: its fields up to the first of varying size. */
size_t ghc_layout_size(const struct ghc_layout *layout, bool *is_variable);

/* `shifted` is for GHC 7.8.1 and 7.8.2, which numbered the codes differently. */
uint64_t ghc_reason(uint64_t code, bool shifted);
/* Its inverse. A wait that GHC has no code for is one on an MVar. */
uint64_t ghc_stop_code(uint64_t reason);

#endif
