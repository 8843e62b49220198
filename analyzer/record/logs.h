/* The logs of a recording. Each traced process lists its own in the folder that $EVTRACE_RECORD names. */
#ifndef RECORD_LOGS_H
#define RECORD_LOGS_H

#include <glib.h>
#include <stdbool.h>

/* The logs that were listed and still exist, as absolute paths. Removes the folder. */
GPtrArray *logs_collect(const char *folder);

/* Gives GHC's logs among those with default names the ending that its own tools look for. */
void logs_rename_ghc(GPtrArray *logs);
bool logs_is_ghc(const char *path);

/* Names the logs and the next command to run, on stderr. */
void logs_announce(const GPtrArray *logs, bool was_killed);

#endif
