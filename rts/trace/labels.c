#include "labels.h"

#include <stdatomic.h>

enum {
    PLACES = 4096,
    WAYS = 4
};

struct label {
    uint64_t id;
    uint8_t kind;
    uint8_t size;
    char text[238];
};

/* Whoever finds a place locked passes it by: nobody may wait here. */
static struct place {
    atomic_flag locked;
    _Atomic uint32_t era;
    _Atomic uint64_t key;
    struct label label;
} places[PLACES + 1];
static _Atomic uint64_t used[PLACES / 64 + 1];

/* A label counts only in its kind's present era. So forgetting touches no place, which keeps fork() cheap. */
static _Atomic uint32_t eras[EVT_KIND_LIMIT];

void labels_forget(uint32_t kind)
{
    eras[kind]++;
}

static bool is_in_use(const struct place *place)
{
    uint64_t key = place->key;
    return key != 0 && place->era == eras[(uint8_t)key];
}

static size_t place_for(uint64_t key)
{
    size_t home = (key * UINT64_C(0x9E3779B97F4A7C15) >> 32) % PLACES;
    for (size_t way = 0; way < WAYS; way++)
        if (places[home ^ way].key == key)
            return home ^ way;
    for (size_t way = 0; way < WAYS; way++)
        if (!is_in_use(&places[home ^ way]))
            return home ^ way;
    return home;
}

void labels_keep(const struct emission *emission)
{
    bool has_id = emission->spec->field_count == 2;
    uint64_t id = has_id ? emission->values[0].u : 0;
    uint64_t key = id << 8 | emission->tag;
    size_t at = has_id ? place_for(key) : PLACES;
    struct place *place = &places[at];
    if (atomic_flag_test_and_set(&place->locked))
        return;
    size_t room = sizeof place->label.text;
    evlog_text text = emission_cut(emission->values[has_id].text, &room);
    place->label.id = id;
    place->label.kind = (uint8_t)emission->tag;
    place->label.size = (uint8_t)text.size;
    if (text.size)
        memcpy(place->label.text, text.data, text.size);
    atomic_store_explicit(&place->era, eras[emission->tag], memory_order_relaxed);
    if (atomic_exchange(&place->key, key) == 0)
        used[at / 64] |= UINT64_C(1) << at % 64;
    atomic_flag_clear(&place->locked);
}

void labels_restate(emission_sink *sink, void *context)
{
    for (size_t word = 0; word < COUNT_OF(used); word++) {
        for (uint64_t bits = used[word]; bits; bits &= bits - 1) {
            struct place *place = &places[64 * word + (size_t)__builtin_ctzll(bits)];
            if (!is_in_use(place) || atomic_flag_test_and_set(&place->locked))
                continue;
            struct label label = place->label;
            atomic_flag_clear(&place->locked);
            const struct type_spec *spec = &schema_builtin[label.kind];
            evt_value values[] = { { .u = label.id }, { .text = evt_bytes(label.text, label.size) } };
            sink(context, &(struct emission){ label.kind, spec, values + 2 - spec->field_count });
        }
    }
}
