#include "render/lanes.h"

#include "analyses/values.h"
#include "render/terminal.h"
#include "results/units.h"

#include <math.h>

enum {
    MAX_NAME_WIDTH = 24,
    MIN_COLUMNS = 10,
    TICK_SPACING = 12,
    MARKERS_LISTED = 26
};

enum ink {
    INK_PLAIN,
    INK_RUNNING,
    INK_GC,
    INK_WAITING,
    INK_STOPPING,
    INK_FAINT
};

struct glyphs {
    const char *bars[8];
    const char *idle;
    const char *blocked;
    const char *rule;
    const char *tick;
};

static const struct glyphs unicode = { { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" }, "·", "─", "─", "┬" };
static const struct glyphs ascii = { { "_", "_", ":", ":", "=", "=", "#", "#" }, ".", "-", "-", "+" };

struct canvas {
    FILE *out;
    const struct model *model;
    const struct glyphs *glyphs;
    bool has_colour;
    enum ink ink;
    size_t name_width;
    size_t columns;
};

static void put(struct canvas *canvas, enum ink ink, const char *text)
{
    static const char *const codes[] = { "0", "0;32", "0;33", "0;36", "0;35", "0;2" };
    if (canvas->has_colour && ink != canvas->ink)
        fprintf(canvas->out, "\033[%sm", codes[ink]);
    canvas->ink = ink;
    fputs(text, canvas->out);
}

/* Any amount at all shows, so that a short stall is not rounded away. */
static const char *bar(const struct canvas *canvas, double share)
{
    return canvas->glyphs->bars[(int)CLAMP(share * 8 - 0.5, 0, 7)];
}

static double share_of(const struct canvas *canvas, const struct series *series, size_t column)
{
    const struct model *model = canvas->model;
    return model_column_amount(model, series, column, canvas->columns) * (double)canvas->columns /
           (double)MAX(model->end_ns - model->begin_ns, 1);
}

static void begin_row(struct canvas *canvas, const char *name)
{
    g_autofree char *escaped = terminal_escape_string(name, canvas->name_width);
    terminal_pad(canvas->out, escaped, canvas->name_width + 1, false);
}

static void draw_cap(struct canvas *canvas, const char *name, const struct cap_track *track)
{
    bool has_sched = canvas->model->classes & EVT_CLASS_SCHED;
    begin_row(canvas, name);
    for (size_t column = 0; column < canvas->columns; column++) {
        double running = share_of(canvas, &track->states[LANE_RUNNING], column);
        double gc = share_of(canvas, &track->states[LANE_GC], column);
        if (share_of(canvas, &track->states[LANE_UNKNOWN], column) > 0.5)
            put(canvas, INK_STOPPING, "?");
        else if (gc > running)
            put(canvas, INK_GC, gc >= 0.5 ? "G" : "g");
        else if (running > 0)
            put(canvas, INK_RUNNING, bar(canvas, running));
        else
            put(canvas, INK_FAINT,
                !has_sched || share_of(canvas, &track->states[LANE_OFF], column) > 0.5
                    ? " "
                    : canvas->glyphs->idle);
    }
    put(canvas, INK_PLAIN, "\n");
}

static void draw_thread(struct canvas *canvas, const char *name, const struct thread_track *track)
{
    begin_row(canvas, name);
    for (size_t column = 0; column < canvas->columns; column++) {
        double running = share_of(canvas, &track->activities[ACTIVITY_RUNNING], column);
        double runnable = share_of(canvas, &track->activities[ACTIVITY_RUNNABLE], column);
        double blocked = share_of(canvas, &track->activities[ACTIVITY_BLOCKED], column);
        double foreign = share_of(canvas, &track->activities[ACTIVITY_FOREIGN], column);
        if (runnable >= 0.5 && running < 1.0 / 16)
            put(canvas, INK_WAITING, "~");
        else if (running > (blocked + foreign) / 64)
            put(canvas, INK_RUNNING, bar(canvas, running));
        else if (foreign > MAX(blocked, runnable))
            put(canvas, INK_STOPPING, "f");
        else
            put(canvas, runnable > blocked ? INK_WAITING : INK_FAINT,
                runnable > blocked ? "~"
                : blocked > 0      ? canvas->glyphs->blocked
                                   : " ");
    }
    put(canvas, INK_PLAIN, "\n");
}

static void draw_shares(struct canvas *canvas, const char *name, enum ink ink, const double *shares)
{
    begin_row(canvas, name);
    for (size_t column = 0; column < canvas->columns; column++)
        put(canvas, ink, shares[column] > 0 ? bar(canvas, shares[column]) : " ");
    put(canvas, INK_PLAIN, "\n");
}

static void draw_activity(struct canvas *canvas, const struct timeline *timeline)
{
    g_autofree double *shares = g_new0(double, canvas->columns);
    for (guint i = 0; i < timeline->caps->len; i++)
        for (size_t column = 0; column < canvas->columns; column++)
            shares[column] +=
                share_of(canvas, &g_array_index(timeline->caps, struct cap_track, i).states[LANE_RUNNING],
                         column) /
                timeline->caps->len;
    draw_shares(canvas, "activity", INK_RUNNING, shares);
}

/* The row is left out when no column reaches `least`. */
static void draw_stops(struct canvas *canvas, const char *name, enum ink ink, const struct series *series,
                       double least)
{
    g_autofree double *shares = g_new0(double, canvas->columns);
    bool shows = false;
    for (size_t column = 0; column < canvas->columns; column++) {
        double share = share_of(canvas, series, column) / canvas->model->processes->len;
        shares[column] = share > least ? share : 0;
        shows |= share > least;
    }
    if (shows)
        draw_shares(canvas, name, ink, shares);
}

static size_t column_at(const struct canvas *canvas, uint64_t time_ns)
{
    const struct model *model = canvas->model;
    double share = (double)(time_ns - model->begin_ns) / (double)MAX(model->end_ns - model->begin_ns, 1);
    return MIN((size_t)(share * (double)canvas->columns), canvas->columns - 1);
}

static void draw_axis(struct canvas *canvas, const struct timeline *timeline)
{
    const struct model *model = canvas->model;
    struct axis axis = units_axis(model->begin_ns, model->end_ns, MAX(canvas->columns / TICK_SPACING, 1));
    g_autofree char *marks = g_strnfill(canvas->columns, ' ');
    g_autoptr(GString) labels = g_string_new(NULL);
    for (uint64_t time_ns = axis.first_ns; time_ns <= model->end_ns; time_ns += axis.step_ns) {
        size_t column = column_at(canvas, time_ns);
        struct amount label = units_tick(&axis, time_ns);
        marks[column] = '+';
        if ((labels->len == 0 || column > labels->len) && column + strlen(label.text) <= canvas->columns)
            g_string_append_printf(labels, "%*s%s", (int)(column - labels->len), "", label.text);
    }
    for (guint i = timeline->markers->len; i-- > 0;)
        marks[column_at(canvas, g_array_index(timeline->markers, struct marker, i).time_ns)] =
            (char)(i < MARKERS_LISTED ? 'A' + i : '*');
    begin_row(canvas, "");
    for (const char *mark = marks; *mark; mark++)
        put(canvas, *mark == ' ' || *mark == '+' ? INK_FAINT : INK_PLAIN,
            *mark == ' '   ? canvas->glyphs->rule
            : *mark == '+' ? canvas->glyphs->tick
                           : (char[]){ *mark, '\0' });
    put(canvas, INK_PLAIN, "\n");
    begin_row(canvas, "");
    fprintf(canvas->out, "%s\n\n", labels->str);
}

static void draw_legend(struct canvas *canvas, const struct timeline *timeline)
{
    const struct glyphs *glyphs = canvas->glyphs;
    bool by_thread = timeline->options.threads > 0;
    g_autofree char *bars =
        g_strconcat(glyphs->bars[0], glyphs->bars[3], glyphs->bars[5], glyphs->bars[7], NULL);
    const struct {
        bool applies;
        enum ink ink;
        const char *glyph;
        const char *meaning;
    } keys[] = {
        { true, INK_RUNNING, bars, "running, by share" },
        { !by_thread, INK_GC, "gG", "more GC than running" },
        { !by_thread, INK_FAINT, glyphs->idle, "idle" },
        { by_thread, INK_WAITING, "~", "runnable" },
        { by_thread, INK_FAINT, glyphs->blocked, "blocked" },
        { by_thread, INK_STOPPING, "f", "foreign call" },
        { !by_thread && canvas->model->has_loss, INK_STOPPING, "?", "events missing" },
    };
    size_t used = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        size_t width = terminal_text_width(keys[i].glyph) + 1 + strlen(keys[i].meaning);
        if (!keys[i].applies)
            continue;
        bool wraps = used + 3 + width > canvas->name_width + 1 + canvas->columns;
        put(canvas, INK_PLAIN, !used ? "" : wraps ? "\n" : "   ");
        used = width + (!used || wraps ? 0 : used + 3);
        put(canvas, keys[i].ink, keys[i].glyph);
        put(canvas, INK_PLAIN, " ");
        put(canvas, INK_PLAIN, keys[i].meaning);
    }
    fprintf(canvas->out, "\nEach column is %s.\n",
            units_ns((canvas->model->end_ns - canvas->model->begin_ns) / canvas->columns).text);
    if (timeline->threads.seen > timeline->threads.items->len)
        fprintf(canvas->out, "The busiest %u of %s threads.\n", timeline->threads.items->len,
                units_count(timeline->threads.seen).text);
    for (guint i = 0; i < MIN(timeline->markers->len, MARKERS_LISTED); i++) {
        const struct marker *marker = &g_array_index(timeline->markers, struct marker, i);
        g_autofree char *name = terminal_escape(marker->name->text, MAX(canvas->columns, 16) - 8);
        fprintf(canvas->out, "%c %9s  %s\n", 'A' + i, units_ns(marker->time_ns).text, name);
    }
    if (timeline->marker_count > MARKERS_LISTED)
        fprintf(canvas->out, "* %s more markers\n",
                units_count(timeline->marker_count - MARKERS_LISTED).text);
}

static GPtrArray *track_names(const struct model *model, const struct timeline *timeline)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; timeline->options.threads == 0 && i < timeline->caps->len; i++)
        g_ptr_array_add(names,
                        model_describe_lane(model, g_array_index(timeline->caps, struct cap_track, i).lane));
    for (guint i = 0; i < timeline->threads.items->len; i++) {
        const struct thread_track *track = &g_array_index(timeline->threads.items, struct thread_track, i);
        g_ptr_array_add(names, timeline_name_thread(model, timeline, track));
    }
    return names;
}

void lanes_print(FILE *out, const struct model *model, const struct timeline *timeline, size_t width)
{
    g_autoptr(GPtrArray) names = track_names(model, timeline);
    struct canvas canvas = { out,
                             model,
                             terminal_has_unicode() ? &unicode : &ascii,
                             terminal_has_colour(out),
                             INK_PLAIN,
                             strlen("activity"),
                             0 };
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *escaped =
            terminal_escape_string(names->pdata[i], MIN(MAX_NAME_WIDTH, MAX(width / 3, 8)));
        canvas.name_width = MAX(canvas.name_width, terminal_text_width(escaped));
    }
    canvas.columns = MAX(width, canvas.name_width + 1 + MIN_COLUMNS) - canvas.name_width - 1;

    draw_activity(&canvas, timeline);
    draw_stops(&canvas, "GC pause", INK_GC, &timeline->paused, 0);
    draw_stops(&canvas, "GC sync", INK_STOPPING, &timeline->stopping, 0.125);
    fputc('\n', out);
    for (guint i = 0; i < names->len; i++) {
        if (timeline->options.threads > 0)
            draw_thread(&canvas, names->pdata[i],
                        &g_array_index(timeline->threads.items, struct thread_track, i));
        else
            draw_cap(&canvas, names->pdata[i], &g_array_index(timeline->caps, struct cap_track, i));
    }
    draw_axis(&canvas, timeline);
    draw_legend(&canvas, timeline);
}

static void json_series(struct json *json, const char *key, const struct model *model,
                        const struct series *series, size_t columns)
{
    json_open(json, key, '[');
    for (size_t column = 0; column < columns; column++)
        json_value(json, NULL,
                   value_whole((uint64_t)llround(model_column_amount(model, series, column, columns))));
    json_close(json, ']');
}

void lanes_json(struct json *json, const struct model *model, const struct timeline *timeline, size_t columns)
{
    g_autoptr(GPtrArray) names = track_names(model, timeline);
    json_value(json, "from_ns", value_whole(model->begin_ns));
    json_value(json, "to_ns", value_whole(model->end_ns));
    json_series(json, "paused_ns", model, &timeline->paused, columns);
    json_series(json, "sync_ns", model, &timeline->stopping, columns);
    json_open(json, "lanes", '[');
    for (guint i = 0; i < names->len; i++) {
        json_open(json, NULL, '{');
        json_value(json, "name", value_string(names->pdata[i]));
        if (timeline->options.threads > 0) {
            const struct thread_track *track =
                &g_array_index(timeline->threads.items, struct thread_track, i);
            json_value(json, "thread", value_thread(model, track->id));
            json_series(json, "running_ns", model, &track->activities[ACTIVITY_RUNNING], columns);
            json_series(json, "runnable_ns", model, &track->activities[ACTIVITY_RUNNABLE], columns);
            json_series(json, "blocked_ns", model, &track->activities[ACTIVITY_BLOCKED], columns);
            json_series(json, "foreign_ns", model, &track->activities[ACTIVITY_FOREIGN], columns);
        } else {
            const struct cap_track *track = &g_array_index(timeline->caps, struct cap_track, i);
            json_value(json, "cap", value_whole(track->lane->cap));
            json_series(json, "running_ns", model, &track->states[LANE_RUNNING], columns);
            json_series(json, "gc_ns", model, &track->states[LANE_GC], columns);
            json_series(json, "unknown_ns", model, &track->states[LANE_UNKNOWN], columns);
        }
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "markers", '[');
    for (guint i = 0; i < timeline->markers->len; i++) {
        json_open(json, NULL, '{');
        json_value(json, "time_ns", value_whole(g_array_index(timeline->markers, struct marker, i).time_ns));
        json_value(json, "name", value_name(g_array_index(timeline->markers, struct marker, i).name));
        json_close(json, '}');
    }
    json_close(json, ']');
}
