#include "picture/scene.h"

#include "analyses/spans.h"

enum {
    MAX_BANDS_LISTED = 50
};

struct scene scene_watch(struct model *model, const struct results *results,
                         const struct scene_options *options)
{
    struct scene scene = { model, results, options->columns };
    /* At least half are in use, so a bucket is no wider than a quarter of a column. */
    size_t buckets = 8 * options->columns;
    if (options->parts & (SCENE_CAPS | SCENE_THREADS))
        scene.timeline = model_watch(
            model, options->parts & SCENE_THREADS ? &timeline_with_threads_analysis : &timeline_analysis,
            &options->lanes);
    if (options->parts & SCENE_STALLS)
        scene.stalls = model_watch(model, &stalls_analysis, &buckets);
    if (options->parts & SCENE_SPANS)
        scene.spans = model_watch(
            model, &spans_analysis,
            &(struct spans_options){ .top = options->table_rows, .slowest = options->slowest_spans });
    if (options->parts & SCENE_HEAP) {
        scene.heap = model_watch(model, &heap_analysis, &(struct heap_options){ buckets, 0 });
        scene.bands = model_watch(model, &bands_analysis,
                                  &(struct bands_options){ options->columns / 2 * 2, MAX_BANDS_LISTED });
    }
    if (options->parts & SCENE_FIGURES)
        scene.figures = model_watch(model, &figures_analysis, &buckets);
    if (options->parts & SCENE_GAUGES)
        scene.gauges = model_watch(model, &gauges_analysis, &buckets);
    return scene;
}

void scene_settle(struct scene *scene)
{
    scene->columns = MIN(scene->columns, scene->model->end_ns - scene->model->begin_ns);
    scene->edges = g_new0(double, scene->columns + 1);
    for (size_t column = 0; scene->columns > 0 && column <= scene->columns; column++)
        scene->edges[column] = (double)scene_column_begin(scene, column);
}

void scene_release(struct scene *scene)
{
    g_clear_pointer(&scene->edges, g_free);
}

char *scene_name_logs(const GPtrArray *paths)
{
    g_autofree char *first =
        strcmp(paths->pdata[0], "-") == 0 ? g_strdup("standard input") : g_path_get_basename(paths->pdata[0]);
    return paths->len == 1 ? g_steal_pointer(&first)
                           : g_strdup_printf("%s and %u more", first, paths->len - 1);
}

struct chart *scene_chart(const struct scene *scene, GPtrArray *charts, const char *title, unsigned height)
{
    struct chart *chart = chart_add(charts, title, height);
    scale_time(&chart->x, scene->model->begin_ns, scene->model->end_ns);
    return chart;
}

double *scene_numbers(const struct scene *scene, size_t each)
{
    return g_new0(double, scene->columns *each + 1);
}

uint64_t scene_column_begin(const struct scene *scene, size_t column)
{
    return model_column_ns(scene->model, column, scene->columns);
}

uint64_t scene_column_end(const struct scene *scene, size_t column)
{
    return column + 1 == scene->columns ? UINT64_MAX : scene_column_begin(scene, column + 1);
}

double scene_amount(const struct scene *scene, const struct series *series, size_t column)
{
    return series->buckets ? model_column_amount(scene->model, series, column, scene->columns) : 0;
}

double scene_rate(const struct scene *scene, const struct series *series, size_t column)
{
    return scene_amount(scene, series, column) /
           (double)(scene_column_begin(scene, column + 1) - scene_column_begin(scene, column));
}
