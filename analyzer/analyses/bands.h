/* A heap profile's bands. Reports the table "bands"; its state, a struct bands, holds them for pictures. */
#ifndef ANALYSES_BANDS_H
#define ANALYSES_BANDS_H

#include "model/model.h"
#include "model/series.h"

struct bands_options {
    size_t buckets; /* of each series */
    size_t top;     /* rows of the table; 0 for all */
};

/* What one process has profiled. */
struct profiled {
    const struct process *process;
    struct series sampled; /* 1 in each bucket that holds a sample; elsewhere a band's 0 means nothing */
    uint64_t samples;
    uint64_t sample_ns;
    bool sample_is_new;
    GHashTable *by_key;
    GHashTable *info_tables;
    GHashTable *cost_centres;
};

struct band {
    const struct profiled *owner;
    char *name;          /* at finish, with info tables and cost centres resolved */
    struct series bytes; /* the most in each bucket */
    uint64_t peak_bytes;
    uint64_t peak_ns;
    uint64_t sum_bytes; /* over all samples */
    uint64_t last_bytes;
    uint64_t last_sample;
    const struct name *key;
    bool is_stack;
};

struct bands {
    GPtrArray *bands;      /* at finish, from the largest on average down */
    struct series sampled; /* by any process */
    uint64_t most_samples; /* of any */
    struct bands_options options;
    GHashTable *profiles; /* of struct profiled, by process */
};

extern const struct analysis bands_analysis;

#endif
