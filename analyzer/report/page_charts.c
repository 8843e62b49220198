/* The page's charts and its flame graph. */
#include "report/page.h"

#include <math.h>

enum {
    MAX_FRAMES = 5000,
    MAX_FRAME_DEPTH = 100
};

static void write_scale(struct json *json, const char *key, const struct scale *scale)
{
    json_open(json, key, '{');
    page_string(json, "label", scale->label);
    page_unit(json, scale->unit);
    json_flag(json, "isLog", scale->is_log);
    json_value(json, "low", value_real(scale->low));
    json_value(json, "high", value_real(scale->high));
    json_open(json, "ticks", '[');
    for (guint i = 0; i < scale->ticks->len; i++) {
        json_open(json, NULL, '[');
        json_value(json, NULL, value_real(g_array_index(scale->ticks, struct tick, i).at));
        json_value(json, NULL, value_string(g_array_index(scale->ticks, struct tick, i).text));
        json_close(json, ']');
    }
    json_close(json, ']');
    json_close(json, '}');
}

/* A break is null. */
static struct value coordinate(double number)
{
    return fabs(number) >= 1000 && fabs(number) < 1e18 ? value_whole((uint64_t)llround(number))
                                                       : value_real(round(number * 1000) / 1000);
}

static void write_layer(struct json *json, const struct layer *layer)
{
    static const char *const marks[] = {
        [MARK_AREA] = "area", [MARK_BARS] = "bars", [MARK_LINE] = "line", [MARK_DOTS] = "dots"
    };
    static const char *const inks[] = {
#define INK_WORD(name, colour) #name,
        INKS(INK_WORD)
#undef INK_WORD
    };
    json_open(json, NULL, '{');
    json_value(json, "name", value_string(layer->name ? layer->name : ""));
    page_string(json, "mark", marks[layer->mark]);
    page_string(json, "ink", inks[layer->ink]);
    json_open(json, "points", '[');
    for (guint i = 0; i < layer->points->len; i++) {
        json_value(json, NULL, coordinate(g_array_index(layer->points, struct point, i).x));
        json_value(json, NULL, coordinate(g_array_index(layer->points, struct point, i).y));
    }
    json_close(json, ']');
    json_close(json, '}');
}

void page_charts(struct json *json, const struct scene *scene)
{
    g_autoptr(GPtrArray) charts = charts_create();
    chart_pauses(scene, charts);
    chart_heap(scene, charts);
    chart_latency(scene, charts);
    chart_queue(scene, charts);
    chart_sparks(scene, charts);
    chart_counters(scene, charts);
    json_open(json, "charts", '[');
    for (guint i = 0; i < charts->len; i++) {
        const struct chart *chart = charts->pdata[i];
        if (chart->note)
            continue;
        json_open(json, NULL, '{');
        json_value(json, "title", value_string(chart->title));
        write_scale(json, "x", &chart->x);
        write_scale(json, "y", &chart->y);
        json_open(json, "layers", '[');
        for (guint j = 0; j < chart->layers->len; j++)
            write_layer(json, chart->layers->pdata[j]);
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

static bool is_drawn(const struct call_node *node, uint64_t least_ns)
{
    return node->total.wall_ns >= least_ns && node->depth <= MAX_FRAME_DEPTH;
}

static size_t count_frames(const struct call_node *root, uint64_t least_ns)
{
    size_t count = 0;
    for (const struct call_node *node = root->child; node && count <= MAX_FRAMES;
         node = call_node_after(node, is_drawn(node, least_ns)))
        count += is_drawn(node, least_ns);
    return count;
}

void page_flame(struct json *json, const struct profile *profile)
{
    const struct call_node *root = profile_tree(profile, 0)->calls;
    if (root->total.wall_ns == 0)
        return;
    uint64_t least_ns = 1;
    while (count_frames(root, least_ns) > MAX_FRAMES)
        least_ns *= 2;
    bool is_cut = false;
    json_open(json, "flame", '{');
    page_number(json, "total", root->total.wall_ns);
    json_open(json, "frames", '[');
    for (const struct call_node *node = root->child; node;
         node = call_node_after(node, is_drawn(node, least_ns))) {
        is_cut |= !is_drawn(node, least_ns) && node->total.wall_ns > 0;
        if (!is_drawn(node, least_ns))
            continue;
        json_open(json, NULL, '{');
        page_text(json, "name", node->site->name->text);
        page_number(json, "depth", node->depth);
        page_number(json, "total", node->total.wall_ns);
        page_number(json, "self", node->self.wall_ns);
        if (profile->has_calls)
            page_number(json, "calls", node->calls);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_flag(json, "isCut", is_cut);
    json_close(json, '}');
}
