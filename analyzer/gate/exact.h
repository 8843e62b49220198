/* Compares two logs event by event, less what differs between identical runs. */
#ifndef GATE_EXACT_H
#define GATE_EXACT_H

#include "results/verdict.h"

#include <stdio.h>

/* Adds one check, which shows the first divergence. False after a complaint. */
bool exact_compare(const char *golden_path, const char *fresh_path, bool ignores_times,
                   struct verdict *verdict);

/* The events that a comparison looks at, as JSON lines. False after a complaint. */
bool exact_write_golden(const char *path, FILE *out);

#endif
