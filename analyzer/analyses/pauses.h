/* The worst of the collector: the tables "longest_pauses", "longest_syncs" and "mmu". */
#ifndef ANALYSES_PAUSES_H
#define ANALYSES_PAUSES_H

#include "model/model.h"

struct pauses_options {
    size_t top; /* 0 for all */
};

extern const struct analysis pauses_analysis;

#endif
