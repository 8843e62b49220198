#include "analyses/pauses.h"
#include "analyses/stats.h"
#include "analyses/threads.h"
#include "cli/outfile.h"
#include "report/arrows.h"
#include "report/windows.h"

/* From page/embed.py. */
extern const unsigned char page_before_data[], page_after_data[];

enum {
    /* In bytes. A detail may overrun its budget by a quarter. */
    PAGE_BUDGET = 9500000,
    WHOLE_RUN_BUDGET = 5500000,
    WINDOWS_BUDGET = 4000000,

    CHART_COLUMNS = 512,
    CAP_BUCKETS = 16384,
    THREAD_BUCKETS = 2048,
    MANY_PROCESSES = 64, /* their capabilities get as few buckets as threads */
    THREAD_LANES = 100,
    LONGEST_SPANS = 2000,
    TABLE_ROWS = 100,
    WORST_PAUSES = 10
};

static void keep_invocation(void *state, const struct model *model, const evlog_event *event)
{
    const struct reading *reading = *(const struct reading **)state;
    if (!option_given(reading->request, event->kind == EVT_KIND_program_args ? "with-args" : "with-env"))
        return;
    evlog_text text = evlog_text_of(event, event->field[0]);
    g_autoptr(GString) line = g_string_new(NULL);
    if (model->processes->len > 1)
        g_string_printf(line, "process %u ", model_lane_of(model, event)->process->index);
    g_string_append(line, event->kind == EVT_KIND_program_args ? "arguments: " : "environment: ");
    for (size_t i = 0; i < text.size; i++)
        g_string_append_c(line, text.data[i] ? text.data[i] : ' ');
    results_note(reading->results, "%s", g_strchomp(line->str));
}

static const struct analysis invocation_analysis = {
    .state_size = sizeof(struct reading *),
    .kinds = ANALYSIS_KINDS(EVT_KIND_program_args, EVT_KIND_program_env),
    .on_event = keep_invocation,
    .on_context = keep_invocation,
};

struct report {
    struct reading reading;
    struct scene scene;
    const struct diagnosis *diagnosis;
    const struct profile *profile;
    const struct arrows *arrows;
    GPtrArray *whole_run; /* one detail */
};

static void watch(struct report *report)
{
    struct model *model = report->reading.model;
    size_t cap_buckets = model->processes->len > MANY_PROCESSES ? THREAD_BUCKETS : CAP_BUCKETS;
    stats_watch(model);
    model_watch(model, &threads_analysis,
                &(struct threads_options){ THREADS_BY_RUNNING, TABLE_ROWS, TABLE_ROWS });
    report->scene = scene_watch(model, report->reading.results,
                                &(struct scene_options){ SCENE_ALL,
                                                         CHART_COLUMNS,
                                                         { cap_buckets, THREAD_LANES, THREAD_BUCKETS },
                                                         TABLE_ROWS,
                                                         LONGEST_SPANS });
    model_watch(model, &pauses_analysis, &(struct pauses_options){ WORST_PAUSES });
    report->diagnosis = diagnosis_watch(model);
    report->arrows = arrows_watch(model);
    report->profile = profile_watch(model, NULL);
    model_watch(
        model, &detail_analysis,
        &(struct detail_options){ (struct detail **)report->whole_run->pdata, 1, WHOLE_RUN_BUDGET, false });
    *(struct reading **)model_watch(model, &invocation_analysis, NULL) = &report->reading;
}

static void write_data(struct json *json, struct report *report)
{
    const GPtrArray *findings = diagnosis_findings(report->diagnosis);
    bool is_whole = ((const struct detail *)report->whole_run->pdata[0])->is_done;
    json_open(json, NULL, '{');
    page_heading(json, &report->reading);
    page_findings(json, report->diagnosis);
    page_measures(json, &report->scene);
    page_results(json, report->reading.results);
    page_charts(json, &report->scene);
    page_flame(json, report->profile);
    page_lanes(json, &report->scene, !is_whole);
    arrows_write(json, report->arrows);
    long room = CLAMP((PAGE_BUDGET - ftell(json->out)) * 4 / 5, 0, WINDOWS_BUDGET);
    g_autoptr(GPtrArray) details =
        is_whole ? g_ptr_array_ref(report->whole_run)
                 : windows_read(&report->reading, report->scene.figures, findings, (size_t)room);
    page_details(json, details);
    json_close(json, '}');
}

/* It is built in memory, where its size so far is known even for a pipe. */
static bool write_page(FILE *out, struct report *report)
{
    char *page = NULL;
    size_t size = 0;
    struct json json = { .out = open_memstream(&page, &size) };
    if (!json.out)
        return !complain("out of memory");
    fputs((const char *)page_before_data, json.out);
    write_data(&json, report);
    fputs((const char *)page_after_data, json.out);
    bool is_whole = fclose(json.out) == 0 || !complain("out of memory");
    fwrite(page, 1, size, out);
    free(page);
    return is_whole;
}

static enum status run(struct request *request)
{
    if (!option_given(request, "output"))
        return complain("report needs -o FILE.html, or -o - for standard output");
    struct report report = { 0 };
    struct outfile out;
    request->reads_from_start = true;
    if (!reading_open(&report.reading, request))
        return STATUS_USAGE;
    g_autoptr(GPtrArray) whole_run = report.whole_run =
        g_ptr_array_new_with_free_func((GDestroyNotify)detail_destroy);
    g_ptr_array_add(whole_run, detail_create(0, UINT64_MAX));
    bool is_written = outfile_open(&out, option_text(request, "output"), request->operands);
    if (is_written) {
        watch(&report);
        bool is_read = reading_run(&report.reading);
        scene_settle(&report.scene);
        is_written = outfile_close(&out, is_read && write_page(out.file, &report));
        scene_release(&report.scene);
    }
    report.reading.failed = !is_written;
    return reading_close(&report.reading);
}

static const struct option_spec options[] = {
    { "output", 'o', "FILE", "the page to write" },
    { "title", 0, "TEXT", "its title (default: the log's name)" },
    { "with-args", 0, NULL, "include the program's arguments" },
    { "with-env", 0, NULL, "include the program's environment" },
    { NULL },
};

const struct command report_command = {
    .name = "report",
    .group = GROUP_DRAW,
    .summary = "write one web page with the findings, a timeline to explore, charts and tables",
    .details =
        "The page needs no network and no other file. A small log keeps every event. A large one keeps "
        "averages, and every event around each finding; --from and --to give any other window in full.",
    .example = "report -o report.html server.4242.evlog",
    .options = options,
    .run = run,
};
