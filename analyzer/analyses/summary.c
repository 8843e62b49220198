/* The run as a whole: its events, and where its time went. */
#include "analyses/stats.h"
#include "results/results.h"

static const struct metric_spec metrics[] = {
    { "time.elapsed_ns", UNIT_NS, WORSE_HIGHER, "elapsed", "The length of the run or window" },
    { "time.init_ns", UNIT_NS, WORSE_HIGHER, "start-up", "GHC's INIT time" },
    { "time.mutator_ns", UNIT_NS, WORSE_HIGHER, "outside GC",
      "Elapsed time less GC pauses, and GHC's INIT and EXIT" },
    { "time.exit_ns", UNIT_NS, WORSE_NEITHER, "shutdown", "GHC's EXIT time" },
    { "time.productivity", UNIT_SHARE, WORSE_LOWER, "productivity",
      "time.mutator_ns as a share of elapsed time" },
    { "events.total", UNIT_COUNT, WORSE_NEITHER, "events", "Events read; for a GHC log, less block markers" },
    { "events.lost", UNIT_COUNT, WORSE_HIGHER, "events lost",
      "Events that the tracer counted but did not keep" },
    { "trace.stall_ns", UNIT_NS, WORSE_NEITHER, "tracer stalls",
      "Time for which writers waited for the flusher" },
    { NULL },
};

struct summary {
    uint64_t stall_ns;
    uint64_t lost;
    uint64_t init_ns;      /* GHC deletes its first task as it finishes starting */
    uint64_t heap_info_ns; /* the next best sign */
    uint64_t exit_from_ns; /* when the last thread before the latest collection finished */
    uint64_t exit_paused_ns;
    uint64_t finished_ns;
    uint64_t finished_paused_ns;
};

static void on_event(void *state, const struct model *model, const evlog_event *event)
{
    struct summary *summary = state;
    if (event->kind == EVT_KIND_trace_stall)
        summary->stall_ns += EVLOG_FIELDS(event, trace_stall)->wait_ns;
    else if (event->kind == EVT_KIND_heap_info)
        summary->heap_info_ns = model->now_ns;
    else if (event->kind == EVT_KIND_task_delete && !summary->init_ns &&
             model->totals.blocks[EVT_STOP_HEAP_OVERFLOW] == 0 &&
             model_lane_of(model, event)->process->phase == PHASE_NONE)
        summary->init_ns = model->now_ns;
    else if (event->kind == EVT_KIND_gc_stats) {
        summary->exit_from_ns = summary->finished_ns;
        summary->exit_paused_ns = summary->finished_paused_ns;
    }
}

static void on_context(void *state, const struct model *model, const evlog_event *event)
{
    if (event->kind == EVT_KIND_gap && model_lane_of(model, event)->selected &&
        (model->in_window || EVLOG_FIELDS(event, gap)->until_ns >= model->begin_ns))
        ((struct summary *)state)->lost += EVLOG_FIELDS(event, gap)->events;
}

static void on_thread_finish(void *state, const struct model *model, const struct thread *thread)
{
    struct summary *summary = state;
    summary->finished_ns = model->now_ns;
    summary->finished_paused_ns = model_paused_ns(thread->lane->process, model->now_ns);
}

static void finish(void *state, const struct model *model, struct results *out)
{
    const struct summary *summary = state;
    const struct process *process = model->processes->pdata[0];
    uint64_t elapsed_ns = stats_elapsed_ns(model);
    bool has_gc = (model->classes & EVT_CLASS_GC) && model->processes->len == 1;
    bool is_whole_ghc_run =
        has_gc && model->begin_ns == 0 && elapsed_ns < model->end_ns && summary->heap_info_ns;
    uint64_t outside_ns = elapsed_ns - MIN(elapsed_ns, model->totals.paused_ns);
    uint64_t init_ns = is_whole_ghc_run ? MIN(outside_ns, MAX(summary->init_ns, summary->heap_info_ns)) : 0;
    bool has_exit = is_whole_ghc_run && summary->exit_from_ns > 0 && summary->exit_from_ns < elapsed_ns;
    uint64_t exit_ns = has_exit ? elapsed_ns - summary->exit_from_ns : 0;
    exit_ns -= MIN(exit_ns, model_paused_ns(process, model->now_ns) - summary->exit_paused_ns);
    uint64_t mutator_ns = outside_ns - MIN(outside_ns, init_ns + exit_ns);

    results_heading(out, "Run");
    results_metric(out, metrics, "time.elapsed_ns", value_whole(elapsed_ns));
    results_metric(out, metrics, "time.init_ns", value_if(is_whole_ghc_run, value_whole(init_ns)));
    results_metric(out, metrics, "time.mutator_ns", value_if(has_gc, value_whole(mutator_ns)));
    results_metric(out, metrics, "time.exit_ns", value_if(has_exit, value_whole(exit_ns)));
    results_metric(out, metrics, "time.productivity", value_if(has_gc, value_ratio(mutator_ns, elapsed_ns)));
    results_metric(out, metrics, "events.total", value_whole(model->event_count));
    results_metric(out, metrics, "events.lost", value_whole(summary->lost));
    results_metric(out, metrics, "trace.stall_ns",
                   value_if(summary->stall_ns > 0, value_whole(summary->stall_ns)));
}

const struct analysis summary_analysis = {
    .state_size = sizeof(struct summary),
    .metrics = metrics,
    .kinds = ANALYSIS_KINDS(EVT_KIND_trace_stall, EVT_KIND_heap_info, EVT_KIND_task_delete, EVT_KIND_gc_stats,
                            EVT_KIND_gap),
    .on_event = on_event,
    .on_context = on_context,
    .on_thread_finish = on_thread_finish,
    .finish = finish,
};
