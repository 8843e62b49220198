/* What the fuzz targets share. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Writes the log, or with a suffix its companion, in a folder of this process's own. NULL removes it. */
void fuzz_save(const char *suffix, const void *bytes, size_t size);

/* Runs one of evtrace's commands on the log. `choice` picks it, and how it reads. */
void fuzz_read(uint8_t choice);

#endif
