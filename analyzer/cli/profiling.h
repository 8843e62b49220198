/* What the commands that build a call tree share: its options, and the checks on what it measured. */
#ifndef PROFILING_H
#define PROFILING_H

#include "analyses/call_tree.h"
#include "cli/reading.h"

#define PROFILING_OPTIONS \
    { "measure", 'm', MEASURE_WORDS, "what a call tree counts; the default is wall time" }, \
    { \
        "exclude", 'x', "METHOD", \
            "give its costs and callees to its callers; may have * and ?; may be repeated" \
    }

/* Reads those options. False after a complaint. */
bool profiling_parse(const struct request *request, struct profile_options *options);

/* After reading_run(): why the log cannot give this measure, or NULL if it can. */
const char *profiling_lacks(const struct model *model, const struct profile *profile, enum measure measure);

/* After reading_run(). False after a complaint, when the log cannot give the measure. */
bool profiling_has_measure(struct reading *reading, const struct profile *profile);

#endif
