/* What opens each file of a log, so that it reads alone. The starting thread's, and then the flusher's. */
#ifndef OPENING_H
#define OPENING_H

#include "session.h"

bool opening_write_header(const struct session *session, struct logfile *log, const struct segment *segment);

/* Writes every definition and label so far, and sets when that is next due. */
void opening_restate_names(struct session *session, uint64_t time_ns);

/* For a later file: a checkpoint, with the facts of the process. False when the file would not take it. */
bool opening_restate_run(struct session *session, uint64_t time_ns);

#endif
