/* +trace-stderr: each event as one whole line, by the renderer that `evtrace show` uses. */
#ifndef CONSOLE_H
#define CONSOLE_H

#include "caps.h"
#include "emission.h"
#include "session.h"

/* Not in a signal handler. False when out of memory. */
bool console_prepare(void);

void console_reset_in_child(void);

void console_print(const struct session *session, const struct cap *cap, const struct emission *emission);

#endif
