/* Recording out of line: all that the inline path leaves undone. Safe in a signal handler. */
#ifndef WRITER_H
#define WRITER_H

#include "caps.h"
#include "emission.h"
#include "session.h"

/* The caller owns `cap`, or holds the lock that guards it. */
void writer_record(struct session *session, struct cap *cap, bool read_clock,
                   const struct emission *emission);

/* To stderr or to the log, taking the lock of a shared capability. */
void writer_send(struct session *session, struct cap *cap, bool read_clock, const struct emission *emission);

#endif
