/* The model's things as cells of a table. */
#ifndef ANALYSES_VALUES_H
#define ANALYSES_VALUES_H

#include "model/model.h"
#include "results/results.h"

static inline struct value value_name(const struct name *name)
{
    return name ? value_text(name->text) : value_absent();
}

static inline struct value value_thread(const struct model *model, uint64_t id)
{
    return value_if(id != 0, value_whole(model_local_id(model, id)));
}

/* Absent when there is only one. */
static inline struct value value_process(const struct model *model, const struct process *process)
{
    return value_if(model->processes->len > 1, value_whole(process->index));
}

/* Absent for 0, which keeps a column that is all zeroes out of text. */
static inline struct value value_nonzero(uint64_t whole)
{
    return value_if(whole != 0, value_whole(whole));
}

/* The columns for an array indexed by enum activity, and its cells. */
#define ACTIVITY_COLUMNS \
    { "running_ns", "running", UNIT_NS }, { "runnable_ns", "runnable", UNIT_NS }, \
        { "blocked_ns", "blocked", UNIT_NS }, { "foreign_ns", "foreign", UNIT_NS }, \
        { "gc_ns", "GC", UNIT_NS }, \
    { \
        "unknown_ns", "unknown", UNIT_NS \
    }
#define ACTIVITY_CELLS(ns) \
    value_whole((ns)[ACTIVITY_RUNNING]), value_whole((ns)[ACTIVITY_RUNNABLE]), \
        value_whole((ns)[ACTIVITY_BLOCKED]), value_whole((ns)[ACTIVITY_FOREIGN]), \
        value_whole((ns)[ACTIVITY_GC]), value_nonzero((ns)[ACTIVITY_UNKNOWN])

#endif
