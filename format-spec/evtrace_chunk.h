/* A chunk: the piece of LOG.buf into which one writer appends events. FORMAT.md specifies it.
 *
 * This layout is compiled into traced programs. Changing it takes a new EVT_LAYOUT and a new format version.
 */
#ifndef EVTRACE_CHUNK_H
#define EVTRACE_CHUNK_H

#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "evtrace needs a little-endian processor"
#endif

enum {
    EVT_LAYOUT = 1,
    EVT_CHUNK_SIZE = 128 * 1024,
    EVT_CHUNK_SLOTS = 16 * 1024,
    EVT_CHUNK_DATA = EVT_CHUNK_SIZE - 2 * EVT_CHUNK_SLOTS - 64,
    EVT_SLOT_BITS = 15,
    /* A slot below this is an event's time delta. With this bit, it only advances time, by 2^15 a unit. */
    EVT_SLOT_LONG = 1 << EVT_SLOT_BITS,
    EVT_VARINT_MAX = 10
};

struct evt_chunk {
    uint64_t cursor; /* slots used << 32 | data bytes used; 0 in a free chunk */
    uint64_t base_tick;
    uint64_t position;  /* slots of this stream in earlier chunks */
    uint64_t dropped;   /* events of this stream that its writer has dropped so far */
    uint64_t unwritten; /* events of this stream that the flusher could not write so far */
    uint32_t drained;   /* slots of this chunk that the flusher is done with */
    uint32_t stream;
    uint16_t cap;
    uint16_t role;
    uint8_t reserved[4];
    uint64_t dropped_before; /* those of `dropped` that came before this chunk's events, and not after */
    uint16_t slots[EVT_CHUNK_SLOTS];
    uint8_t data[EVT_CHUNK_DATA];
};

static inline __attribute__((always_inline)) uint8_t *evt_put_varint(uint8_t *out, uint64_t value)
{
    while (value >= 0x80) {
        *out++ = (uint8_t)(value | 0x80);
        value >>= 7;
    }
    *out++ = (uint8_t)value;
    return out;
}

static inline __attribute__((always_inline)) uint64_t evt_zigzag(uint64_t value)
{
    return (value << 1) ^ (0 - (value >> 63));
}

#endif
