/* Amounts over time: the heap, the run queue, sparks and the program's counters. */
#include "picture/scene.h"

#include <math.h>

enum {
    HEIGHT = 200,
    LOW_HEIGHT = 120,
    MOST_DOTS = 80 /* a line of more points needs none */
};

static double centre_of(const struct scene *scene, size_t column)
{
    return (scene->edges[column] + scene->edges[column + 1]) / 2;
}

static void dot_if_sparse(struct chart *chart, const struct layer *line)
{
    if (line->points->len <= MOST_DOTS)
        g_array_append_vals(chart_layer(chart, NULL, MARK_DOTS, line->ink)->points, line->points->data,
                            line->points->len);
}

/* A line through the columns in which something was measured. */
static void add_measured(const struct scene *scene, struct chart *chart, const char *name, enum ink ink,
                         const struct series *series)
{
    struct layer *line = chart_layer(chart, name, MARK_LINE, ink);
    for (size_t column = 0; column < scene->columns; column++)
        if (scene_amount(scene, series, column) > 0)
            layer_point(line, centre_of(scene, column), scene_amount(scene, series, column));
    dot_if_sparse(chart, line);
}

static void add_steps(const struct scene *scene, struct layer *layer, const struct series *series,
                      double factor)
{
    g_autofree double *tops = scene_numbers(scene, 1);
    for (size_t column = 0; column < scene->columns; column++)
        tops[column] =
            factor * (series->fold == SERIES_SUM ? scene_rate : scene_amount)(scene, series, column);
    layer_steps(layer, scene->edges, tops, scene->columns, 0);
}

/* The sum of the bands from `first` on, at each sample. */
static void add_bands_from(const struct scene *scene, struct layer *layer, guint first)
{
    const struct series *sampled = &scene->bands->sampled;
    const GPtrArray *bands = scene->bands->bands;
    g_autofree double *latest =
        g_new0(double, bands->len); /* processes take their samples at different times */
    double x = 0;
    for (size_t bucket = 0; bucket < sampled->count; bucket++) {
        uint64_t begin_ns = sampled->origin_ns + (bucket << sampled->shift);
        uint64_t width_ns = UINT64_C(1) << sampled->shift;
        if (!sampled->buckets[bucket])
            continue;
        double bytes = 0;
        for (guint i = first; i < bands->len; i++) {
            const struct band *band = bands->pdata[i];
            if (series_over(&band->owner->sampled, begin_ns, begin_ns + width_ns) > 0)
                latest[i] = series_over(&band->bytes, begin_ns, begin_ns + width_ns);
            bytes += latest[i];
        }
        x = (double)begin_ns;
        if (layer->points->len == 0)
            layer_point(layer, x, 0);
        layer_point(layer, x, bytes);
    }
    layer_point(layer, x, 0);
}

static void chart_bands(const struct scene *scene, GPtrArray *charts)
{
    static const enum ink inks[] = { INK_blue, INK_orange, INK_green,  INK_pink,
                                     INK_sky,  INK_red,    INK_yellow, INK_grey };
    const GPtrArray *bands = scene->bands->bands;
    struct chart *chart = scene_chart(scene, charts, "Heap profile", HEIGHT + 40);
    uint64_t too_thin = ((const struct band *)bands->pdata[0])->peak_bytes / HEIGHT;
    bool is_rest = false;
    for (guint i = 0; i < bands->len && !is_rest; i++) {
        const struct band *band = bands->pdata[i];
        is_rest = i + 1 < bands->len && (i + 1 == G_N_ELEMENTS(inks) || band->peak_bytes < too_thin);
        g_autofree char *name = is_rest ? g_strdup_printf("%u others", bands->len - i) : g_strdup(band->name);
        add_bands_from(scene,
                       chart_layer(chart, name, scene->bands->most_samples > 1 ? MARK_AREA : MARK_BARS,
                                   is_rest ? INK_grey : inks[i]),
                       i);
    }
    chart_fit_y(chart, "size", UNIT_BYTES);
}

void chart_heap(const struct scene *scene, GPtrArray *charts)
{
    struct chart *chart = scene_chart(scene, charts, "Heap", HEIGHT);
    add_measured(scene, chart, "heap size", INK_blue, &scene->heap->size);
    add_measured(scene, chart, "live", INK_orange, &scene->heap->live);
    if (chart_has_data(chart, "the log has no heap figures"))
        chart_fit_y(chart, "size", UNIT_BYTES);
    if (scene->bands->bands->len > 0)
        chart_bands(scene, charts);
    if (!scene->heap->allocated.buckets)
        return;
    chart = scene_chart(scene, charts, "Allocation", LOW_HEIGHT);
    add_steps(scene, chart_layer(chart, NULL, MARK_AREA, INK_sky), &scene->heap->allocated, 1e9);
    if (chart_has_data(chart, "nothing was allocated"))
        chart_fit_y(chart, "rate", UNIT_BYTES_PER_S);
}

void chart_queue(const struct scene *scene, GPtrArray *charts)
{
    struct chart *chart = scene_chart(scene, charts, "Run-queue length, over all capabilities", HEIGHT);
    if (scene->model->classes & EVT_CLASS_SCHED) {
        add_steps(scene, chart_layer(chart, "peak", MARK_AREA, INK_sky), &scene->figures->most_queued, 1);
        add_steps(scene, chart_layer(chart, "mean", MARK_AREA, INK_blue), &scene->figures->queued_ns, 1);
    }
    if (chart_has_data(chart, "no thread is known to have waited to run"))
        chart_fit_y(chart, "runnable threads", UNIT_COUNT);
}

/* A value holds until it is set again, and each column shows all the range that it took. */
static void add_gauge(const struct scene *scene, struct chart *chart, const struct gauge *gauge)
{
    struct layer *line = chart_layer(chart, NULL, MARK_LINE, INK_blue);
    double held = NAN;
    for (size_t column = 0; column < scene->columns; column++) {
        struct gauge_range range;
        if (!gauge_over(gauge, scene_column_begin(scene, column), scene_column_end(scene, column), &range))
            continue;
        double stops[] = { held, range.lowest, range.highest, range.last };
        for (size_t i = 0; i < G_N_ELEMENTS(stops); i++)
            if (!isnan(stops[i]) && (i == 0 || stops[i] != stops[i - 1]))
                layer_point(line, centre_of(scene, column), stops[i]);
        held = range.last;
    }
    if (!isnan(held))
        layer_point(line, scene->edges[scene->columns], held);
}

void chart_sparks(const struct scene *scene, GPtrArray *charts)
{
    /* From the top of the stack down. */
    static const struct {
        const char *name;
        enum spark_fate fate;
        enum ink ink;
    } fates[] = { { "overflowed", SPARK_OVERFLOWED, INK_red },
                  { "dud", SPARK_DUD, INK_pink },
                  { "collected", SPARK_COLLECTED, INK_orange },
                  { "fizzled", SPARK_FIZZLED, INK_sky },
                  { "converted", SPARK_CONVERTED, INK_green } };
    const struct series *series = scene->gauges->spark_fates;
    struct chart *chart = scene_chart(scene, charts, "Sparks by fate, so far", HEIGHT);
    g_autofree double *tops = scene_numbers(scene, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(fates); i++) {
        double total = 0;
        for (size_t column = 0; column < scene->columns; column++) {
            for (size_t below = i; below < G_N_ELEMENTS(fates); below++)
                total += scene_amount(scene, &series[fates[below].fate], column);
            tops[column] = total;
        }
        if (series[fates[i].fate].buckets)
            layer_steps(chart_layer(chart, fates[i].name, MARK_AREA, fates[i].ink), scene->edges, tops,
                        scene->columns, 0);
    }
    struct layer *created = chart_layer(chart, "put in a pool", MARK_LINE, INK_dark);
    double total = 0;
    for (size_t column = 0; series[SPARK_CREATED].buckets && column < scene->columns; column++)
        layer_point(created, centre_of(scene, column),
                    total += scene_amount(scene, &series[SPARK_CREATED], column));
    if (!chart_has_data(chart, "the log has no sparks"))
        return;
    chart_fit_y(chart, "sparks", UNIT_COUNT);
    if (!scene->gauges->pool.last.buckets)
        return;
    chart = scene_chart(scene, charts, "Sparks in the pools, as sampled", LOW_HEIGHT);
    add_gauge(scene, chart, &scene->gauges->pool);
    chart_fit_y(chart, "sparks", UNIT_COUNT);
}

void chart_counters(const struct scene *scene, GPtrArray *charts)
{
    const struct gauges *gauges = scene->gauges;
    for (const struct gauge *gauge = gauges->counters; gauge < gauges->counters + gauges->counter_count;
         gauge++) {
        g_autofree char *title =
            scene->model->processes->len > 1
                ? g_strdup_printf("Counter of process %u: %s", gauge->process->index, gauge->name->text.data)
                : g_strdup_printf("Counter: %s", gauge->name->text.data);
        struct chart *chart = scene_chart(scene, charts, title, LOW_HEIGHT);
        add_gauge(scene, chart, gauge);
        if (chart_has_data(chart, "the window takes no time"))
            chart_fit_y(chart, "value", UNIT_COUNT);
    }
    if (gauges->counter_count == 0)
        chart_has_data(scene_chart(scene, charts, "Counters", 0), "the log has no counters");
    if (gauges->has_more_counters)
        chart_has_data(scene_chart(scene, charts, "Further counters", 0),
                       "left out; --cap, --thread and --from narrow the choice");
}
