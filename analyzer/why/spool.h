/* Records that are written in order and read back last first. All but the latest block are in a temporary
 * file, so memory does not follow their number. */
#ifndef WHY_SPOOL_H
#define WHY_SPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SPOOL_EXTRAS = 6
};

/* Times never decrease. A zero costs no space. */
struct spooled {
    uint64_t time_ns;
    uint64_t thread;
    uint64_t extra[SPOOL_EXTRAS];
    uint8_t tag;
};

struct spool *spool_create(void);
void spool_destroy(struct spool *spool);

void spool_write(struct spool *spool, const struct spooled *record);

/* The last block that has not been read, oldest record first, valid until the next call; NULL at the start or
 * after an error. Nothing may be written afterwards. */
const struct spooled *spool_read_back(struct spool *spool, size_t *count);

/* Why records were lost, or NULL. */
const char *spool_error(const struct spool *spool);

#endif
