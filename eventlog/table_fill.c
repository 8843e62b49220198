#include "table_fill.h"

enum {
    FEWEST_ROWS = 4, /* in one struct table_rows; a shape's room doubles */
    MOST_ROWS = 128
};

_Static_assert(FORMAT_MAX_DATA / EVT_VARINT_MAX <= 2 * FORMAT_MAX_SLOTS,
               "each record is charged for two numbers");
_Static_assert(FORMAT_MAX_DATA / (TABLE_ENTRY_SIZE + EVT_VARINT_MAX) <= FORMAT_MAX_COLUMNS,
               "the columns fit");
_Static_assert(sizeof(struct table_shape) + sizeof(struct table_rows) +
                       (MOST_ROWS * (EVT_MAX_FIELDS + 1) + TABLE_NARROW) * sizeof(uint64_t) + EVT_MAX_TEXT <=
                   TABLE_MAX_GROWTH,
               "a record fits the arena");

static void *take(struct table_arena *arena, size_t size)
{
    arena->rows_end += size;
    return arena->rows_end - size;
}

static bool grow_slots(struct table_writer *table)
{
    if (table->slots && 8 * table->shape_count < table->slot_count)
        return true;
    free(table->slots);
    table->slot_count = MAX_OF(4 * table->slot_count, 64);
    table->slots = calloc(table->slot_count, sizeof(struct table_shape *));
    for (size_t i = 0; table->slots && i < table->shape_count; i++)
        *table_slot_of(table, table->shapes[i]->type, table->shapes[i]->key) = table->shapes[i];
    return table->slots != NULL;
}

static bool grow_lanes(struct table_writer *table, uint16_t cap)
{
    size_t room = table->lane_room;
    if (!grow_array(&table->lane_ns, &table->lane_room, (size_t)(uint16_t)(cap + 1) + 1, sizeof(uint64_t)))
        return false;
    memset(table->lane_ns + room, 0, (table->lane_room - room) * sizeof(uint64_t));
    return true;
}

struct table_shape *table_add_shape(struct table_writer *table, struct table_arena *arena,
                                    const struct evlog_type *type, uint32_t key)
{
    if (!grow_slots(table) || !grow_lanes(table, (uint16_t)key) ||
        !grow_array(&table->shapes, &table->shape_room, table->shape_count + 1, sizeof(void *)))
        return NULL;
    uint32_t field_count = MIN_OF(type->field_count, EVT_MAX_FIELDS);
    struct table_shape *shape = take(arena, sizeof *shape);
    *shape = (struct table_shape){ type, key, (uint16_t)table->shape_count, (uint16_t)(1 + field_count) };
    uint32_t columns = 1;
    /* More than its name and numbers take, and enough to keep the shapes within their limit. */
    table->charge += FORMAT_MAX_DATA / FORMAT_MAX_SHAPES + 1;
    for (uint32_t slot = 0; slot < field_count; slot++) {
        if (!type->fields[slot].present)
            continue;
        columns++;
        shape->text_slots |= (uint32_t)EVT_FIELD_IS_TEXT(type->fields[slot].type) << slot;
        shape->symbol_slots |= (uint32_t)(type->fields[slot].type == EVT_FIELD_symbol) << slot;
        table->charge += TABLE_ENTRY_SIZE + FORMAT_MAX_NAME + 16;
    }
    shape->charge = MAX_OF(columns, 2) * EVT_VARINT_MAX;
    return table->shapes[table->shape_count++] = *table_slot_of(table, type, key) = shape;
}

void table_add_rows(struct table_arena *arena, struct table_shape *shape)
{
    size_t room = MIN_OF(MAX_OF(shape->room, FEWEST_ROWS), MOST_ROWS);
    struct table_rows *rows =
        take(arena, sizeof *rows + (room * shape->width + TABLE_NARROW) * sizeof(uint64_t));
    rows->next = NULL;
    rows->room = room;
    *(shape->last ? &shape->last->next : &shape->first) = rows;
    shape->last = rows;
    shape->next_row = rows->words;
    shape->room += (uint32_t)room;
}

void table_keep_texts(struct table_writer *table, struct table_arena *arena, uint32_t slots,
                      const evlog_event *event, uint64_t *fields)
{
    size_t room = EVT_MAX_TEXT;
    for (; slots; slots &= slots - 1) {
        uint64_t *value = &fields[__builtin_ctz(slots)];
        evlog_text text = evlog_text_of(event, *value);
        size_t size = MIN_OF(text.size, room);
        memcpy(arena->texts_start -= size, text.data, size);
        *value = (uint64_t)size << 33 | (uint64_t)(text.cut || size < text.size) << 32 |
                 (uint64_t)(arena->texts_start - arena->start);
        table->charge += size;
        room -= size;
    }
}

void table_release(struct table_writer *table)
{
    free(table->shapes);
    free(table->slots);
    free(table->lane_ns);
    free(table->order);
    *table = (struct table_writer){ 0 };
}
