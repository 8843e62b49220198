#include "cli/reading.h"

#include "cli/alignment.h"
#include "cli/labelled.h"
#include "cli/passes.h"
#include "cli/prefetch.h"
#include "render/terminal.h"
#include "results/units.h"
#include "words.h"

#include <glib/gstdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROGRESS_AFTER_US = 500000,
    PROGRESS_EVERY_US = 100000,
    PROBLEMS_SHOWN = 20
};

static bool is_log_name(const char *name)
{
    return g_str_has_suffix(name, ".evlog") || g_str_has_suffix(name, ".eventlog") ||
           g_str_has_suffix(name, ".eventlog.zst");
}

static const char *newest_log(void)
{
    g_autoptr(GDir) folder = g_dir_open(".", 0, NULL);
    const char *newest = NULL;
    double newest_s = 0;
    for (const char *name = NULL; folder && (name = g_dir_read_name(folder));) {
        GStatBuf status;
        if (!is_log_name(name) || g_stat(name, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        double modified_s = (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec / 1e9;
        if (!newest || modified_s > newest_s) {
            newest = g_intern_string(name);
            newest_s = modified_s;
        }
    }
    return newest;
}

bool reading_open(struct reading *reading, struct request *request)
{
    if (request->operands->len == 0) {
        const char *newest = newest_log();
        if (!newest) {
            complain("no log was given, and this folder has no .evlog or .eventlog file");
            return false;
        }
        complain("reading %s, the newest log here", newest);
        g_ptr_array_add(request->operands, (char *)newest);
    }
    return reading_open_logs(reading, request, request->operands, &request->selection);
}

bool reading_open_logs(struct reading *reading, const struct request *request, const GPtrArray *paths,
                       const struct selection *selection)
{
    struct evlog_options options = { request->reads_from_start ? 0 : selection->from_ns,
                                     option_given(request, "follow") };
    *reading = (struct reading){ .request = request, .follows = options.follow };
    reading->reader = passes_open(paths, &options);
    bool aligns = reading->reader && !options.follow && alignment_applies(reading->reader, paths);
    if (aligns && options.from_ns > 0) {
        /* Messages are paired by counting them off from the start. */
        evlog_close(reading->reader);
        reading->reader = passes_open(paths, NULL);
    }
    if (reading->reader && (!aligns || alignment_apply(reading->reader, paths, request->clock_fits)))
        reading->model = model_create(reading->reader, selection);
    if (!reading->model || !labelled_find(reading->model, paths)) {
        g_clear_pointer(&reading->model, model_destroy);
        evlog_close(reading->reader);
        return false;
    }
    reading->is_aligned = aligns;
    reading->results = results_create();
    return true;
}

static void feed(struct reading *reading)
{
    bool may_show = !reading->hides_progress && !reading->follows && isatty(STDERR_FILENO);
    bool shown = false;
    gint64 due_us = g_get_monotonic_time() + PROGRESS_AFTER_US;
    struct prefetch *prefetch = prefetch_start(reading->reader, reading->follows);
    for (const struct batch *batch = NULL; (batch = prefetch_next(prefetch));) {
        bool goes_on = model_feed(reading->model, batch->bytes, batch->size);
        reading->batch = batch;
        if (reading->on_batch)
            reading->on_batch(reading->context);
        if (!goes_on)
            break;
        if (may_show && batch->progress >= 0 && g_get_monotonic_time() >= due_us) {
            fprintf(stderr, "\rreading: %.0f%%", 100 * batch->progress);
            due_us = g_get_monotonic_time() + PROGRESS_EVERY_US;
            shown = true;
        }
    }
    prefetch_stop(prefetch);
    if (shown)
        fputs("\r             \r", stderr);
}

static bool selection_matched(const struct model *model)
{
    const struct selection *selection = &model->selection;
    const char *marker = selection->from_marker ? selection->from_marker : selection->to_marker;
    g_autoptr(GPtrArray) caps = model_caps(model);
    if (model->stop)
        return true;
    if (marker)
        complain("'%s' is not a time with a unit, and no marker %s has that name", marker,
                 selection->from_marker ? "in the log" : "after the window's start");
    else if (model->window_is_empty && model->reached_log_end)
        complain("the log ends at %s, before --from", units_moment(model->end_ns).text);
    else if (model->window_is_empty)
        complain("the log begins after --to");
    else if (selection->caps && caps->len == 0)
        complain("the log has no such capability");
    else if (selection->threads && !model->has_selected_thread)
        complain("no thread has that id or label; 'evtrace threads' lists them");
    else
        return true;
    return false;
}

/* Reading runs ahead of the window, where a problem does not touch the answer. */
static void keep_problems_in_window(struct reading *reading)
{
    struct evlog_outcome *outcome = &reading->outcome;
    const struct model *model = reading->model;
    size_t kept = 0;
    reading->problems = g_new(struct evlog_problem, outcome->problem_count + 1);
    for (size_t i = 0; i < outcome->problem_count; i++) {
        const struct evlog_problem *problem = &outcome->problems[i];
        if (model->reached_log_end || problem->from_ns < model->end_ns)
            reading->problems[kept++] = *problem;
    }
    if (kept == 0 && outcome->problems_beyond == 0 && !model->has_loss)
        *outcome = (struct evlog_outcome){ .complete = true,
                                           .continues = outcome->continues,
                                           .end_ns = outcome->end_ns };
    outcome->problems = reading->problems;
    outcome->problem_count = kept;
}

static void explain_absence(const struct reading *reading)
{
    bool has_rows = false;
    for (guint i = 0; i < reading->results->items->len; i++) {
        const struct table *table = g_array_index(reading->results->items, struct item, i).table;
        has_rows |= table && table_rows(table) > 0;
    }
    uint32_t lacking = reading->needed_class & ~reading->model->classes;
    const char *word = words_class(lacking);
    if (lacking && ((const struct process *)reading->model->processes->pdata[0])->is_ghc &&
        !reading->if_empty)
        results_note(reading->results, "the log has no %s events; record them with +RTS -l%c.", word,
                     word[0]);
    else if (lacking && reading->model->classes_are_stated &&
             !((const struct process *)reading->model->processes->pdata[0])->is_ghc)
        results_note(reading->results, "the log has no %s events; record them with +trace=default,%s.", word,
                     word);
    else if (!has_rows && reading->if_empty)
        results_note(reading->results, "%s.", reading->if_empty);
}

static void explain_running(const struct reading *reading)
{
    const struct model *model = reading->model;
    for (guint i = 0; reading->shows_running && i < model->processes->len; i++) {
        const struct name *runtime = ((const struct process *)model->processes->pdata[i])->version;
        if (!runtime || !g_str_has_prefix(runtime->text.data, "Ruby 3.1."))
            continue;
        results_note(reading->results, "Ruby 3.1 does not report the GVL, so running time includes %s.",
                     model->classes & EVT_CLASS_CALL
                         ? "waits inside C methods that are not known to block, such as IO#read"
                         : "sleep, I/O and other waits; +trace=default,call or Ruby 3.2 tells them apart");
        return;
    }
}

bool reading_run(struct reading *reading)
{
    feed(reading);
    reading->outcome = evlog_outcome(reading->reader);
    model_finish(reading->model, reading->outcome.end_ns, reading->results);
    keep_problems_in_window(reading);
    explain_absence(reading);
    explain_running(reading);
    if (evlog_entry(reading->reader) == EVLOG_AT_CHECKPOINT && (reading->model->classes & EVT_CLASS_SCHED))
        results_note(reading->results,
                     "this log does not restate thread states, so a thread with no event in the "
                     "million before the window is unknown until its next one.");
    if (reading->model->has_loss)
        results_note(reading->results,
                     "events are missing, so totals are lower bounds, and waits, pauses and spans "
                     "that cross a gap are left out.");
    reading->failed = !selection_matched(reading->model);
    return !reading->failed;
}

struct json reading_open_json(const struct reading *reading)
{
    struct json json = { .out = stdout };
    json_open(&json, NULL, '{');
    json_outcome(&json, &reading->outcome);
    return json;
}

void reading_close_json(const struct reading *reading, struct json *json)
{
    json_results(json, reading->results);
    json_close(json, '}');
    putchar('\n');
}

void reading_print(const struct reading *reading)
{
    if (reading->request->json) {
        struct json json = reading_open_json(reading);
        reading_close_json(reading, &json);
        return;
    }
    if (reading->follows && isatty(STDOUT_FILENO))
        fputs("\033[H\033[2J", stdout);
    terminal_results(stdout, reading->results);
}

/* Finishing uses up the model, so a copy of the process does it. */
void reading_print_so_far(struct reading *reading)
{
    fflush(stdout);
    pid_t child = reading->model->in_window ? fork() : -1;
    if (child == 0) {
        reading->outcome = evlog_outcome(reading->reader);
        reading->outcome.complete = false;
        model_finish(reading->model, 0, reading->results);
        results_note(reading->results, "the program is still running.");
        reading_print(reading);
        fputs(reading->request->json ? "" : "\n", stdout);
        _exit(fflush(stdout) != 0);
    }
    int status = 0;
    if (child > 0 && waitpid(child, &status, 0) == child && status != 0)
        reading->model->stop = true;
}

static void list_problems(const struct reading *reading)
{
    const struct evlog_outcome *outcome = &reading->outcome;
    fflush(stdout);
    for (size_t i = 0; i < MIN(outcome->problem_count, PROBLEMS_SHOWN); i++)
        fprintf(stderr, "evtrace: %s\n", outcome->problems[i].message);
    size_t more =
        outcome->problem_count - MIN(outcome->problem_count, PROBLEMS_SHOWN) + outcome->problems_beyond;
    if (more > 0)
        complain("and %zu more problems", more);
    if (outcome->problem_count == 0 && reading->model->has_loss)
        complain("events are missing from the part that was read");
}

enum status reading_close(struct reading *reading)
{
    if (!reading->is_repeat)
        list_problems(reading);
    enum status status = reading->failed             ? STATUS_USAGE
                         : reading->outcome.complete ? STATUS_OK
                                                     : STATUS_UNSURE;
    results_destroy(reading->results);
    model_destroy(reading->model);
    evlog_close(reading->reader);
    g_free(reading->problems);
    return status;
}

enum status reading_answer(struct reading *reading)
{
    if (reading_run(reading))
        reading_print(reading);
    return reading_close(reading);
}
