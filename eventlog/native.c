#include "native.h"

#include "header.h"
#include "native_family.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A pipe that brings this much without a mark is merged as it stands. */
    MAX_QUEUED_BYTES = 256 << 20,
    /* With a damaged preamble or first header, a header is looked for this far in. */
    HEADER_SEARCH = 2 * FORMAT_MAX_BODY,
    FOREIGN_SEARCH = FORMAT_PREAMBLE_SIZE
};

enum found {
    FOUND_PART,
    FOUND_GARBAGE,
    FOUND_END
};

/* Looks at the current offset. For a part, `bytes` covers its head, and from a pipe its body too. */
static enum found peek_part(struct native *source, struct part *part, struct cursor *bytes)
{
    struct input *input = &source->base.input;
    *bytes = input_peek(input, source->offset, FORMAT_FRAME_SIZE);
    if (bytes->end - bytes->at < FORMAT_FRAME_SIZE)
        return FOUND_END;
    if (memcmp(bytes->at, FORMAT_SYNC, 4) != 0)
        return FOUND_GARBAGE;
    part_parse(bytes->at, FORMAT_FRAME_SIZE, part);
    size_t framed = (size_t)FORMAT_FRAME_SIZE + part->head_size;
    *bytes = input_peek(input, source->offset, framed);
    if ((size_t)(bytes->end - bytes->at) < framed)
        return FOUND_END;
    if (!part_parse(bytes->at, framed, part))
        return FOUND_GARBAGE;
    if (input->seekable && part_holds_records(part)) {
        if (source->offset + part_size(part) > input->size)
            return FOUND_END;
    } else {
        *bytes = input_peek(input, source->offset, part_size(part));
        if ((size_t)(bytes->end - bytes->at) < part_size(part))
            return FOUND_END;
    }
    *bytes = cursor_over(bytes->at + FORMAT_FRAME_SIZE, part->head_size);
    return FOUND_PART;
}

/* Moves to the next byte that could start a part. */
static void skip_garbage(struct native *source)
{
    struct cursor bytes = input_peek(&source->base.input, ++source->offset, 1);
    const uint8_t *sync = memchr(bytes.at, (uint8_t)FORMAT_SYNC[0], (size_t)(bytes.end - bytes.at));
    source->offset += (uint64_t)((sync ? sync : bytes.end) - bytes.at);
}

static void note_damage(struct native *source, uint64_t offset)
{
    if (!source->in_damage)
        source->damage = (struct evlog_problem){ EVLOG_DAMAGED, .cap = EVT_NO_CAP, .offset = offset,
                                                 .from_ns = source->base.horizon_ns };
    source->in_damage = true;
    source->damage_end = source->offset;
    source->marks_since_damage = 0;
}

/* What the skipped bytes held is unknown, but it lay between the marks around them. */
static void close_damage(struct native *source, uint64_t to_ns)
{
    if (!source->in_damage)
        return;
    source->in_damage = false;
    struct evlog_problem damage = source->damage;
    damage.to_ns = MAX_OF(to_ns, source->last_ns);
    reader_report(&source->base, damage,
                  "damage at offset %" PRIu64 " to %" PRIu64 ": events from %.9f s to %.9f s may be missing",
                  damage.offset, source->damage_end, (double)damage.from_ns / 1e9,
                  (double)damage.to_ns / 1e9);
    native_add_gap(source, damage.from_ns, damage.to_ns);
}

static bool take_block(struct native *source, const struct part *part, struct cursor head, uint64_t offset)
{
    const uint8_t *body = head.end;
    struct block_head block_head;
    struct native_stream *stream =
        block_parse_head(&head, &block_head) ? native_stream_for(source, &block_head) : NULL;
    if (!stream)
        return false;
    /* A table restates for a reader that starts at its checkpoint. Any other knows it all. */
    if (part->type == PART_TABLE && block_head.role == ROLE_RESTATED && !source->at_entry)
        return true;
    size_t kept = source->base.input.seekable ? 0 : part->body_size;
    struct pending *block = malloc(sizeof *block + kept);
    if (!block)
        return false;
    *block = (struct pending){ .head = block_head,
                               .part = *part,
                               .offset = offset,
                               .form = source->base.input.seekable ? PENDING_IN_FILE : PENDING_PACKED };
    memcpy(block->bytes, body, kept);
    source->queued_bytes += sizeof *block + kept;
    native_stream_add(stream, block);
    return true;
}

static void wake_streams(struct native *source, uint64_t horizon_ns)
{
    evlog_reader *reader = source->base.reader;
    close_damage(source, horizon_ns == UINT64_MAX ? 0 : horizon_ns);
    for (size_t i = 0; source->gaps && i < source->base.process_count; i++)
        merge_wake(reader, &source->gaps[i].base);
    /* What a checkpoint restates comes before the events that share its time. */
    for (int role = ROLE_RESTATED; role >= ROLE_EVENTS; role -= ROLE_RESTATED)
        for (size_t i = 0; i < source->stream_count; i++)
            if (source->streams[i]->role == role && source->streams[i]->first)
                merge_wake(reader, &source->streams[i]->base);
    source->base.horizon_ns = MAX_OF(source->base.horizon_ns, horizon_ns);
    source->base.done_bytes = source->offset;
    source->queued_bytes = 0;
}

static void report_death(struct native *source, uint16_t process, uint64_t time_ns, bool is_whole)
{
    char who[32] = "the run";
    if (source->base.process_count > 1)
        snprintf(who, sizeof who, "process %u", process);
    reader_report(&source->base,
                  (struct evlog_problem){ EVLOG_ABRUPT_END, process, EVT_NO_CAP, source->offset, time_ns,
                                          time_ns, 0, "" },
                  "%s ended abruptly, after %.6f s%s", who, (double)time_ns / 1e9,
                  is_whole ? "; every event up to then was recovered" : "");
}

static void take_fates(struct native *source, struct cursor body)
{
    for (uint16_t i = 0; i < source->base.process_count; i++) {
        struct mark fate = part_get_mark(&body);
        uint16_t process = source->base.first_process + i;
        source->base.reader->processes[process]->end_ns = fate.time_ns & INT64_MAX;
        if (fate.flags & END_ABRUPT)
            report_death(source, process, fate.time_ns & INT64_MAX, !source->from_incomplete);
    }
    source->has_fates = true;
}

/* No window of such a log can be vouched for, so this is told as soon as it is known. */
static void note_end_flags(struct native *source, uint32_t flags)
{
    if (source->from_incomplete || !(flags & END_INCOMPLETE))
        return;
    source->from_incomplete = true;
    reader_report(&source->base, (struct evlog_problem){ EVLOG_TRUNCATED, .cap = EVT_NO_CAP },
                  "it was converted from a log that was truncated, damaged or still being written");
}

static void finish(struct native *source, uint32_t end_flags, const char *why_short)
{
    struct evlog_problem problem = {
        .cap = EVT_NO_CAP, .offset = source->offset, .from_ns = source->last_ns, .to_ns = source->last_ns
    };
    double last_s = (double)source->last_ns / 1e9;
    if ((end_flags & END_ABRUPT) && !source->has_fates)
        report_death(source, source->base.first_process, source->last_ns,
                     !(end_flags & END_INCOMPLETE) && !source->from_incomplete);
    if (end_flags & END_INCOMPLETE) {
        problem.from_ns = MIN_OF(source->base.horizon_ns, source->last_ns); /* whole up to the last mark */
        problem.kind = source->writer_gone ? EVLOG_TRUNCATED : EVLOG_RUNNING;
        reader_report(&source->base, problem, "the log stops at offset %" PRIu64 ", %.6f s into the run: %s",
                      source->offset, last_s, why_short);
    }
    native_report_hole(source, native_next_start_ns(source));
    native_report_losses(source);
    evlog_reader *reader = source->base.reader;
    uint64_t end_ns = reader_common_ns(reader->processes[source->base.first_process], source->last_ns);
    reader->end_ns = MAX_OF(reader->end_ns, end_ns);
    for (size_t i = 0; !source->has_fates && i < source->base.process_count; i++)
        reader->processes[source->base.first_process + i]->end_ns = source->last_ns;
    reader->continues |= (end_flags & END_CONTINUES) && native_next_start_ns(source) == UINT64_MAX;
    wake_streams(source, UINT64_MAX);
}

/* The input ended before the end part. False when it is worth waiting for more. */
static bool finish_early(struct native *source)
{
    struct input *input = &source->base.input;
    if (!source->writer_gone && input_is_being_written(input)) {
        if (source->base.reader->options.follow)
            return input_refresh(input);
        finish(source, END_INCOMPLETE, "the program is still running");
        return true;
    }
    source->writer_gone = true;
    if (input_refresh(input))
        return true;
    if (native_follow_on(source))
        return true;
    enum tail tail = native_read_tail(source);
    /* The program died just after it had moved on to the next file. */
    if (tail == TAIL_NONE && native_next_start_ns(source) == source->base.horizon_ns) {
        finish(source, 0, "");
        return true;
    }
    finish(source, (tail == TAIL_NONE ? 0 : END_ABRUPT) | (tail == TAIL_WHOLE ? 0 : END_INCOMPLETE),
           input->error ? strerror(input->error)
           : tail == TAIL_PARTIAL
               ? "some buffers had no room in its .buf file, or are damaged"
               : "it is truncated, or the program died and there is no .buf file beside it");
    return true;
}

static void take_end(struct native *source, const struct part *part, struct cursor head, uint64_t offset)
{
    if (!part_body_is_whole(part, head.end))
        reader_report(&source->base,
                      (struct evlog_problem){ EVLOG_DAMAGED, .cap = EVT_NO_CAP, .offset = offset },
                      "damage in the index at offset %" PRIu64 "; no event is affected", offset);
    struct mark mark = part_get_mark(&head);
    note_end_flags(source, mark.flags);
    struct cursor rest = input_peek(&source->base.input, source->offset, 1);
    if (rest.at < rest.end)
        reader_report(&source->base,
                      (struct evlog_problem){ EVLOG_DAMAGED, .cap = EVT_NO_CAP, .offset = source->offset },
                      "more bytes follow the log's end, at offset %" PRIu64 "; give each log as its own file",
                      source->offset);
    source->last_ns = MAX_OF(source->last_ns, MIN_OF(mark.time_ns, INT64_MAX));
    source->writer_gone = true;
    if (!native_follow_on(source))
        finish(source, mark.flags & ~(uint32_t)END_INCOMPLETE, "");
}

static bool advance(struct source *base)
{
    struct native *source = (struct native *)base;
    while (source->queued_bytes < MAX_QUEUED_BYTES) {
        struct part part;
        struct cursor head;
        uint64_t offset = source->offset;
        enum found found = peek_part(source, &part, &head);
        if (found == FOUND_END)
            return finish_early(source);
        if (found == FOUND_GARBAGE) {
            skip_garbage(source);
            note_damage(source, offset);
            continue;
        }
        source->offset += part_size(&part);
        if (part.type == PART_END) {
            take_end(source, &part, head, offset);
            return true;
        }
        if (part.type == PART_MARK) {
            uint64_t time_ns = part_get_mark(&head).time_ns & INT64_MAX;
            source->last_ns = MAX_OF(source->last_ns, time_ns);
            source->at_entry = offset == source->entry_offset;
            /* A block may reach past the mark that follows it, so the next one bounds a damaged block. */
            if (source->in_damage && source->marks_since_damage++ == 0)
                continue;
            wake_streams(source, time_ns);
            return true;
        }
        if (part.type == PART_HEADER && !part_body_is_whole(&part, head.end))
            reader_report(base, (struct evlog_problem){ EVLOG_DAMAGED, .cap = EVT_NO_CAP, .offset = offset },
                          "damage in the header's spare copy at offset %" PRIu64 "; no event is affected",
                          offset);
        else if (part_holds_records(&part) ? !take_block(source, &part, head, offset)
                                           : !part_body_is_whole(&part, head.end))
            note_damage(source, offset);
        else if (part.type == PART_FATES)
            take_fates(source, cursor_over(head.end, part.body_size));
    }
    wake_streams(source, source->last_ns);
    return true;
}

static bool add_process(void *context, const struct evlog_process *process)
{
    struct native *source = context;
    struct evlog_process info = *process;
    info.path = source->base.input.path;
    info.format = "evlog";
    info.version = FORMAT_VERSION;
    if (reader_add_process(source->base.reader, &info) < 0)
        return false;
    source->base.horizon_ns =
        source->base.process_count++ ? MIN_OF(source->base.horizon_ns, info.start_ns) : info.start_ns;
    return true;
}

/* The time of the mark or the end that lies in the `size` bytes before `end`, or 0 when none does. */
static uint64_t time_before(struct input *input, uint64_t end, uint64_t size, enum part_type type)
{
    uint8_t bytes[PART_MARK_SIZE];
    struct part part;
    if (size > end || input_read_at(input, end - size, bytes, sizeof bytes) != sizeof bytes ||
        !part_parse(bytes, sizeof bytes, &part) || part.type != type || part_size(&part) != size)
        return 0;
    struct cursor head = cursor_over(bytes + FORMAT_FRAME_SIZE, part.head_size);
    return part_get_mark(&head).time_ns & INT64_MAX;
}

/* The earliest time at which the run's next file can start. 0 for a pipe, or a file without its end. */
static uint64_t reach_ns(struct native *source)
{
    struct input *input = &source->base.input;
    uint8_t last[4];
    if (!input->seekable || input_read_at(input, input->size - sizeof last, last, sizeof last) != sizeof last)
        return 0;
    struct cursor bytes = cursor_over(last, sizeof last);
    uint64_t size = cursor_le(&bytes, sizeof last);
    uint64_t end_ns = time_before(input, input->size, size, PART_END);
    /* Under a caller's clock, which has no wall time, events may pass the mark at which files part. */
    if (end_ns == 0 || source->base.reader->processes[source->base.first_process]->info.wall_ns != 0)
        return end_ns;
    uint64_t mark_ns = time_before(input, input->size - size, PART_MARK_SIZE, PART_MARK);
    return mark_ns ? mark_ns : end_ns;
}

/* A dump repeats a stretch of its ring, and may repeat one of another dump. Either may be NULL. */
static bool check_apart(struct native *earlier, const struct native *later, char error[EVLOG_ERROR_SIZE])
{
    if (!earlier || !later || (earlier->start_ns < later->start_ns && reach_ns(earlier) <= later->start_ns))
        return true;
    const struct input *input = &earlier->base.input;
    if (earlier->start_ns == later->start_ns && input->size == later->base.input.size)
        return reader_refuse(error, input->path, "the same log was given twice");
    return reader_refuse(error, input->path,
                         "it shares events with %s, as a dump does with its ring; give only one of them",
                         later->base.input.path);
}

/* The files of a rotated log share one run id, and read as one process. */
static bool join_run(struct native *source, char error[EVLOG_ERROR_SIZE])
{
    evlog_reader *reader = source->base.reader;
    struct native *before = NULL;
    struct native *after = NULL;
    const struct source *same_run = NULL;
    for (size_t i = 0; i < reader->source_count; i++) {
        struct native *other = (struct native *)reader->sources[i];
        if (!native_is_of_run(reader->sources[i], source) ||
            other->base.process_count != source->base.process_count)
            continue;
        same_run = &other->base;
        if (other->start_ns <= source->start_ns && (!before || other->start_ns > before->start_ns))
            before = other;
        if (other->start_ns > source->start_ns && (!after || other->start_ns < after->start_ns))
            after = other;
    }
    if (!check_apart(before, source, error) || !check_apart(source, after, error))
        return false;
    for (size_t i = 0; same_run && i < source->base.process_count; i++) {
        struct evlog_process *info = &reader->processes[same_run->first_process + i]->info;
        info->start_ns = MIN_OF(info->start_ns, source->base.horizon_ns);
        free(reader->processes[--reader->process_count]);
    }
    if (same_run)
        source->base.first_process = same_run->first_process;
    return true;
}

static bool read_header(struct native *source, uint64_t search, char error[EVLOG_ERROR_SIZE])
{
    const char *path = source->base.input.path;
    struct part part = { 0 };
    struct cursor head;
    enum found found = FOUND_GARBAGE;
    while (source->offset <= search && (found = peek_part(source, &part, &head)) != FOUND_END) {
        if (found == FOUND_PART && part.type == PART_HEADER && part_body_is_whole(&part, head.end))
            break;
        if (found == FOUND_PART)
            source->offset += part_size(&part);
        else
            skip_garbage(source);
        found = FOUND_GARBAGE;
    }
    if (found != FOUND_PART)
        return reader_refuse(error, path, "%s",
                             search == FOREIGN_SEARCH ? "not an evtrace log, a GHC eventlog or JSON lines"
                                                      : "its header is cut short or damaged");
    struct header_visitor visitor = { source, add_process, native_define_type };
    const char *fault = header_unpack(head.end, part.body_size, &visitor, source->base.run_id);
    if (fault || source->base.process_count == 0)
        return reader_refuse(error, path, "its header is faulty: %s", fault ? fault : "it lists no process");
    source->first_part = source->offset + part_size(&part);
    return true;
}

static void release(struct source *base)
{
    struct native *source = (struct native *)base;
    native_release_streams(source);
    ZSTD_freeDCtx(source->zstd);
    free(source->packed);
}

bool native_open(evlog_reader *reader, struct input *input, char error[EVLOG_ERROR_SIZE])
{
    struct native *source = reader_add_source(reader, sizeof *source, input, release);
    int gap_type = reader_add_type(reader, &schema_builtin[EVT_KIND_gap]);
    if (!source || gap_type < 0)
        return false;
    source->gap_type = (uint16_t)gap_type;
    source->base.advance = advance;
    source->base.seek = native_seek;

    struct cursor preamble = input_peek(&source->base.input, 0, FORMAT_PREAMBLE_SIZE);
    const uint8_t *magic = cursor_take(&preamble, FORMAT_MAGIC_SIZE);
    bool is_ours = magic && memcmp(magic, FORMAT_MAGIC, FORMAT_MAGIC_SIZE) == 0;
    uint64_t version = cursor_le(&preamble, 2);
    bool version_is_whole = (version ^ cursor_le(&preamble, 2)) == 0xFFFF;
    if (is_ours && version_is_whole && version != FORMAT_VERSION)
        return reader_refuse(error, source->base.input.path,
                             "it has format version %" PRIu64
                             ", and this reader knows version %d: upgrade evtrace",
                             version, FORMAT_VERSION);
    if (preamble.failed && !is_ours)
        return reader_refuse(error, source->base.input.path, "too short to be a log");
    source->offset = preamble.failed ? FORMAT_MAGIC_SIZE : FORMAT_PREAMBLE_SIZE;
    if (!read_header(source, is_ours ? HEADER_SEARCH : FOREIGN_SEARCH, error))
        return false;
    source->start_ns = source->last_ns = source->base.horizon_ns;
    if (!join_run(source, error))
        return false;
    if (!is_ours || !version_is_whole || source->offset != FORMAT_PREAMBLE_SIZE)
        reader_report(&source->base, (struct evlog_problem){ EVLOG_DAMAGED, .cap = EVT_NO_CAP },
                      "damage between offset 0 and %" PRIu64 ", before the header; no event is affected",
                      source->offset);
    source->offset = source->first_part;
    source->mid_run = source->start_ns > 0;
    note_end_flags(source, native_end_flags(&source->base.input));
    return native_open_ring(source, error);
}
