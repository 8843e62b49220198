/* Bounds-checked reading of untrusted bytes. The first failure sticks, so a decoder checks once per record.
 */
#ifndef CURSOR_H
#define CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return (struct cursor){ .at = data, .end = (const uint8_t *)data + size };
}

/* NULL when fewer bytes remain. */
static inline const uint8_t *cursor_take(struct cursor *in, uint64_t size)
{
    if (size > (uint64_t)(in->end - in->at)) {
        in->failed = true;
        in->at = in->end;
        return NULL;
    }
    in->at += size;
    return in->at - size;
}

static inline uint64_t cursor_le(struct cursor *in, size_t size)
{
    const uint8_t *bytes = cursor_take(in, size);
    uint64_t value = 0;
    for (size_t i = 0; bytes && i < size; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

static inline __attribute__((always_inline)) uint64_t cursor_varint(struct cursor *in)
{
    if (__builtin_expect(in->at < in->end && *in->at < 0x80, 1))
        return *in->at++;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    in->failed = true;
    return 0;
}

static inline uint8_t *put_le(uint8_t *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *out++ = (uint8_t)(value >> (8 * i));
    return out;
}

#endif
