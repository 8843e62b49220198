/* The events around a moment, for showing a fault in context. */
#ifndef GATE_EXCERPT_H
#define GATE_EXCERPT_H

#include "evlog.h"

#include <glib.h>

enum {
    TRAIL_LENGTH = 8,
    EXCERPT_BEFORE = 5,
    EXCERPT_AFTER = 3
};

/* The latest events. It points into their batch until trail_keep(). Starts zeroed. */
struct trail {
    uint64_t count;
    const evlog_event *events[TRAIL_LENGTH];
    evlog_event *copies[TRAIL_LENGTH];
};

static inline void trail_add(struct trail *trail, const evlog_event *event)
{
    trail->events[trail->count++ % TRAIL_LENGTH] = event;
}

/* Before the batch is reused. */
void trail_keep(struct trail *trail);
void trail_release(struct trail *trail);

struct excerpt {
    GPtrArray *events; /* copies */
    guint marked;      /* the index of the one that it is about */
};

/* Around the trail's latest event. It is empty when the trail is. */
struct excerpt excerpt_take(const struct trail *trail);
/* Adds an event that follows. False once there are enough. */
bool excerpt_extend(struct excerpt *excerpt, const evlog_event *event);
void excerpt_release(struct excerpt *excerpt);

/* As `show` prints it, after `mark`. The caller frees it. */
char *excerpt_line(const evlog_reader *reader, const evlog_event *event, char mark);

#endif
