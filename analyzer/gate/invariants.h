/* Checks each event against the model's state just before it. State that may predate missing events, or the
 * start of reading, is never held against a log. */
#ifndef GATE_INVARIANTS_H
#define GATE_INVARIANTS_H

#include "gate/breaches.h"

/* The option of each is the `struct breaches` to fill. They must watch in this order. */
extern const struct analysis invariants_analysis;
extern const struct analysis balance_analysis;

#endif
