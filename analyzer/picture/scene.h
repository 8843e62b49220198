/* The analyses that pictures are drawn from, and the charts that each gives. */
#ifndef SCENE_H
#define SCENE_H

#include "analyses/bands.h"
#include "analyses/figures.h"
#include "analyses/gauges.h"
#include "analyses/heap.h"
#include "analyses/stalls.h"
#include "analyses/timeline.h"
#include "picture/chart.h"

enum scene_part {
    SCENE_CAPS = 1 << 0,
    SCENE_THREADS = 1 << 1,
    SCENE_STALLS = 1 << 2,
    SCENE_HEAP = 1 << 3,
    SCENE_FIGURES = 1 << 4,
    SCENE_GAUGES = 1 << 5,
    SCENE_SPANS = 1 << 6,
    SCENE_ALL = (1 << 7) - 1
};

struct scene_options {
    unsigned parts;
    size_t columns; /* of a chart */
    struct timeline_options lanes;
    size_t table_rows;
    size_t slowest_spans;
};

/* Parts that were not asked for are NULL. */
struct scene {
    const struct model *model;
    const struct results *results;
    size_t columns;
    double *edges; /* of the columns, in nanoseconds */
    const struct timeline *timeline;
    const struct stalls *stalls;
    const struct heap *heap;
    const struct bands *bands;
    const struct figures *figures;
    const struct gauges *gauges;
    const void *spans;
};

struct scene scene_watch(struct model *model, const struct results *results,
                         const struct scene_options *options);
/* After the reading, and before any chart. */
void scene_settle(struct scene *scene);
void scene_release(struct scene *scene);

/* For a title: the first log's name without its folder, and how many follow. The caller frees it. */
char *scene_name_logs(const GPtrArray *paths);

/* A chart over the window's time. */
struct chart *scene_chart(const struct scene *scene, GPtrArray *charts, const char *title, unsigned height);
/* So many zeroes for each column, to be freed. */
double *scene_numbers(const struct scene *scene, size_t each);
/* The stretch of a column; the last one takes in all that is left. */
uint64_t scene_column_begin(const struct scene *scene, size_t column);
uint64_t scene_column_end(const struct scene *scene, size_t column);
/* The series's sum or maximum in a column, and its sum for each nanosecond. */
double scene_amount(const struct scene *scene, const struct series *series, size_t column);
double scene_rate(const struct scene *scene, const struct series *series, size_t column);

/* lane_charts.c */
void chart_activity(const struct scene *scene, GPtrArray *charts);
void chart_stalls(const struct scene *scene, GPtrArray *charts);
void chart_cap_lanes(const struct scene *scene, GPtrArray *charts);
void chart_thread_lanes(const struct scene *scene, GPtrArray *charts);

/* amount_charts.c */
void chart_heap(const struct scene *scene, GPtrArray *charts);
void chart_queue(const struct scene *scene, GPtrArray *charts);
void chart_sparks(const struct scene *scene, GPtrArray *charts);
void chart_counters(const struct scene *scene, GPtrArray *charts);

/* latency_charts.c */
void chart_pauses(const struct scene *scene, GPtrArray *charts);
void chart_latency(const struct scene *scene, GPtrArray *charts);

#endif
