/* USDT probes, one for each event. A probe's semaphore is a part of its event's gate, so attaching to it
 * sends every EVT() of that kind here, wherever it was inlined. */
#include "dispatch.h"

#ifdef EVTRACE_HAS_PROBES

#include "escape.h"
#include "names.h"
#include "probes.def"

#define _SDT_HAS_SEMAPHORES 1
#define SDT_USE_VARIADIC 1
#include <sys/sdt.h>

/* gates.c defines them. */
#define SEMAPHORE(name) extern __attribute__((visibility("hidden"))) uint16_t evtrace_##name##_semaphore;

SEMAPHORE(application)

enum {
    MAX_TEXT = 511,
    MAX_TEXTS = 6,   /* in one event */
    NUMBER_ROOM = 24 /* for a space, and what escape_decimal() writes */
};

/* An event's texts do not end in NUL, so probes get copies. */
struct copies {
    size_t count;
    char texts[MAX_TEXTS][MAX_TEXT + 1];
};

/* Only a tool reads a copy, which the compiler cannot know. */
static char *finished(char *copy)
{
    __asm__ volatile("" : : "r"(copy) : "memory");
    return copy;
}

static char *copy_text(struct copies *copies, evt_text text)
{
    char *copy = copies->texts[copies->count++ % MAX_TEXTS];
    size_t size = text.data ? MIN_OF(text.size, MAX_TEXT) : 0;
    if (size > 0)
        memcpy(copy, text.data, size);
    copy[size] = '\0';
    return finished(copy);
}

static char *copy_texts(struct copies *copies, evt_text texts)
{
    char *copy = copy_text(copies, texts);
    for (size_t i = 0; texts.data && i + 1 < MIN_OF(texts.size, MAX_TEXT); i++)
        if (copy[i] == '\0')
            copy[i] = ' ';
    return finished(copy);
}

static char *copy_list(struct copies *copies, evt_text list)
{
    char *copy = copy_text(copies, evt_bytes(NULL, 0));
    char *end = copy;
    for (size_t at = 0; list.data && at + 4 <= list.size && end + NUMBER_ROOM < copy + MAX_TEXT; at += 4) {
        uint32_t number = 0;
        memcpy(&number, list.data + at, sizeof number);
        if (at > 0)
            *end++ = ' ';
        end = escape_decimal(end, number);
    }
    *end = '\0';
    return finished(copy);
}

#define PROBE_PLACE() place.receiver, place.class_name, place.method, place.file, place.line,
#define PROBE_UNSIGNED(name) values->name,
#define PROBE_SIGNED PROBE_UNSIGNED
#define PROBE_POINTER PROBE_UNSIGNED
#define PROBE_SYMBOL(name) places_name(values->name),
#define PROBE_TEXT(name) copy_text(copies, values->name),
#define PROBE_TEXTS(name) copy_texts(copies, values->name),
#define PROBE_LIST(name) copy_list(copies, values->name),
#define FIELD(type, name) PROBE_AS_##type(name)

#define DEFINE_PROBE(name, ...) \
    SEMAPHORE(name) \
    static void fire_##name(const evt_event *event, evt_place place, struct copies *copies) \
    { \
        const struct evt_fields_##name *values = event->fields; \
        (void)values, (void)place, (void)copies; \
        STAP_PROBEV(evtrace, name, __VA_ARGS__ evt_cap_number(event->cap)); \
    }
#define EVENT(id, name, class, sentence, fields) \
    PROBE_IF_EVENT(name, DEFINE_PROBE)(name, PROBE_LEAD(name) fields)
#include "events.def"
#undef EVENT

void probes_fire(const evt_event *event)
{
#define LIST_PROBE(id, name) [id] = fire_##name,
#define EVENT(id, name, class, sentence, fields) PROBE_IF_EVENT(name, LIST_PROBE)(id, name)
    static void (*const probes[EVT_KIND_LIMIT])(const evt_event *, evt_place, struct copies *) = {
#include "events.def"
    };
    struct copies copies;
    evt_place place;
    copies.count = 0;
    evt_event_place(event, &place);
    if (probes[event->kind])
        probes[event->kind](event, place, &copies);
}

void evt_probe(const char *name, const char *data)
{
    if (EVT_PROBE_ENABLED() && !dispatch_suppressed)
        STAP_PROBEV(evtrace, application, name ? name : "", data ? data : "");
}

#else

void probes_fire(const evt_event *event)
{
    (void)event;
}

void evt_probe(const char *name, const char *data)
{
    (void)name, (void)data;
}

#endif
