#include "cli/reading.h"
#include "render/findings.h"

static void print(const struct reading *reading, const struct diagnosis *diagnosis)
{
    g_autofree char *logs = request_log_words(reading->request);
    const GPtrArray *findings = diagnosis_findings(diagnosis);
    const GPtrArray *notes = diagnosis_notes(diagnosis);
    uint64_t elapsed_ns = reading->model->end_ns - reading->model->begin_ns;
    for (guint i = 0; i < notes->len; i++)
        results_note(reading->results, "%s", (const char *)notes->pdata[i]);
    if (reading->request->json) {
        struct json json = reading_open_json(reading);
        json_value(&json, "elapsed_ns", value_whole(elapsed_ns));
        findings_json(&json, findings, logs);
        reading_close_json(reading, &json);
        return;
    }
    findings_print(stdout, findings, elapsed_ns, logs);
    if (reading->results->notes->len > 0)
        putchar('\n');
    reading_print(reading);
}

static enum status run(struct request *request)
{
    struct reading reading;
    if (!reading_open(&reading, request))
        return STATUS_USAGE;
    const struct diagnosis *diagnosis = diagnosis_watch(reading.model);
    if (reading_run(&reading))
        print(&reading, diagnosis);
    return reading_close(&reading);
}

const struct command diagnose_command = {
    .name = "diagnose",
    .group = GROUP_EXPLAIN,
    .summary = "say what slows the run, how much time that costs, and what to try",
    .details =
        "Findings come worst first. Their kinds are lock-convoy, gc-bound, gc-sync-stall, load-imbalance, "
        "spark-waste, stm-contention, heap-growth, deadlock, slow-spans and machine-busy. A healthy run has "
        "none. Findings do not change the exit status.",
    .example = "diagnose server.4242.evlog",
    .run = run,
};
