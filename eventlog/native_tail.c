/* Reads LOG.buf, where a program that died left the events that had not reached its log. */
#include "native.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct place {
    uint64_t offset;
    uint64_t position;
    uint32_t stream;
    bool defines;
};

/* Definitions first, since other chunks may use them; then each stream in its own order. */
static int compare_places(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    if (a->defines != b->defines)
        return a->defines ? -1 : 1;
    if (a->stream != b->stream)
        return a->stream < b->stream ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/* Chunks count losses from the start of the run, and blocks from the start of their file. */
static uint64_t lost_in_file(const struct native_stream *stream, uint64_t lost_in_run)
{
    return lost_in_run - MIN_OF(lost_in_run, stream->lost_earlier);
}

/* A writer that was dropping events when the program died. */
static bool queue_last_losses(struct native_stream *stream, struct block_head head, uint64_t lost,
                              uint64_t alive_ns)
{
    if (lost <= stream->lost)
        return true;
    struct pending *block = malloc(sizeof *block);
    if (!block)
        return false;
    head.position += head.slots;
    head.slots = head.data_size = 0;
    head.lost = lost;
    head.base_ns = head.last_ns = MAX_OF(stream->last_ns, alive_ns);
    *block = (struct pending){ .head = head, .form = PENDING_UNPACKED };
    native_stream_add(stream, block);
    return true;
}

static bool queue_chunk(struct native *source, struct evt_chunk *chunk, const struct calibration *clock,
                        uint64_t offset, bool is_last)
{
    struct block_head head = { .cap = chunk->cap,
                               .stream = (uint16_t)chunk->stream,
                               .role = (uint8_t)chunk->role,
                               .slots = (uint32_t)(chunk->cursor >> 32),
                               .data_size = (uint32_t)chunk->cursor,
                               .position = chunk->position,
                               .rate = clock->rate };
    bool fits = head.slots <= EVT_CHUNK_SLOTS && head.data_size <= EVT_CHUNK_DATA &&
                chunk->role < ROLE_LIMIT && chunk->stream < FORMAT_MAX_STREAMS &&
                (head.cap < FORMAT_MAX_CAPS || head.cap == EVT_NO_CAP);
    struct native_stream *stream = fits ? native_stream_for(source, &head) : NULL;
    struct pending *block = stream ? malloc(sizeof *block + block_unpacked_size(&head)) : NULL;
    if (!block)
        return false;
    if (stream->position > head.position + head.slots) {
        free(block);
        return true;
    }

    head.lost = lost_in_file(stream, chunk->dropped_before + chunk->unwritten);
    /* Events have no index in the data, so those that the log has are decoded again, and take no time. */
    uint64_t done = stream->position - MIN_OF(stream->position, head.position);
    /* What the flusher was done with may also have been lost, or lie before where reading began. */
    if (chunk->unwritten > 0 || (source->mid_run && !stream->seen))
        done = MAX_OF(done, MIN_OF(chunk->drained, head.slots));
    struct slot_sum skipped = block_split_slots(chunk->slots, done, block->bytes);
    for (size_t i = 0; i < done; i++)
        chunk->slots[i] &= EVT_SLOT_LONG;
    struct slot_sum rest = block_split_slots(chunk->slots, head.slots, block->bytes);
    memcpy(block->bytes + 2 * (size_t)head.slots, chunk->data, head.data_size);

    /* A recalibration, or a writer that was preempted inside an event, may place some too early. */
    uint64_t floor_ns = MIN_OF(MAX_OF(stream->last_ns, source->base.horizon_ns), INT64_MAX);
    head.base_ns = calibration_ns(clock, chunk->base_tick + skipped.ticks) & INT64_MAX;
    head.last_ns = MIN_OF(head.base_ns + (ticks_to_ns(rest.ticks, head.rate) & INT64_MAX), INT64_MAX);
    head.last_ns = MAX_OF(head.last_ns, floor_ns);
    *block = (struct pending){ .head = head,
                               .offset = offset,
                               .floor_ns = floor_ns,
                               .skip_events = skipped.events,
                               .form = PENDING_UNPACKED };
    native_stream_add(stream, block);
    return !is_last ||
           queue_last_losses(stream, head, lost_in_file(stream, chunk->dropped + chunk->unwritten),
                             stream->source->last_ns);
}

static bool queue_chunks(struct native *source, struct input *file, const struct calibration *clock)
{
    if (file->size < BUFFER_HEADER_SIZE)
        return false;
    size_t count = (file->size - BUFFER_HEADER_SIZE) / EVT_CHUNK_SIZE;
    struct place *places = count <= 2 * (size_t)FORMAT_MAX_STREAMS ? calloc(count + 1, sizeof *places) : NULL;
    struct evt_chunk *chunk = malloc(sizeof *chunk);
    bool whole = places && chunk && BUFFER_HEADER_SIZE + count * EVT_CHUNK_SIZE == file->size;
    size_t used = 0;
    for (size_t i = 0; places && chunk && i < count; i++) {
        uint64_t offset = BUFFER_HEADER_SIZE + i * EVT_CHUNK_SIZE;
        size_t head_size = offsetof(struct evt_chunk, slots);
        if (input_read_at(file, offset, chunk, head_size) == head_size && chunk->cursor != 0)
            places[used++] =
                (struct place){ offset, chunk->position, chunk->stream, chunk->role == ROLE_DEFINITIONS };
    }
    if (used > 0)
        qsort(places, used, sizeof *places, compare_places);
    for (size_t i = 0; i < used; i++)
        whole &= input_read_at(file, places[i].offset, chunk, sizeof *chunk) == sizeof *chunk &&
                 queue_chunk(source, chunk, clock, places[i].offset,
                             i + 1 == used || places[i + 1].stream != places[i].stream);
    free(chunk);
    free(places);
    return whole;
}

enum tail native_read_tail(struct native *source)
{
    char log[PATH_MAX];
    char path[PATH_MAX + sizeof FORMAT_BUFFER_SUFFIX];
    if (!source->base.input.seekable || !realpath(source->base.input.path, log))
        return TAIL_NONE;
    snprintf(path, sizeof path, "%s" FORMAT_BUFFER_SUFFIX, log);
    struct input file;
    struct buffer_header header;
    enum tail tail = TAIL_NONE;
    if (input_open(&file, path) && input_read_at(&file, 0, &header, sizeof header) == sizeof header &&
        memcmp(header.magic, FORMAT_BUFFER_MAGIC, FORMAT_MAGIC_SIZE) == 0 &&
        header.version == FORMAT_VERSION &&
        memcmp(header.run_id, source->base.run_id, FORMAT_RUN_ID_SIZE) == 0) {
        bool whole = queue_chunks(source, &file, &header.calibrations[header.current % 2]);
        tail = whole && !header.partial ? TAIL_WHOLE : TAIL_PARTIAL;
        source->last_ns = MAX_OF(source->last_ns, header.alive_ns & INT64_MAX);
    }
    input_close(&file);
    return tail;
}
