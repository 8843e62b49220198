/* The inline fast path behind EVT(). Programs include evtrace.h, and use nothing here directly.
 *
 * Each kind has a gate: 0 when nobody listens. An event stays inline only when its gate equals the
 * capability's key plus this header's layout version. That one comparison sends everything else to
 * evt_emit_slowly(): a hook or probe, another clock, stderr mode, a new log, an event inside an event, or a
 * library of another layout.
 */
#ifndef EVTRACE_INLINE_H
#define EVTRACE_INLINE_H

#include "evtrace_chunk.h"

#define EVT_INLINE static inline __attribute__((always_inline, unused))
#define EVT_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

#ifdef EVTRACE_DISABLE
#define EVT_FUNCTION(type, name, parameters, result) \
    static inline type name parameters \
    { \
        return result; \
    }
#define EVT_GATE(kind) UINT64_C(0)
#else
#define EVT_FUNCTION(type, name, parameters, result) EVT_PUBLIC type name parameters;
#define EVT_GATE(kind) __atomic_load_n(&evt_gates[kind], __ATOMIC_RELAXED)
#endif

enum {
    EVT_KEY_BUSY = 1,
    EVT_GATE_LAYOUT_SHIFT = 24,
    EVT_INLINE_TEXT = 4096 /* longer text goes out of line */
};

/* The first three keep their places in every layout. */
struct evt_cap {
    uint64_t key;
    uint64_t last_tick;
    int64_t span_limit; /* a span of more ticks may dump the flight recorder */
    struct evt_chunk *chunk;
};

#ifdef __cplusplus
/* Braces forbid narrowing in C++, which would refuse `.thread = some_int`. */
template <typename Stored> struct evt_number {
    Stored value;
    constexpr evt_number() : value(0)
    {
    }
    template <typename Given> constexpr evt_number(Given given) : value(static_cast<Stored>(given))
    {
    }
    constexpr operator Stored() const
    {
        return value;
    }
};
typedef evt_number<uint64_t> evt_unsigned;
typedef evt_number<int64_t> evt_signed;
extern "C" {
#else
typedef uint64_t evt_unsigned;
typedef int64_t evt_signed;
#endif

/* A pointer, so that a copy relocation cannot part the gates from the probes' semaphores inside them. */
EVT_PUBLIC extern const uint64_t *const evt_gates;

/* `fields` is the kind's struct; `size` lets fields be appended to it. Returns a hook's error, or 0. */
EVT_FUNCTION(int, evt_emit_slowly,
             (evt_cap * cap, uint32_t kind, bool read_clock, const void *fields, size_t size), 0)
EVT_FUNCTION(void, evt_span_overran, (evt_span span, uint64_t end_tick), )

#ifdef __cplusplus
}
#endif

EVT_INLINE uint64_t evt_read_cycles(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t cycles = 0;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(cycles));
    return cycles;
#else
    return 0; /* the library then never opens the inline path */
#endif
}

/* An event between evt_open_record() and evt_close_record(). */
struct evt_record {
    uint64_t key;
    uint64_t cursor;
    uint64_t tick;
    struct evt_chunk *chunk;
    uint8_t *out;
};

EVT_INLINE void evt_set_key(evt_cap *cap, uint64_t key)
{
    /* Only a signal handler on this thread looks between these stores, so the compiler alone must keep order.
     */
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    __atomic_store_n(&cap->key, key, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

EVT_INLINE bool evt_open_record(evt_cap *cap, uint64_t gate, bool read_clock, size_t room,
                                struct evt_record *record)
{
    record->key = __atomic_load_n(&cap->key, __ATOMIC_RELAXED);
    if (__builtin_expect(gate != (record->key | (uint64_t)EVT_LAYOUT << EVT_GATE_LAYOUT_SHIFT), 0))
        return false;
    evt_set_key(cap, EVT_KEY_BUSY);
    record->tick = read_clock ? evt_read_cycles() : cap->last_tick;
    record->chunk = cap->chunk;
    record->cursor = __atomic_load_n(&record->chunk->cursor, __ATOMIC_RELAXED);
    if (__builtin_expect(record->tick - cap->last_tick >= EVT_SLOT_LONG ||
                             record->cursor >> 32 >= EVT_CHUNK_SLOTS ||
                             (uint32_t)record->cursor + room > EVT_CHUNK_DATA,
                         0)) {
        evt_set_key(cap, record->key);
        return false;
    }
    record->chunk->slots[record->cursor >> 32] = (uint16_t)(record->tick - cap->last_tick);
    cap->last_tick = record->tick;
    record->out = record->chunk->data + (uint32_t)record->cursor;
    return true;
}

EVT_INLINE void evt_close_record(evt_cap *cap, const struct evt_record *record)
{
    uint64_t cursor = ((record->cursor >> 32) + 1) << 32 | (uint64_t)(record->out - record->chunk->data);
    /* Pairs with the acquire in pool_collect(): the flusher sees whole events or nothing. */
    __atomic_store_n(&record->chunk->cursor, cursor, __ATOMIC_RELEASE);
    evt_set_key(cap, record->key);
}

EVT_INLINE size_t evt_text_room(evt_text text)
{
    return text.data && text.size <= EVT_INLINE_TEXT ? text.size : (size_t)EVT_CHUNK_DATA;
}

EVT_INLINE uint8_t *evt_put_text(uint8_t *out, evt_text text)
{
    out = evt_put_varint(out, (uint64_t)text.size << 1);
    if (text.data)
        memcpy(out, text.data, text.size);
    return out + text.size;
}

/* For each field type: its C type, whether it is text, the room that it needs, and how it is appended. */
#define EVT_AS_count(X) X(evt_unsigned, 0, EVT_NUMBER_ROOM, EVT_PUT_UNSIGNED)
#define EVT_AS_bytes EVT_AS_count
#define EVT_AS_ns EVT_AS_count
#define EVT_AS_address EVT_AS_count
#define EVT_AS_thread EVT_AS_count
#define EVT_AS_object EVT_AS_count
#define EVT_AS_cap EVT_AS_count
#define EVT_AS_symbol EVT_AS_count
#define EVT_AS_reason EVT_AS_count
#define EVT_AS_state EVT_AS_count
#define EVT_AS_int(X) X(evt_signed, 0, EVT_NUMBER_ROOM, EVT_PUT_SIGNED)
#define EVT_AS_transient(X) X(const void *, 0, EVT_NUMBER_ROOM, EVT_PUT_NOTHING)
#define EVT_AS_text(X) X(evt_text, 1, EVT_TEXT_ROOM, EVT_PUT_TEXT)
#define EVT_AS_texts EVT_AS_text
#define EVT_AS_list EVT_AS_text
#define EVT_C_TYPE(type, is_text, room, put) type
#define EVT_IS_TEXT(type, is_text, room, put) is_text
#define EVT_ROOM(type, is_text, room, put) room
#define EVT_PUT(type, is_text, room, put) put
#define EVT_NUMBER_ROOM(value) (size_t) EVT_VARINT_MAX
#define EVT_TEXT_ROOM(value) (EVT_VARINT_MAX + evt_text_room(value))
#define EVT_PUT_TEXT(out, value) (out) = evt_put_text(out, value)
#define EVT_PUT_UNSIGNED(out, value) (out) = evt_put_varint(out, value)
#define EVT_PUT_SIGNED(out, value) (out) = evt_put_varint(out, evt_zigzag((uint64_t)(int64_t)(value)))
#define EVT_PUT_NOTHING(out, value) (void)0

/* A program may have macros of these names. */
#pragma push_macro("EVENT")
#pragma push_macro("FIELD")
#undef EVENT
#undef FIELD

#define FIELD(type, name) EVT_AS_##type(EVT_C_TYPE) name;
#define EVENT(id, name, class, sentence, fields) \
    __extension__ struct evt_fields_##name { \
        fields uint64_t end_[0]; \
    };
#include "events.def"
#undef EVENT
#undef FIELD

/* Of events with text, only the program's own stay inline: the library keeps labels, and the rest are rare.
 */
#define FIELD(type, name) | EVT_AS_##type(EVT_IS_TEXT)
#define EVENT(id, name, class, sentence, fields) \
    EVT_INLINES_##name = !(0 fields) || EVT_CLASS_##class == EVT_CLASS_USER,
enum {
#include "events.def"
};
#undef EVENT
#undef FIELD

#define FIELD(type, name) +EVT_AS_##type(EVT_ROOM)(values.name)
#define EVENT(id, name, class, sentence, fields) \
    EVT_INLINE size_t evt_room_##name(struct evt_fields_##name values) \
    { \
        (void)values; \
        return 1 fields; \
    }
#include "events.def"
#undef EVENT
#undef FIELD

#define FIELD(type, name) EVT_AS_##type(EVT_PUT)(record.out, values->name);
#define EVENT(id, name, class, sentence, fields) \
    EVT_INLINE bool evt_append_##name(evt_cap *cap, uint64_t gate, bool read_clock, \
                                      const struct evt_fields_##name *values) \
    { \
        struct evt_record record; \
        if (!EVT_INLINES_##name || \
            !evt_open_record(cap, gate, read_clock, evt_room_##name(*values), &record)) \
            return false; \
        *record.out++ = (id); \
        fields evt_close_record(cap, &record); \
        return true; \
    } \
    EVT_INLINE int evt_emit_##name(evt_cap *cap, uint64_t gate, bool read_clock, \
                                   struct evt_fields_##name values) \
    { \
        if (evt_append_##name(cap, gate, read_clock, &values)) \
            return 0; \
        struct evt_fields_##name in_memory = values; \
        return evt_emit_slowly(cap, id, read_clock, &in_memory, sizeof in_memory); \
    }
#include "events.def"
#undef EVENT
#undef FIELD

#pragma pop_macro("EVENT")
#pragma pop_macro("FIELD")

#define EVT_EMIT(cap, event, read_clock, ...) \
    __extension__({ \
        uint64_t evt_gate_ = EVT_GATE(EVT_KIND_##event); \
        int evt_status_ = 0; \
        if (__builtin_expect_with_probability(evt_gate_ != 0, 1, 0.4)) { \
            _Pragma("GCC diagnostic push") \
                _Pragma("GCC diagnostic ignored \"-Wmissing-field-initializers\"") struct evt_fields_##event \
                    evt_values_ = { __VA_ARGS__ }; \
            _Pragma("GCC diagnostic pop") evt_status_ = \
                evt_emit_##event(cap, evt_gate_, read_clock, evt_values_); \
        } \
        evt_status_; \
    })

#endif
