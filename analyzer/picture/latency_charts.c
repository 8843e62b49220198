/* How long things took: pauses over time, their distribution, and percentiles. */
#include "analyses/spans.h"
#include "picture/scene.h"

#include <math.h>

enum {
    HEIGHT = 220,
    POINTS_PER_NINE = 24,
    MAX_NINES = 9
};

static const struct {
    enum stall stall;
    const char *name;
    enum ink ink;
} pause_kinds[] = {
    { STALL_MINOR_PAUSE, "pause, generation 0", INK_orange },
    { STALL_MAJOR_PAUSE, "pause, older", INK_blue },
    { STALL_SYNC, "sync (time to stop)", INK_red },
};

static const char no_pauses[] = "the log has no collections";

static void fit_lengths(struct chart *chart, const char *label)
{
    struct point least;
    struct point greatest;
    chart_extent(chart, &least, &greatest);
    scale_log(&chart->y, label, UNIT_NS, least.y, greatest.y);
}

static const char *name_of_kind(const struct scene *scene, size_t kind)
{
    if (pause_kinds[kind].stall != STALL_MINOR_PAUSE || !scene->stalls->has_unknown_generation)
        return pause_kinds[kind].name;
    return scene->model->has_gc_stats ? "pause, generation 0 or none" : "pause";
}

static void chart_pause_times(const struct scene *scene, GPtrArray *charts)
{
    struct chart *chart = scene_chart(scene, charts, "GC pauses: the longest at each moment", HEIGHT);
    for (size_t kind = 0; kind < G_N_ELEMENTS(pause_kinds); kind++) {
        struct layer *dots = chart_layer(chart, name_of_kind(scene, kind), MARK_DOTS, pause_kinds[kind].ink);
        double before = 0;
        for (size_t column = 0; column < scene->columns; column++) {
            /* One that covers several columns gets one dot. */
            double length = scene_amount(scene, &scene->stalls->longest[pause_kinds[kind].stall], column);
            double width = scene->edges[column + 1] - scene->edges[column];
            bool goes_on =
                length == before && dots->points->len > 0 &&
                scene->edges[column] - g_array_index(dots->points, struct point, dots->points->len - 1).x <
                    length + 2 * width;
            if (length > 0 && !goes_on)
                layer_point(dots, scene->edges[column], length);
            before = length;
        }
    }
    if (chart_has_data(chart, no_pauses))
        fit_lengths(chart, "length");
}

static void chart_pause_lengths(const struct scene *scene, GPtrArray *charts)
{
    const double base = 0.6; /* on a logarithmic scale, a bar of 1 needs a foot below it */
    const size_t kinds = G_N_ELEMENTS(pause_kinds);
    struct chart *chart = chart_add(charts, "GC pauses by length", HEIGHT - 40);
    for (size_t kind = 0; kind < kinds; kind++) {
        struct layer *bars = chart_layer(chart, name_of_kind(scene, kind), MARK_AREA, pause_kinds[kind].ink);
        for (int bin = 0; bin < STALL_BINS; bin++) {
            double width = 0.9 / (double)kinds;
            double left = bin + width * (double)kind;
            double edges[] = { pow(10, left / STALL_BINS_PER_DECADE),
                               pow(10, (left + width) / STALL_BINS_PER_DECADE) };
            layer_steps(bars, edges, &(double){ (double)scene->stalls->bins[pause_kinds[kind].stall][bin] },
                        1, base);
        }
    }
    if (!chart_has_data(chart, no_pauses))
        return;
    struct point least;
    struct point greatest;
    chart_extent(chart, &least, &greatest);
    scale_log(&chart->x, "length", UNIT_NS, least.x, greatest.x);
    scale_log(&chart->y, "how many", UNIT_COUNT, 1, greatest.y);
    chart->y.low = base;
}

void chart_pauses(const struct scene *scene, GPtrArray *charts)
{
    chart_pause_times(scene, charts);
    if (scene->stalls->pauses.count > 0)
        chart_pause_lengths(scene, charts);
}

/* x counts nines: 1 is the 90th percentile, 2 the 99th. The line ends at the longest value. */
static void add_percentiles(struct chart *chart, const char *name, enum ink ink,
                            const struct histogram *histogram)
{
    if (histogram->count == 0)
        return;
    struct layer *line = chart_layer(chart, name, MARK_LINE, ink);
    double last = fmin(log10(2 * (double)histogram->count), MAX_NINES);
    for (int i = 0; log10(2) + (double)i / POINTS_PER_NINE < last; i++) {
        double nines = log10(2) + (double)i / POINTS_PER_NINE;
        layer_point(line, nines, fmax(1, (double)histogram_percentile(histogram, 1 - pow(10, -nines))));
    }
    layer_point(line, last, fmax(1, (double)histogram->max));
    layer_point(chart_layer(chart, NULL, MARK_DOTS, ink), last, fmax(1, (double)histogram->max));
}

static void fit_percentiles(struct chart *chart, const char *note)
{
    if (!chart_has_data(chart, note))
        return;
    struct point least;
    struct point greatest;
    chart_extent(chart, &least, &greatest);
    int nines = (int)floor(greatest.x) + 1;
    scale_plain(&chart->x, "percentile (a dot marks the longest)", log10(2) - 0.05, nines);
    ticks_add(chart->x.ticks, log10(2), "50%");
    for (int nine = 1; nine <= nines; nine++) {
        g_autofree char *text = g_strdup_printf("%.*f%%", MAX(nine - 2, 0), 100 - pow(10, 2 - nine));
        ticks_add(chart->x.ticks, nine, text);
    }
    fit_lengths(chart, "latency");
}

static void chart_span_latency(const struct scene *scene, GPtrArray *charts)
{
    static const enum ink inks[] = { INK_blue, INK_orange, INK_green, INK_pink, INK_sky, INK_red, INK_dark };
    const struct table *table = results_find_table(scene->results, "spans");
    size_t count = MIN(table_rows(table), G_N_ELEMENTS(inks));
    if (count == 0)
        return;
    bool shows_all = count == table_rows(table) && table->rows_left_out == 0;
    struct chart *chart =
        chart_add(charts, shows_all ? "Span latency" : "Latency of the spans with the most time", HEIGHT);
    for (size_t row = 0; row < count; row++) {
        evlog_text text = table_cell(table, row, (size_t)table_find_column(table->columns, "name")).text;
        const struct name *name = model_name(scene->model, text.data, text.size);
        add_percentiles(chart, name->text.data, inks[row], spans_lengths(scene->spans, name));
    }
    fit_percentiles(chart, "no span both began and ended");
}

void chart_latency(const struct scene *scene, GPtrArray *charts)
{
    const struct histogram *waits = scene->model->totals.queue_waits;
    struct histogram all = { 0 };
    histogram_merge(&all, &waits[0]);
    histogram_merge(&all, &waits[1]);
    chart_span_latency(scene, charts);
    struct chart *chart = chart_add(charts, "Scheduler and GC latency", HEIGHT);
    add_percentiles(chart, "run-queue wait", INK_sky, &all);
    add_percentiles(chart, "wake-up to running", INK_blue, &waits[1]);
    add_percentiles(chart, "GC pause", INK_orange, &scene->stalls->pauses);
    add_percentiles(chart, "GC sync", INK_red, &scene->stalls->syncs);
    fit_percentiles(chart, "the log has no waits and no collections");
    histogram_release(&all);
}
