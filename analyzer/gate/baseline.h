/* A baseline: the metrics of some runs as a small JSON file, laid out to be committed and reviewed. */
#ifndef GATE_BASELINE_H
#define GATE_BASELINE_H

#include "gate/runs.h"

/* Rather than a log. Only a regular file can be. */
bool baseline_is_one(const char *path);

/* Adds its runs. False after a complaint. */
bool baseline_read(struct runs *runs, const char *path);
void baseline_write(FILE *out, const struct runs *runs);

#endif
