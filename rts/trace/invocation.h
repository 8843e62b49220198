/* How the process was invoked: its flags, arguments and environment. Callers hold the lifecycle lock, except
 * for invocation_take_flags(). */
#ifndef INVOCATION_H
#define INVOCATION_H

#include "flags.h"
#include "logfile.h"
#include "names.h"

/* Parses $EVTRACE, then takes our flags out of argv. A set-uid program does neither. */
bool invocation_take_flags(struct options *options, int *argc, char **argv);
/* While no log is open. With no `argv`, keeps what it had, or else asks the system. */
void invocation_keep_arguments(int argc, char **argv);

/* Makes `out` absolute. True when an ancestor has written to it, and so left word in the environment. */
bool invocation_claim_out(char out[PATH_MAX], bool from_arguments);
/* The path for this process's log, and what to do if it is taken. */
enum logfile_naming invocation_log_path(const char *out, bool is_descendant, char path[PATH_MAX]);

/* Passes on the events that open a log; the flusher may too. `wall_ns` is 0 under a caller's clock. */
void invocation_tell(uint64_t wall_ns, emission_sink *sink, void *context);

#endif
