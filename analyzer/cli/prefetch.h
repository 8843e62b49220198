/* Reads batches on a second thread, so that decoding and analysis each have a core. */
#ifndef PREFETCH_H
#define PREFETCH_H

#include "evlog.h"

struct batch {
    uint64_t *bytes;
    size_t size;
    double progress;
};

/* The reader is the prefetcher's until prefetch_stop(). A small or live log is read on the calling thread. */
struct prefetch *prefetch_start(evlog_reader *reader, bool follows);
/* Valid until the next call; NULL at the end. Empty while a followed program has nothing new. */
const struct batch *prefetch_next(struct prefetch *prefetch);
void prefetch_stop(struct prefetch *prefetch);

#endif
