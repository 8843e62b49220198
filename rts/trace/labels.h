/* The latest labels, kept so that checkpoints can restate them when the embedder does not.
 *
 * The tracer never sees a thread finish, so this is a cache of fixed size. Safe in a signal handler.
 */
#ifndef LABELS_H
#define LABELS_H

#include "names.h"

static inline bool labels_is_kept(uint32_t kind)
{
    return kind == EVT_KIND_thread_label || kind == EVT_KIND_object_label || kind == EVT_KIND_runtime_version;
}

void labels_keep(const struct emission *emission);
/* For when the ids that this kind names may go to others. */
void labels_forget(uint32_t kind);
void labels_restate(emission_sink *sink, void *context);

#endif
