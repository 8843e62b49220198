/* Writes what a reading selects as one self-contained log. */
#ifndef REWRITE_H
#define REWRITE_H

#include "cli/reading.h"

/* Runs the reading. With `scrubs`, arguments and environment are left empty. False after a complaint, or when
 * `out` has an error. */
bool rewrite_log(struct reading *reading, FILE *out, bool scrubs);

/* Whether events of this type hold the program's arguments. Eden has one of its own. */
static inline bool rewrite_holds_arguments(const struct evlog_type *type)
{
    return type->kind == EVT_KIND_program_args ||
           (type->kind == EVT_KIND_other && strcmp(type->name, "program_invocation") == 0);
}

#endif
