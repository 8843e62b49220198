#include "table.h"

#include "grow.h"
#include "header.h"
#include "reader.h"
#include "record.h"

enum {
    PLAIN_SLOTS = STREAM_COPY_SIZE / 8 - RECORD_HEAD_WORDS
};

struct column {
    const uint8_t *first;
    uint64_t last; /* the base, or with deltas the value before */
    uint8_t shift;
    uint8_t is_delta;
    uint8_t slot;
    bool is_text;
    struct cursor rest;
    struct cursor text;
};

struct shape {
    uint64_t head;                   /* the second word of its evlog_event */
    uint64_t constants[PLAIN_SLOTS]; /* of a plain shape, whose columns are only those that vary */
    uint32_t taken;
    uint32_t count;
    uint32_t lane;         /* for table_reader.lane_ns */
    uint32_t first_column; /* its times */
    uint32_t field_columns;
    bool is_plain;
    const struct type *type;
};

struct table_reader {
    evlog_reader *reader;
    uint16_t process;
    struct block_head head;
    const uint8_t *order;
    uint32_t at;
    bool failed;
    struct shape *shapes;
    size_t shape_count;
    struct column *columns;
    size_t column_count;
    size_t column_room;
    uint16_t *types; /* the reader's, by tag */
    size_t type_count;
    uint64_t *lane_ns; /* by cap + 1 */
};

static bool add_type(void *context, uint32_t tag, const struct type_spec *spec)
{
    struct table_reader *table = context;
    int index = tag == table->type_count ? reader_add_type(table->reader, spec) : -1;
    if (index >= 0)
        table->types[table->type_count++] = (uint16_t)index;
    return index >= 0;
}

static struct cursor take_bytes(struct cursor *in, uint64_t size)
{
    const uint8_t *bytes = cursor_take(in, size);
    return bytes ? cursor_over(bytes, size) : cursor_over("", 0);
}

/* Returns whether its values vary. */
static bool parse_column(struct cursor *directory, struct cursor *bytes, uint32_t count,
                         struct column *column)
{
    static uint8_t zeros[FORMAT_MAX_SLOTS];
    uint8_t coding = (uint8_t)cursor_le(directory, 1);
    column->shift = coding & CODING_SHIFT;
    column->is_delta = (coding & CODING_DELTA) != 0;
    column->last = cursor_varint(directory);
    column->first = coding & CODING_STORED ? cursor_take(bytes, count) : zeros;
    column->rest = take_bytes(bytes, cursor_varint(directory));
    column->text = take_bytes(bytes, column->is_text ? cursor_varint(directory) : 0);
    return coding & CODING_STORED;
}

static bool parse_columns(struct table_reader *table, struct cursor *directory, struct cursor *bytes,
                          struct shape *shape)
{
    const struct type *type = shape->type;
    size_t limit = table->column_count + 1 + type->stored_count;
    if (limit > FORMAT_MAX_COLUMNS ||
        !grow_array(&table->columns, &table->column_room, limit, sizeof(struct column)))
        return false;
    shape->is_plain = type->info.field_count <= PLAIN_SLOTS && type->info.kind < EVT_KIND_define_symbol;
    for (uint32_t slot = 0; slot < type->info.field_count; slot++)
        shape->is_plain &= !EVT_FIELD_IS_TEXT(type->info.fields[slot].type);
    shape->first_column = (uint32_t)table->column_count;
    struct column *column = &table->columns[table->column_count];
    *column = (struct column){ 0 };
    parse_column(directory, bytes, shape->count, column++);
    for (uint32_t i = 0; i < type->stored_count; i++) {
        uint8_t slot = type->stored_slot[i];
        *column = (struct column){ .slot = slot, .is_text = EVT_FIELD_IS_TEXT(type->info.fields[slot].type) };
        if (parse_column(directory, bytes, shape->count, column) || !shape->is_plain)
            column++;
        else
            shape->constants[slot] = column->last;
    }
    table->column_count = (size_t)(column - table->columns);
    shape->field_columns = (uint32_t)table->column_count - shape->first_column - 1;
    return !directory->failed && !bytes->failed;
}

static bool parse_shape(struct table_reader *table, struct cursor *directory, struct cursor *bytes,
                        struct shape *shape)
{
    uint64_t tag = cursor_varint(directory);
    if (tag == table->type_count) {
        struct cursor cbor = take_bytes(directory, cursor_varint(directory));
        struct header_visitor visitor = { .context = table, .on_type = add_type };
        if (header_unpack_type(cbor.at, (size_t)(cbor.end - cbor.at), &visitor))
            return false;
    }
    uint64_t cap = cursor_varint(directory);
    uint64_t flags = cursor_varint(directory);
    uint64_t count = cursor_varint(directory);
    if (tag >= table->type_count || (cap >= FORMAT_MAX_CAPS && cap != EVT_NO_CAP) ||
        count > table->head.slots)
        return false;
    int lane = reader_add_lane(table->reader, table->process, (uint16_t)cap);
    shape->type = table->reader->types[table->types[tag]];
    bool is_event = !(flags & EVLOG_NOT_EVENT) && table->head.role == ROLE_EVENTS;
    shape->head = record_head_word(shape->type, table->types[tag]) | (uint16_t)lane |
                  (is_event ? 0 : RECORD_NOT_EVENT_WORD);
    shape->count = (uint32_t)count;
    shape->lane = (uint16_t)(cap + 1);
    return lane >= 0 && parse_columns(table, directory, bytes, shape);
}

static bool parse_directory(struct table_reader *table, struct cursor bytes)
{
    uint64_t size = cursor_le(&bytes, 4);
    struct cursor directory = take_bytes(&bytes, size - 4);
    uint64_t count = cursor_varint(&directory);
    if (directory.failed || count > MIN_OF(table->head.slots, FORMAT_MAX_SHAPES) ||
        !(table->shapes = calloc(count + 1, sizeof *table->shapes)) ||
        !(table->types = calloc(count + 1, sizeof *table->types)))
        return false;
    uint32_t last_lane = 0;
    uint64_t records = 0;
    for (; table->shape_count < count; table->shape_count++) {
        struct shape *shape = &table->shapes[table->shape_count];
        if (!parse_shape(table, &directory, &bytes, shape))
            return false;
        last_lane = MAX_OF(last_lane, shape->lane);
        records += shape->count;
    }
    table->lane_ns = calloc((size_t)last_lane + 1, sizeof *table->lane_ns);
    return table->lane_ns && records == table->head.slots && bytes.at == bytes.end;
}

struct table_reader *table_open(evlog_reader *reader, uint16_t process, const struct block_head *head,
                                const uint8_t *unpacked)
{
    struct table_reader *table = malloc(sizeof *table);
    if (!table)
        return NULL;
    *table = (struct table_reader){ .reader = reader, .process = process, .head = *head, .order = unpacked };
    if (parse_directory(table, cursor_over(unpacked + 2 * (size_t)head->slots, head->data_size)))
        return table;
    table_close(table);
    return NULL;
}

static inline __attribute__((always_inline)) uint64_t take_value(struct column *column, uint32_t row,
                                                                 bool *failed)
{
    uint64_t stored = column->first[row];
    if (stored >= 0x80) {
        stored = (stored & 0x7F) | cursor_varint(&column->rest) << 7;
        *failed |= column->rest.failed;
    }
    if (!column->is_delta)
        return column->last + (stored << column->shift);
    return column->last += ((stored >> 1) ^ (0 - (stored & 1))) << column->shift;
}

static __attribute__((noinline)) bool take_fields(struct column *column, const struct shape *shape,
                                                  uint32_t row, evlog_event *event)
{
    bool failed = false;
    uint64_t text_room = EVT_MAX_TEXT;
    record_begin(event, shape->type);
    for (uint32_t left = shape->field_columns; left > 0; left--, column++) {
        uint64_t value = take_value(column, row, &failed);
        if (column->is_text && !record_take_text(&column->text, event, &value, &text_room))
            return false;
        event->field[column->slot] = value;
    }
    return !failed;
}

uint64_t *table_read(struct table_reader *table, uint64_t *out, const uint64_t *full, evlog_event **special)
{
    const uint32_t count = table->head.slots;
    const uint64_t base_ns = table->head.base_ns;
    const uint64_t length_ns = table->head.last_ns - base_ns;
    const uint8_t *low = table->order;
    const uint8_t *high = low + count;
    struct shape *shapes = table->shapes;
    struct column *columns = table->columns;
    uint64_t *lane_ns = table->lane_ns;
    const size_t shape_count = table->shape_count;
    uint32_t at = table->at;
    bool failed = false;
    for (; at < count && out < full; at++) {
        size_t number = low[at] | (size_t)high[at] << 8;
        struct shape *shape = &shapes[MIN_OF(number, shape_count)]; /* the spare one has no rows */
        uint32_t row = shape->taken++;
        if (__builtin_expect((failed = row >= shape->count), 0))
            break;
        struct column *column = &columns[shape->first_column];
        uint64_t time_ns = lane_ns[shape->lane] += take_value(column++, row, &failed);
        out[0] = time_ns;
        out[1] = shape->head;
        failed |= time_ns - base_ns > length_ns;
        if (__builtin_expect(shape->is_plain, 1)) {
            memcpy(out + RECORD_HEAD_WORDS, shape->constants, sizeof shape->constants);
            for (uint32_t left = shape->field_columns; left > 0; left--, column++)
                out[RECORD_HEAD_WORDS + column->slot] = take_value(column, row, &failed);
            if (__builtin_expect(failed, 0))
                break;
            out += (uint16_t)(shape->head >> 32);
            continue;
        }
        evlog_event *event = (evlog_event *)out;
        if ((failed |= !take_fields(column, shape, row, event)))
            break;
        out += event->words;
        if (event->kind >= EVT_KIND_define_symbol) {
            *special = event;
            full = out;
        }
    }
    table->at = at;
    table->failed |= failed;
    return out;
}

bool table_at_end(const struct table_reader *table)
{
    return table->at == table->head.slots;
}

bool table_failed(const struct table_reader *table)
{
    return table->failed;
}

void table_close(struct table_reader *table)
{
    if (!table)
        return;
    free(table->shapes);
    free(table->columns);
    free(table->types);
    free(table->lane_ns);
    free(table);
}
