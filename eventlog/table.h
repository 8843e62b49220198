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

/* Packing. Starts zeroed. */
struct table_writer {
    struct table_shape **shapes; /* in the order met */
    size_t shape_count;
    size_t shape_room;
    struct table_shape **slots; /* a hash table of them */
    size_t slot_count;
    uint16_t *order;
    size_t count;
    size_t order_room;
    uint64_t *rows; /* a text is its size << 33 | cut << 32 | its offset in `text` */
    size_t row_words;
    size_t row_room;
    uint64_t *lane_ns; /* the latest time, by cap + 1 */
    size_t lane_room;
    uint8_t *text;
    size_t text_size;
    size_t text_room;
    uint64_t first_ns;
    uint64_t last_ns;
};

/* What table_pack() needs, and keeps between calls. */
struct table_packer;

enum {
    /* One record adds at most this to the unpacked size. */
    TABLE_MAX_GROWTH = FORMAT_MAX_RECORD + 8192
};

/* `type` must stay in place until the table is packed. Returns at least what the record adds to the unpacked
 * size, or 0 when out of memory. While these sum to at most FORMAT_MAX_DATA, the table is within all limits.
 */
size_t table_append(struct table_writer *table, const struct evlog_type *type, uint16_t cap,
                    const evlog_event *event);

struct table_packer *table_packer_create(void);
void table_packer_destroy(struct table_packer *packer);

/* Completes `head`, and returns the whole part, valid until the next call; or NULL when out of memory. Ids
 * lose the number of head->process. */
const uint8_t *table_pack(struct table_packer *packer, const struct table_writer *table,
                          struct block_head *head, size_t *size);
/* Clearing keeps the largest buffers for the next table. */
void table_clear(struct table_writer *table);
void table_release(struct table_writer *table);

/* Unpacking. */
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
