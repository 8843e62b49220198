#include "cli/reading.h"
#include "gate/delivery.h"
#include "gate/invariants.h"
#include "results/units.h"

static void keep_trail(void *breaches)
{
    trail_keep(&((struct breaches *)breaches)->trail);
}

/* Counted loss and skipped blocks leave gaps, which the checks allow for. A log that stops short does not say
 * what it lacks, and GHC's may lack a capability from the start. */
static uint64_t doubtful_from_ns(const struct reading *reading)
{
    uint64_t from_ns = UINT64_MAX;
    for (size_t i = 0; i < reading->outcome.problem_count; i++) {
        const struct evlog_problem *problem = &reading->outcome.problems[i];

        bool is_ghc = strcmp(evlog_process(reading->reader, problem->process)->origin, "ghc") == 0;
        if (problem->kind == EVLOG_TRUNCATED || (is_ghc && problem->kind == EVLOG_DAMAGED))
            from_ns = MIN(from_ns, is_ghc ? 0 : problem->from_ns);
    }
    return from_ns;
}

static struct verdict *judge(const struct reading *reading, struct breaches *breaches)
{
    struct verdict *verdict = verdict_create("validate");
    breaches_report(breaches, reading->reader, doubtful_from_ns(reading), verdict);
    verdict_add_problems(verdict, &reading->outcome);
    size_t broken = verdict_count(verdict, OUTCOME_FAIL);
    struct amount events = units_count(reading->model->event_count);
    const char *ending = plural(reading->model->event_count);
    if (broken > 0)
        verdict->summary = g_strdup_printf("Invalid: %zu of %d invariants broken in %s event%s.", broken,
                                           INVARIANT_LIMIT, events.text, ending);
    else if (!verdict->complete)
        verdict->summary =
            g_strdup_printf("Unsure: nothing is provably broken in %s event%s, but the log is incomplete.",
                            events.text, ending);
    else
        verdict->summary = g_strdup_printf("Valid: all %d invariants hold in %s event%s.", INVARIANT_LIMIT,
                                           events.text, ending);
    if (verdict_count(verdict, OUTCOME_NOTE) > 0)
        results_note(verdict->results,
                     "what is marked 'note' is normal in this kind of log, and fails nothing.");
    return verdict;
}

static enum status run(struct request *request)
{
    struct reading reading;
    if (!delivery_is_valid(request) || !reading_open(&reading, request))
        return STATUS_USAGE;
    struct breaches breaches = { 0 };
    model_watch(reading.model, &invariants_analysis, &breaches);
    model_watch(reading.model, &balance_analysis, &breaches);
    reading.on_batch = keep_trail;
    reading.context = &breaches;
    enum status status = reading_run(&reading)
                             ? deliver(request, judge(&reading, &breaches), request->operands)
                             : STATUS_USAGE;
    reading_close(&reading);
    breaches_release(&breaches);
    return status;
}

static const struct option_spec options[] = { DELIVERY_OPTIONS, { NULL } };

const struct command validate_command = {
    .name = "validate",
    .group = GROUP_GATE,
    .summary = "check that the events could have happened",
    .details =
        "A thread runs on one capability at a time, only when runnable, and never after it finishes or "
        "inside a stop-the-world pause. Begins and ends pair up, returns match calls, and sparks are "
        "conserved. A breach is shown with the events around it, and the exit status is 1.",
    .example = "validate server.4242.evlog",
    .options = options,
    .run = run,
};
