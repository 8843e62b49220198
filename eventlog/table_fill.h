/* Tables while they are filled: each shape's rows lie together, ready to be turned into columns. */
#ifndef TABLE_FILL_H
#define TABLE_FILL_H

#include "grow.h"
#include "table.h"

/* Holds the rows and texts of any number of tables, until it is emptied for the next. */
struct table_arena {
    uint8_t *start;
    uint8_t *rows_end;    /* rows grow from the start */
    uint8_t *texts_start; /* and texts from the end */
    uint8_t *end;
};

/* Some rows of one shape. A row is the time step, then every slot. A text is its size << 33 | cut << 32 |
 * its offset in the arena. */
struct table_rows {
    struct table_rows *next;
    size_t room;
    uint64_t words[];
};

struct table_shape {
    const struct evlog_type *type;
    uint32_t key; /* cap and flags */
    uint16_t number;
    uint16_t width;        /* of a row */
    uint32_t text_slots;   /* a bit for each */
    uint32_t symbol_slots; /* likewise */
    uint32_t charge;
    uint32_t count;
    uint32_t room;
    uint64_t *next_row;
    struct table_rows *last;
    struct table_rows *first;
};

/* Starts zeroed. */
struct table_writer {
    struct table_shape **shapes; /* in the order met */
    size_t shape_count;
    size_t shape_room;
    struct table_shape **slots; /* a hash table of them */
    size_t slot_count;
    uint16_t *order;
    size_t count;
    size_t order_room;
    uint64_t *lane_ns; /* the latest time, by cap + 1 */
    size_t lane_room;
    size_t charge; /* a bound on its unpacked size; up to FORMAT_MAX_DATA, it is within all limits */
    uint64_t first_ns;
    uint64_t last_ns;
};

enum {
    /* Rows this narrow are copied without a branch on their width, which no processor could predict. */
    TABLE_NARROW = 5,
    /* What a column's entry takes in the directory. */
    TABLE_ENTRY_SIZE = 1 + 3 * EVT_VARINT_MAX,
    /* One record adds at most this to the charge, and takes at most this of the arena. */
    TABLE_MAX_GROWTH = FORMAT_MAX_RECORD + 40000
};

/* Whether `records` more are sure to fit. */
static inline bool table_has_room(const struct table_writer *table, const struct table_arena *arena,
                                  size_t records)
{
    return table->charge + records * TABLE_MAX_GROWTH <= FORMAT_MAX_DATA &&
           (size_t)(arena->texts_start - arena->rows_end) >= records * TABLE_MAX_GROWTH;
}

/* Leaves it empty and usable. */
void table_release(struct table_writer *table);

/* The rare steps of the two functions below. */
struct table_shape *table_add_shape(struct table_writer *table, struct table_arena *arena,
                                    const struct evlog_type *type, uint32_t key);
void table_add_rows(struct table_arena *arena, struct table_shape *shape);
void table_keep_texts(struct table_writer *table, struct table_arena *arena, uint32_t slots,
                      const evlog_event *event, uint64_t *fields);

static inline struct table_shape **table_slot_of(const struct table_writer *table,
                                                 const struct evlog_type *type, uint32_t key)
{
    size_t at = ((uintptr_t)type + ((uint64_t)key << 20)) * UINT64_C(0x9E3779B97F4A7C15) >> 44;
    for (;; at++) {
        struct table_shape **slot = &table->slots[at & (table->slot_count - 1)];
        if (!*slot || ((*slot)->type == type && (*slot)->key == key))
            return slot;
    }
}

/* A record takes this call and the next, and needs room. They fail when out of memory. `type` must stay in
 * place until the table is packed. */
static inline struct table_shape *table_shape_of(struct table_writer *table, struct table_arena *arena,
                                                 const struct evlog_type *type, uint16_t cap, uint8_t flags)
{
    uint32_t key = cap | (uint32_t)flags << 16;
    struct table_shape *shape = table->slots ? *table_slot_of(table, type, key) : NULL;
    return shape ? shape : table_add_shape(table, arena, type, key);
}

static inline __attribute__((always_inline)) bool table_append(struct table_writer *table,
                                                               struct table_arena *arena,
                                                               struct table_shape *shape,
                                                               const evlog_event *event)
{
    if (!grow_array(&table->order, &table->order_room, table->count + 1, sizeof(uint16_t)))
        return false;
    if (shape->count++ == shape->room)
        table_add_rows(arena, shape);
    const uint64_t *words = (const uint64_t *)event + 1; /* so that its slots line up with the row's */
    uint64_t *row = shape->next_row;
    uint64_t *lane_ns = &table->lane_ns[(uint16_t)(shape->key + 1)];
    size_t width = shape->width;
    __builtin_prefetch(row + 16, 1);
    row[0] = event->time_ns - *lane_ns;
    *lane_ns = event->time_ns;
    for (size_t i = 1; i < TABLE_NARROW; i++)
        row[i] = words[i & (0 - (size_t)(i < width))];
    if (width > TABLE_NARROW)
        memcpy(row + TABLE_NARROW, words + TABLE_NARROW, (width - TABLE_NARROW) * sizeof *row);
    if (shape->text_slots)
        table_keep_texts(table, arena, shape->text_slots, event, row + 1);
    shape->next_row += width;
    table->charge += shape->charge;
    table->first_ns = table->count ? MIN_OF(table->first_ns, event->time_ns) : event->time_ns;
    table->last_ns = MAX_OF(table->last_ns, event->time_ns);
    table->order[table->count++] = shape->number;
    return true;
}

#endif
