/* Finds the checkpoint from which to read a window. */
#include "native.h"

enum {
    /* Skipping fewer checkpoints saves little, and reading from the start is exact without restated states.
     */
    WORTH_SKIPPING = 8
};

struct choice {
    uint64_t from_ns;
    uint64_t passed;
    struct checkpoint latest;
    struct checkpoint previous;
};

/* False once the checkpoints have passed the window's start. */
static bool consider(struct choice *choice, struct mark mark, uint64_t offset)
{
    if (mark.time_ns > choice->from_ns)
        return false;
    if (mark.flags & MARK_CHECKPOINT) {
        choice->passed++;
        choice->previous = choice->latest;
        choice->latest = (struct checkpoint){ mark, offset };
    }
    return true;
}

static bool parse_at(struct input *input, uint64_t offset, size_t size, struct part *part,
                     struct cursor *bytes)
{
    *bytes = input_peek(input, offset, size);
    bool parsed = part_parse(bytes->at, (size_t)(bytes->end - bytes->at), part);
    cursor_take(bytes, FORMAT_FRAME_SIZE);
    return parsed;
}

/* Leaves `bytes` at the end part's head. */
static bool find_end(struct input *input, struct part *part, struct cursor *bytes)
{
    *bytes = input_peek(input, input->size - 4, 4);
    uint64_t size = cursor_le(bytes, 4);
    return size <= MIN_OF(input->size, PART_END_MAX + FORMAT_MAX_HEAD) &&
           parse_at(input, input->size - size, size, part, bytes) && part->type == PART_END &&
           part_size(part) == size;
}

uint32_t native_end_flags(struct input *input)
{
    struct part part;
    struct cursor head;
    return input->seekable && find_end(input, &part, &head) && part.head_size >= PART_MARK_HEAD
               ? part_get_mark(&head).flags
               : 0;
}

static bool choose_by_index(struct input *input, struct choice *choice)
{
    struct cursor bytes;
    struct part part;
    if (!find_end(input, &part, &bytes))
        return false;
    cursor_take(&bytes, part.head_size);
    if ((size_t)(bytes.end - bytes.at) < part.body_size || !part_body_is_whole(&part, bytes.at))
        return false;
    for (size_t left = part.body_size / PART_INDEX_ENTRY; left > 0; left--) {
        struct mark mark = part_get_mark(&bytes);
        if (!consider(choice, mark, cursor_le(&bytes, 8)))
            break;
    }
    return true;
}

/* For a log with no index: hops from part to part, as far as they are whole. */
static void choose_by_walking(struct input *input, uint64_t offset, struct choice *choice)
{
    struct part part;
    struct cursor head;
    for (; parse_at(input, offset, FORMAT_FRAME_SIZE + FORMAT_MAX_HEAD, &part, &head);
         offset += part_size(&part))
        if (part.type == PART_MARK && !consider(choice, part_get_mark(&head), offset))
            break;
}

enum evlog_entry native_seek(struct source *base, uint64_t from_ns)
{
    struct native *source = (struct native *)base;
    struct choice choice = { .from_ns = from_ns };
    /* Skipping within one file of several would leave a hole after the one before it. */
    if (!base->input.seekable || !native_is_alone(source))
        return EVLOG_AT_START;
    /* The buffers of a crashed run's later file need the blocks that open it. */
    if (!choose_by_index(&base->input, &choice) && source->start_ns == 0)
        choose_by_walking(&base->input, source->first_part, &choice);
    /* The one before the latest: states are restated beside the program's own events, and take a moment. */
    struct checkpoint chosen = choice.previous;
    if (choice.passed < WORTH_SKIPPING || chosen.offset < source->first_part ||
        chosen.offset >= base->input.size)
        return EVLOG_AT_START;
    source->offset = source->entry_offset = chosen.offset;
    source->mid_run = true;
    return chosen.mark.flags & MARK_STATES ? EVLOG_AT_STATES : EVLOG_AT_CHECKPOINT;
}
