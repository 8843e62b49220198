/* The heap over time. Reports the table "over_time"; its state, a struct heap, holds the series for pictures.
 */
#ifndef ANALYSES_HEAP_H
#define ANALYSES_HEAP_H

#include "model/model.h"
#include "model/series.h"

struct heap_options {
    size_t buckets; /* of each series */
    size_t rows;    /* of the table */
};

struct heap {
    struct series size; /* these two hold the most in each bucket, and 0 where nothing was measured */
    struct series live;
    struct series allocated;
    struct heap_options options;
    size_t reported_at;
};

extern const struct analysis heap_analysis;

#endif
