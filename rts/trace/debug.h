/* Debug topics: the classes of printf-style messages that a runtime registers. */
#ifndef DEBUG_H
#define DEBUG_H

#include "evtrace.h"

struct evt_topic {
    const char *name;
    const char *description;
};

/* sched and gc always exist, as the first two. */
#define DEBUG_TOPIC_SCHED UINT64_C(1)

/* The bit of the topic with this name, all bits for "all", or 0. */
uint64_t debug_find_topics(const char *name, size_t size);
/* The topic after `topic`, or the first after NULL. */
const evt_topic *debug_next_topic(const evt_topic *topic);

#endif
