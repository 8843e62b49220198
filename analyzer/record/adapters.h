/* The adapters: where they are, and the environment that loads them. */
#ifndef RECORD_ADAPTERS_H
#define RECORD_ADAPTERS_H

#include "record/program.h"

/* A file such as "native/libevtrace-native.so", in the build tree or the installation that this executable
 * is part of. NULL when it was not built. */
char *adapters_find(const char *file);

/* Adds the adapters for `program` and its descendants. False after a complaint, when it cannot be traced. */
bool adapters_load(const struct program *program, char ***environment);

#endif
