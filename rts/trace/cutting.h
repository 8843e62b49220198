/* Finds the place of a moment in a chunk. This steps over each record, so it is only for the ends of files
 * and for late events. */
#ifndef CUTTING_H
#define CUTTING_H

#include "evtrace.h"

/* The cursor after those events between `from` and `to` that come less than `ticks` after the one before
 * `from`. */
uint64_t cutting_find(const struct evt_chunk *chunk, uint64_t from, uint64_t to, uint64_t ticks);

#endif
