/* Opening logs for a pass over them, of which a command may need several. */
#ifndef PASSES_H
#define PASSES_H

#include "evlog.h"

#include <glib.h>

/* False when one of them is a pipe. */
bool passes_can_repeat(const GPtrArray *paths);
/* NULL after a complaint. */
evlog_reader *passes_open(const GPtrArray *paths, const struct evlog_options *options);

#endif
