#include "cli/outfile.h"
#include "cli/reading.h"
#include "picture/run_charts.h"
#include "picture/scene.h"
#include "render/gnuplot.h"

enum {
    MIN_WIDTH = 640,
    MAX_WIDTH = 8000,
    MARGINS = 280, /* roughly what the axes and the legend take of the width */
    MAX_THREADS = 1000,
    MAX_SPAN_NAMES = 8
};

static const struct kind {
    const char *name;
    unsigned parts;
    void (*charts[4])(const struct scene *scene, GPtrArray *charts); /* none for the comparison */
} kinds[] = {
    { "timeline", SCENE_CAPS | SCENE_STALLS, { chart_activity, chart_stalls, chart_cap_lanes } },
    { "threads", SCENE_THREADS, { chart_activity, chart_thread_lanes } },
    { "gc", SCENE_STALLS, { chart_pauses } },
    { "heap", SCENE_HEAP, { chart_heap } },
    { "queue", SCENE_FIGURES, { chart_queue } },
    { "latency", SCENE_STALLS | SCENE_SPANS, { chart_latency } },
    { "sparks", SCENE_GAUGES, { chart_sparks } },
    { "counters", SCENE_GAUGES, { chart_counters } },
    { "compare" },
};

/* Takes it off the operands. NULL after a complaint. */
static const struct kind *take_kind(struct request *request)
{
    const char *word = request->operands->len ? g_ptr_array_remove_index(request->operands, 0) : "";
    const char *names[G_N_ELEMENTS(kinds) + 1] = { NULL };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_ascii_strcasecmp(names[i] = kinds[i].name, word) == 0)
            return &kinds[i];
    g_autofree char *list = g_strjoinv(", ", (char **)names);
    if (*word && !g_file_test(word, G_FILE_TEST_EXISTS))
        complain("there is no plot '%s'; the kinds are %s", word, list);
    else
        complain("the kind of plot comes first: one of %s", list);
    return NULL;
}

static bool parse_picture(const struct request *request, struct picture *picture)
{
    static const char *const endings[] = { ".svg", ".png", ".pdf" };
    const char *path = option_text(request, "output");
    const char *ending = path ? strrchr(path, '.') : NULL;
    uint64_t width = 1200;
    if (!option_count(request, "width", &width))
        return false;
    if (width < MIN_WIDTH || width > MAX_WIDTH)
        return !complain("--width takes a number from %d to %d", MIN_WIDTH, MAX_WIDTH);
    picture->width = (unsigned)width;
    for (picture->format = 0; ending && picture->format < G_N_ELEMENTS(endings); picture->format++)
        if (g_ascii_strcasecmp(ending, endings[picture->format]) == 0)
            return true;
    return !complain("plot needs -o FILE, with a name that ends in .svg, .png or .pdf");
}

static enum status chart_logs(struct request *request, const struct kind *kind, unsigned width,
                              GPtrArray *charts)
{
    uint64_t top = 40;
    struct reading reading;
    if (option_given(request, "base") || option_given(request, "new"))
        return complain("--base and --new belong to 'plot compare'");
    if (!option_count(request, "top", &top))
        return STATUS_USAGE;
    if (top < 1 || top > MAX_THREADS)
        return complain("--top takes a number from 1 to %d", MAX_THREADS);
    if (!reading_open(&reading, request))
        return STATUS_USAGE;
    size_t columns = width - MARGINS;
    struct scene_options options = {
        kind->parts, columns, { 8 * columns, top, 4 * columns }, MAX_SPAN_NAMES
    };
    struct scene scene = scene_watch(reading.model, reading.results, &options);
    if (reading_run(&reading)) {
        scene_settle(&scene);
        for (size_t i = 0; kind->charts[i]; i++)
            kind->charts[i](&scene, charts);
    }
    scene_release(&scene);
    return reading_close(&reading);
}

/* Leaves the logs among the operands, so that no output can replace one. */
static enum status chart_runs(struct request *request, GPtrArray *charts)
{
    GPtrArray *base_paths = (GPtrArray *)option_values(request, "base");
    GPtrArray *new_paths = (GPtrArray *)option_values(request, "new");
    if (!base_paths || !new_paths || request->operands->len > 0)
        return complain("plot compare takes its logs as --base LOG... --new LOG...");
    g_ptr_array_extend(request->operands, base_paths, NULL, NULL);
    g_ptr_array_extend(request->operands, new_paths, NULL, NULL);
    struct runs *base = runs_create(request);
    struct runs *fresh = runs_create(request);
    struct verdict *verdict = verdict_create("plot");
    enum status status = STATUS_USAGE;
    if (runs_load(base, request, base_paths, verdict) && runs_load(fresh, request, new_paths, verdict)) {
        chart_comparison(base, fresh, charts);
        status = verdict_outcome(verdict) == OUTCOME_UNSURE ? STATUS_UNSURE : STATUS_OK;
    }
    verdict_destroy(verdict);
    runs_destroy(fresh);
    runs_destroy(base);
    return status;
}

static bool write_files(const struct request *request, const struct picture *picture)
{
    struct outfile out;
    if (option_given(request, "script")) {
        if (!outfile_open(&out, option_text(request, "script"), request->operands))
            return false;
        gnuplot_script(out.file, picture);
        if (!outfile_close(&out, true))
            return false;
    }
    return outfile_open(&out, option_text(request, "output"), request->operands) &&
           outfile_close(&out, gnuplot_draw(out.file, picture));
}

static char *title_for(const struct request *request, const struct kind *kind, enum status status)
{
    const GPtrArray *base = option_values(request, "base");
    g_autofree char *logs = base ? scene_name_logs(base) : scene_name_logs(request->operands);
    g_autofree char *new = base ? scene_name_logs(option_values(request, "new")) : NULL;
    const char *caveat = status == STATUS_UNSURE ? " (incomplete)" : "";
    if (option_given(request, "title"))
        return g_strconcat(option_text(request, "title"), caveat, NULL);
    return kind->charts[0] ? g_strconcat(logs, caveat, NULL)
                           : g_strdup_printf("base: %s; new: %s%s", logs, new, caveat);
}

static enum status run(struct request *request)
{
    g_autoptr(GPtrArray) charts = charts_create();
    struct picture picture = { .charts = charts };
    const struct kind *kind = take_kind(request);
    if (!kind || !parse_picture(request, &picture) || !gnuplot_is_installed())
        return STATUS_USAGE;
    enum status status =
        kind->charts[0] ? chart_logs(request, kind, picture.width, charts) : chart_runs(request, charts);
    if (status == STATUS_USAGE)
        return status;
    g_autofree char *title = title_for(request, kind, status);
    picture.title = title;
    return write_files(request, &picture) ? status : STATUS_USAGE;
}

static const struct option_spec options[] = {
    { "output", 'o', "FILE", "the picture: .svg, .png or .pdf" },
    { "width", 0, "PIXELS", "its width (default 1200); the height follows from what is drawn" },
    { "title", 0, "TEXT", "its title (default: the log's name)" },
    { "top", 'n', "N", "for threads: how many of the busiest (default 40)" },
    { "script", 0, "FILE", "also keep the gnuplot script, which holds the data" },
    { "base", 0, "LOG...", "for compare: the runs before" },
    { "new", 0, "LOG...", "for compare: the runs after" },
    { NULL },
};

const struct command plot_command = {
    .name = "plot",
    .group = GROUP_DRAW,
    .operands = "KIND [LOG...]",
    .summary = "draw a chart with gnuplot",
    .details =
        "KIND is timeline (activity, stalls and capabilities), threads, gc (pauses and their distribution), "
        "heap, queue (run-queue length), latency (percentiles), sparks, counters, or compare (base against "
        "new).",
    .example = "plot timeline -o timeline.svg server.4242.evlog",
    .options = options,
    .run = run,
};
