/* Puts processes that exchange messages on one clock, by a pass over their logs before the real one. */
#ifndef ALIGNMENT_H
#define ALIGNMENT_H

#include "evlog.h"

#include <glib.h>

/* True when these logs, which `reader` has open, hold several processes with messages and can be read twice.
 */
bool alignment_applies(const evlog_reader *reader, const GPtrArray *paths);

/* Before the first read of a reader that begins at the start. Says so when messages may still arrive early.
 * `fits` keeps the answer for the next window of these logs. False after a complaint. */
bool alignment_apply(evlog_reader *reader, const GPtrArray *paths, GHashTable *fits);

#endif
