#include "places.h"

#include "adapter.h"
#include "futex.h"
#include "lookup.h"

#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <unwind.h>

enum {
    FIRST_PLACES = 1024,
    PATIENCE_MS = 2000,
    MAX_WRAPPERS = 12
};

static struct place first_places[FIRST_PLACES];
static const struct place_table first_table = { FIRST_PLACES - 1, first_places };
const struct place_table *_Atomic places_table = &first_table;
static uint64_t place_count;
static evt_symbol unknown;

static _Atomic uint64_t question; /* a key, or 0 when our thread is free */
static _Atomic uint32_t asked;    /* these two only count, for waiting on */
static _Atomic uint32_t answered;
static _Atomic bool is_running;
static _Atomic bool is_stuck;
static _Atomic bool has_unloaded;

static bool make_room(void)
{
    const struct place_table *table = places_table;
    if (place_count < table->mask / 2)
        return true;
    struct place_table *larger = calloc(1, sizeof *larger + 4 * (table->mask + 1) * sizeof(struct place));
    if (!larger)
        return false;
    *larger = (struct place_table){ 4 * table->mask + 3, (struct place *)(larger + 1) };
    for (const struct place *place = table->places; place <= table->places + table->mask; place++)
        if (place->key)
            memcpy(places_find(larger, place->key), place, sizeof *place);
    places_table = larger;
    return true;
}

static void answer(uint64_t key)
{
    if (atomic_exchange(&has_unloaded, false))
        lookup_forget();
    struct lookup found;
    lookup_address(key >> 2, (enum place_kind)(key & 3), &found);
    if (!make_room())
        return;
    struct place *place = places_find(places_table, key);
    place_count += place->key == 0;
    if (!found.is_named)
        place->name = NULL;
    else if (!place->name || strcmp(place->name, found.name) != 0)
        place->name = strdup(found.name);
    place->is_wrapper = found.is_wrapper;
    place->is_labelled = false;
    evt_symbol symbol = (key & 3) == PLACE_OBJECT ? 0 : evt_intern(found.name, NULL, found.file, found.line);
    place->symbol = symbol ? symbol : unknown;
    place->key = key;
}

static void *serve(void *data)
{
    /* With descriptors of its own, the program never sees the files that this thread opens. */
    syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE);
    for (uint32_t seen = asked; is_running; seen = asked) {
        if (!question) {
            futex_wait(&asked, seen, NULL);
            continue;
        }
        answer(question);
        is_stuck = false;
        question = 0;
        answered++;
        futex_wake(&answered);
    }
    return data;
}

void places_start(void)
{
    unknown = evt_name("(unknown)");
    is_running = true;
    is_running = threads_spawn_untraced("evtrace-names", serve);
}

void places_stop(void)
{
    if (!atomic_exchange(&is_running, false))
        return;
    asked++;
    futex_wake(&asked);
}

void places_reset_in_child(void)
{
    lookup_abandon();
    question = 0;
    is_running = is_stuck = false;
    const struct place_table *table = places_table;
    for (struct place *place = table->places; place <= table->places + table->mask; place++)
        if (place->is_labelled)
            place->is_labelled = false;
}

static struct place *known(uint64_t key)
{
    struct place *place = places_find(places_table, key);
    return place->key == key && place->symbol ? place : NULL;
}

static int64_t monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static struct place *ask(uintptr_t address, enum place_kind kind)
{
    uint64_t key = places_key(address, kind);
    struct place *place = known(key);
    if (place)
        return place;
    int saved_errno = errno;
    int64_t deadline_ms = monotonic_ms() + PATIENCE_MS;
    for (uint32_t seen = answered; !(place = known(key)) && is_running && !is_stuck; seen = answered) {
        if (atomic_compare_exchange_strong(&question, &(uint64_t){ 0 }, key)) {
            asked++;
            futex_wake(&asked);
        }
        futex_wait(&answered, seen, &(struct timespec){ 0, 100000000 });
        if (monotonic_ms() > deadline_ms) {
            is_stuck = question != 0;
            break;
        }
    }
    errno = saved_errno;
    return place;
}

evt_symbol places_function_slowly(uintptr_t address)
{
    const struct place *place = ask(address, PLACE_FUNCTION);
    return place ? place->symbol : unknown;
}

const char *places_function_name(uintptr_t address)
{
    const struct place *place = ask(address, PLACE_FUNCTION);
    return place && !place->is_wrapper ? place->name : NULL;
}

struct climb {
    uintptr_t from;
    int steps; /* 0 until the unwinder has reached `from` */
    evt_symbol site;
};

static _Unwind_Reason_Code climb_one(struct _Unwind_Context *context, void *data)
{
    struct climb *climb = data;
    uintptr_t address = _Unwind_GetIP(context);
    if (climb->steps == 0 && address != climb->from)
        return _URC_NO_REASON;
    const struct place *place =
        address && !process_owns_code(address) ? ask(address - 1, PLACE_CALL_SITE) : NULL;
    if (place && !place->is_wrapper)
        climb->site = place->symbol;
    return place && place->is_wrapper && ++climb->steps < MAX_WRAPPERS ? _URC_NO_REASON : _URC_NORMAL_STOP;
}

/* Unlike dladdr(), this takes no lock. */
static bool is_in_loaded_file(uintptr_t address)
{
    struct dl_find_object object;
    return _dl_find_object((void *)address, &object) == 0;
}

evt_symbol places_wait_site(uintptr_t caller)
{
    const struct place *place = ask(caller - 1, PLACE_CALL_SITE);
    struct climb climb = { caller, 0, place ? place->symbol : 0 };
    if (place && place->is_wrapper)
        _Unwind_Backtrace(climb_one, &climb);
    return climb.site;
}

void places_label_object(evt_cap *cap, uintptr_t address)
{
    struct place *place = is_in_loaded_file(address) ? ask(address, PLACE_OBJECT) : NULL;
    if (place && place->name && !place->is_labelled && !atomic_exchange(&place->is_labelled, true))
        EVT(cap, object_label, .object = address, .label = evt_string(place->name));
}

/* Another library may be loaded at the same addresses. */
EVT_PUBLIC int dlclose(void *library)
{
    int result = REAL(dlclose)(library);
    const struct place_table *table = places_table;
    for (struct place *place = table->places; place <= table->places + table->mask; place++) {
        if (place->symbol && !is_in_loaded_file(place->key >> 2))
            place->symbol = 0;
    }
    has_unloaded = true;
    return result;
}
