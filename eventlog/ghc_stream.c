/* Decodes one capability's extents, and sorts the few events that GHC writes out of order. */
#include "ghc.h"

#include "record.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    WINDOW_ROOM = 2 * GHC_MAX_EVENT,
    /* An event may overtake at least this many others. */
    GROUP = 32,
    RUN_LIMIT = (STREAM_RUN_SIZE + EVLOG_MAX_EVENT) / 8,
    /* Past the limit: one group of plain events, one event of any size, and as much again to sort with. */
    RUN_ROOM = 8 * RUN_LIMIT + (GROUP + 1) * STREAM_COPY_SIZE + 2 * EVLOG_MAX_EVENT
};

static uint64_t take_stack(struct cursor *in, evlog_event *event)
{
    uint32_t stack[UINT8_MAX];
    size_t depth = cursor_le(in, 1);
    size_t count = 0;
    for (const uint8_t *centre = NULL; count < depth && (centre = cursor_take(in, 4));)
        stack[count++] = (uint32_t)ghc_be(centre, 4);
    return record_add_text(event, stack, count * 4, count < depth);
}

/* A field that the payload lacks is 0. */
static uint64_t take_field(struct cursor *in, const struct ghc_field *field, evlog_event *event)
{
    const char *text = (const char *)in->at;
    size_t left = (size_t)(in->end - in->at);
    if (field->wire == WIRE_STACK)
        return take_stack(in, event);
    if (field->wire == WIRE_CSTR) {
        size_t size = strnlen(text, left);
        cursor_take(in, size + 1);
        return record_add_text(event, text, size, false);
    }
    if (field->wire == WIRE_TEXT) {
        size_t size = left - MIN_OF(left, ghc_wire_size(field[1].wire));
        cursor_take(in, size);
        return record_add_text(event, text, size, false);
    }
    size_t size = ghc_wire_size(field->wire);
    const uint8_t *bytes = cursor_take(in, size);
    if (!bytes || size == 0)
        return 0;
    if (field->wire == WIRE_LOG2)
        return UINT64_C(1) << (*bytes % 64);
    /* Every field has the event's head before it, so the load stays inside the event. */
    return ghc_be(bytes + size - 8, 8) & (UINT64_MAX >> (64 - 8 * size));
}

/* The third number of a stop is a thread only for a black hole; otherwise it is kept as `info`. */
static __attribute__((noinline)) void translate_odd_stop(struct ghc_stream *stream,
                                                         const struct ghc_header *header, evlog_event *event)
{
    static const struct field_spec fields[] = { { "thread", EVT_FIELD_thread },
                                                { "reason", EVT_FIELD_reason },
                                                { "info", EVT_FIELD_count } };
    static const struct type_spec spec = { "thread_stop", EVT_CLASS_SCHED, COUNT_OF(fields), fields, NULL };
    struct evlog_fields_thread_stop *stop = (struct evlog_fields_thread_stop *)event->field;
    struct ghc *source = stream->source;
    stop->reason = ghc_reason(stop->reason, header->shifted_stops);
    if (stop->holder == 0 || stop->reason == EVT_STOP_BLACK_HOLE ||
        evlog_event_size(event) != sizeof *event + sizeof *stop)
        return;
    if (source->stop_with_info <= 0 &&
        (source->stop_with_info = reader_add_type(source->base.reader, &spec)) < 0)
        return;
    event->type = (uint16_t)source->stop_with_info;
    ((uint64_t *)event)[event->words++] = stop->holder;
    stop->holder = 0;
}

static void decode_any(struct ghc_stream *stream, const struct ghc_header *header, size_t size,
                       evlog_event *event)
{
    evlog_reader *reader = stream->source->base.reader;
    uint16_t id = (uint16_t)ghc_be(stream->at, 2);
    const struct ghc_plan *plan = &header->plans[id];
    size_t head_size = GHC_EVENT_HEAD + (plan->size == GHC_VARIABLE ? 2 : 0);
    struct cursor in = cursor_over(stream->at + head_size, size - head_size);
    bool is_short = plan->layout && size - head_size < plan->least_size;
    int opaque = is_short ? ghc_opaque_type(reader, id) : -1;
    *event = (evlog_event){ .time_ns = ghc_be(stream->at + 2, 8) & INT64_MAX,
                            .lane = stream->base.lane,
                            .type = opaque >= 0 ? (uint16_t)opaque : plan->type };
    const struct type *type = reader->types[event->type];
    record_begin(event, type);

    uint32_t stored = 0;
    for (; plan->layout && opaque < 0 && plan->layout->fields[stored].wire != WIRE_END; stored++)
        event->field[type->stored_slot[stored]] = take_field(&in, &plan->layout->fields[stored], event);
    if (stored < type->stored_count)
        event->field[type->stored_slot[stored]] =
            record_add_text(event, in.at, (size_t)(in.end - in.at), false);
    if (event->kind == EVT_KIND_thread_stop)
        translate_odd_stop(stream, header, event);
}

/* Makes the window hold the whole next event, if there is one. Returns its size, or 0 at the stream's end. */
static size_t load_event(struct ghc_stream *stream)
{
    struct source *source = &stream->source->base;
    for (; stream->extent_at < stream->extent_count; stream->extent_at++, stream->at = stream->end) {
        const struct ghc_extent *extent = &stream->extents[stream->extent_at];
        size_t left = (size_t)(stream->end - stream->at);
        size_t size = ghc_event_size(extent->header, stream->at, left);
        if (size > left) {
            uint64_t offset = MAX_OF(stream->end_offset, extent->offset);
            memmove(stream->window, stream->at, left);
            size_t got = input_read_at(&source->input, offset, stream->window + left,
                                       MIN_OF(extent->end - offset, WINDOW_ROOM - left));
            source->done_bytes += got;
            left += got;
            stream->at = stream->window;
            stream->end = stream->window + left;
            stream->end_offset = offset + got;
            size = ghc_event_size(extent->header, stream->at, left);
        }
        if (size > 0 && size <= left && ghc_be(stream->at, 2) != GHC_BLOCK_MARKER)
            return size;
        stream->has_gap |= left > 0;
        if (left > 0)
            reader_report(source,
                          (struct evlog_problem){ EVLOG_DAMAGED, stream->base.process, stream->cap,
                                                  stream->end_offset - left, stream->last_ns, stream->last_ns,
                                                  0, "" },
                          "damage at offset %" PRIu64 ": the rest of a block, after %.9f s, does not decode",
                          stream->end_offset - left, (double)stream->last_ns / 1e9);
    }
    return 0;
}

/* Decodes up to `count` events that are plain and inside the window. Returns how many remain. */
static inline int decode_plain(struct ghc_stream *stream, int count, uint64_t **run_end, bool *disordered)
{
    const struct ghc_header *header = stream->extents[stream->extent_at].header;
    const uint8_t *at = stream->at;
    const uint8_t *end = stream->end;
    const uint64_t lane = stream->base.lane;
    const uint32_t id_limit = header->id_limit;
    uint64_t *out = *run_end;
    uint64_t last_ns = stream->last_ns;
    bool stepped_back = false;
    for (; count > 0 && end - at >= GHC_EVENT_HEAD; count--) {
        uint64_t id = ghc_be(at, 2);
        if (id >= id_limit)
            break;
        const struct ghc_plan *plan = &header->plans[id];
        if (plan->plain_size == 0 || plan->plain_size > end - at)
            break;
        uint64_t time_ns = ghc_be(at + 2, 8) & INT64_MAX;
        stepped_back |= time_ns < last_ns;
        last_ns = time_ns;
        out[0] = time_ns;
        out[1] = plan->head | lane;
        for (int slot = 0; slot < GHC_PLAIN_SLOTS; slot++)
            out[RECORD_HEAD_WORDS + slot] = ghc_be(at + plan->offsets[slot], 8) & plan->masks[slot];
        at += plan->plain_size;
        size_t words = (uint16_t)(plan->head >> 32);
        if (id == 2) {
            struct evlog_fields_thread_stop *stop =
                (struct evlog_fields_thread_stop *)(out + RECORD_HEAD_WORDS);
            if (stop->reason < GHC_STOP_CODES && header->reasons[stop->reason] && !stop->holder) {
                stop->reason = header->reasons[stop->reason];
            } else {
                translate_odd_stop(stream, header, (evlog_event *)out);
                words = ((evlog_event *)out)->words;
            }
        }
        out += words;
    }
    stream->at = at;
    stream->last_ns = last_ns;
    *run_end = out;
    *disordered |= stepped_back;
    return count;
}

static uint64_t *put_gap(struct ghc_stream *stream, uint64_t *out, uint64_t next_ns)
{
    evlog_reader *reader = stream->source->base.reader;
    int type = reader_add_type(reader, &schema_builtin[EVT_KIND_gap]);
    stream->has_gap = false;
    if (type < 0)
        return out;
    return reader_put_gap(reader, out, (uint16_t)type, stream->base.lane, stream->last_ns,
                          (struct evlog_fields_gap){ .until_ns = MAX_OF(next_ns, stream->last_ns) });
}

/* Decodes a group of events at `out`, and returns their end: `out` itself at the stream's end. */
static uint64_t *decode_group(struct ghc_stream *stream, uint64_t *out, bool *disordered)
{
    for (int left = GROUP; stream->extent_at < stream->extent_count && out < stream->run + RUN_LIMIT;) {
        left = decode_plain(stream, left, &out, disordered);
        size_t size = left > 0 ? load_event(stream) : 0;
        if (stream->has_gap)
            out = put_gap(stream, out, size ? ghc_be(stream->at + 2, 8) & INT64_MAX : 0);
        if (size == 0)
            break;
        evlog_event *event = (evlog_event *)out;
        decode_any(stream, stream->extents[stream->extent_at].header, size, event);
        *disordered |= event->time_ns < stream->last_ns;
        stream->last_ns = event->time_ns;
        stream->at += size;
        out += event->words;
        left--;
    }
    return out;
}

static uint64_t *after(uint64_t *event)
{
    return event + ((evlog_event *)event)->words;
}

/* A stable insertion sort of the events from `tail` on, which reaches back to the run's start if need be.
 * Returns the start of the last GROUP events. */
static uint64_t *sort_tail(struct ghc_stream *stream, uint64_t *tail, uint64_t *end)
{
    uint64_t latest_ns = 0;
    size_t count = 0;
    for (uint64_t *event = tail; event < end; count++) {
        uint64_t *next = after(event);
        if (event[0] < latest_ns) {
            if (event[0] < tail[0]) {
                for (uint64_t *earlier = stream->run; earlier < tail; earlier = after(earlier))
                    count++;
                tail = stream->run;
            }
            uint64_t *place = tail;
            while (place[0] <= event[0])
                place = after(place);
            size_t size = (size_t)(next - event) * 8;
            memcpy(end, event, size);
            memmove(place + size / 8, place, (size_t)(event - place) * 8);
            memcpy(place, end, size);
        } else {
            latest_ns = event[0];
        }
        event = next;
    }
    stream->last_ns = latest_ns;
    for (; count > GROUP; count--)
        tail = after(tail);
    return tail;
}

static bool another_goes_on(const struct ghc_stream *stream)
{
    for (size_t key = 0; key < stream->source->stream_limit; key++) {
        const struct ghc_stream *other = stream->source->streams[key];
        if (other && other != stream && other->base.queued && other->last_ns > stream->last_ns)
            return true;
    }
    return false;
}

bool ghc_refill(struct stream *base)
{
    struct ghc_stream *stream = (struct ghc_stream *)base;
    if (stream->primed) {
        stream->primed = false;
        return true;
    }
    if (!stream->run) {
        stream->unsorted_end = stream->run = malloc(RUN_ROOM + GROUP * sizeof(uint64_t));
        base->end = (evlog_event *)stream->run;
        stream->at = stream->end = stream->window = malloc(WINDOW_ROOM);
    }
    if (!stream->run || !stream->window) {
        stream->source->base.reader->out_of_memory = true;
        return false;
    }
    size_t carried = (size_t)(stream->unsorted_end - (uint64_t *)base->end);
    memmove(stream->run, base->end, carried * 8);
    uint64_t *tail = stream->run;
    uint64_t *end = tail + carried;
    while (tail < stream->run + STREAM_RUN_SIZE / 8) {
        bool disordered = false;
        uint64_t *group = end;
        end = decode_group(stream, group, &disordered);
        tail = end > group && disordered ? sort_tail(stream, tail, end) : group;
        if (end == group)
            break;
    }
    /* Otherwise its last run or pause would seem to last to the end of the log. */
    if (tail == stream->run && stream->is_cut && another_goes_on(stream)) {
        stream->is_cut = false;
        tail = end = put_gap(stream, tail, 0);
    }
    base->next = (evlog_event *)stream->run;
    base->end = (evlog_event *)tail;
    stream->unsorted_end = end;
    struct process *process = stream->source->base.reader->processes[base->process];
    process->end_ns = MAX_OF(process->end_ns, stream->last_ns);
    return tail > stream->run;
}
