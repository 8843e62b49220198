/* Who sends what to whom, how long it takes, who keeps the others waiting, and what never arrives. */
#ifndef TRAFFIC_H
#define TRAFFIC_H

#include "model/messages.h"

extern const struct analysis traffic_analysis;

/* Before any event. `top` limits each table, and is 0 for all rows. */
const struct pairing *traffic_watch(struct model *model, size_t top);

#endif
