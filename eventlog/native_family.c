/* Reading a log that lies in several files: those of a ring, and those that rotation goes on making. */
#include "native_family.h"

#include "family.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool native_is_of_run(const struct source *other, const struct native *source)
{
    return other != &source->base && other->release == source->base.release &&
           memcmp(other->run_id, source->base.run_id, FORMAT_RUN_ID_SIZE) == 0;
}

bool native_is_alone(const struct native *source)
{
    const evlog_reader *reader = source->base.reader;
    for (size_t i = 0; i < reader->source_count; i++)
        if (native_is_of_run(reader->sources[i], source))
            return false;
    return true;
}

uint64_t native_next_start_ns(const struct native *source)
{
    const evlog_reader *reader = source->base.reader;
    uint64_t next_ns = UINT64_MAX;
    for (size_t i = 0; i < reader->source_count; i++) {
        const struct native *other = (const struct native *)reader->sources[i];
        if (native_is_of_run(&other->base, source) && other->start_ns > source->start_ns)
            next_ns = MIN_OF(next_ns, other->start_ns);
    }
    return next_ns;
}

void native_report_hole(struct native *source, uint64_t next_ns)
{
    uint64_t from_ns = source->base.horizon_ns;
    if (next_ns <= from_ns || next_ns == source->last_ns || next_ns == UINT64_MAX)
        return;
    reader_report(&source->base,
                  (struct evlog_problem){ EVLOG_TRUNCATED, .cap = EVT_NO_CAP, .offset = source->offset,
                                          .from_ns = from_ns, .to_ns = next_ns },
                  "the run's next file is missing, and with it the events from %.9f s to %.9f s",
                  (double)from_ns / 1e9, (double)next_ns / 1e9);
    native_add_gap(source, from_ns, next_ns);
}

struct relative {
    struct input input;
    struct kin kin;
};

/* Leaves nothing open on failure. */
static bool open_relative(const struct native *source, const char *path, struct relative *relative)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    if (input_open(&relative->input, path) && family_identify(relative->input.fd, &relative->kin) &&
        memcmp(relative->kin.run_id, source->base.run_id, FORMAT_RUN_ID_SIZE) == 0)
        return true;
    input_close(&relative->input);
    return false;
}

bool native_open_ring(struct native *source, char error[EVLOG_ERROR_SIZE])
{
    char log[PATH_MAX];
    char path[FAMILY_PATH_SIZE];
    evlog_reader *reader = source->base.reader;
    if (source->start_ns == 0 || !source->base.input.seekable || !realpath(source->base.input.path, log))
        return true;
    /* All are opened before any is read, since a live program goes on replacing them. */
    struct relative earlier[FAMILY_RING_FILES];
    size_t count = 0;
    for (uint64_t number = 0; number < FAMILY_RING_FILES; number++)
        count += open_relative(source, family_ring_name(path, log, number), &earlier[count]);
    bool opened = true;
    for (size_t i = 0; i < count; i++) {
        if (opened && earlier[i].kin.start_ns < source->start_ns)
            opened = native_open(reader, &earlier[i].input, error);
        input_close(&earlier[i].input);
    }
    return opened;
}

/* Keeps in `next` the earliest file that comes after the source's. True when the one at `path` does. */
static bool consider(const struct native *source, const char *path, struct relative *next)
{
    struct relative found;
    if (!open_relative(source, path, &found))
        return false;
    bool is_later = found.kin.start_ns > source->start_ns;
    if (is_later && found.kin.start_ns < next->kin.start_ns) {
        input_close(&next->input);
        *next = found;
    } else {
        input_close(&found.input);
    }
    return is_later;
}

static void note_highest(void *highest, uint64_t number)
{
    *(uint64_t *)highest = MAX_OF(*(uint64_t *)highest, number);
}

/* Blocks that still wait for their turn must outlast their file. */
static void load_pending(struct native *source, struct native_stream *stream)
{
    for (struct pending **link = &stream->first; *link; link = &(*link)->next) {
        size_t size = (*link)->part.body_size;
        struct pending *block =
            (*link)->form == PENDING_IN_FILE ? realloc(*link, sizeof **link + size) : NULL;
        if (block) {
            memset(block->bytes, 0, size);
            input_read_at(&source->base.input, block->offset + part_size(&block->part) - size, block->bytes,
                          size);
            block->form = PENDING_PACKED;
            *link = block;
        }
        stream->last = *link;
    }
}

bool native_follow_on(struct native *source)
{
    char log[PATH_MAX];
    char path[FAMILY_PATH_SIZE];
    struct input *input = &source->base.input;
    if (!source->base.reader->options.follow || !input->seekable ||
        native_next_start_ns(source) != UINT64_MAX || !realpath(input->path, log))
        return false;
    /* The newest first: a file that is renamed meanwhile is then met under its later name. */
    struct relative next = { .input.fd = -1, .kin.start_ns = UINT64_MAX };
    if (!consider(source, log, &next))
        return false;
    for (uint64_t number = 0; number < FAMILY_RING_FILES; number++)
        consider(source, family_ring_name(path, log, number), &next);
    uint64_t part = 0;
    family_list_parts(log, note_highest, &part);
    /* The highest may be a new file on its way to the log's own path, or the last one on its way here. */
    for (uint64_t highest = part; part > 0; part--)
        if (!consider(source, family_part_name(path, log, part), &next) && part < highest)
            break;

    native_report_hole(source, next.kin.start_ns);
    for (size_t i = 0; i < source->stream_count; i++) {
        struct native_stream *stream = source->streams[i];
        load_pending(source, stream);
        stream->lost = 0;
        stream->seen &= next.kin.start_ns <= source->base.horizon_ns;
    }
    struct input finished = *input;
    *input = next.input;
    input->path = finished.path;
    finished.path = next.input.path;
    input_close(&finished);
    source->offset = next.kin.header_end;
    source->start_ns = next.kin.start_ns;
    source->mid_run = true;
    source->writer_gone = false;
    return true;
}
