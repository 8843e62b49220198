/* The streams of a native log: their queues of blocks, and decoding. */
#include "native.h"

#include "header.h"
#include "record.h"
#include "table.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PLAIN_SLOTS = 4,
    WIDE_SLOTS = 10 /* enough for messages */
};

bool native_define_type(void *context, uint32_t tag, const struct type_spec *spec)
{
    struct native *source = context;
    int index = reader_add_type(source->base.reader, spec);
    if (index < 0)
        return false;
    const struct type *type = source->base.reader->types[index];
    /* Definitions and gaps take a second look, wherever they stand. */
    bool is_wide = type->info.field_count > PLAIN_SLOTS;
    bool plain = type->info.field_count <= WIDE_SLOTS && (!is_wide || type->stored_count > PLAIN_SLOTS) &&
                 type->info.kind < EVT_KIND_define_symbol;
    for (uint32_t i = 0; i < type->stored_count; i++) {
        enum evt_field_type field = type->info.fields[type->stored_slot[i]].type;
        plain &= type->stored_slot[i] == i && field != EVT_FIELD_int && !EVT_FIELD_IS_TEXT(field);
    }
    source->tags[tag] = (struct tag_plan){ type, record_head_word(type, (uint16_t)index),
                                           plain ? type->stored_count : UINT32_MAX };
    return true;
}

static bool reserve(uint8_t **buffer, size_t *room, size_t size)
{
    if (size < *room)
        return true;
    free(*buffer);
    *buffer = malloc(size + size / 4 + 1);
    *room = *buffer ? size + size / 4 + 1 : 0;
    return *buffer != NULL;
}

static void release_unpacked(struct native_stream *stream)
{
    stream->source->unpacked_bytes -= stream->unpacked_room;
    free(stream->unpacked);
    stream->unpacked = NULL;
    stream->unpacked_room = 0;
}

/* Returns the fault, or NULL. */
static const char *unpack(struct native_stream *stream, const struct pending *block)
{
    struct native *source = stream->source;
    const uint8_t *body = block->bytes;
    size_t size = block->part.body_size;
    if (block->form == PENDING_IN_FILE) {
        uint64_t offset = block->offset + FORMAT_FRAME_SIZE + block->part.head_size;
        if (!reserve(&source->packed, &source->packed_room, size) ||
            input_read_at(&source->base.input, offset, source->packed, size) != size)
            return "a block cannot be read";
        body = source->packed;
    }
    if (!part_body_is_whole(&block->part, body))
        return "a block fails its check";
    size_t unpacked_size = block_unpacked_size(&block->head);
    if (unpacked_size >= stream->unpacked_room) {
        release_unpacked(stream);
        if (source->unpacked_bytes + unpacked_size > FORMAT_MAX_OPEN_BYTES)
            return "the blocks of one moment are past the limit of 2 GiB";
        reserve(&stream->unpacked, &stream->unpacked_room, unpacked_size);
        source->unpacked_bytes += stream->unpacked_room;
    }
    if (!stream->unpacked || (!source->zstd && !(source->zstd = ZSTD_createDCtx())))
        return "out of memory";
    return block_unpack(source->zstd, &block->head, body, size, stream->unpacked)
               ? NULL
               : "a block does not decompress";
}

static bool define(struct native_stream *stream, const evlog_event *event)
{
    if (event->kind == EVT_KIND_define_type) {
        evlog_text cbor = evlog_text_of(event, EVLOG_FIELDS(event, define_type)->cbor);
        struct header_visitor visitor = { .context = stream->source, .on_type = native_define_type };
        return !header_unpack_type((const uint8_t *)cbor.data, cbor.size, &visitor);
    }
    const struct evlog_fields_define_symbol *fields = EVLOG_FIELDS(event, define_symbol);
    struct evlog_symbol symbol = { evlog_text_of(event, fields->name), evlog_text_of(event, fields->owner),
                                   evlog_text_of(event, fields->file), fields->line };
    return symbols_define(&stream->source->base.reader->processes[stream->base.process]->symbols,
                          fields->symbol, &symbol);
}

/* Acts on a record if it is bookkeeping. Returns its end, or its start when it is not to be merged. */
static uint64_t *settle(struct native_stream *stream, evlog_event *event)
{
    if (event->kind == EVT_KIND_gap) {
        event->flags = EVLOG_NOT_EVENT;
        reader_note_gap(&stream->source->base, event);
    }
    if (event->kind != EVT_KIND_define_symbol && event->kind != EVT_KIND_define_type)
        return (uint64_t *)event + event->words;
    stream->data.failed |= !define(stream, event);
    return (uint64_t *)event;
}

/* Decodes any record whose head is in place. */
static __attribute__((noinline)) uint64_t *decode_other(struct native_stream *stream, const struct type *type,
                                                        evlog_event *event)
{
    if (!type) {
        stream->data.failed = true;
        return (uint64_t *)event;
    }
    record_decode(&stream->data, type, event);
    return stream->data.failed ? (uint64_t *)event : settle(stream, event);
}

static uint64_t *decode_table(struct native_stream *stream)
{
    const uint64_t *full = stream->run + STREAM_RUN_SIZE / 8;
    uint64_t *out = stream->run;
    while (out < full && !stream->data.failed && !table_at_end(stream->table)) {
        evlog_event *special = NULL;
        out = table_read(stream->table, out, full, &special);
        stream->data.failed = table_failed(stream->table);
        if (special)
            out = settle(stream, special);
    }
    return out;
}

static inline uint64_t *decode_wide(struct cursor *in, const struct tag_plan *plan, uint64_t *event)
{
    memset(event + RECORD_HEAD_WORDS + PLAIN_SLOTS, 0, (WIDE_SLOTS - PLAIN_SLOTS) * sizeof *event);
    for (uint32_t i = 0, count = plan->plain_count; i < count; i++)
        event[RECORD_HEAD_WORDS + i] = cursor_varint(in);
    return event + (uint16_t)(plan->head >> 32);
}

/* Decodes events into the run until it is full or the block ends. Returns their end. */
static uint64_t *decode_run(struct native_stream *stream)
{
    const struct block_head head = stream->current->head;
    const struct tag_plan *tags = stream->source->tags;
    const uint8_t *low = stream->planes;
    const uint8_t *high = low + head.slots;
    const uint64_t lane = stream->base.lane | (head.role == ROLE_EVENTS ? 0 : RECORD_NOT_EVENT_WORD);
    uint64_t *out = stream->run;
    const uint64_t *full = out + STREAM_RUN_SIZE / 8;
    struct cursor in = stream->data;
    uint64_t ticks = stream->ticks;
    uint32_t slot = stream->slot;

    while (slot < head.slots && out < full) {
        uint32_t delta = low[slot] | (uint32_t)high[slot] << 8;
        slot++;
        if (__builtin_expect(delta >= EVT_SLOT_LONG, 0)) {
            ticks += (uint64_t)(delta - EVT_SLOT_LONG) << EVT_SLOT_BITS;
            continue;
        }
        ticks += delta;
        uint64_t tag = cursor_varint(&in);
        const struct tag_plan *plan = &tags[tag < FORMAT_MAX_TYPES ? tag : 0];
        uint64_t *event = out;
        event[0] = head.base_ns + MIN_OF(ticks_to_ns(ticks, head.rate), head.last_ns - head.base_ns);
        event[1] = plan->head | lane;
        if (__builtin_expect(plan->plain_count <= PLAIN_SLOTS && plan->type, 1)) {
            memset(event + RECORD_HEAD_WORDS, 0, PLAIN_SLOTS * sizeof *event);
            for (uint32_t i = 0, count = plan->plain_count; i < count; i++)
                event[RECORD_HEAD_WORDS + i] = cursor_varint(&in);
            out += (uint16_t)(plan->head >> 32);
        } else if (plan->plain_count <= WIDE_SLOTS && plan->type) {
            out = decode_wide(&in, plan, event);
        } else {
            stream->data = in;
            out = decode_other(stream, plan->type, (evlog_event *)event);
            in = stream->data;
        }
        if (__builtin_expect(in.failed, 0)) {
            out = event;
            break;
        }
    }
    stream->data = in;
    stream->ticks = ticks;
    stream->slot = slot;
    return out;
}

static void report_block(struct native_stream *stream, const struct pending *block, const char *fault)
{
    struct evlog_problem problem = { EVLOG_DAMAGED,       stream->base.process, stream->cap, block->offset,
                                     block->head.base_ns, block->head.last_ns,  0,           "" };
    char lost[32] = "copies of names";
    if (block->part.type == PART_TABLE)
        snprintf(lost, sizeof lost, "%s", stream->role == ROLE_EVENTS ? "events" : "restated states");
    else if (stream->role == ROLE_EVENTS)
        snprintf(lost, sizeof lost, stream->cap == EVT_NO_CAP ? "global events" : "events of cap %u",
                 stream->cap);
    reader_report(&stream->source->base, problem,
                  "damage at offset %" PRIu64 " (%s): %s from %.9f s to %.9f s are lost", block->offset,
                  fault, lost, (double)problem.from_ns / 1e9, (double)problem.to_ns / 1e9);
}

/* Makes the next pending block current. One that cannot be read turns into a gap. */
static void open_block(struct native_stream *stream)
{
    struct pending *block = stream->current = stream->first;
    stream->first = block->next;
    const char *fault =
        block->form == PENDING_GAP || block->form == PENDING_UNPACKED ? NULL : unpack(stream, block);
    if (fault) {
        report_block(stream, block, fault);
        block->form = PENDING_GAP;
    }
    if (block->form == PENDING_GAP)
        return;
    stream->planes = block->form == PENDING_UNPACKED ? block->bytes : stream->unpacked;
    stream->data = cursor_over(stream->planes + 2 * (size_t)block->head.slots, block->head.data_size);
    stream->slot = 0;
    stream->ticks = 0;
    if (block->part.type != PART_TABLE)
        return;
    stream->table =
        table_open(stream->source->base.reader, stream->base.process, &block->head, stream->planes);
    stream->data = cursor_over("", 0);
    if (!stream->table) {
        report_block(stream, block, "a block does not decode");
        block->form = PENDING_GAP;
    }
}

static uint64_t *put_gap(const struct native_stream *stream, const struct pending *gap)
{
    return reader_put_gap(stream->source->base.reader, stream->run, stream->source->gap_type,
                          stream->base.lane, gap->head.base_ns,
                          (struct evlog_fields_gap){ .until_ns = gap->head.last_ns, .events = gap->missing });
}

/* Takes one step through the current block, leaving what it yields in `next` and `end`. */
static void step(struct native_stream *stream)
{
    struct pending *block = stream->current;
    struct stream *base = &stream->base;
    bool is_gap = block->form == PENDING_GAP;
    base->next = (evlog_event *)stream->run;
    base->end = (evlog_event *)(!is_gap ? (stream->table ? decode_table(stream) : decode_run(stream))
                                : stream->role == ROLE_EVENTS ? put_gap(stream, block)
                                                              : stream->run);
    for (; !is_gap && block->skip_events > 0 && base->next < base->end; block->skip_events--)
        base->next = (evlog_event *)evlog_event_after(base->next);
    for (evlog_event *event = base->next; !is_gap && event < base->end && event->time_ns < block->floor_ns;
         event = (evlog_event *)evlog_event_after(event))
        event->time_ns = block->floor_ns;
    bool at_end = stream->table ? table_at_end(stream->table) : stream->slot == block->head.slots;
    if (!is_gap && (stream->data.failed || (at_end && stream->data.at != stream->data.end))) {
        block->head.base_ns =
            MIN_OF(block->head.base_ns + ticks_to_ns(stream->ticks, block->head.rate), block->head.last_ns);
        report_block(stream, block, "a block does not decode");
        block->form = PENDING_GAP;
    } else if (is_gap || at_end) {
        free(block);
        table_close(stream->table);
        stream->current = NULL;
        stream->table = NULL;
    }
}

static bool refill(struct stream *base)
{
    struct native_stream *stream = (struct native_stream *)base;
    while (stream->current || stream->first) {
        if (!stream->run && !(stream->run = malloc(STREAM_RUN_ROOM))) {
            stream->source->base.reader->out_of_memory = true;
            return false;
        }
        if (!stream->current)
            open_block(stream);
        step(stream);
        if (base->next < base->end)
            return true;
    }
    /* Many streams are idle at any time, and need not hold memory meanwhile. */
    free(stream->run);
    stream->run = NULL;
    release_unpacked(stream);
    return false;
}

static bool init_stream(struct native_stream *stream, struct native *source, const struct block_head *head)
{
    uint16_t process = (uint16_t)(source->base.first_process + head->process);
    int lane = reader_add_lane(source->base.reader, process, head->cap);
    *stream =
        (struct native_stream){ .base = { .refill = refill, .lane = (uint16_t)lane, .process = process },
                                .source = source,
                                .id = head->stream,
                                .cap = head->cap,
                                .role = head->role,
                                .last_ns = source->base.horizon_ns };
    return lane >= 0;
}

/* Where the stream of this id is, or belongs. */
static size_t place_of_stream(const struct native *source, uint32_t id)
{
    size_t low = 0;
    for (size_t high = source->stream_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (source->streams[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct native_stream *add_stream(struct native *source, const struct block_head *head, size_t place)
{
    const size_t size = sizeof(struct native_stream *);
    struct native_stream **streams = realloc(source->streams, (source->stream_count + 1) * size);
    if (!streams)
        return NULL;
    source->streams = streams;
    struct native_stream *stream = malloc(sizeof *stream);
    if (!stream || !init_stream(stream, source, head)) {
        free(stream);
        return NULL;
    }
    memmove(streams + place + 1, streams + place, (source->stream_count++ - place) * size);
    streams[place] = stream;
    return stream;
}

struct native_stream *native_stream_for(struct native *source, const struct block_head *head)
{
    if (head->process >= source->base.process_count)
        return NULL;
    size_t place = place_of_stream(source, head->stream);
    bool is_known = place < source->stream_count && source->streams[place]->id == head->stream;
    struct native_stream *stream = is_known ? source->streams[place] : add_stream(source, head, place);
    bool agrees = stream && stream->cap == head->cap && stream->role == head->role &&
                  stream->base.process == source->base.first_process + head->process;
    return agrees ? stream : NULL;
}

static void enqueue(struct native_stream *stream, struct pending *block)
{
    block->next = NULL;
    *(stream->first ? &stream->last->next : &stream->first) = block;
    stream->last = block;
}

static void enqueue_gap(struct native_stream *stream, uint64_t from_ns, uint64_t to_ns, uint64_t missing)
{
    struct pending *gap = malloc(sizeof *gap);
    if (!gap)
        return;
    *gap = (struct pending){ .head = { .base_ns = MIN_OF(from_ns, to_ns), .last_ns = to_ns },
                             .missing = missing,
                             .form = PENDING_GAP };
    enqueue(stream, gap);
}

/* Compares a block with the one before it on its stream. */
static void note_missing(struct native_stream *stream, const struct pending *block)
{
    const struct block_head *head = &block->head;
    struct native *source = stream->source;
    uint64_t from_ns = MAX_OF(stream->last_ns, MIN_OF(source->base.horizon_ns, head->base_ns));
    bool first_met = !stream->seen && source->mid_run;
    /* A file counts losses from its own start, but after a seek there is no telling when they were. */
    if (head->lost > stream->lost && !(first_met && source->base.reader->entry != EVLOG_AT_START)) {
        if (stream->lost_here == 0)
            stream->lost_from_ns = stream->last_ns;
        stream->lost_to_ns = head->base_ns;
        stream->lost_here += head->lost - stream->lost;
        if (stream->role == ROLE_EVENTS)
            source->base.reader->lost_events += head->lost - stream->lost;
        enqueue_gap(stream, from_ns, head->base_ns, head->lost - stream->lost);
    } else if (head->position > stream->position && !first_met) {
        struct pending absent = { .head = { .base_ns = stream->last_ns, .last_ns = head->base_ns },
                                  .part = block->part,
                                  .offset = block->offset };
        report_block(stream, &absent, "blocks before this one are absent");
        enqueue_gap(stream, from_ns, head->base_ns, 0);
    }
}

void native_stream_add(struct native_stream *stream, struct pending *block)
{
    /* An empty block from before the file's start tells where its stream stood. */
    if (block->head.slots == 0 && block->head.last_ns < stream->source->start_ns) {
        stream->lost_earlier = block->head.lost;
        block->head.lost = 0;
    }
    struct block_head head = block->head;
    bool repeats = stream->seen && head.position < stream->position && block->form != PENDING_UNPACKED;
    if (!repeats) {
        note_missing(stream, block);
        stream->seen = true;
        stream->position = head.position + head.slots;
        stream->lost = MAX_OF(stream->lost, head.lost);
        stream->last_ns = head.last_ns;
        stream->source->last_ns = MAX_OF(stream->source->last_ns, head.last_ns);
    }
    /* Definitions are written twice, and either copy may be the whole one. */
    if ((repeats && stream->role != ROLE_DEFINITIONS) || head.slots == 0)
        free(block);
    else
        enqueue(stream, block);
    while (stream->role == ROLE_DEFINITIONS && refill(&stream->base))
        ;
}

void native_add_gap(struct native *source, uint64_t from_ns, uint64_t to_ns)
{
    bool is_first = !source->gaps;
    if (is_first)
        source->gaps = calloc(source->base.process_count, sizeof *source->gaps);
    for (uint16_t i = 0; source->gaps && i < source->base.process_count; i++) {
        if (is_first &&
            !init_stream(&source->gaps[i], source, &(struct block_head){ .process = i, .cap = EVT_NO_CAP }))
            source->gaps[i].source = NULL;
        if (source->gaps[i].source)
            enqueue_gap(&source->gaps[i], from_ns, to_ns, 0);
    }
}

void native_report_losses(struct native *source)
{
    for (size_t i = 0; i < source->stream_count; i++) {
        const struct native_stream *stream = source->streams[i];
        if (stream->lost_here == 0 || stream->role != ROLE_EVENTS)
            continue;
        struct evlog_problem problem = { EVLOG_LOST,           stream->base.process, stream->cap,       0,
                                         stream->lost_from_ns, stream->lost_to_ns,   stream->lost_here, "" };
        char cap[16] = "no cap";
        if (stream->cap != EVT_NO_CAP)
            snprintf(cap, sizeof cap, "cap %u", stream->cap);
        reader_report(&source->base, problem,
                      "the tracer lost %" PRIu64 " events of %s between %.6f s and %.6f s", problem.events,
                      cap, (double)problem.from_ns / 1e9, (double)problem.to_ns / 1e9);
    }
}

static void release_stream(struct native_stream *stream)
{
    while (stream->first) {
        struct pending *block = stream->first;
        stream->first = block->next;
        free(block);
    }
    free(stream->current);
    table_close(stream->table);
    free(stream->unpacked);
    free(stream->run);
}

void native_release_streams(struct native *source)
{
    for (size_t i = 0; i < source->stream_count; i++) {
        release_stream(source->streams[i]);
        free(source->streams[i]);
    }
    for (size_t i = 0; source->gaps && i < source->base.process_count; i++)
        release_stream(&source->gaps[i]);
    free(source->streams);
    free(source->gaps);
}
