/* Names for addresses, which go into the log so that it reads on another machine.
 *
 * Looking one up allocates, opens files and needs a deep stack, none of which a wrapper can afford. So a
 * thread of ours does it, once for each address, while the asker waits. An asker that runs out of patience,
 * as when it holds the allocator's lock, goes on without the name.
 */
#ifndef PLACES_H
#define PLACES_H

#include "evtrace.h"

#include <stdatomic.h>

enum place_kind {
    PLACE_FUNCTION,
    PLACE_CALL_SITE,
    PLACE_OBJECT
};

struct place {
    _Atomic uint64_t key;      /* the address and its kind */
    _Atomic evt_symbol symbol; /* 0 until it is looked up */
    _Atomic bool is_wrapper;   /* a library's thin layer over pthreads, whose caller says more */
    _Atomic bool is_labelled;
    const char *_Atomic name; /* NULL when no symbol covers the address */
};

/* Open addressing, written only by our thread. A full table is replaced, and kept for readers still in it. */
struct place_table {
    uint64_t mask;
    struct place *places;
};

extern const struct place_table *_Atomic places_table;

void places_start(void);
/* Ends our thread, which must not keep the process alive. */
void places_stop(void);
void places_reset_in_child(void);

evt_symbol places_function_slowly(uintptr_t address);
const char *places_function_name(uintptr_t address);
/* The first caller, from the return address `caller` up, that is the program's own code. */
evt_symbol places_wait_site(uintptr_t caller);
/* Labels an object after its variable, the first time that it is met. */
void places_label_object(evt_cap *cap, uintptr_t address);

static inline uint64_t places_key(uintptr_t address, enum place_kind kind)
{
    return (uint64_t)address << 2 | kind;
}

/* Where `key` is, or where it would go. */
static inline struct place *places_find(const struct place_table *table, uint64_t key)
{
    for (uint64_t at = key * UINT64_C(0x9E3779B97F4A7C15) >> 32;; at++) {
        struct place *place = &table->places[at & table->mask];
        uint64_t found = atomic_load_explicit(&place->key, memory_order_acquire);
        if (__builtin_expect(found == key, 1) || found == 0)
            return place;
    }
}

static inline evt_symbol places_function(uintptr_t address)
{
    uint64_t key = places_key(address, PLACE_FUNCTION);
    const struct place *place = places_find(places_table, key);
    evt_symbol symbol = place->key == key ? place->symbol : 0;
    return symbol ? symbol : places_function_slowly(address);
}

#endif
