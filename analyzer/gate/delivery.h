/* Where a gate's verdict goes, in which form, and with which exit status. */
#ifndef GATE_DELIVERY_H
#define GATE_DELIVERY_H

#include "cli/command.h"
#include "results/verdict.h"

#define DELIVERY_OPTIONS \
    { "format", 0, "text|json|junit|markdown", "the form of the verdict; the default goes by -o's ending" }, \
    { \
        "output", 'o', "FILE", "write the verdict to this file, and print it as text too" \
    }

/* Before any reading. False after a complaint. */
bool delivery_is_valid(const struct request *request);

/* Destroys the verdict. `inputs` are the paths that -o must not replace. */
enum status deliver(const struct request *request, struct verdict *verdict, const GPtrArray *inputs);

#endif
