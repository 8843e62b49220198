/* Event types: the built-in table, and the layout of a type in one log. Types are immutable once built. */
#ifndef SCHEMA_H
#define SCHEMA_H

#include "evlog.h"
#include "format.h"

struct field_spec {
    const char *name;
    enum evt_field_type type;
};

/* A type as a table or a log states it: the fields in the order in which they are stored. */
struct type_spec {
    const char *name;
    uint32_t class_bit;
    uint32_t field_count;
    const struct field_spec *fields;
    const char *sentence; /* NULL outside the built-in table */
};

/* Literal text, then the value in `slot` (none when that is EVT_MAX_FIELDS). */
struct phrase {
    const char *text;
    uint8_t size;
    uint8_t slot;
};

/* A type ready for decoding and printing. */
struct type {
    struct evlog_type info;
    uint32_t stored_count;
    uint8_t stored_slot[EVT_MAX_FIELDS]; /* the slot in evlog_event.field of each stored field */
    uint32_t unmentioned;                /* a bit for each slot that follows the sentence as name=value */
    uint32_t id_slots;                   /* a bit for each slot that is SCHEMA_IS_ID() */
    uint32_t phrase_count;
    struct phrase phrases[EVT_MAX_FIELDS + 1];
    char names[]; /* owns the strings that are not built in */
};

/* Fields whose values carry their process's number. */
#define SCHEMA_IS_ID(type) \
    ((type) == EVT_FIELD_thread || (type) == EVT_FIELD_object || (type) == EVT_FIELD_symbol)

/* Indexed by kind; `name` is NULL where no event has that id. */
extern const struct type_spec schema_builtin[EVT_KIND_LIMIT];

enum evt_kind schema_kind_named(const char *name);

/* Letters, digits and underscores, short enough for the format. */
bool schema_name_is_valid(const char *name);

/* Why `spec` cannot be a type, or NULL. */
const char *schema_spec_fault(const struct type_spec *spec);

/* Matches `spec` to the built-in event of its name, field by field. NULL when faulty or out of memory. */
struct type *schema_build(const struct type_spec *spec);

/* The inverse of schema_build(). `fields` receives those that are present. */
struct type_spec schema_spec_of(const struct evlog_type *type, struct field_spec fields[EVT_MAX_FIELDS]);

bool schema_same(const struct type *a, const struct type *b);

#endif
