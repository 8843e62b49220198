#include "analyses/stats.h"

const struct analysis *const stats_analyses[] = { &summary_analysis, &sched_analysis, &gc_analysis,
                                                  &sparks_analysis, NULL };

void stats_watch(struct model *model)
{
    for (const struct analysis *const *analysis = stats_analyses; *analysis; analysis++)
        model_watch(model, *analysis, NULL);
}

uint64_t stats_elapsed_ns(const struct model *model)
{
    const struct process *process = model->processes->pdata[0];
    const struct lane *first = process->lanes->len > 1 ? process->lanes->pdata[1] : NULL;
    bool runtime_exited =
        model->processes->len == 1 && process->is_ghc && model->reached_log_end && first && first->shut_down;
    bool ends_early = runtime_exited && process->last_allocated_ns > model->begin_ns;
    return (ends_early ? process->last_allocated_ns : model->end_ns) - model->begin_ns;
}
