#include "report/windows.h"

#include "cli/passes.h"

enum {
    MAX_WINDOWS = 8,
    BYTES_PER_EVENT = 100 /* a generous guess, for choosing the margins */
};

/* The moment at which about `events` have passed, going back from `time_ns`. */
static uint64_t time_before(const struct series *counts, uint64_t time_ns, double events)
{
    uint64_t width_ns = UINT64_C(1) << counts->shift;
    while (time_ns > counts->origin_ns && events > 0) {
        uint64_t step_ns = (time_ns - counts->origin_ns - 1) % width_ns + 1;
        double within = series_over(counts, time_ns - step_ns, time_ns);
        time_ns -= within <= events ? step_ns : (uint64_t)((double)step_ns * events / within);
        events -= within;
    }
    return time_ns;
}

static int compare_starts(const void *left, const void *right)
{
    uint64_t a = (*(struct detail *const *)left)->from_ns;
    uint64_t b = (*(struct detail *const *)right)->from_ns;
    return (a > b) - (a < b);
}

/* A finding gets margins as long as itself. The budget may end its window early, so the margin before it may
 * take only a small part. A window that begins inside another cuts that one short. */
static void plan(GPtrArray *details, const struct model *model, const struct figures *figures,
                 const GPtrArray *findings, size_t budget)
{
    for (guint i = 0; i < MIN(findings->len, MAX_WINDOWS); i++) {
        const struct finding *finding = findings->pdata[i];
        uint64_t from_ns = CLAMP(finding->from_ns, model->begin_ns, model->end_ns);
        uint64_t to_ns = CLAMP(finding->to_ns, from_ns, model->end_ns);
        uint64_t margin_ns = MAX(to_ns - from_ns, 1000);
        uint64_t earliest_ns =
            time_before(&figures->growth[TOTAL_EVENTS], from_ns, (double)budget / BYTES_PER_EVENT / 3);
        g_ptr_array_add(details, detail_create(MAX(earliest_ns, from_ns - MIN(from_ns, margin_ns)),
                                               to_ns + MIN(margin_ns, model->end_ns - to_ns)));
    }
    g_ptr_array_sort(details, compare_starts);
    for (guint i = 0; i < details->len; i++) {
        struct detail *detail = details->pdata[i];
        struct detail *next = details->pdata[MIN(i + 1, details->len - 1)];
        if (i + 1 < details->len && next->from_ns < detail->to_ns) {
            next->to_ns = MAX(next->to_ns, detail->to_ns);
            detail->to_ns = next->from_ns;
        }
        if (detail->from_ns >= detail->to_ns)
            g_ptr_array_remove_index(details, i--);
    }
}

static void read_again(const struct reading *first, const struct detail_options *options)
{
    struct request request = *first->request;
    request.reads_from_start = false;
    struct selection selection = request.selection;
    selection.from_marker = selection.to_marker = NULL;
    selection.from_ns = options->details[0]->from_ns;
    selection.to_ns = options->details[options->count - 1]->to_ns;
    if (selection.to_ns == first->model->end_ns && first->model->reached_log_end)
        selection.to_ns++;
    struct reading reading;
    if (!reading_open_logs(&reading, &request, request.operands, &selection))
        return;
    reading.is_repeat = true;
    model_watch(reading.model, &detail_analysis, options);
    reading_run(&reading);
    reading_close(&reading);
}

/* Only our own format has an index, and --thread costs a pass over the whole log at each opening. */
static bool seeks_cheaply(const struct model *model)
{
    for (guint i = 0; i < model->processes->len; i++)
        if (!g_str_equal(((const struct process *)model->processes->pdata[i])->info->format, "evlog"))
            return false;
    return !model->selection.threads;
}

GPtrArray *windows_read(const struct reading *reading, const struct figures *figures,
                        const GPtrArray *findings, size_t budget)
{
    GPtrArray *details = g_ptr_array_new_with_free_func((GDestroyNotify)detail_destroy);
    if (!passes_can_repeat(reading->request->operands))
        return details;
    budget /= CLAMP(findings->len, 1, MAX_WINDOWS);
    plan(details, reading->model, figures, findings, budget);
    guint together = seeks_cheaply(reading->model) && !reading->is_aligned ? 1 : details->len;
    for (guint i = 0; i < details->len; i += together)
        read_again(reading,
                   &(struct detail_options){ (struct detail **)&details->pdata[i], together, budget, true });
    return details;
}
