/* Writes a log of tables. Each process fills one. When any is full, all are packed while the next are filled,
 * and later written, followed by a mark. */
#include "table_batch.h"

#include "header.h"
#include "record.h"
#include "symbols.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

enum {
    TURNS = 3, /* one is filled while the others are packed, which for text takes longest */
    CHARGE_PER_DEFINITION = 8192
};

struct written_process {
    uint64_t positions[2];   /* of its events, and of what checkpoints restate */
    struct symbols *defined; /* since the last checkpoint */
};

struct turn {
    struct table_batch *batch;
    bool is_unwritten;
    bool has_mark;
    struct mark mark;
};

struct evlog_writer {
    struct table_batch *filling;
    struct turn turns[TURNS];
    size_t turn;
    FILE *file;
    int error;
    uint64_t offset;
    uint64_t charge_since_forgetting;
    uint64_t definitions;
    uint64_t last_ns;
    bool restating;
    struct evlog_symbols symbols;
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
    writer->error = writer->error ? writer->error : error;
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

/* Moves on to the oldest batch, and writes what it has packed. */
static void take_turn(evlog_writer *writer)
{
    writer->turn = (writer->turn + 1) % TURNS;
    struct turn *turn = &writer->turns[writer->turn];
    writer->filling = turn->batch;
    if (!turn->is_unwritten)
        return;
    turn->is_unwritten = false;
    if (!table_batch_await(turn->batch))
        fail(writer, ENOMEM);
    if (turn->batch->parts_size > 0)
        put(writer, turn->batch->parts, turn->batch->parts_size);
    if (turn->mark.flags & MARK_CHECKPOINT)
        checkpoints_add(&writer->index, turn->mark, writer->offset);
    uint8_t part[PART_MARK_SIZE];
    if (turn->has_mark)
        put(writer, part, part_put_mark(part, turn->mark));
}

/* Hands over the tables so far, and `mark` unless that is NULL. */
static void put_tables(evlog_writer *writer, const struct mark *mark, bool is_last)
{
    struct table_batch *batch = writer->filling;
    if (writer->error)
        return;
    batch->restates = writer->restating;
    for (size_t i = 0; i < writer->process_count; i++) {
        uint64_t *position = &writer->processes[i].positions[writer->restating];
        batch->processes[i].position = *position;
        *position += batch->processes[i].table.count;
        writer->charge_since_forgetting += batch->processes[i].table.charge;
    }
    writer->turns[writer->turn] =
        (struct turn){ batch, true, mark != NULL, mark ? *mark : (struct mark){ 0 } };
    table_batch_pack(batch, !is_last);
    for (size_t i = 0; i < (is_last ? TURNS : 1); i++)
        take_turn(writer);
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

static __attribute__((noinline)) void end_tables(evlog_writer *writer, uint64_t next_ns)
{
    put_tables(writer, writer->restating ? NULL : &(struct mark){ next_ns, 0 }, false);
    /* Where it costs little, each table defines its own symbols, and so survives damage to the others. */
    if (writer->charge_since_forgetting >= CHARGE_PER_DEFINITION * writer->definitions)
        forget_symbols(writer);
}

/* Where the next record of this sort goes, with room for `records` in all. NULL after a failure. */
static inline __attribute__((always_inline)) struct table_shape *
find_room(evlog_writer *writer, const struct evlog_type *type, struct evlog_lane lane,
          const evlog_event *event, size_t records)
{
    if (!table_has_room(&writer->filling->processes[lane.process].table, &writer->filling->arena, records))
        end_tables(writer, event->time_ns);
    struct table_batch *batch = writer->filling;
    struct table_shape *shape = writer->error ? NULL
                                              : table_shape_of(&batch->processes[lane.process].table,
                                                               &batch->arena, type, lane.cap, event->flags);
    if (!shape)
        fail(writer, ENOMEM);
    return shape;
}

static inline __attribute__((always_inline)) void append(evlog_writer *writer, uint16_t process,
                                                         struct table_shape *shape, const evlog_event *event)
{
    if (shape &&
        !table_append(&writer->filling->processes[process].table, &writer->filling->arena, shape, event))
        fail(writer, ENOMEM);
}

static uint64_t add_text(evlog_event *event, evlog_text text, size_t *room)
{
    size_t size = MIN_OF(text.size, *room);
    *room -= size;
    return record_add_text(event, text.data, size, size < text.size);
}

static __attribute__((noinline)) void define_symbol(evlog_writer *writer, uint16_t process, uint64_t id,
                                                    uint64_t time_ns)
{
    struct symbols **defined = &writer->processes[process].defined;
    uint64_t own_id = id ^ (uint64_t)process << EVLOG_PROCESS_SHIFT;
    if (id == 0 || (*defined && symbols_find(*defined, own_id)))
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
    append(writer, process, find_room(writer, type, (struct evlog_lane){ process, EVT_NO_CAP }, event, 1),
           event);
}

bool evlog_write(evlog_writer *writer, const struct evlog_type *type, struct evlog_lane lane,
                 const evlog_event *event)
{
    if (lane.process >= writer->process_count || (lane.cap >= FORMAT_MAX_CAPS && lane.cap != EVT_NO_CAP) ||
        event->time_ns > INT64_MAX || evlog_event_size(event) > EVLOG_MAX_EVENT)
        fail(writer, EINVAL);
    if (writer->error)
        return false;
    /* Room for two, so that a record and the definitions for it share a table. */
    struct table_shape *shape = find_room(writer, type, lane, event, 2);
    if (shape && shape->symbol_slots && writer->symbols.find) {
        for (uint32_t left = shape->symbol_slots; left; left &= left - 1)
            define_symbol(writer, lane.process, event->field[__builtin_ctz(left)], event->time_ns);
        shape = find_room(writer, type, lane, event, 1);
    }
    append(writer, lane.process, shape, event);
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
    for (size_t i = 0; i < TURNS; i++)
        if (!(writer->turns[i].batch = table_batch_create(count)))
            fail(writer, ENOMEM);
    writer->filling = writer->turns[0].batch;
    writer->file = file;
    writer->symbols = symbols;
    writer->process_count = count;
    struct header header = { .process_count = count, .processes = processes };
    if (getrandom(header.run_id, sizeof header.run_id, 0) != sizeof header.run_id)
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
    for (size_t i = 0; i < TURNS; i++)
        table_batch_destroy(writer->turns[i].batch);
    free(writer);
    errno = error;
    return error == 0;
}
