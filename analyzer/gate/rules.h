/* The rule language:  METRIC OPERATOR LIMIT [in thread LABEL] [in span NAME] [from TIME] [to TIME] */
#ifndef GATE_RULES_H
#define GATE_RULES_H

#include "gate/catalogue.h"

/* The results of a comparison that satisfy a rule. */
enum {
    RULE_BELOW = 1,
    RULE_EQUAL = 2,
    RULE_ABOVE = 4
};

enum scope_word {
    SCOPE_THREAD,
    SCOPE_FROM,
    SCOPE_TO,
    SCOPE_SPAN,
    SCOPE_LIMIT
};

struct rule {
    char *text;   /* in a standard spelling */
    char *origin; /* "FILE:LINE", or NULL */
    const struct metric *metric;
    unsigned accepted;
    double limit;
    char *scope[SCOPE_LIMIT]; /* NULL when not given */
};

/* Of struct rule *. */
GPtrArray *rules_create(void);

/* Each line is a rule, a comment or blank. `path` is for messages, and may be NULL. False after a complaint.
 */
bool rules_parse(GPtrArray *rules, const char *text, const char *path);
bool rules_read(GPtrArray *rules, const char *path);

bool rule_accepts(const struct rule *rule, struct value value);

/* Sets the edges that the rule names, which last as long as it does. */
void rule_window(const struct rule *rule, struct selection *selection);

#endif
