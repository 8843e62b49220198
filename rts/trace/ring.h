/* Joins the files of a flight recorder into one self-contained log. The flusher's alone. */
#ifndef RING_H
#define RING_H

#include "session.h"

/* Writes what the ring holds as the next free X.dumpN.evlog. Returns N, or 0 after reporting a failure. */
uint32_t ring_dump(struct session *session, uint64_t end_ns);
const char *ring_dump_name(const struct session *session, uint32_t number, char out[FAMILY_PATH_SIZE]);

/* After the log's end: leaves one file at its path. On failure the files stay, and still read as one. */
void ring_finish(struct session *session, uint64_t end_ns);

#endif
