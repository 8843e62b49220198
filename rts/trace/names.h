/* Symbols and declared types. They outlive any one log, and each log is told all of them.
 *
 * They are added under caps_shared_lock and never removed, so looking one up takes no lock.
 */
#ifndef NAMES_H
#define NAMES_H

#include "emission.h"

struct evt_type {
    uint32_t tag;
    uint32_t plain_bound; /* the most bytes that an event takes, if all its fields are stored as they are;
                             else 0 */
    struct type_spec spec;
    struct field_spec fields[EVT_MAX_FIELDS];
    const struct type *built;
};

const struct evlog_symbol *names_symbol(uint64_t id);
const evt_type *names_declared(uint32_t tag);

typedef void emission_sink(void *context, const struct emission *emission);

/* Passes on the definition of every type and symbol so far. */
void names_restate(emission_sink *sink, void *context);

#endif
