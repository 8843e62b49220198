/* How the process was invoked: its flags, arguments and environment. Callers hold the lifecycle lock, except
 * for invocation_take_flags(). */
#ifndef INVOCATION_H
#define INVOCATION_H

#include "flags.h"
#include "logfile.h"

/* Parses $EVTRACE, then takes our flags out of argv. A set-uid program does neither. */
bool invocation_take_flags(struct options *options, int *argc, char **argv);
void invocation_keep_arguments(int argc, char **argv);

/* Makes `out` absolute. True when an ancestor has written to it, having had it from the same $EVTRACE. */
bool invocation_claim_out(char out[PATH_MAX]);
/* The path for this process's log, and what to do if it is taken. */
enum logfile_naming invocation_log_path(const char *out, bool is_descendant, char path[PATH_MAX]);

/* Emits the events that open a log. */
void invocation_announce(uint64_t wall_ns);

#endif
