/* The files of one rotated or flight-recorder log. The newest is always at the log's own path, X.evlog.
 * Earlier ones are X.part000001.evlog and so on, or for a ring X.evlog.ring0 to X.evlog.ring2. */
#ifndef FAMILY_H
#define FAMILY_H

#include "format.h"

#include <limits.h>
#include <stdbool.h>

enum {
    FAMILY_RING_FILES = 3,
    FAMILY_PATH_SIZE = PATH_MAX + 64
};

/* What a file's header says of its first process. */
struct kin {
    uint8_t run_id[FORMAT_RUN_ID_SIZE];
    uint64_t pid;
    uint64_t wall_ns;
    uint64_t start_ns;
    uint64_t header_end;
};

/* False unless `fd` is a file that starts with a whole header. */
bool family_identify(int fd, struct kin *kin);

/* Each returns `out`. The first gives X.WORDNUMBER.evlog, with the number padded to `digits`. */
const char *family_name(char out[FAMILY_PATH_SIZE], const char *log, const char *word, int digits,
                        uint64_t number);
const char *family_part_name(char out[FAMILY_PATH_SIZE], const char *log, uint64_t number);
const char *family_ring_name(char out[FAMILY_PATH_SIZE], const char *log, uint64_t number);

/* Calls `visit` with the number of each part beside `log`, which is absolute, in no particular order. */
void family_list_parts(const char *log, void (*visit)(void *context, uint64_t number), void *context);

#endif
