/* The page's timeline: averages over even steps, and the details. */
#include "report/page.h"

#include <inttypes.h>
#include <math.h>

enum {
    CAP_STEPS = 160000, /* over all capabilities */
    FEWEST_STEPS = 32
};

static const char *const total_words[TOTAL_LIMIT] = {
#define TOTAL_WORD(NAME, word) #word,
    TOTALS(TOTAL_WORD)
#undef TOTAL_WORD
};

static void write_key(struct json *json, const char *member, struct place place)
{
    g_autofree char *key =
        place.thread ? g_strdup_printf("t%u.%" PRIu64, place.process, place.thread)
                     : g_strdup_printf("c%u.%d", place.process, place.cap == EVT_NO_CAP ? -1 : place.cap);
    json_value(json, member, value_string(key));
}

/* Leaves the object open. */
static void open_place(struct json *json, struct place place, const char *name)
{
    json_open(json, NULL, '{');
    write_key(json, "key", place);
    page_text(json, "name", value_string(name).text);
}

/* A power of two, so that a step is a whole number of a series's buckets. */
static uint64_t step_for(const struct model *model, size_t most_steps)
{
    uint64_t step_ns = 1;
    while ((model->end_ns - model->begin_ns) / step_ns >= most_steps)
        step_ns *= 2;
    return step_ns;
}

/* Whatever happened at all gets at least 1%, so that it shows. */
static void write_fill(struct json *json, const struct model *model, const struct series *series,
                       enum page_fill fill, uint64_t step_ns)
{
    if (!series->buckets || fill == FILL_NONE)
        return;
    json_open(json, NULL, '{');
    page_number(json, "fill", fill);
    json_open(json, "percents", '[');
    for (uint64_t at_ns = model->begin_ns, length_ns = 0; at_ns < model->end_ns; at_ns += length_ns) {
        length_ns = MIN(step_ns, model->end_ns - at_ns);
        double percent = 100 * series_over(series, at_ns, at_ns + step_ns) / (double)length_ns;
        page_number(json, NULL, percent > 0 ? (uint64_t)CLAMP(percent + 0.5, 1, 100) : 0);
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void open_shares(struct json *json, const char *key, uint64_t step_ns)
{
    json_open(json, key, '{');
    page_number(json, "width", step_ns);
    json_open(json, "fills", '[');
}

static void close_shares(struct json *json)
{
    json_close(json, ']');
    json_close(json, '}');
}

static void write_caps(struct json *json, const struct scene *scene, bool needs_averages)
{
    const GArray *caps = scene->timeline->caps;
    uint64_t step_ns = step_for(
        scene->model, CLAMP(CAP_STEPS / MAX(caps->len, 1), FEWEST_STEPS, scene->timeline->options.buckets));
    for (guint i = 0; i < caps->len; i++) {
        const struct cap_track *track = &g_array_index(caps, struct cap_track, i);
        g_autofree char *name = model_describe_lane(scene->model, track->lane);
        open_place(json, place_of_lane(track->lane), name);
        open_shares(json, "shares", step_ns);
        for (enum lane_state state = 0; needs_averages && state < LANE_LIMIT; state++)
            write_fill(json, scene->model, &track->states[state], fill_of_lane(state), step_ns);
        close_shares(json);
        json_close(json, '}');
    }
}

static void write_wakers(struct json *json, const struct scene *scene, uint64_t id)
{
    const GArray *all = scene->figures->woken.items;
    const struct woken *woken = NULL;
    for (guint i = 0; i < all->len && !woken; i++)
        woken = g_array_index(all, struct woken, i).id == id ? &g_array_index(all, struct woken, i) : NULL;
    if (!woken)
        return;
    page_number(json, "wakeups", woken->wakeups);
    json_open(json, "wakers", '[');
    for (const struct waker *waker = woken->wakers; waker < woken->wakers + FIGURES_WAKERS && waker->count;
         waker++) {
        g_autofree char *name = waker->id ? model_describe_thread(scene->model, waker->id, waker->label)
                                          : g_strdup("the runtime");
        open_place(json, place_of_thread(scene->model, waker->id), name);
        page_number(json, "count", waker->count);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_threads(struct json *json, const struct scene *scene)
{
    const GArray *threads = scene->timeline->threads.items;
    uint64_t step_ns = step_for(scene->model, scene->timeline->options.thread_buckets);
    for (guint i = 0; i < threads->len; i++) {
        const struct thread_track *track = &g_array_index(threads, struct thread_track, i);
        g_autofree char *name = model_describe_thread(scene->model, track->id, track->label);
        open_place(json, place_of_thread(scene->model, track->id), name);
        open_shares(json, "shares", step_ns);
        for (enum activity activity = 0; activity < ACTIVITY_LIMIT; activity++)
            write_fill(json, scene->model, &track->activities[activity], fill_of_activity(activity), step_ns);
        close_shares(json);
        write_wakers(json, scene, track->id);
        json_close(json, '}');
    }
}

/* One bar for each run of steps with the same longest stall. */
static void write_stalls(struct json *json, const char *key, const struct scene *scene, enum stall first,
                         enum stall last)
{
    const struct model *model = scene->model;
    const struct series *longest = scene->stalls->longest;
    uint64_t step_ns = step_for(model, scene->stalls->buckets);
    uint64_t begin_ns = 0;
    double before = 0;
    json_open(json, key, '[');
    for (uint64_t at_ns = model->begin_ns; at_ns < model->end_ns || before > 0; at_ns += step_ns) {
        double length = at_ns >= model->end_ns ? 0
                                               : fmax(series_over(&longest[first], at_ns, at_ns + step_ns),
                                                      series_over(&longest[last], at_ns, at_ns + step_ns));
        if (length != before && before > 0) {
            page_number(json, NULL, begin_ns);
            page_number(json, NULL, MIN(at_ns, model->end_ns));
            page_number(json, NULL, (uint64_t)before);
        }
        begin_ns = length == before ? begin_ns : at_ns;
        before = length;
    }
    json_close(json, ']');
}

static void write_buckets(struct json *json, const char *key, const struct model *model,
                          const struct series *series)
{
    json_open(json, key, '[');
    for (size_t i = 0; i <= (model->end_ns - model->begin_ns) >> series->shift; i++)
        page_number(json, NULL, series->buckets[i]);
    json_close(json, ']');
}

static void write_averages(struct json *json, const struct scene *scene)
{
    const struct model *model = scene->model;
    json_open(json, "steps", '{');
    page_number(json, "width", UINT64_C(1) << scene->figures->queued_ns.shift);
    write_buckets(json, "longestPause", model, &scene->figures->longest_pause);
    write_buckets(json, "longestSync", model, &scene->figures->longest_sync);
    write_buckets(json, "cutPause", model, &scene->figures->cut_pause);
    write_buckets(json, "cutSync", model, &scene->figures->cut_sync);
    json_open(json, "growth", '{');
    for (int total = 0; total < TOTAL_LIMIT; total++)
        write_buckets(json, total_words[total], model, &scene->figures->growth[total]);
    json_close(json, '}');
    json_close(json, '}');

    json_open(json, "stalls", '{');
    write_stalls(json, "pause", scene, STALL_MINOR_PAUSE, STALL_MAJOR_PAUSE);
    write_stalls(json, "sync", scene, STALL_SYNC, STALL_SYNC);
    write_stalls(json, "idle", scene, STALL_IDLE, STALL_IDLE);
    json_close(json, '}');

    /* Summed over several processes, it would belong to no lane. */
    uint64_t step_ns = step_for(model, scene->timeline->options.buckets);
    open_shares(json, "stopping", step_ns);
    write_fill(json, model, &scene->timeline->stopping, model->processes->len == 1 ? FILL_SYNC : FILL_NONE,
               step_ns);
    close_shares(json);
}

static struct value cell_of(const struct table *table, size_t row, const char *key)
{
    return table_cell(table, row, (size_t)table_find_column(table->columns, key));
}

static void write_longest_spans(struct json *json, const struct table *slowest)
{
    for (size_t row = 0; row < table_rows(slowest); row++) {
        uint64_t begin_ns = (uint64_t)cell_of(slowest, row, "begin").whole;
        json_open(json, NULL, '{');
        page_text(json, "name", cell_of(slowest, row, "name").text);
        page_number(json, "begin", begin_ns);
        page_number(json, "end", begin_ns + (uint64_t)cell_of(slowest, row, "wall").whole);
        json_close(json, '}');
    }
}

void page_lanes(struct json *json, const struct scene *scene, bool needs_averages)
{
    json_open(json, "lanes", '[');
    write_caps(json, scene, needs_averages);
    if (needs_averages)
        write_threads(json, scene);
    json_close(json, ']');
    page_number(json, "threadCount", scene->timeline->threads.seen);
    json_open(json, "markers", '[');
    for (guint i = 0; needs_averages && i < scene->timeline->markers->len; i++) {
        const struct marker *marker = &g_array_index(scene->timeline->markers, struct marker, i);
        json_open(json, NULL, '{');
        page_number(json, "time", marker->time_ns);
        page_text(json, "name", marker->name->text);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "spans", '[');
    if (needs_averages)
        write_longest_spans(json, results_find_table(scene->results, "slowest"));
    json_close(json, ']');
    if (needs_averages)
        write_averages(json, scene);
}

void page_arrows(struct json *json, const struct page_arrow *arrows, size_t count)
{
    json_open(json, "arrows", '[');
    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        write_key(json, "from", arrows[i].from);
        write_key(json, "to", arrows[i].to);
        page_number(json, "begin", arrows[i].begin_ns);
        page_number(json, "end", arrows[i].end_ns);
        page_text(json, "text", value_string(arrows[i].text).text);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_numbers(struct json *json, const char *key, const GArray *numbers)
{
    json_open(json, key, '[');
    for (guint i = 0; i < numbers->len; i++)
        page_number(json, NULL, g_array_index(numbers, uint64_t, i));
    json_close(json, ']');
}

static void write_detail(struct json *json, const struct detail *detail)
{
    static const char *const lists[DETAIL_LISTS] = { "slices",  "spans",   "pauses",
                                                     "wakeups", "markers", "events" };
    page_number(json, "from", detail->from_ns);
    page_number(json, "to", detail->to_ns);
    json_open(json, "texts", '[');
    for (guint i = 0; i < detail->texts->len; i++)
        json_value(json, NULL, value_string(detail->texts->pdata[i]));
    json_close(json, ']');
    json_open(json, "places", '[');
    for (guint i = 0; i < detail->places->len; i++) {
        const struct named_place *named = &g_array_index(detail->places, struct named_place, i);
        open_place(json, named->place, named->name);
        json_close(json, '}');
    }
    json_close(json, ']');
    for (int list = 0; list < DETAIL_LISTS; list++)
        write_numbers(json, lists[list], detail->lists[list]);
    json_open(json, "curves", '{');
    for (int total = 0; total < TOTAL_LIMIT; total++)
        write_numbers(json, total_words[total], detail->curves[total]);
    json_close(json, '}');
}

void page_details(struct json *json, const GPtrArray *details)
{
    json_open(json, "details", '[');
    for (guint i = 0; i < details->len; i++) {
        if (!((const struct detail *)details->pdata[i])->is_done)
            continue;
        json_open(json, NULL, '{');
        write_detail(json, details->pdata[i]);
        json_close(json, '}');
    }
    json_close(json, ']');
}
