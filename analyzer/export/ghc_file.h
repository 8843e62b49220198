/* Writes the framing of a GHC eventlog. Its header must give the size of every id that is used, so events go
 * to a temporary file first. */
#ifndef GHC_FILE_H
#define GHC_FILE_H

#include "ghc_table.h"

#include <glib.h>

struct ghc_file {
    FILE *spool;
    GPtrArray *blocks; /* being filled, by cap + 1 */
    struct ghc_declaration {
        const char *name; /* NULL for an unused id */
        uint16_t size;    /* of the payload, or GHC_VARIABLE */
    } declared[GHC_MAX_ID];
};

/* False, with errno set, on failure. */
bool ghc_file_open(struct ghc_file *file);
/* `id` must be declared. A fixed size is made up with zeros. */
void ghc_file_put(struct ghc_file *file, uint16_t id, uint16_t cap, uint64_t time_ns, const uint8_t *payload,
                  size_t size);
/* Writes the log to `out`, unless that is NULL. False, with errno set, when the temporary file failed. */
bool ghc_file_close(struct ghc_file *file, FILE *out);

/* Writes 8 bytes, of which the first `size` count. */
static inline uint8_t *ghc_put_number(uint8_t *out, uint64_t value, size_t size)
{
    value = __builtin_bswap64(value << (64 - 8 * size));
    memcpy(out, &value, sizeof value);
    return out + size;
}

#endif
