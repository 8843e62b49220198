/* An event as a line of text or JSON: the one renderer behind `evtrace show` and +trace-stderr. */
#ifndef TEXT_H
#define TEXT_H

#include "schema.h"

struct text_context {
    const struct evlog_symbol *(*symbol)(const void *owner, uint64_t id);
    const void *owner;
    bool many_processes; /* lines then say which process, and ids print without its number */
};

enum {
    TEXT_MAX_SYMBOL = 2048 /* bytes of a symbol that a line shows */
};

/* "cap 0: thread 4 stopped (yielding)\n" */
char *text_line(char *out, const struct text_context *context, const struct type *type,
                struct evlog_lane lane, const evlog_event *event);
char *text_json(char *out, const struct text_context *context, const struct type *type,
                struct evlog_lane lane, const evlog_event *event);

/* One field's value, as either form shows it. */
char *text_value(char *out, const struct text_context *context, enum evt_field_type type,
                 const evlog_event *event, uint64_t value, bool json);

#endif
