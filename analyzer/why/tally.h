/* Time summed by what it was spent on, in bounded memory. Past TALLY_ROOM rows, the light ones are dropped.
 */
#ifndef WHY_TALLY_H
#define WHY_TALLY_H

#include <glib.h>
#include <stdint.h>

enum {
    TALLY_ROOM = 1 << 14
};

struct tally_row {
    uint64_t ns;
    uint64_t thread;
    uint64_t detail; /* a span, or an object */
    uint64_t doing;
};

struct tally *tally_create(void);
void tally_destroy(struct tally *tally);
void tally_add(struct tally *tally, struct tally_row row);
/* The heaviest rows, heaviest first. Nothing may be added afterwards. */
const struct tally_row *tally_settle(struct tally *tally, size_t *count);

#endif
