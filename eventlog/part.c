#include "part.h"

#include <string.h>
#include <xxhash.h>

enum {
    HEAD_CHECK_AT = 4,
    CHECKED_FROM = 8
};

void part_put_preamble(uint8_t out[FORMAT_PREAMBLE_SIZE])
{
    out = mempcpy(out, FORMAT_MAGIC, FORMAT_MAGIC_SIZE);
    put_le(put_le(out, FORMAT_VERSION, 2), 0xFFFF ^ FORMAT_VERSION, 2);
}

static uint32_t head_check(const uint8_t *frame, size_t head_size)
{
    return (uint32_t)XXH3_64bits(frame + CHECKED_FROM, FORMAT_FRAME_SIZE - CHECKED_FROM + head_size);
}

size_t part_seal(uint8_t *out, enum part_type type, size_t head_size, size_t body_size)
{
    uint8_t *at = put_le(mempcpy(out, FORMAT_SYNC, 4), 0, 4);
    at = put_le(at, type, 1);
    at = put_le(at, head_size, 1);
    at = put_le(at, 0, 2);
    at = put_le(at, body_size, 4);
    put_le(at, XXH3_64bits(out + FORMAT_FRAME_SIZE + head_size, body_size), 8);
    put_le(out + HEAD_CHECK_AT, head_check(out, head_size), 4);
    return FORMAT_FRAME_SIZE + head_size + body_size;
}

bool part_parse(const uint8_t *bytes, size_t available, struct part *part)
{
    struct cursor in = cursor_over(bytes, available);
    const uint8_t *sync = cursor_take(&in, 4);
    uint64_t check = cursor_le(&in, 4);
    part->type = (uint8_t)cursor_le(&in, 1);
    part->head_size = (uint8_t)cursor_le(&in, 1);
    cursor_take(&in, 2);
    part->body_size = (uint32_t)cursor_le(&in, 4);
    part->body_check = cursor_le(&in, 8);
    cursor_take(&in, part->head_size);
    return !in.failed && memcmp(sync, FORMAT_SYNC, 4) == 0 && part->body_size <= FORMAT_MAX_BODY &&
           check == head_check(bytes, part->head_size);
}

bool part_body_is_whole(const struct part *part, const uint8_t *body)
{
    return XXH3_64bits(body, part->body_size) == part->body_check;
}

static uint8_t *put_mark(uint8_t *out, struct mark mark)
{
    return put_le(put_le(out, mark.time_ns, 8), mark.flags, 4);
}

size_t part_put_mark(uint8_t out[PART_MARK_SIZE], struct mark mark)
{
    put_mark(out + FORMAT_FRAME_SIZE, mark);
    return part_seal(out, PART_MARK, PART_MARK_HEAD, 0);
}

struct mark part_get_mark(struct cursor *head)
{
    struct mark mark = { .time_ns = cursor_le(head, 8) };
    mark.flags = (uint32_t)cursor_le(head, 4);
    return mark;
}

void checkpoints_add(struct checkpoints *index, struct mark mark, uint64_t offset)
{
    if (index->seen++ % (UINT64_C(1) << index->thinning) != 0)
        return;
    if (index->count == FORMAT_MAX_INDEX) {
        index->count /= 2;
        index->thinning++;
        for (size_t i = 0; i < index->count; i++)
            index->entries[i] = index->entries[2 * i];
    }
    index->entries[index->count++] = (struct checkpoint){ mark, offset };
}

size_t part_put_end(uint8_t *out, struct mark mark, const struct checkpoints *index)
{
    uint8_t *body = put_mark(out + FORMAT_FRAME_SIZE, mark);
    uint8_t *at = body;
    for (uint32_t i = 0; index && i < index->count; i++)
        at = put_le(put_mark(at, index->entries[i].mark), index->entries[i].offset, 8);
    at = put_le(at, (uint64_t)(at - out) + 4, 4);
    return part_seal(out, PART_END, PART_MARK_HEAD, (size_t)(at - body));
}

size_t part_put_fates(uint8_t *out, const struct mark *fates, size_t count)
{
    _Static_assert(FORMAT_MAX_PROCESSES <= FORMAT_MAX_INDEX, "they fit where an end would");
    for (size_t i = 0; i < count; i++)
        put_mark(out + FORMAT_FRAME_SIZE + i * PART_MARK_HEAD, fates[i]);
    return part_seal(out, PART_FATES, 0, count * PART_MARK_HEAD);
}
