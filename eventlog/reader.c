/* Opening logs, and the tables that their sources share. */
#include "reader.h"

#include "escape.h"
#include "header.h"
#include "record.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

enum {
    NEXT_BATCH_SIZE = 2 * EVLOG_MIN_BATCH,
    FOLLOW_POLL_US = 20000,
    SNIFFED = 32
};

__attribute__((format(printf, 3, 0))) static void describe(char out[EVLOG_ERROR_SIZE], const char *path,
                                                           const char *format, va_list arguments)
{
    enum {
        MAX_PATH_SHOWN = 200
    };
    char shown[ESCAPE_BOUND(MAX_PATH_SHOWN)];
    size_t size = strlen(path);
    size_t skipped = size - MIN_OF(size, MAX_PATH_SHOWN);
    *escape_terminal(shown, path + skipped, size - skipped, false) = '\0';
    int used = snprintf(out, EVLOG_ERROR_SIZE, "%s%.250s: ", skipped ? "..." : "", shown);
    vsnprintf(out + used, EVLOG_ERROR_SIZE - (size_t)used, format, arguments);
}

bool reader_refuse(char error[EVLOG_ERROR_SIZE], const char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(error, path, format, arguments);
    va_end(arguments);
    return false;
}

void reader_report(struct source *source, struct evlog_problem problem, const char *format, ...)
{
    evlog_reader *reader = source->reader;
    if (reader->problem_count++ >= READER_MAX_PROBLEMS)
        return;
    problem.process = MAX_OF(problem.process, source->first_process);
    problem.from_ns = reader_common_ns(reader->processes[problem.process], problem.from_ns);
    problem.to_ns = reader_common_ns(reader->processes[problem.process], problem.to_ns);
    va_list arguments;
    va_start(arguments, format);
    describe(problem.message, source->input.path, format, arguments);
    va_end(arguments);
    reader->problems[reader->problem_count - 1] = problem;
}

uint64_t *reader_put_gap(const evlog_reader *reader, uint64_t *out, uint16_t type, uint16_t lane,
                         uint64_t from_ns, struct evlog_fields_gap fields)
{
    evlog_event *event = (evlog_event *)out;
    *event = (evlog_event){ .time_ns = from_ns, .lane = lane, .type = type, .flags = EVLOG_NOT_EVENT };
    record_begin(event, reader->types[type]);
    memcpy(event->field, &fields, sizeof fields);
    return out + event->words;
}

void reader_note_gap(struct source *source, const evlog_event *event)
{
    evlog_reader *reader = source->reader;
    const struct evlog_fields_gap *gap = EVLOG_FIELDS(event, gap);
    struct evlog_lane lane = reader->lanes[event->lane];
    const struct process *process = reader->processes[lane.process];
    struct evlog_problem problem = { gap->events ? EVLOG_LOST : EVLOG_DAMAGED,
                                     lane.process,
                                     lane.cap,
                                     0,
                                     event->time_ns,
                                     gap->until_ns,
                                     gap->events,
                                     "" };
    reader->lost_events += gap->events;
    size_t count = reader->problem_count;
    for (size_t i = 0; i < MIN_OF(count, READER_MAX_PROBLEMS); i++) {
        const struct evlog_problem *known = &reader->problems[i];
        if (known->kind != problem.kind || known->process != lane.process || known->cap != lane.cap ||
            known->offset)
            continue;
        problem.events += known->events;
        problem.from_ns = MIN_OF(problem.from_ns, known->from_ns - process->info.offset_ns);
        reader->problem_count = i;
    }
    char which[64] = "events are missing";
    if (gap->events)
        snprintf(which, sizeof which,
                 lane.cap == EVT_NO_CAP ? "the tracer lost %" PRIu64 " events of no cap"
                                        : "the tracer lost %" PRIu64 " events of cap %u",
                 problem.events, lane.cap);
    reader_report(source, problem, "%s between %.6f s and %.6f s", which, (double)problem.from_ns / 1e9,
                  (double)problem.to_ns / 1e9);
    reader->problem_count = MAX_OF(reader->problem_count, count);
}

int reader_add_type(evlog_reader *reader, const struct type_spec *spec)
{
    struct type *type = schema_build(spec);
    if (!type)
        return -1;
    size_t index = 0;
    while (index < reader->type_count && !schema_same(reader->types[index], type))
        index++;
    if (index < reader->type_count || index == READER_MAX_TYPES) {
        free(type);
    } else {
        reader->types[index] = type;
        reader->type_count++;
    }
    return index < READER_MAX_TYPES ? (int)index : -1;
}

int reader_add_lane(evlog_reader *reader, uint16_t process_index, uint16_t cap)
{
    struct process *process = reader->processes[process_index];
    uint16_t key = (uint16_t)(cap + 1);
    if (key >= process->lane_room) {
        uint32_t room = 2U * key + 8;
        uint16_t *lanes = realloc(process->lanes, room * sizeof *lanes);
        if (!lanes)
            return -1;
        memset(lanes + process->lane_room, 0, (room - process->lane_room) * sizeof *lanes);
        process->lanes = lanes;
        process->lane_room = room;
    }
    if (!process->lanes[key] && reader->lane_count < READER_MAX_LANES) {
        reader->lanes[reader->lane_count++] = (struct evlog_lane){ process_index, cap };
        process->lanes[key] = (uint16_t)reader->lane_count;
    }
    return process->lanes[key] - 1;
}

int reader_add_process(evlog_reader *reader, const struct evlog_process *info)
{
#define ADD_SIZE(member) size += strlen(info->member) + 1;
#define KEEP_TEXT(member) \
    process->info.member = strings; \
    strings = stpcpy(strings, info->member) + 1;
    size_t size = sizeof(struct process);
    HEADER_PROCESS_TEXTS(ADD_SIZE)
    struct process *process = reader->process_count < FORMAT_MAX_PROCESSES ? calloc(1, size) : NULL;
    if (!process)
        return -1;
    process->info = *info;
    char *strings = process->strings;
    HEADER_PROCESS_TEXTS(KEEP_TEXT)
    reader->processes[reader->process_count] = process;
    return (int)reader->process_count++;
}

void *reader_add_source(evlog_reader *reader, size_t size, struct input *input,
                        void (*release)(struct source *))
{
    struct source *source = reader->source_count < COUNT_OF(reader->sources) ? calloc(1, size) : NULL;
    if (!source)
        return NULL;
    *source = (struct source){ .release = release, .reader = reader, .input = *input };
    source->first_process = (uint16_t)reader->process_count;
    *input = (struct input){ .fd = -1 };
    reader->sources[reader->source_count++] = source;
    return source;
}

void reader_take_fact(struct evlog_process *info, const evlog_event *event)
{
    if (event->kind == EVT_KIND_process_id)
        info->pid = EVLOG_FIELDS(event, process_id)->pid;
    if (event->kind != EVT_KIND_wall_clock)
        return;
    const struct evlog_fields_wall_clock *clock = EVLOG_FIELDS(event, wall_clock);
    uint64_t wall_ns = clock->seconds * 1000000000 + clock->nanoseconds - event->time_ns;
    info->wall_ns = wall_ns <= INT64_MAX ? wall_ns : 0;
}

static bool starts_with(struct cursor start, const char *magic, size_t size)
{
    const uint8_t *bytes = cursor_take(&start, size);
    return bytes && memcmp(bytes, magic, size) == 0;
}

static bool is_compressed(struct cursor start)
{
    uint64_t magic = cursor_le(&start, 4);
    return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static bool may_be_log(struct cursor start)
{
    return start.end - start.at < SNIFFED || ghc_recognise(start) || lines_recognise(start) ||
           starts_with(start, FORMAT_MAGIC, FORMAT_MAGIC_SIZE);
}

static bool open_by_format(evlog_reader *reader, struct input *input, char error[EVLOG_ERROR_SIZE])
{
    struct cursor start = input_peek(input, 0, SNIFFED);
    if (is_compressed(start) || (ghc_recognise(start) && !input->seekable)) {
        const char *fault = input_spool(input, is_compressed(start) ? may_be_log : NULL);
        if (fault)
            return reader_refuse(error, input->path, "cannot copy it to a temporary file: %s", fault);
        start = input_peek(input, 0, SNIFFED);
    }
    if (input->compression_fault && start.at == start.end)
        return reader_refuse(error, input->path, "it does not decompress: %s", input->compression_fault);
    if (starts_with(start, "\037\213", 2) || starts_with(start, "\3757zXZ", 5))
        return reader_refuse(error, input->path,
                             "only zstd is read directly: decompress it into a pipe, and read '-'");
    if (input->error)
        return reader_refuse(error, input->path, "%s", strerror(input->error));
    if (start.at == start.end)
        return reader_refuse(error, input->path, "it is empty");
    if (starts_with(start, FORMAT_BUFFER_MAGIC, FORMAT_MAGIC_SIZE))
        return reader_refuse(error, input->path,
                             "this holds a log's buffers: give the log, without \".buf\"");
    if (starts_with(start, "\377\376", 2) || starts_with(start, "\376\377", 2))
        return reader_refuse(error, input->path, "it is UTF-16 text: save it as UTF-8");
    if (lines_recognise(start))
        return lines_open(reader, input, error);
    return ghc_recognise(start) ? ghc_open(reader, input, error) : native_open(reader, input, error);
}

/* Processes whose wall-clock start is known are placed by it; the others start with the earliest. */
static void align_by_wall_clock(evlog_reader *reader)
{
    uint64_t earliest = UINT64_MAX;
    for (size_t i = 0; i < reader->process_count; i++)
        if (reader->processes[i]->info.wall_ns)
            earliest = MIN_OF(earliest, reader->processes[i]->info.wall_ns);
    for (size_t i = 0; i < reader->process_count; i++) {
        struct evlog_process *info = &reader->processes[i]->info;
        info->offset_ns = info->wall_ns ? info->wall_ns - earliest : 0;
    }
}

static void seek_sources(evlog_reader *reader)
{
    for (size_t i = 0; i < reader->source_count; i++) {
        struct source *source = reader->sources[i];
        uint64_t offset_ns = reader->processes[source->first_process]->info.offset_ns;
        if (!source->seek || reader->options.from_ns <= offset_ns)
            continue;
        enum evlog_entry entry = source->seek(source, reader->options.from_ns - offset_ns);
        reader->entry = MAX_OF(reader->entry, entry);
    }
}

static const struct evlog_symbol *symbol_of(const void *reader, uint64_t id)
{
    return evlog_symbol(reader, id);
}

evlog_reader *evlog_open(const char *const *paths, size_t count, const struct evlog_options *options,
                         char error[EVLOG_ERROR_SIZE])
{
    if (count == 0 || count > FORMAT_MAX_PROCESSES) {
        snprintf(error, EVLOG_ERROR_SIZE, "give between 1 and %d logs", FORMAT_MAX_PROCESSES);
        return NULL;
    }
    snprintf(error, EVLOG_ERROR_SIZE, "out of memory");
    evlog_reader *reader = calloc(1, sizeof *reader);
    if (reader && options)
        reader->options = *options;
    for (size_t i = 0; reader && i < count; i++) {
        struct input input;
        size_t source = reader->source_count;
        bool opened = input_open(&input, paths[i]) ? open_by_format(reader, &input, error)
                                                   : reader_refuse(error, paths[i], "%s", strerror(errno));
        input_close(&input);
        if (!opened || !reader->sources[source]) {
            evlog_close(reader);
            return NULL;
        }
        const char *fault = reader->sources[source]->input.compression_fault;
        if (fault)
            reader_report(reader->sources[source], (struct evlog_problem){ EVLOG_DAMAGED, .cap = EVT_NO_CAP },
                          "its compression is damaged (%s), so events may be missing or wrong", fault);
    }
    if (reader) {
        reader->text = (struct text_context){ symbol_of, reader, reader->process_count > 1 };
        align_by_wall_clock(reader);
        seek_sources(reader);
    }
    return reader;
}

void evlog_close(evlog_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < reader->source_count; i++) {
        reader->sources[i]->release(reader->sources[i]);
        input_close(&reader->sources[i]->input);
        free(reader->sources[i]);
    }
    for (size_t i = 0; i < reader->process_count; i++) {
        symbols_release(&reader->processes[i]->symbols);
        free(reader->processes[i]->lanes);
        free(reader->processes[i]);
    }
    for (size_t i = 0; i < reader->type_count; i++)
        free(reader->types[i]);
    free(reader->merge.heap);
    free(reader->merge.contenders);
    free(reader->merge.bracket);
    free(reader->batch);
    free(reader);
}

const evlog_event *evlog_next(evlog_reader *reader)
{
    if (!reader->batch && !(reader->batch = malloc(NEXT_BATCH_SIZE)))
        reader->out_of_memory = true;
    while (reader->batch && (reader->batch_at < reader->batch_size || !reader->at_end)) {
        if (reader->batch_at == reader->batch_size) {
            reader->batch_size = evlog_read(reader, reader->batch, NEXT_BATCH_SIZE) / 8;
            reader->batch_at = 0;
            if (reader->batch_size == 0 && !reader->at_end)
                usleep(FOLLOW_POLL_US);
            continue;
        }
        const evlog_event *event = (const evlog_event *)(reader->batch + reader->batch_at);
        reader->batch_at += event->words;
        if (!(event->flags & EVLOG_NOT_EVENT))
            return event;
    }
    return NULL;
}

bool evlog_at_end(const evlog_reader *reader)
{
    return reader->at_end;
}

struct evlog_outcome evlog_outcome(const evlog_reader *reader)
{
    static const struct evlog_problem no_memory = { .message = "out of memory: some events were not read" };
    size_t listed = MIN_OF(reader->problem_count, READER_MAX_PROBLEMS);
    struct evlog_outcome outcome = {
        .complete = reader->problem_count == 0 && reader->lost_events == 0 && !reader->out_of_memory,
        .continues = reader->continues,
        .lost_events = reader->lost_events,
        .end_ns = reader->end_ns,
        .problem_count = reader->out_of_memory ? 1 : listed,
        .problems_beyond = reader->problem_count - listed,
        .problems = reader->out_of_memory ? &no_memory : reader->problems,
    };
    return outcome;
}

double evlog_progress(const evlog_reader *reader)
{
    double done = 0;
    double total = 0;
    for (size_t i = 0; i < reader->source_count; i++) {
        if (!reader->sources[i]->input.seekable)
            return -1;
        done += (double)reader->sources[i]->done_bytes;
        total += (double)reader->sources[i]->input.size;
    }
    return done / total;
}

enum evlog_entry evlog_entry(const evlog_reader *reader)
{
    return reader->entry;
}

size_t evlog_type_count(const evlog_reader *reader)
{
    return reader->type_count;
}

const struct evlog_type *evlog_type(const evlog_reader *reader, uint16_t type)
{
    return &reader->types[type]->info;
}

struct evlog_lane evlog_lane(const evlog_reader *reader, uint16_t lane)
{
    return reader->lanes[lane];
}

size_t evlog_process_count(const evlog_reader *reader)
{
    return reader->process_count;
}

const struct evlog_process *evlog_process(const evlog_reader *reader, size_t process)
{
    return &reader->processes[process]->info;
}

uint64_t evlog_process_end_ns(const evlog_reader *reader, size_t process)
{
    const struct process *known = reader->processes[process];
    return known->end_ns ? reader_common_ns(known, known->end_ns) : UINT64_MAX;
}

const struct evlog_symbol *evlog_symbol(const evlog_reader *reader, uint64_t id)
{
    uint64_t process = id >> EVLOG_PROCESS_SHIFT;
    if (process >= reader->process_count)
        return NULL;
    return symbols_find(&reader->processes[process]->symbols, id - (process << EVLOG_PROCESS_SHIFT));
}

void evlog_align(evlog_reader *reader, size_t process, uint64_t offset_ns, double drift)
{
    reader->processes[process]->info.offset_ns = offset_ns;
    reader->processes[process]->drift = drift;
}

char *evlog_format_text(const evlog_reader *reader, const evlog_event *event, char *out)
{
    out = mempcpy(escape_seconds(out, event->time_ns), "  ", 2);
    return text_line(out, &reader->text, reader->types[event->type], reader->lanes[event->lane], event);
}

char *evlog_format_json(const evlog_reader *reader, const evlog_event *event, char *out)
{
    return text_json(out, &reader->text, reader->types[event->type], reader->lanes[event->lane], event);
}
