#include "table.h"

#include "grow.h"

enum {
    FEWEST_ROWS = 4, /* in one struct table_rows; a shape's room doubles */
    MOST_ROWS = 128,
    /* Rows this narrow are copied without a branch on their width, which no processor could predict. */
    NARROW = 5
};

_Static_assert(FORMAT_MAX_DATA / EVT_VARINT_MAX <= 2 * FORMAT_MAX_SLOTS,
               "each record is charged for two numbers");
_Static_assert(FORMAT_MAX_DATA / (TABLE_ENTRY_SIZE + EVT_VARINT_MAX) <= FORMAT_MAX_COLUMNS,
               "the columns fit");
_Static_assert(sizeof(struct table_shape) + sizeof(struct table_rows) +
                       (MOST_ROWS * (EVT_MAX_FIELDS + 1) + NARROW) * sizeof(uint64_t) + EVT_MAX_TEXT <=
                   TABLE_MAX_GROWTH,
               "a record fits the arena");

static void *take(struct table_arena *arena, size_t size)
{
    arena->rows_end += size;
    return arena->rows_end - size;
}

static inline struct table_shape **slot_of(const struct table_writer *table, const struct evlog_type *type,
                                           uint32_t key)
{
    size_t at = ((uintptr_t)type + ((uint64_t)key << 20)) * UINT64_C(0x9E3779B97F4A7C15) >> 44;
    for (;; at++) {
        struct table_shape **slot = &table->slots[at & (table->slot_count - 1)];
        if (!*slot || ((*slot)->type == type && (*slot)->key == key))
            return slot;
    }
}

static bool grow_slots(struct table_writer *table)
{
    if (table->slots && 8 * table->shape_count < table->slot_count)
        return true;
    free(table->slots);
    table->slot_count = MAX_OF(4 * table->slot_count, 64);
    table->slots = calloc(table->slot_count, sizeof(struct table_shape *));
    for (size_t i = 0; table->slots && i < table->shape_count; i++)
        *slot_of(table, table->shapes[i]->type, table->shapes[i]->key) = table->shapes[i];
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

static __attribute__((noinline)) struct table_shape *
add_shape(struct table_writer *table, struct table_arena *arena, const struct evlog_type *type, uint32_t key)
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
    return table->shapes[table->shape_count++] = *slot_of(table, type, key) = shape;
}

struct table_shape *table_shape_of(struct table_writer *table, struct table_arena *arena,
                                   const struct evlog_type *type, uint16_t cap, uint8_t flags)
{
    uint32_t key = cap | (uint32_t)flags << 16;
    struct table_shape *shape = table->slots ? *slot_of(table, type, key) : NULL;
    return shape ? shape : add_shape(table, arena, type, key);
}

static __attribute__((noinline)) void add_rows(struct table_arena *arena, struct table_shape *shape)
{
    size_t room = MIN_OF(MAX_OF(shape->room, FEWEST_ROWS), MOST_ROWS);
    struct table_rows *rows = take(arena, sizeof *rows + (room * shape->width + NARROW) * sizeof(uint64_t));
    rows->next = NULL;
    rows->room = room;
    *(shape->last ? &shape->last->next : &shape->first) = rows;
    shape->last = rows;
    shape->next_row = rows->words;
    shape->room += (uint32_t)room;
}

static __attribute__((noinline)) void keep_texts(struct table_writer *table, struct table_arena *arena,
                                                 uint32_t slots, const evlog_event *event, uint64_t *fields)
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

bool table_append(struct table_writer *table, struct table_arena *arena, struct table_shape *shape,
                  const evlog_event *event)
{
    if (!grow_array(&table->order, &table->order_room, table->count + 1, sizeof(uint16_t)))
        return false;
    if (shape->count++ == shape->room)
        add_rows(arena, shape);
    const uint64_t *words = (const uint64_t *)event + 1; /* so that its slots line up with the row's */
    uint64_t *row = shape->next_row;
    uint64_t *lane_ns = &table->lane_ns[(uint16_t)(shape->key + 1)];
    size_t width = shape->width;
    __builtin_prefetch(row + 16, 1);
    row[0] = event->time_ns - *lane_ns;
    *lane_ns = event->time_ns;
    for (size_t i = 1; i < NARROW; i++)
        row[i] = words[i & (0 - (size_t)(i < width))];
    if (width > NARROW)
        memcpy(row + NARROW, words + NARROW, (width - NARROW) * sizeof *row);
    if (shape->text_slots)
        keep_texts(table, arena, shape->text_slots, event, row + 1);
    shape->next_row += width;
    table->charge += shape->charge;
    table->first_ns = table->count ? MIN_OF(table->first_ns, event->time_ns) : event->time_ns;
    table->last_ns = MAX_OF(table->last_ns, event->time_ns);
    table->order[table->count++] = shape->number;
    return true;
}

void table_release(struct table_writer *table)
{
    free(table->shapes);
    free(table->slots);
    free(table->lane_ns);
    free(table->order);
    *table = (struct table_writer){ 0 };
}
