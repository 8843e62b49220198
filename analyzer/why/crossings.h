/* Tells the trail of messages, so that a critical path can cross from one process to another. */
#ifndef WHY_CROSSINGS_H
#define WHY_CROSSINGS_H

#include "why/trail.h"

/* Before the trail is made and put in `*trail`, which must hear of a wait's message before the wait's end. */
void crossings_watch(struct model *model, struct trail **trail);

#endif
