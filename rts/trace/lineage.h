/* What /proc says of this process and its ancestors. */
#ifndef LINEAGE_H
#define LINEAGE_H

#include <stdbool.h>
#include <stdint.h>

/* True when `pid` is this process or an ancestor, and had that number already at Unix time `wall_ns`. */
bool lineage_includes(uint64_t pid, uint64_t wall_ns);

/* True when the main thread has left by pthread_exit(), and no more than `ours` others are alive. */
bool lineage_only_ours_remain(uint64_t ours);

#endif
