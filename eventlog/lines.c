#include "lines.h"

#include "escape.h"
#include "grow.h"
#include "header.h"
#include "record.h"
#include "words.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define BYTE_ORDER_MARK "\357\273\277"

enum {
    MAX_WORDS = 1 << 28, /* 2 GiB of events */
    MAX_MESSAGE = 240
};

bool lines_refuse(struct lines *source, const char *format, ...)
{
    char message[MAX_MESSAGE];
    char shown[ESCAPE_BOUND(MAX_MESSAGE)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    *escape_terminal(shown, message, strlen(message), false) = '\0';
    return reader_refuse(source->error, source->base.input.path, "line %" PRIu64 ": %s", source->line_number,
                         shown);
}

static struct cursor skip_blanks(struct cursor text)
{
    if (text.end - text.at >= 3 && memcmp(text.at, BYTE_ORDER_MARK, 3) == 0)
        text.at += 3;
    while (text.at < text.end && *text.at && strchr(" \t\r\n", *text.at))
        text.at++;
    return text;
}

bool lines_recognise(struct cursor start)
{
    start = skip_blanks(start);
    return start.at == start.end || (*start.at && strchr("{[#", *start.at));
}

static bool refill(struct stream *base)
{
    struct lines_stream *stream = (struct lines_stream *)base;
    if (stream->taken == stream->count)
        return false;
    if (!stream->run && !(stream->run = malloc(STREAM_RUN_ROOM))) {
        stream->source->base.reader->out_of_memory = true;
        return false;
    }
    uint64_t *out = stream->run;
    while (stream->taken < stream->count && out < stream->run + STREAM_RUN_SIZE / 8) {
        const uint64_t *event = stream->source->words + stream->places[stream->taken++].word;
        out = mempcpy(out, event, evlog_event_size((const evlog_event *)event));
    }
    base->next = (evlog_event *)stream->run;
    base->end = (evlog_event *)out;
    return true;
}

/* Adds processes up to `number`. NULL after a refusal. */
static struct lines_stream *stream_of(struct lines *source, uint64_t number)
{
    struct evlog_process info = { source->base.input.path, "text", "evtrace", "", "", "" };
    while (source->base.process_count <= number) {
        int process = number < FORMAT_MAX_PROCESSES ? reader_add_process(source->base.reader, &info) : -1;
        struct lines_stream *stream = process >= 0 ? calloc(1, sizeof *stream) : NULL;
        if (!stream) {
            lines_refuse(source, "there are more than %d processes", FORMAT_MAX_PROCESSES);
            return NULL;
        }
        *stream = (struct lines_stream){ .base = { .refill = refill, .process = (uint16_t)process },
                                         .source = source,
                                         .symbols = json_object(),
                                         .facts = json_object() };
        source->streams[source->base.process_count++] = stream;
    }
    return source->streams[number];
}

static void live_until(const struct lines_stream *stream, uint64_t time_ns)
{
    struct process *process = stream->source->base.reader->processes[stream->base.process];
    process->end_ns = MAX_OF(process->end_ns, time_ns);
}

static struct evlog_process *info_of(const struct lines_stream *stream)
{
    return &stream->source->base.reader->processes[stream->base.process]->info;
}

/* Moves a number out of the line, and leaves `*value` alone when the line has none. */
static bool take_number(struct lines *source, json_t *line, const char *key, enum evt_field_type type,
                        uint64_t limit, uint64_t *value)
{
    const json_t *json = json_object_get(line, key);
    if (!json)
        return true;
    if (!lines_number(source, key, type, json, value))
        return false;
    json_object_del(line, key);
    return *value <= limit || lines_refuse(source, "%s is above the limit of %" PRIu64, key, limit);
}

static bool take_text(struct lines_stream *stream, json_t *line, const char *key, const char **text)
{
    json_t *json = json_object_get(line, key);
    if (!json)
        return true;
    if (!json_is_string(json) || json_object_set(stream->facts, key, json) != 0)
        return lines_refuse(stream->source, "%s must be a string", key);
    *text = json_string_value(json);
    json_object_del(line, key);
    return true;
}

static bool take_classes(struct lines_stream *stream, json_t *line)
{
    const char *list = NULL;
    if (!take_text(stream, line, "classes", &list))
        return false;
    for (size_t size = 0; list && *list; list += size + strspn(list + size, ", ")) {
        size = strcspn(list, ", ");
        if (size > 0 && !words_find_class(list, size))
            return lines_refuse(stream->source, "there is no class '%.*s'", (int)size, list);
        info_of(stream)->classes |= words_find_class(list, size);
    }
    return true;
}

/* A line without an event says what a binary log's header would. */
static bool take_facts(struct lines_stream *stream, json_t *line)
{
#define TAKE_TEXT(member) taken = taken && take_text(stream, line, #member, &info->member);
#define TAKE_NUMBER(member) \
    taken = taken && take_number(source, line, #member, EVT_FIELD_ns, INT64_MAX, &info->member);
    struct lines *source = stream->source;
    struct evlog_process *info = info_of(stream);
    uint64_t end_ns = 0;
    uint64_t abrupt = 0;
    bool taken = take_classes(stream, line) &&
                 take_number(source, line, "end_ns", EVT_FIELD_ns, INT64_MAX, &end_ns) &&
                 take_number(source, line, "abrupt", EVT_FIELD_count, 1, &abrupt);
    HEADER_PROCESS_TEXTS(TAKE_TEXT)
    HEADER_PROCESS_NUMBERS(TAKE_NUMBER)
    if (!taken)
        return false;
    if (json_object_size(line) > 0)
        return lines_refuse(source, "it has no \"event\", and '%s' is no fact about a process",
                            json_object_iter_key(json_object_iter(line)));
    source->base.reader->end_ns = MAX_OF(source->base.reader->end_ns, end_ns);
    live_until(stream, end_ns);
    end_ns = MAX_OF(end_ns, source->time_ns);
    if (abrupt)
        reader_report(&source->base,
                      (struct evlog_problem){ EVLOG_ABRUPT_END, stream->base.process, EVT_NO_CAP, 0, end_ns,
                                              end_ns, 0, "" },
                      "the run ended abruptly");
    return true;
}

static bool make_room(struct lines_stream *stream)
{
    struct lines *source = stream->source;
    if (source->word_count > MAX_WORDS)
        return lines_refuse(source, "the text form holds at most 2 GiB of events");
    return (grow_array(&source->words, &source->word_room, source->word_count + EVLOG_MAX_EVENT / 8 + 1, 8) &&
            grow_array(&stream->places, &stream->room, stream->count + 1, sizeof *stream->places)) ||
           lines_refuse(source, "out of memory");
}

static bool take_event(struct lines_stream *stream, json_t *line, const char *name)
{
    struct lines *source = stream->source;
    uint64_t cap = 0;
    if (json_is_null(json_object_get(line, "cap")) && json_object_del(line, "cap") == 0)
        cap = EVT_NO_CAP;
    if (!take_number(source, line, "time_ns", EVT_FIELD_ns, INT64_MAX, &source->time_ns) ||
        !take_number(source, line, "cap", EVT_FIELD_count, FORMAT_MAX_CAPS - 1, &cap) || !make_room(stream))
        return false;
    int lane = reader_add_lane(source->base.reader, stream->base.process, (uint16_t)cap);
    if (lane < 0)
        return lines_refuse(source, "there are more than %d capabilities in all", READER_MAX_LANES);
    evlog_event *event = (evlog_event *)(source->words + source->word_count);
    if (!lines_event(stream, name, line, event))
        return false;
    event->time_ns = source->time_ns;
    live_until(stream, event->time_ns);
    event->lane = (uint16_t)lane;
    stream->places[stream->count++] = (struct lines_place){ event->time_ns, source->word_count };
    source->word_count += event->words;
    if (event->kind == EVT_KIND_gap)
        reader_note_gap(&source->base, event);
    return true;
}

static bool take_object(struct lines *source, json_t *line)
{
    uint64_t process = 0;
    if (!json_is_object(line))
        return lines_refuse(source, "each line must be one JSON object");
    struct lines_stream *stream = take_number(source, line, "process", EVT_FIELD_count, UINT64_MAX, &process)
                                      ? stream_of(source, process)
                                      : NULL;
    json_t *name = json_incref(json_object_get(line, "event"));
    json_object_del(line, "event");
    bool taken = stream && (!name                  ? take_facts(stream, line)
                            : json_is_string(name) ? take_event(stream, line, json_string_value(name))
                                                   : lines_refuse(source, "event must be a string"));
    json_decref(name);
    return taken;
}

/* Parses one line. `bigs` counts the numbers that were rewritten for being above 2^63 - 1. */
static json_t *parse(const char *text, size_t size, int bigs, json_error_t *fault)
{
    json_t *line = json_loadb(text, size, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, fault);
    if (line || json_error_code(fault) != json_error_numeric_overflow || bigs == EVT_MAX_FIELDS)
        return line;
    size_t end = MIN_OF((size_t)fault->position, size);
    size_t start = end;
    while (start > 0 && text[start - 1] >= '0' && text[start - 1] <= '9')
        start--;
    char *rewritten = NULL;
    int new_size = start > 0 && strchr(": \t", text[start - 1])
                       ? asprintf(&rewritten, "%.*s{\"" LINES_BIG_KEY "\":\"%.*s\"}%.*s", (int)start, text,
                                  (int)(end - start), text + start, (int)(size - end), text + end)
                       : -1;
    if (new_size < 0)
        return NULL;
    line = parse(rewritten, (size_t)new_size, bigs + 1, fault);
    free(rewritten);
    return line;
}

static bool take_line(struct lines *source, struct cursor text)
{
    text = skip_blanks(text);
    if (text.at == text.end || *text.at == '#')
        return true;
    json_error_t fault;
    json_t *line = parse((const char *)text.at, (size_t)(text.end - text.at), 0, &fault);
    if (!line)
        return lines_refuse(source, "it is not one whole JSON object: %s", fault.text);
    bool taken = take_object(source, line);
    json_decref(line);
    return taken;
}

static bool take_lines(struct lines *source)
{
    struct input *input = &source->base.input;
    uint64_t offset = 0;
    for (size_t want = 1;;) {
        struct cursor text = input_peek(input, offset, want);
        size_t size = (size_t)(text.end - text.at);
        const uint8_t *newline = memchr(text.at, '\n', size);
        if (!newline && size >= want && size < EVLOG_MAX_LINE) {
            want = 2 * size;
            continue;
        }
        source->line_number++;
        size = newline ? (size_t)(newline - text.at) + 1 : size;
        if (input->error)
            return lines_refuse(source, "%s", strerror(input->error));
        if (size >= EVLOG_MAX_LINE)
            return lines_refuse(source, "it is longer than the limit of 1 MiB");
        if (!take_line(source, cursor_over(text.at, size)))
            return false;
        if (!newline)
            return true;
        offset += size;
        want = 1;
    }
}

static int compare_places(const void *left, const void *right)
{
    const struct lines_place *a = left;
    const struct lines_place *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->word > b->word) - (a->word < b->word);
}

/* The events supply the facts that no line stated. */
static void settle(struct lines_stream *stream, uint64_t *wall_ns)
{
    struct evlog_process *info = info_of(stream);
    struct evlog_process found = { 0 };
    if (stream->count > 0)
        qsort(stream->places, stream->count, sizeof *stream->places, compare_places);
    for (size_t i = 0; i < stream->count; i++)
        reader_take_fact(&found, (const evlog_event *)(stream->source->words + stream->places[i].word));
    info->pid = info->pid ? info->pid : found.pid;
    *wall_ns = *wall_ns ? *wall_ns : info->wall_ns ? info->wall_ns : found.wall_ns;
    if (stream->looks_like_ghc && !json_object_get(stream->facts, "origin"))
        info->origin = "ghc";
}

static bool advance(struct source *base)
{
    for (size_t i = 0; i < base->process_count; i++)
        merge_wake(base->reader, &((struct lines *)base)->streams[i]->base);
    base->horizon_ns = UINT64_MAX;
    base->done_bytes = base->input.size;
    return true;
}

static void release(struct source *base)
{
    struct lines *source = (struct lines *)base;
    for (size_t i = 0; i < base->process_count; i++) {
        json_decref(source->streams[i]->symbols);
        json_decref(source->streams[i]->facts);
        free(source->streams[i]->places);
        free(source->streams[i]->run);
        free(source->streams[i]);
    }
    json_decref(source->types);
    free(source->words);
}

bool lines_open(evlog_reader *reader, struct input *input, char error[EVLOG_ERROR_SIZE])
{
    struct lines *source = reader_add_source(reader, sizeof *source, input, release);
    if (!source || !(source->types = json_object()))
        return false;
    source->base.advance = advance;
    source->error = error;
    if (!take_lines(source))
        return false;
    if (source->base.process_count == 0)
        return reader_refuse(error, source->base.input.path, "it holds only blank lines and comments");
    /* All lines are on one clock, so their processes start together unless they say otherwise. */
    uint64_t wall_ns = 0;
    for (size_t i = 0; i < source->base.process_count; i++)
        settle(source->streams[i], &wall_ns);
    for (size_t i = 0; i < source->base.process_count; i++)
        if (!info_of(source->streams[i])->wall_ns)
            info_of(source->streams[i])->wall_ns = wall_ns;
    return true;
}
