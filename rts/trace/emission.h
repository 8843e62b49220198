/* An event on its way out of line, and its encoding into a chunk. */
#ifndef EMISSION_H
#define EMISSION_H

#include "evtrace.h"
#include "schema.h"

struct emission {
    uint32_t tag;
    const struct type_spec *spec;
    const evt_value *values; /* one for each field of `spec` */
};

/* Spreads a kind's struct of `size` bytes over `values`. Fields beyond that size are 0. */
struct emission emission_of(uint32_t kind, const void *fields, size_t size, evt_value values[EVT_MAX_FIELDS]);

/* The most bytes that it takes in a chunk. */
size_t emission_bound(const struct emission *emission);

/* Writes the tag and fields, and returns their end. */
uint8_t *emission_encode(uint8_t *out, const struct emission *emission);

/* The part of a text that fits, when the event's earlier texts have left `*room` bytes. */
static inline evlog_text emission_cut(evt_text text, size_t *room)
{
    evlog_text kept = { text.data, text.data ? MIN_OF(text.size, *room) : 0, text.size > *room };
    *room -= kept.size;
    return kept;
}

static inline bool chunk_has_room(const struct evt_chunk *chunk, uint32_t slots, size_t bytes)
{
    uint64_t cursor = __atomic_load_n(&chunk->cursor, __ATOMIC_RELAXED);
    return (cursor >> 32) + slots <= EVT_CHUNK_SLOTS && (uint32_t)cursor + bytes <= EVT_CHUNK_DATA;
}

/* Appends and publishes. The chunk has room for two slots and emission_bound() bytes. */
void chunk_append(struct evt_chunk *chunk, uint64_t delta, const struct emission *emission);

#endif
