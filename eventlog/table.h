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

struct table_arena;
struct table_writer;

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
