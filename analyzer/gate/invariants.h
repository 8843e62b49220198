/* Checks each event against the model's state just before it. State that may predate missing events, or the
 * start of reading, is never held against a log. */
#ifndef GATE_INVARIANTS_H
#define GATE_INVARIANTS_H

#include "gate/breaches.h"

/* Its option is the `struct breaches` to fill. */
extern const struct analysis invariants_analysis;

#endif
