#include "ghc.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* A log without a wall clock whose first event is later than this began in a forked or restarted runtime.
     */
    LATE_START_NS = 1000000000
};

struct walk {
    uint64_t offset;
    uint64_t block_end;
    uint16_t cap;
    bool ended; /* the end marker was the last thing met */
};

static bool is_header(struct cursor bytes, size_t skipped)
{
    cursor_take(&bytes, skipped);
    const uint8_t *tag = cursor_take(&bytes, 4);
    return tag && memcmp(tag, "hdrb", 4) == 0;
}

static bool is_marker(struct cursor bytes)
{
    const uint8_t *marker = cursor_take(&bytes, GHC_MARKER_SIZE);
    return marker && ghc_be(marker, 2) == GHC_BLOCK_MARKER;
}

/* A restarted runtime may write a stray block marker before its header. */
bool ghc_recognise(struct cursor start)
{
    return is_header(start, 0) || (is_marker(start) && is_header(start, GHC_MARKER_SIZE));
}

static bool add_extent(struct ghc *source, uint16_t cap, uint64_t offset, uint64_t end)
{
    uint16_t key = (uint16_t)(cap + 1);
    struct ghc_stream *stream = source->streams[key];
    if (!stream) {
        int lane = reader_add_lane(source->base.reader, source->base.first_process, cap);
        if (lane < 0 || !(stream = calloc(1, sizeof *stream)))
            return false;
        stream->base = (struct stream){ .refill = ghc_refill,
                                        .lane = (uint16_t)lane,
                                        .process = source->base.first_process };
        stream->source = source;
        stream->cap = cap;
        source->streams[key] = stream;
        source->stream_limit = MAX_OF(source->stream_limit, (size_t)key + 1);
    }
    size_t count = stream->extent_count;
    if (count > 0 && stream->extents[count - 1].end == offset) {
        stream->extents[count - 1].end = end;
        return true;
    }
    if ((count & (count - 1)) == 0) {
        struct ghc_extent *extents = realloc(stream->extents, MAX_OF(2 * count, 1) * sizeof *extents);
        if (!extents)
            return false;
        stream->extents = extents;
    }
    stream->extents[stream->extent_count++] = (struct ghc_extent){ offset, end, source->header };
    return true;
}

static void report(struct ghc *source, enum evlog_problem_kind kind, uint64_t offset, const char *what,
                   const char *detail)
{
    reader_report(&source->base, (struct evlog_problem){ kind, .cap = EVT_NO_CAP, .offset = offset },
                  "%s at offset %" PRIu64 ": %s", what, offset, detail);
}

/* A block that leads straight to the next is taken whole. Any other is walked, since it may hold the end
 * marker, be cut short, or run into a new header. */
static bool enter_block(struct ghc *source, struct walk *walk, const uint8_t *marker)
{
    uint64_t size = ghc_be(marker + GHC_EVENT_HEAD, 4);
    walk->cap = (uint16_t)ghc_be(marker + GHC_MARKER_SIZE - 2, 2);
    walk->block_end = walk->offset + MAX_OF(size, GHC_MARKER_SIZE);
    if (walk->cap >= FORMAT_MAX_CAPS && walk->cap != EVT_NO_CAP) {
        report(source, EVLOG_DAMAGED, walk->offset, "damage",
               "a block's capability is above the limit of 16383");
        walk->offset = walk->block_end;
        return true;
    }
    walk->offset += GHC_MARKER_SIZE;
    uint8_t next[GHC_MARKER_SIZE];
    size_t got = input_read_at(&source->base.input, walk->block_end, next, sizeof next);
    bool leads_on = is_marker(cursor_over(next, got)) || (got == 2 && ghc_be(next, 2) == GHC_END);
    if (!leads_on || walk->offset == walk->block_end)
        return true;
    uint64_t offset = walk->offset;
    walk->offset = walk->block_end;
    return add_extent(source, walk->cap, offset, walk->block_end);
}

/* False when the walk cannot go on. */
static bool walk_one(struct ghc *source, struct walk *walk)
{
    struct input *input = &source->base.input;
    struct cursor bytes = input_peek(input, walk->offset, GHC_MARKER_SIZE + 4);
    if (ghc_recognise(bytes)) {
        if (!walk->ended)
            report(source, EVLOG_TRUNCATED, walk->offset, "the log restarts",
                   "the part before has no end marker");
        *walk = (struct walk){ .offset = walk->offset + (is_marker(bytes) ? GHC_MARKER_SIZE : 0) };
        const char *fault = ghc_read_header(source, &walk->offset);
        if (fault)
            report(source, EVLOG_DAMAGED, walk->offset, "a further header", fault);
        return !fault;
    }
    if (is_marker(bytes))
        return enter_block(source, walk, bytes.at);
    if (bytes.end - bytes.at >= 2 && ghc_be(bytes.at, 2) == GHC_END) {
        *walk = (struct walk){ .offset = walk->offset + 2, .ended = true };
        return true;
    }

    size_t size = ghc_event_size(source->header, bytes.at, (size_t)(bytes.end - bytes.at));
    bytes = input_peek(input, walk->offset, MAX_OF(size, 2));
    size = ghc_event_size(source->header, bytes.at, (size_t)(bytes.end - bytes.at));
    bool in_block = walk->offset < walk->block_end;
    if (size == 0) {
        report(source, EVLOG_DAMAGED, walk->offset, "damage",
               in_block ? "an undeclared event id; the rest of its block is lost"
                        : "an undeclared event id; the rest is lost");
        walk->offset = walk->block_end;
        walk->ended = !in_block || walk->block_end == input->size;
        return in_block;
    }
    walk->ended = false;
    if (size > (size_t)(bytes.end - bytes.at))
        return false;
    walk->offset += size;
    return add_extent(source, in_block ? walk->cap : EVT_NO_CAP, walk->offset - size, walk->offset);
}

/* What our own header would say stands among the first events. */
static void describe_process(struct ghc *source)
{
    struct evlog_process *info = &source->base.reader->processes[source->base.first_process]->info;
    uint64_t first_ns = UINT64_MAX;
    for (size_t key = 0; key < source->stream_limit; key++) {
        struct ghc_stream *stream = source->streams[key];
        if (!stream || !(stream->primed = ghc_refill(&stream->base)))
            continue;
        first_ns = MIN_OF(first_ns, stream->base.next->time_ns);
        for (const evlog_event *event = stream->base.next; event < stream->base.end;
             event = evlog_event_after(event))
            reader_take_fact(info, event);
    }
    if (!info->wall_ns && first_ns > LATE_START_NS && first_ns != UINT64_MAX)
        info->start_ns = first_ns;
}

static bool advance(struct source *base)
{
    struct ghc *source = (struct ghc *)base;
    for (size_t key = 0; key < source->stream_limit; key++)
        if (source->streams[key])
            merge_wake(base->reader, &source->streams[key]->base);
    base->horizon_ns = UINT64_MAX;
    return true;
}

static void release(struct source *base)
{
    struct ghc *source = (struct ghc *)base;
    for (size_t key = 0; key < source->stream_limit; key++) {
        if (!source->streams[key])
            continue;
        free(source->streams[key]->extents);
        free(source->streams[key]->window);
        free(source->streams[key]->run);
        free(source->streams[key]);
    }
    free(source->streams);
    while (source->header) {
        struct ghc_header *header = source->header;
        source->header = header->previous;
        free(header);
    }
}

bool ghc_open(evlog_reader *reader, struct input *input, char error[EVLOG_ERROR_SIZE])
{
    struct ghc *source = reader_add_source(reader, sizeof *source, input, release);
    if (!source || !(source->streams = calloc(FORMAT_MAX_CAPS + 1, sizeof(struct ghc_stream *))))
        return false;
    input = &source->base.input;
    source->base.advance = advance;
    source->base.process_count = 1;
    struct evlog_process info = { .path = input->path,
                                  .format = "ghc",
                                  .origin = "ghc",
                                  .program = "",
                                  .clock = "monotonic",
                                  .buffers = "anonymous" };
    if (reader_add_process(reader, &info) < 0)
        return reader_refuse(error, input->path, "there are more than %d processes", FORMAT_MAX_PROCESSES);

    struct walk walk = { .offset = is_marker(input_peek(input, 0, GHC_MARKER_SIZE)) ? GHC_MARKER_SIZE : 0 };
    const char *fault = ghc_read_header(source, &walk.offset);
    if (fault)
        return reader_refuse(error, input->path, "its GHC eventlog header %s", fault);
    while (walk.offset < input->size && walk_one(source, &walk))
        ;
    if (!walk.ended)
        report(source, EVLOG_TRUNCATED, MIN_OF(walk.offset, input->size),
               "the log stops without an end marker",
               "it is truncated, or the program is still running or was killed and its buffers were lost");
    for (size_t key = 1; key < source->stream_limit; key++)
        if (source->streams[key])
            source->streams[key]->is_cut = !walk.ended;
    describe_process(source);
    return true;
}
