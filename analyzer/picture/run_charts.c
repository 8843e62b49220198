#include "picture/run_charts.h"

#include "gate/significance.h"
#include "results/units.h"

#include <math.h>

enum {
    ROW_PIXELS = 38
};

static const struct column metrics[] = {
    { "time.elapsed_ns", "elapsed", UNIT_NS },
    { "sched.running_ns", "running", UNIT_NS },
    { "sched.parallelism", "parallelism", UNIT_RATIO },
    { "sched.switches", "context switches", UNIT_COUNT },
    { "sched.blocks", "blocks", UNIT_COUNT },
    { "sched.runqueue_wait.p99_ns", "p99 run-queue wait", UNIT_NS },
    { "gc.collections", "collections", UNIT_COUNT },
    { "gc.allocated_bytes", "allocated", UNIT_BYTES },
    { "gc.max_live_bytes", "most live", UNIT_BYTES },
    { "gc.pause.total_ns", "all GC pauses", UNIT_NS },
    { "gc.pause.max_ns", "longest pause", UNIT_NS },
    { "gc.sync.max_ns", "longest GC sync", UNIT_NS },
};

/* Its count is 0 when no run has the metric. */
static struct sample sample_of(const struct runs *runs, size_t metric)
{
    const struct trend *trend = runs_find(runs, catalogue_find(metrics[metric].key), "");
    return trend ? (struct sample){ &g_array_index(trend->values, double, 0), trend->values->len }
                 : (struct sample){ NULL, 0 };
}

static struct amount format(size_t metric, double number)
{
    return units_format(metrics[metric].unit, metrics[metric].unit == UNIT_RATIO
                                                  ? value_real(number)
                                                  : value_whole((uint64_t)llround(number)));
}

/* Ratios lie on a logarithmic scale, so that half and double are equally far from 1. Its ends stand for 0 and
 * for any multiple of 0. */
static double place_of(double number, double base)
{
    const double most_doublings = 10;
    return number == base ? 0 : CLAMP(log2(number / base), -most_doublings, most_doublings);
}

static void fit_ratios(struct chart *chart)
{
    struct point least;
    struct point greatest;
    chart_extent(chart, &least, &greatest);
    int low = (int)floor(fmin(least.x - 0.05, -1));
    int high = (int)ceil(fmax(greatest.x + 0.05, 1));
    scale_plain(&chart->x, "multiple of the base's median (each dot is a run)", low, high);
    for (int power = low; power <= high; power++) {
        g_autofree char *text = g_strdup_printf(power < 0 ? "1/%d" : "%d×", 1 << abs(power));
        if (high - low <= 12 || power % 2 == 0)
            ticks_add(chart->x.ticks, power, text);
    }
    ticks_add(chart->rules, 0, "");
}

void chart_comparison(const struct runs *base, const struct runs *fresh, GPtrArray *charts)
{
    struct chart *chart = chart_add(charts, "New against base, with their medians", 0);
    struct layer *shifts = chart_layer(chart, NULL, MARK_LINE, INK_grey);
    struct layer *dots[] = { chart_layer(chart, "base", MARK_DOTS, INK_blue),
                             chart_layer(chart, "new", MARK_DOTS, INK_orange) };
    double y = 0;
    for (size_t metric = 0; metric < G_N_ELEMENTS(metrics); metric++) {
        const struct sample sides[] = { sample_of(base, metric), sample_of(fresh, metric) };
        double before = sides[0].count ? sample_median(sides[0]) : NAN;
        double after = sides[1].count ? sample_median(sides[1]) : NAN;
        if (isnan(before + after) || (before == 0 && after == 0))
            continue;
        y--;
        for (size_t side = 0; side < G_N_ELEMENTS(sides); side++)
            for (size_t i = 0; i < sides[side].count; i++)
                layer_point(dots[side], place_of(sides[side].values[i], before), y + (side ? -0.14 : 0.14));
        layer_point(shifts, 0, y + 0.14);
        layer_point(shifts, place_of(after, before), y - 0.14);
        layer_break(shifts);
        char *text = g_strdup_printf("%s: %s to %s", metrics[metric].title, format(metric, before).text,
                                     format(metric, after).text);
        g_array_append_vals(chart->y.ticks, &(struct tick){ y, text }, 1);
    }
    chart->height = (unsigned)-y * ROW_PIXELS;
    if (!chart_has_data(chart, "the two sides have no figure in common"))
        return;
    scale_plain(&chart->y, NULL, y - 0.5, -0.5);
    fit_ratios(chart);
}
