/* One event, in its two forms: the evlog_event that readers see, and the bytes in a block. */
#ifndef RECORD_H
#define RECORD_H

#include "cursor.h"
#include "schema.h"

#include <string.h>

enum {
    RECORD_HEAD_WORDS = sizeof(evlog_event) / 8
};

/* Starts an event of `type` with all fields 0. The caller sets time_ns, lane, type and flags. */
static inline void record_begin(evlog_event *event, const struct type *type)
{
    event->kind = (uint8_t)type->info.kind;
    event->words = (uint16_t)(RECORD_HEAD_WORDS + type->info.field_count);
    memset(event->field, 0, type->info.field_count * sizeof(uint64_t));
}

/* The second word of an event of `type` on lane 0, so that a decoder can write it in one store. */
static inline uint64_t record_head_word(const struct type *type, uint16_t index)
{
    return (uint64_t)index << 16 | (uint64_t)(RECORD_HEAD_WORDS + type->info.field_count) << 32 |
           (uint64_t)type->info.kind << 48;
}

#define RECORD_NOT_EVENT_WORD ((uint64_t)EVLOG_NOT_EVENT << 56)

/* Appends text to an event, and returns the field value that refers to it. All of an event's text may total
 * EVT_MAX_TEXT bytes. */
static inline uint64_t record_add_text(evlog_event *event, const void *text, size_t size, bool cut)
{
    if (size == 0)
        return (uint64_t)cut << 63;
    uint64_t offset = evlog_event_size(event);
    event->words = (uint16_t)(event->words + (size + 7) / 8);
    ((uint64_t *)event)[event->words - 1] = 0;
    memcpy((char *)event + offset, text, size);
    return offset | (uint64_t)size << 32 | (uint64_t)cut << 63;
}

/* Turns a stored text's size and cut flag in `*value` into the field's value, taking its bytes from `in`.
 * False when they are lacking, or beyond the `*room` that the event has left. */
static inline bool record_take_text(struct cursor *in, evlog_event *event, uint64_t *value, uint64_t *room)
{
    uint64_t size = *value >> 1;
    const uint8_t *text = cursor_take(in, size <= *room ? size : UINT64_MAX);
    if (!text)
        return false;
    *room -= size;
    *value = record_add_text(event, text, size, *value & 1);
    return true;
}

/* Reads the fields that follow a tag into `event` (EVLOG_MAX_EVENT bytes). Faults are left in the cursor. */
void record_decode(struct cursor *in, const struct type *type, evlog_event *event);

static inline uint8_t *record_put_text(uint8_t *out, const void *text, size_t size, bool cut)
{
    out = evt_put_varint(out, (uint64_t)size << 1 | cut);
    return size ? mempcpy(out, text, size) : out;
}

#endif
