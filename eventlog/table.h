/* Tables: the blocks of a rewritten log. One holds the records of a whole process in their final order, with
 * its own types. Records of one type, capability and flags form a shape, whose every field is a column.
 *
 * Unpacked, a table is the low bytes of each record's shape number, then their high bytes, then a directory,
 * then the columns. Like values thus lie together, which halves the size, and no merge is left to do.
 */
#ifndef TABLE_H
#define TABLE_H

#include "block.h"
#include "schema.h"

/* The first byte of a column's entry in the directory. */
enum {
    CODING_SHIFT = 0x3F,
    CODING_DELTA = 0x40,
    CODING_STORED = 0x80 /* without it, every value is the base */
};

/* Filling: table_fill.c. */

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

/* A record takes both calls, and needs room. They fail when out of memory. `type` must stay in place until
 * the table is packed. */
struct table_shape *table_shape_of(struct table_writer *table, struct table_arena *arena,
                                   const struct evlog_type *type, uint16_t cap, uint8_t flags);
bool table_append(struct table_writer *table, struct table_arena *arena, struct table_shape *shape,
                  const evlog_event *event);
/* Leaves it empty and usable. */
void table_release(struct table_writer *table);

/* Packing: table_pack.c. A packer keeps its buffers between calls. */
struct table_packer *table_packer_create(void);
void table_packer_destroy(struct table_packer *packer);

/* Completes `head`, and returns the whole part, valid until the next call; or NULL when out of memory. Ids
 * lose the number of head->process. `records` counts those of all tables that are packed together. */
const uint8_t *table_pack(struct table_packer *packer, const struct table_writer *table,
                          const struct table_arena *arena, size_t records, struct block_head *head,
                          size_t *size);

/* Unpacking: table_unpack.c. */
struct table_reader;

/* Reads the directory of an unpacked table. NULL when it is malformed, or out of memory. */
struct table_reader *table_open(evlog_reader *reader, uint16_t process, const struct block_head *head,
                                const uint8_t *unpacked);
/* Decodes records at `out` until it passes `full`, the table ends, or one of them is bookkeeping, which is
 * then the last and is put in `*special`. Returns their end. */
uint64_t *table_read(struct table_reader *table, uint64_t *out, const uint64_t *full, evlog_event **special);
bool table_at_end(const struct table_reader *table);
bool table_failed(const struct table_reader *table);
void table_close(struct table_reader *table);

#endif
