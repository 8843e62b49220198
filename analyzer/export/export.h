/* The formats of `evtrace export`. Each is one file here, and one line in commands/export.c. */
#ifndef EXPORT_H
#define EXPORT_H

#include "rewrite/rewrite.h"

struct export_job {
    struct reading *reading; /* open, and not yet run; the command closes it */
    FILE *out;               /* the command checks it for errors */
    bool with_args;          /* exports get shared, so these two are left out unless asked for */
    bool with_env;
};

static inline bool export_withholds(const struct export_job *job, const evlog_event *event)
{
    bool may_hold = event->kind == EVT_KIND_program_args || event->kind == EVT_KIND_other;
    return (may_hold && !job->with_args &&
            rewrite_holds_arguments(evlog_type(job->reading->reader, event->type))) ||
           (event->kind == EVT_KIND_program_env && !job->with_env);
}

/* A format attaches its analyses, calls reading_run() and writes. False after a complaint. */
bool export_chrome(const struct export_job *job);
bool export_csv(const struct export_job *job);
bool export_ghc(const struct export_job *job);
bool export_folded(const struct export_job *job);
bool export_callgrind(const struct export_job *job);
bool export_dot(const struct export_job *job);

#endif
