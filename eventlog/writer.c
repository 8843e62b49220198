/* Writes a log of tables. Each process fills one; when together they are full, a thread packs and writes
 * them, and then a mark, while the next are filled. */
#include "table.h"

#include "header.h"
#include "record.h"
#include "symbols.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/random.h>

enum {
    BUSY_RECORDS = 4096,
    CHARGE_PER_DEFINITION = 8192
};

struct written_process {
    struct table_writer filling;
    struct table_writer packing;
    uint64_t positions[2];   /* of its events, and of what checkpoints restate */
    struct symbols *defined; /* since the last checkpoint */
};

/* From `handed_over` until `done`, the thread owns the batch, the file, the offset, the packer, the index,
 * and each process's `packing` and `positions`. */
struct batch {
    bool is_last;
    bool restates;
    bool has_mark;
    struct mark mark;
};

struct evlog_writer {
    struct batch batch;
    pthread_t thread;
    bool has_thread;
    sem_t handed_over;
    sem_t done;
    FILE *file;
    _Atomic int error;
    uint64_t offset;
    size_t charge; /* a bound on the unpacked size of the tables being filled */
    uint64_t charge_since_forgetting;
    uint64_t definitions;
    uint64_t last_ns;
    bool restating;
    struct evlog_symbols symbols;
    struct table_packer *packer;
    struct type *builtin[EVT_KIND_LIMIT];
    struct checkpoints index;
    uint64_t record[EVLOG_MAX_EVENT / 8 + 1];
    struct mark fates[FORMAT_MAX_PROCESSES];
    uint8_t end[PART_END_MAX];
    size_t process_count;
    struct written_process processes[];
};

static void fail(evlog_writer *writer, int error)
{
    atomic_compare_exchange_strong(&writer->error, &(int){ 0 }, error);
}

/* NULL stands for bytes that there was no memory to make. */
static void put(evlog_writer *writer, const uint8_t *bytes, size_t size)
{
    if (!bytes)
        fail(writer, ENOMEM);
    else if (!writer->error && fwrite(bytes, 1, size, writer->file) != size)
        fail(writer, errno ? errno : EIO);
    writer->offset += size;
}

static void put_table(evlog_writer *writer, uint16_t index, bool restates)
{
    struct written_process *process = &writer->processes[index];
    struct block_head head = { .process = index,
                               .stream = (uint16_t)(2 * index + restates),
                               .role = restates ? ROLE_RESTATED : ROLE_EVENTS,
                               .position = process->positions[restates] };
    if (process->packing.count > 0 && !writer->error) {
        size_t size = 0;
        const uint8_t *part = table_pack(writer->packer, &process->packing, &head, &size);
        put(writer, part, size);
    }
    process->positions[restates] += process->packing.count;
    /* Only busy processes keep their buffers, so that memory does not follow their number. */
    (process->packing.count >= BUSY_RECORDS ? table_clear : table_release)(&process->packing);
}

static void put_batch(evlog_writer *writer)
{
    const struct batch *batch = &writer->batch;
    for (size_t i = 0; i < writer->process_count; i++)
        put_table(writer, (uint16_t)i, batch->restates);
    if (batch->mark.flags & MARK_CHECKPOINT)
        checkpoints_add(&writer->index, batch->mark, writer->offset);
    uint8_t part[PART_MARK_SIZE];
    if (batch->has_mark)
        put(writer, part, part_put_mark(part, batch->mark));
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        ;
}

static void *put_batches(void *argument)
{
    evlog_writer *writer = argument;
    for (bool is_last = false; !is_last; sem_post(&writer->done)) {
        await(&writer->handed_over);
        is_last = writer->batch.is_last;
        put_batch(writer);
    }
    return NULL;
}

/* Hands over the tables so far, and `mark` unless that is NULL. */
static void put_tables(evlog_writer *writer, const struct mark *mark, bool is_last)
{
    if (writer->has_thread)
        await(&writer->done);
    else if (!is_last)
        writer->has_thread = pthread_create(&writer->thread, NULL, put_batches, writer) == 0;
    for (size_t i = 0; i < writer->process_count; i++) {
        struct table_writer empty = writer->processes[i].packing;
        writer->processes[i].packing = writer->processes[i].filling;
        writer->processes[i].filling = empty;
    }
    writer->charge = 0;
    writer->batch =
        (struct batch){ is_last, writer->restating, mark != NULL, mark ? *mark : (struct mark){ 0 } };
    if (writer->has_thread)
        sem_post(&writer->handed_over);
    else
        put_batch(writer);
    if (writer->has_thread && is_last)
        pthread_join(writer->thread, NULL);
}

static void forget_symbols(evlog_writer *writer)
{
    for (size_t i = 0; i < writer->process_count; i++) {
        if (writer->processes[i].defined)
            symbols_release(writer->processes[i].defined);
        free(writer->processes[i].defined);
        writer->processes[i].defined = NULL;
    }
    writer->definitions = writer->charge_since_forgetting = 0;
}

static void end_tables(evlog_writer *writer, uint64_t next_ns)
{
    writer->charge_since_forgetting += writer->charge;
    put_tables(writer, writer->restating ? NULL : &(struct mark){ next_ns, 0 }, false);
    /* Where it costs little, each table defines its own symbols, and so survives damage to the others. */
    if (writer->charge_since_forgetting >= CHARGE_PER_DEFINITION * writer->definitions)
        forget_symbols(writer);
}

static void append(evlog_writer *writer, const struct evlog_type *type, struct evlog_lane lane,
                   const evlog_event *event)
{
    if (writer->charge > FORMAT_MAX_DATA - TABLE_MAX_GROWTH)
        end_tables(writer, event->time_ns);
    size_t charge = table_append(&writer->processes[lane.process].filling, type, lane.cap, event);
    if (charge == 0)
        fail(writer, ENOMEM);
    writer->charge += charge;
}

static uint64_t add_text(evlog_event *event, evlog_text text, size_t *room)
{
    size_t size = MIN_OF(text.size, *room);
    *room -= size;
    return record_add_text(event, text.data, size, size < text.size);
}

static void define_symbol(evlog_writer *writer, uint16_t process, uint64_t id, uint64_t time_ns)
{
    struct symbols **defined = &writer->processes[process].defined;
    uint64_t own_id = id ^ (uint64_t)process << EVLOG_PROCESS_SHIFT;
    if (*defined && symbols_find(*defined, own_id))
        return;
    const struct evlog_symbol *symbol = writer->symbols.find(writer->symbols.context, id);
    if (!symbol || own_id == 0 || own_id >= FORMAT_MAX_SYMBOLS)
        return;
    const struct evlog_type *type = evlog_writer_type(writer, EVT_KIND_define_symbol);
    if (!type || (!*defined && !(*defined = calloc(1, sizeof **defined))) ||
        !symbols_define(*defined, own_id, &(struct evlog_symbol){ 0 })) {
        fail(writer, ENOMEM);
        return;
    }
    evlog_event *event = (evlog_event *)writer->record;
    *event = (evlog_event){ .time_ns = time_ns, .flags = EVLOG_NOT_EVENT };
    record_begin(event, writer->builtin[EVT_KIND_define_symbol]);
    struct evlog_fields_define_symbol *fields = (struct evlog_fields_define_symbol *)event->field;
    size_t room = EVT_MAX_TEXT;
    writer->definitions++;
    fields->symbol = own_id;
    fields->name = add_text(event, symbol->name, &room);
    fields->owner = add_text(event, symbol->owner, &room);
    fields->file = add_text(event, symbol->file, &room);
    fields->line = symbol->line;
    append(writer, type, (struct evlog_lane){ process, EVT_NO_CAP }, event);
}

bool evlog_write(evlog_writer *writer, const struct evlog_type *type, struct evlog_lane lane,
                 const evlog_event *event)
{
    if (lane.process >= writer->process_count || (lane.cap >= FORMAT_MAX_CAPS && lane.cap != EVT_NO_CAP) ||
        event->time_ns > INT64_MAX || evlog_event_size(event) > EVLOG_MAX_EVENT)
        fail(writer, EINVAL);
    if (writer->error)
        return false;
    /* Early, so that a record and the definitions for it share a table. */
    if (writer->charge > FORMAT_MAX_DATA - 2 * TABLE_MAX_GROWTH)
        end_tables(writer, event->time_ns);
    for (uint32_t slot = 0; slot < type->field_count; slot++)
        if (type->fields[slot].type == EVT_FIELD_symbol && event->field[slot] && writer->symbols.find)
            define_symbol(writer, lane.process, event->field[slot], event->time_ns);
    append(writer, type, lane, event);
    writer->last_ns = MAX_OF(writer->last_ns, event->time_ns);
    return !writer->error;
}

const struct evlog_type *evlog_writer_type(evlog_writer *writer, enum evt_kind kind)
{
    if (kind >= EVT_KIND_LIMIT || !schema_builtin[kind].name)
        return NULL;
    if (!writer->builtin[kind])
        writer->builtin[kind] = schema_build(&schema_builtin[kind]);
    return writer->builtin[kind] ? &writer->builtin[kind]->info : NULL;
}

void evlog_checkpoint_begin(evlog_writer *writer, uint64_t time_ns)
{
    put_tables(writer, &(struct mark){ time_ns, MARK_CHECKPOINT | MARK_STATES }, false);
    forget_symbols(writer);
    writer->restating = true;
}

void evlog_checkpoint_end(evlog_writer *writer)
{
    put_tables(writer, NULL, false);
    forget_symbols(writer);
    writer->restating = false;
}

evlog_writer *evlog_writer_open(FILE *file, const struct evlog_process *processes, size_t count,
                                struct evlog_symbols symbols)
{
    errno = EINVAL;
    evlog_writer *writer = count > 0 && count <= FORMAT_MAX_PROCESSES
                               ? calloc(1, sizeof *writer + count * sizeof writer->processes[0])
                               : NULL;
    if (!writer)
        return NULL;
    sem_init(&writer->handed_over, 0, 0);
    sem_init(&writer->done, 0, 0);
    writer->file = file;
    writer->symbols = symbols;
    writer->process_count = count;
    struct header header = { .process_count = count, .processes = processes };
    if (getrandom(header.run_id, sizeof header.run_id, 0) != sizeof header.run_id ||
        !(writer->packer = table_packer_create()))
        fail(writer, errno);
    size_t size = 0;
    uint8_t *bytes = header_pack(&header, &size);
    put(writer, bytes, size);
    free(bytes);
    return writer;
}

void evlog_writer_end_process(evlog_writer *writer, size_t process, uint64_t end_ns)
{
    if (process < writer->process_count && end_ns <= INT64_MAX)
        writer->fates[process].time_ns = end_ns;
}

static void put_end(evlog_writer *writer, const struct evlog_outcome *outcome)
{
    struct mark end = { MAX_OF(writer->last_ns, outcome->end_ns),
                        (outcome->problems_beyond ? END_INCOMPLETE : 0) |
                            (outcome->continues ? END_CONTINUES : 0) };
    for (size_t i = 0; i < outcome->problem_count; i++) {
        const struct evlog_problem *problem = &outcome->problems[i];
        if (problem->kind == EVLOG_ABRUPT_END && problem->process < writer->process_count)
            writer->fates[problem->process] = (struct mark){ problem->from_ns, END_ABRUPT };
        /* Counted losses travel as gaps. */
        end.flags |= problem->kind == EVLOG_ABRUPT_END ? END_ABRUPT
                     : problem->kind == EVLOG_LOST     ? 0
                                                       : END_INCOMPLETE;
    }
    if (writer->process_count > 1)
        put(writer, writer->end, part_put_fates(writer->end, writer->fates, writer->process_count));
    put(writer, writer->end, part_put_end(writer->end, end, &writer->index));
}

bool evlog_writer_close(evlog_writer *writer, const struct evlog_outcome *outcome)
{
    put_tables(writer, NULL, true);
    put_end(writer, outcome ? outcome : &(struct evlog_outcome){ 0 });
    if (fflush(writer->file) != 0)
        fail(writer, errno);
    int error = writer->error;
    forget_symbols(writer);
    for (size_t kind = 0; kind < EVT_KIND_LIMIT; kind++)
        free(writer->builtin[kind]);
    for (size_t i = 0; i < writer->process_count; i++) {
        table_release(&writer->processes[i].filling);
        table_release(&writer->processes[i].packing);
    }
    sem_destroy(&writer->handed_over);
    sem_destroy(&writer->done);
    table_packer_destroy(writer->packer);
    free(writer);
    errno = error;
    return error == 0;
}
