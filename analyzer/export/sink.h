/* A buffer that a streamed export formats straight into. A failed write ends the reading. */
#ifndef SINK_H
#define SINK_H

#include "model/model.h"

#include <stdio.h>

#define PUT(out, literal) ((char *)mempcpy(out, literal, sizeof(literal) - 1))

enum {
    SINK_FLUSH_AT = 128 * 1024,
    SINK_ROOM = 4 * EVLOG_MAX_LINE /* free after `end`: enough for one event, escaped twice */
};

struct sink {
    FILE *out;
    struct model *model;
    char *bytes;
    char *end;
};

struct sink sink_open(FILE *out, struct model *model);
void sink_flush(struct sink *sink);
void sink_close(struct sink *sink);

/* Keeps what was written from sink->end up to `end`. */
static inline void sink_commit(struct sink *sink, char *end)
{
    sink->end = end;
    if (end - sink->bytes >= SINK_FLUSH_AT)
        sink_flush(sink);
}

/* One field's value, as `show` prints it. */
char *sink_field(char *out, const struct model *model, const evlog_event *event, uint32_t slot, bool json);

#endif
