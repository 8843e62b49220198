#include "picture/chart.h"

#include "render/terminal.h"
#include "results/units.h"

#include <math.h>

enum {
    MAX_TITLE_WIDTH = 100,
    MAX_NAME_WIDTH = 36,
    TIME_STEPS = 12,
    PIXELS_PER_STEP = 30
};

static void clear_tick(void *tick)
{
    g_free(((struct tick *)tick)->text);
}

static GArray *create_ticks(void)
{
    GArray *ticks = g_array_new(false, false, sizeof(struct tick));
    g_array_set_clear_func(ticks, clear_tick);
    return ticks;
}

static void free_layer(void *layer)
{
    g_array_unref(((struct layer *)layer)->points);
    g_free(((struct layer *)layer)->name);
    g_free(layer);
}

static void free_chart(void *pointer)
{
    struct chart *chart = pointer;
    g_free(chart->title);
    g_free(chart->note);
    g_free(chart->x.label);
    g_free(chart->y.label);
    g_array_unref(chart->x.ticks);
    g_array_unref(chart->y.ticks);
    g_array_unref(chart->rules);
    g_ptr_array_unref(chart->layers);
    g_free(chart);
}

GPtrArray *charts_create(void)
{
    return g_ptr_array_new_with_free_func(free_chart);
}

struct chart *chart_add(GPtrArray *charts, const char *title, unsigned height)
{
    struct chart *chart = g_new(struct chart, 1);
    *chart = (struct chart){ .title = terminal_escape_string(title, MAX_TITLE_WIDTH),
                             .x = { .unit = UNIT_TEXT, .high = 1, .ticks = create_ticks() },
                             .y = { .unit = UNIT_TEXT, .high = 1, .ticks = create_ticks() },
                             .layers = g_ptr_array_new_with_free_func(free_layer),
                             .rules = create_ticks(),
                             .height = height };
    g_ptr_array_add(charts, chart);
    return chart;
}

struct layer *chart_layer(struct chart *chart, const char *name, enum mark mark, enum ink ink)
{
    struct layer *layer = g_new(struct layer, 1);
    *layer = (struct layer){ name ? terminal_escape_string(name, MAX_NAME_WIDTH) : NULL, mark, ink,
                             g_array_new(false, false, sizeof(struct point)) };
    g_ptr_array_add(chart->layers, layer);
    return layer;
}

bool chart_has_data(struct chart *chart, const char *note)
{
    for (guint i = chart->layers->len; i-- > 0;)
        if (((const struct layer *)chart->layers->pdata[i])->points->len == 0)
            g_ptr_array_remove_index(chart->layers, i);
    if (chart->layers->len > 0)
        return true;
    chart->note = g_strdup(note);
    chart->height = 2 * PIXELS_PER_STEP;
    return false;
}

void chart_extent(const struct chart *chart, struct point *least, struct point *greatest)
{
    *least = (struct point){ INFINITY, INFINITY };
    *greatest = (struct point){ -INFINITY, -INFINITY };
    for (guint i = 0; i < chart->layers->len; i++) {
        const GArray *points = ((const struct layer *)chart->layers->pdata[i])->points;
        for (guint j = 0; j < points->len; j++) {
            struct point point = g_array_index(points, struct point, j);
            *least = (struct point){ fmin(least->x, point.x), fmin(least->y, point.y) };
            *greatest = (struct point){ fmax(greatest->x, point.x), fmax(greatest->y, point.y) };
        }
    }
}

void layer_point(struct layer *layer, double x, double y)
{
    g_array_append_vals(layer->points, &(struct point){ x, y }, 1);
}

void layer_break(struct layer *layer)
{
    layer_point(layer, NAN, NAN);
}

void layer_steps(struct layer *layer, const double *edges, const double *tops, size_t count, double base)
{
    double level = base;
    for (size_t i = 0; i <= count; i++) {
        double top = i < count ? fmax(tops[i], base) : base;
        if (top == level)
            continue;
        layer_point(layer, edges[i], level);
        layer_point(layer, edges[i], top);
        if (top == base)
            layer_break(layer);
        level = top;
    }
}

void ticks_add(GArray *ticks, double at, const char *text)
{
    g_array_append_vals(ticks, &(struct tick){ at, terminal_escape_string(text, MAX_NAME_WIDTH) }, 1);
}

void scale_plain(struct scale *scale, const char *label, double low, double high)
{
    *scale = (struct scale){ g_strdup(label), UNIT_TEXT, false, low, high, scale->ticks };
}

/* The unit in which `amount` reads best, and its size; NULL for a plain number. */
static const char *unit_for(enum unit unit, double amount, double *size)
{
    static const char *const times[] = { "ns", "µs", "ms", "s", NULL };
    static const char *const bytes[] = { "bytes", "KiB", "MiB", "GiB", "TiB", NULL };
    static const char *const rates[] = { "bytes/s", "KiB/s", "MiB/s", "GiB/s", "TiB/s", NULL };
    bool is_time = unit == UNIT_NS || unit == UNIT_TIME;
    const char *const *word = is_time                    ? times
                              : unit == UNIT_BYTES       ? bytes
                              : unit == UNIT_BYTES_PER_S ? rates
                                                         : NULL;
    double step = is_time ? 1000 : 1024;
    for (*size = 1; word && word[1] && amount >= *size * step; word++)
        *size *= step;
    return word ? *word : NULL;
}

/* 1, 2 or 5 times a power of ten. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static void add_round_ticks(struct scale *scale, double step, double size)
{
    int decimals = (int)fmax(0, ceil(-log10(step / size) - 1e-9));
    double first = ceil(scale->low / step - 1e-9);
    for (int i = 0; i <= 4 * TIME_STEPS && (first + i) * step <= scale->high + step * 1e-9; i++) {
        double at = (first + i) * step + 0.0;
        struct amount text;
        if (decimals == 0 && fabs(at / size) < 1e15)
            text = units_count((uint64_t)llround(at / size));
        else
            g_snprintf(text.text, sizeof text.text, fabs(at / size) < 1e15 ? "%.*f" : "%.*e",
                       fabs(at / size) < 1e15 ? decimals : 1, at / size);
        ticks_add(scale->ticks, at, text.text);
    }
}

void scale_time(struct scale *scale, uint64_t begin_ns, uint64_t end_ns)
{
    double size = 1;
    g_autofree char *label = g_strdup_printf("time (%s)", unit_for(UNIT_TIME, (double)end_ns, &size));
    /* A double holds a moment less finely as it grows. */
    double length = fmax((double)(end_ns - begin_ns), fmax(1, (double)begin_ns * 1e-12));
    scale_plain(scale, label, (double)begin_ns, (double)begin_ns + length);
    scale->unit = UNIT_TIME;
    add_round_ticks(scale, round_step(fmax(length / TIME_STEPS, 1)), size);
}

void scale_linear(struct scale *scale, const char *label, enum unit unit, double low, double high,
                  unsigned steps)
{
    double size = 1;
    const char *word = unit_for(unit, fmax(high, -low), &size);
    g_autofree char *full = word ? g_strdup_printf("%s (%s)", label, word) : g_strdup(label);
    high = high > low ? high : low + 1;
    double step = fmax(round_step((high - low) / size / steps) * size, unit == UNIT_RATIO ? 0 : 1);
    scale_plain(scale, full, floor(low / step) * step, ceil(high / step) * step);
    scale->unit = unit;
    add_round_ticks(scale, step, size);
}

void scale_log(struct scale *scale, const char *label, enum unit unit, double low, double high)
{
    int first = (int)floor(log10(fmax(low, 1)));
    int last = MAX((int)ceil(log10(fmax(high, 1) * 1.05)), first + 1);
    scale_plain(scale, label, pow(10, first), pow(10, last));
    scale->unit = unit;
    scale->is_log = true;
    for (int power = first; power <= last; power++) {
        double size = 1;
        const char *word = unit_for(unit, pow(10, power), &size);
        g_autofree char *text = word ? g_strdup_printf("%.0f %s", pow(10, power) / size, word)
                                     : g_strdup(units_count((uint64_t)pow(10, MIN(power, 18))).text);
        ticks_add(scale->ticks, pow(10, power), text);
    }
}

void chart_fit_y(struct chart *chart, const char *label, enum unit unit)
{
    struct point least;
    struct point greatest;
    chart_extent(chart, &least, &greatest);
    scale_linear(&chart->y, label, unit, fmin(least.y, 0), fmax(greatest.y, 0),
                 MAX(chart->height / PIXELS_PER_STEP, 2));
}
