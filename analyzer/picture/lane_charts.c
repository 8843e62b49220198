/* Who did what when. In each column a lane is filled from the bottom up by the shares of its states. */
#include "picture/scene.h"
#include "results/units.h"

#include <math.h>

enum {
    LANES_HEIGHT = 640,  /* lanes get thinner to stay within this */
    LEGEND_HEIGHT = 100, /* and a few get taller to reach this, or the legend beside them would wrap */
    USUAL_LANE = 30,
    THINNEST_LANE = 2,
    THINNEST_LABELLED_LANE = 15,
    MAX_RULES = 24
};

struct fill {
    const char *name;
    enum ink ink;
};

/* From the bottom of a lane up. */
enum cap_fill {
    CAP_RUNNING,
    CAP_GC,
    CAP_SYNC,
    CAP_UNKNOWN,
    CAP_IDLE,
    CAP_FILLS
};

static const struct fill cap_fills[CAP_FILLS] = {
    { "running", INK_green }, { "GC", INK_orange }, { "waiting for GC sync", INK_red },
    { "unknown", INK_dark },  { "idle", INK_pale },
};

static const char no_lanes[] = "no capability has scheduler or GC events";

static void cap_shares(const struct scene *scene, const struct cap_track *cap, size_t column,
                       double shares[CAP_FILLS])
{
    shares[CAP_RUNNING] = scene_rate(scene, &cap->states[LANE_RUNNING], column);
    shares[CAP_GC] = scene_rate(scene, &cap->states[LANE_GC], column);
    shares[CAP_UNKNOWN] = scene_rate(scene, &cap->states[LANE_UNKNOWN], column);
    double idle = fmax(0, 1 - scene_rate(scene, &cap->states[LANE_OFF], column) - shares[CAP_RUNNING] -
                              shares[CAP_GC] - shares[CAP_UNKNOWN]);
    /* The time spent stopping is summed over processes, so with several it belongs to no lane. */
    bool is_alone = scene->model->processes->len == 1;
    shares[CAP_SYNC] = is_alone ? fmin(idle, scene_rate(scene, &scene->timeline->stopping, column)) : 0;
    shares[CAP_IDLE] = idle - shares[CAP_SYNC];
}

static const struct cap_track *cap_at(const struct scene *scene, guint index)
{
    return &g_array_index(scene->timeline->caps, struct cap_track, index);
}

/* A stack is painted from its top down, each fill over the one before. */
static void add_stack_layers(struct chart *chart, const struct fill *fills, size_t count)
{
    for (size_t fill = count; fill-- > 0;)
        chart_layer(chart, fills[fill].name, MARK_AREA, fills[fill].ink);
}

/* `shares` holds `count` for each column. Heights are rounded to `grain`, which joins like columns; the
 * lowest fill never rounds to nothing. */
static void add_stack(const struct scene *scene, struct chart *chart, const double *shares, size_t count,
                      double base, double height, double grain)
{
    g_autofree double *sums = scene_numbers(scene, 1);
    g_autofree double *tops = scene_numbers(scene, 1);
    for (size_t fill = 0; fill < count; fill++) {
        bool shows = false;
        for (size_t column = 0; column < scene->columns; column++) {
            sums[column] += shares[column * count + fill];
            double rounded = fmax(round(sums[column] / grain), sums[column] > 1e-9) * grain;
            shows |= base + height * rounded > (fill ? tops[column] : base);
            tops[column] = base + height * rounded;
        }
        if (shows)
            layer_steps(chart->layers->pdata[count - 1 - fill], scene->edges, tops, scene->columns, base);
    }
}

static void add_markers(const struct scene *scene, struct chart *chart)
{
    const GArray *markers = scene->timeline->markers;
    for (guint i = 0; i < markers->len && markers->len <= MAX_RULES; i++) {
        const struct marker *marker = &g_array_index(markers, struct marker, i);
        ticks_add(chart->rules, (double)marker->time_ns, marker->name->text.data);
    }
}

static bool has_cap_states(const struct scene *scene)
{
    return scene->model->classes & (EVT_CLASS_SCHED | EVT_CLASS_GC);
}

void chart_activity(const struct scene *scene, GPtrArray *charts)
{
    struct chart *chart = scene_chart(scene, charts, "Activity", 150);
    guint caps = has_cap_states(scene) ? scene->timeline->caps->len : 0;
    g_autofree double *sums = scene_numbers(scene, CAP_IDLE);
    for (guint cap = 0; cap < caps; cap++) {
        for (size_t column = 0; column < scene->columns; column++) {
            double shares[CAP_FILLS];
            cap_shares(scene, cap_at(scene, cap), column, shares);
            for (size_t fill = 0; fill < CAP_IDLE; fill++)
                sums[column * CAP_IDLE + fill] += shares[fill];
        }
    }
    add_stack_layers(chart, cap_fills, CAP_IDLE);
    add_stack(scene, chart, sums, CAP_IDLE, 0, 1, MAX(caps, 1) / (2.0 * chart->height));
    if (!chart_has_data(chart, no_lanes))
        return;
    scale_linear(&chart->y, "capabilities", UNIT_COUNT, 0, caps, 4);
    chart->y.high = caps;
    add_markers(scene, chart);
}

void chart_stalls(const struct scene *scene, GPtrArray *charts)
{
    static const struct {
        struct fill fill;
        enum stall first, last;
    } kinds[] = {
        { { "nothing running", INK_grey }, STALL_IDLE, STALL_IDLE },
        { { "GC sync", INK_red }, STALL_SYNC, STALL_SYNC },
        { { "GC pause", INK_orange }, STALL_MINOR_PAUSE, STALL_MAJOR_PAUSE },
    };
    struct chart *chart = scene_chart(scene, charts, "Longest stall at each moment", 100);
    g_autofree double *tops = scene_numbers(scene, 1);
    const struct series *longest = scene->stalls->longest;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        for (size_t column = 0; column < scene->columns; column++)
            tops[column] = fmax(scene_amount(scene, &longest[kinds[i].first], column),
                                scene_amount(scene, &longest[kinds[i].last], column));
        layer_steps(chart_layer(chart, kinds[i].fill.name, MARK_BARS, kinds[i].fill.ink), scene->edges, tops,
                    scene->columns, 0);
    }
    if (chart_has_data(chart, "no pause, and no moment with nothing running"))
        chart_fit_y(chart, "length", UNIT_NS);
}

struct lanes {
    struct chart *chart;
    size_t fill_count;
    unsigned pixels; /* of one lane */
    double *shares;  /* for the caller to fill before each lane */
};

static struct lanes lanes_open(const struct scene *scene, GPtrArray *charts, const char *title, guint count,
                               const struct fill *fills, size_t fill_count)
{
    unsigned pixels = CLAMP(LANES_HEIGHT / MAX(count, 1), THINNEST_LANE, USUAL_LANE);
    pixels = MAX(pixels, LEGEND_HEIGHT / MAX(count, 1));
    struct chart *chart = scene_chart(scene, charts, title, pixels * count);
    scale_plain(&chart->y, NULL, -(double)MAX(count, 1), 0);
    add_stack_layers(chart, fills, fill_count);
    return (struct lanes){ chart, fill_count, pixels, scene_numbers(scene, fill_count) };
}

static void lanes_add(const struct scene *scene, struct lanes *lanes, guint index, const char *name)
{
    guint labelled_every = 1;
    while (labelled_every * lanes->pixels < THINNEST_LABELLED_LANE)
        labelled_every *= 2;
    if (index % labelled_every == 0)
        ticks_add(lanes->chart->y.ticks, -(index + 0.5), name);
    add_stack(scene, lanes->chart, lanes->shares, lanes->fill_count, -(index + 0.92), 0.84,
              1.0 / lanes->pixels);
}

void chart_cap_lanes(const struct scene *scene, GPtrArray *charts)
{
    guint count = has_cap_states(scene) ? scene->timeline->caps->len : 0;
    struct fill fills[CAP_FILLS];
    memcpy(fills, cap_fills, sizeof fills);
    if (!(scene->model->classes & EVT_CLASS_SCHED))
        fills[CAP_IDLE].name = "not recorded";
    struct lanes lanes = lanes_open(scene, charts, "Capabilities", count, fills, CAP_FILLS);
    for (guint cap = 0; cap < count; cap++) {
        for (size_t column = 0; column < scene->columns; column++)
            cap_shares(scene, cap_at(scene, cap), column, &lanes.shares[column * CAP_FILLS]);
        g_autofree char *name = model_describe_lane(scene->model, cap_at(scene, cap)->lane);
        lanes_add(scene, &lanes, cap, name);
    }
    g_free(lanes.shares);
    chart_has_data(lanes.chart, no_lanes);
}

void chart_thread_lanes(const struct scene *scene, GPtrArray *charts)
{
    static const enum activity activities[] = { ACTIVITY_RUNNING, ACTIVITY_RUNNABLE, ACTIVITY_FOREIGN,
                                                ACTIVITY_BLOCKED };
    static const struct fill fills[] = {
        { "running", INK_green },
        { "runnable, or in GC", INK_sky },
        { "foreign call", INK_pink },
        { "blocked", INK_grey },
    };
    const struct top *threads = &scene->timeline->threads;
    g_autofree char *title = threads->seen > threads->items->len
                                 ? g_strdup_printf("The %u busiest of %s threads", threads->items->len,
                                                   units_count(threads->seen).text)
                                 : g_strdup("Threads");
    struct lanes lanes = lanes_open(scene, charts, title, threads->items->len, fills, G_N_ELEMENTS(fills));
    for (guint i = 0; i < threads->items->len; i++) {
        const struct thread_track *track = &g_array_index(threads->items, struct thread_track, i);
        for (size_t at = 0; at < scene->columns * lanes.fill_count; at++)
            lanes.shares[at] = scene_rate(scene, &track->activities[activities[at % lanes.fill_count]],
                                          at / lanes.fill_count);
        g_autofree char *name = timeline_name_thread(scene->model, scene->timeline, track);
        lanes_add(scene, &lanes, i, name);
    }
    g_free(lanes.shares);
    chart_has_data(lanes.chart, "no thread has scheduler events");
}
