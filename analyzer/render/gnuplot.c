#include "render/gnuplot.h"

#include "cli/command.h"
#include "input.h"
#include "render/glyphs.h"
#include "render/terminal.h"

#include <errno.h>
#include <math.h>
#include <sys/wait.h>

/* In pixels. */
enum {
    CHARACTER = 7,
    HEADER = 34,
    ABOVE_CHART = 34,
    RULE_LABELS = 14,
    X_TICKS = 20,
    X_LABEL = 26,
    Y_LABEL = 26,
    KEY_SAMPLE = 56,
    EDGE = 14
};

#define HEADING "left font \"Helvetica Bold\""

struct frame {
    FILE *out;
    struct glyphs *glyphs; /* NULL for SVG, whose viewer finds the fonts */
    double width;
    double height;
    double left;
    double right;
    double y_labels; /* where they stand */
};

static const char *const colours[] = {
#define INK_COLOUR(name, colour) colour,
    INKS(INK_COLOUR)
#undef INK_COLOUR
};

/* What cannot be drawn is spelled out. gnuplot copies text into an SVG file even where XML forbids it. */
static char *drawable(const struct frame *frame, const char *text)
{
    GString *out = g_string_new(NULL);
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        bool is_forbidden = character == 0xFFFE || character == 0xFFFF ||
                            (character == '>' && g_str_has_suffix(out->str, "]]"));
        if (frame->glyphs ? !glyphs_have(frame->glyphs, character) : is_forbidden)
            g_string_append_printf(out, "[U+%04X]", character);
        else
            g_string_append_unichar(out, character);
    }
    return g_string_free(out, false);
}

/* Between double quotes. gnuplot expands `commands` and @macros before it reads escapes, so written in octal
 * these are only characters. A tick's text is also a format. */
static void put_text(const struct frame *frame, const char *text, bool is_format)
{
    g_autofree char *drawn = drawable(frame, text);
    putc('"', frame->out);
    for (const char *at = drawn; *at; at++) {
        if (strchr("\"'\\`@$#;", *at))
            fprintf(frame->out, "\\%03o", *at);
        else
            fprintf(frame->out, *at == '%' && is_format ? "%c%%" : "%c", *at);
    }
    putc('"', frame->out);
}

static double text_pixels(const struct frame *frame, const char *text)
{
    g_autofree char *drawn = drawable(frame, text);
    return (double)terminal_text_width(drawn) * CHARACTER;
}

static const struct chart *chart_at(const struct picture *picture, guint index)
{
    return picture->charts->pdata[index];
}

/* Charts over the same time share the label under the last of them. */
static bool has_x_label(const struct picture *picture, guint index)
{
    const struct chart *next = index + 1 < picture->charts->len ? chart_at(picture, index + 1) : NULL;
    const struct chart *chart = chart_at(picture, index);
    return !chart->note && !(next && !next->note && next->x.unit == UNIT_TIME && chart->x.unit == UNIT_TIME);
}

static double room_above(const struct chart *chart)
{
    return ABOVE_CHART + (chart->rules->len > 0 && chart->x.unit == UNIT_TIME ? RULE_LABELS : 0);
}

static double room_below(const struct picture *picture, guint index)
{
    return (chart_at(picture, index)->note ? 0 : X_TICKS) + (has_x_label(picture, index) ? X_LABEL : 0);
}

static struct frame measure(FILE *out, struct glyphs *glyphs, const struct picture *picture)
{
    struct frame frame = { out, glyphs, picture->width, HEADER + EDGE, EDGE, 2 * EDGE };
    double labelled = 0;
    for (guint i = 0; i < picture->charts->len; i++) {
        const struct chart *chart = chart_at(picture, i);
        frame.height += room_above(chart) + chart->height + room_below(picture, i);
        for (guint j = 0; j < chart->y.ticks->len; j++) {
            double pixels = text_pixels(&frame, g_array_index(chart->y.ticks, struct tick, j).text);
            labelled = fmax(labelled, chart->y.label ? pixels + Y_LABEL : 0);
            frame.left = fmax(frame.left, 2 * EDGE + fmax(pixels, labelled));
        }
        for (guint j = 0; j < chart->layers->len; j++) {
            const char *name = ((const struct layer *)chart->layers->pdata[j])->name;
            frame.right = fmax(frame.right, name ? KEY_SAMPLE + EDGE + text_pixels(&frame, name) : 0);
        }
    }
    frame.y_labels = frame.left - labelled - EDGE / 2.0;
    return frame;
}

/* `y` counts down from the top. */
static void put_label(const struct frame *frame, const char *text, double x, double y, const char *style)
{
    fputs("set label ", frame->out);
    put_text(frame, text, false);
    fprintf(frame->out, " at screen %.5f, screen %.5f front %s\n", x / frame->width, 1 - y / frame->height,
            style);
}

/* Linear values count from the scale's low end, since gnuplot refuses a range that is narrow for its size. */
static double placed(const struct scale *scale, double value)
{
    return scale->is_log ? log10(value / scale->low) : value - (scale->unit == UNIT_TIME ? scale->low : 0);
}

static void put_scale(const struct frame *frame, char axis, const struct scale *scale, bool is_shown)
{
    FILE *out = frame->out;
    fprintf(out, "set %crange [%.12g:%.12g]\n", axis, placed(scale, scale->low), placed(scale, scale->high));
    if (!is_shown || scale->ticks->len == 0) {
        fprintf(out, "unset %ctics\n", axis);
        return;
    }
    fprintf(out, "set %ctics out nomirror scale 0.4 (", axis);
    for (guint i = 0; i < scale->ticks->len; i++) {
        const struct tick *tick = &g_array_index(scale->ticks, struct tick, i);
        fputs(i ? ", " : "", out);
        put_text(frame, tick->text, true);
        fprintf(out, " %.12g", placed(scale, tick->at));
    }
    fputs(")\n", out);
}

static void put_data(FILE *out, const struct chart *chart, guint index)
{
    const struct layer *layer = chart->layers->pdata[index];
    fprintf(out, "$layer%u << END\n", index);
    for (guint i = 0; i < layer->points->len; i++) {
        struct point point = g_array_index(layer->points, struct point, i);
        if (isnan(point.x))
            putc('\n', out);
        else
            fprintf(out, "%.7g %.7g\n", placed(&chart->x, point.x), placed(&chart->y, point.y));
    }
    fputs("END\n", out);
}

static void put_plot(const struct frame *frame, const struct chart *chart)
{
    FILE *out = frame->out;
    static const char *const styles[] = { "filledcurves closed fillstyle solid noborder",
                                          "filledcurves closed fillstyle solid border linewidth 1",
                                          "lines linewidth 1.8", "points pointtype 7 pointsize 0.8" };
    for (guint i = 0; i < chart->layers->len; i++)
        put_data(out, chart, i);
    fputs(chart->layers->len ? "plot" : "plot -1 notitle", out);
    for (guint i = 0; i < chart->layers->len; i++) {
        const struct layer *layer = chart->layers->pdata[i];
        fprintf(out, "%s $layer%u with %s linecolor rgb \"%s\" title ", i ? ", \\\n    " : "", i,
                styles[layer->mark], colours[layer->ink]);
        put_text(frame, layer->name ? layer->name : "", false);
    }
    putc('\n', out);
}

/* A label that would run into the one before is left out. */
static void put_rules(const struct frame *frame, const struct chart *chart, double top)
{
    double free_from = 0;
    for (guint i = 0; i < chart->rules->len; i++) {
        const struct tick *rule = &g_array_index(chart->rules, struct tick, i);
        double at = placed(&chart->x, rule->at);
        double x = frame->left + (frame->width - frame->left - frame->right) * (rule->at - chart->x.low) /
                                     (chart->x.high - chart->x.low);
        fprintf(frame->out,
                "set arrow from first %.9g, graph 0 to first %.9g, graph 1.04 nohead front dashtype 2\n", at,
                at);
        if (x < free_from || x + text_pixels(frame, rule->text) > frame->width)
            continue;
        put_label(frame, rule->text, x, top - RULE_LABELS, "left");
        free_from = x + text_pixels(frame, rule->text) + CHARACTER;
    }
}

static void put_chart(const struct frame *frame, const struct chart *chart, double top, bool has_label)
{
    FILE *out = frame->out;
    double bottom = top + chart->height;
    double middle = (frame->left + frame->width - frame->right) / 2;
    fprintf(out, "set margins at screen %.5f, at screen %.5f, at screen %.5f, at screen %.5f\n",
            frame->left / frame->width, 1 - frame->right / frame->width, 1 - bottom / frame->height,
            1 - top / frame->height);
    fprintf(out, "set key at screen %.5f, screen %.5f left top reverse Left samplen 1.5\n",
            1 - (frame->right - EDGE) / frame->width, 1 - top / frame->height);
    fprintf(out, "set border %d linecolor rgb \"#888888\"\n", chart->note ? 15 : 3);
    put_label(frame, chart->title, frame->left, top - room_above(chart) + ABOVE_CHART - EDGE, HEADING);
    if (chart->note)
        put_label(frame, chart->note, middle, (top + bottom) / 2, "center");
    if (has_label && chart->x.label)
        put_label(frame, chart->x.label, middle, bottom + X_TICKS + X_LABEL * 0.7, "center");
    if (chart->y.label)
        put_label(frame, chart->y.label, frame->y_labels, (top + bottom) / 2, "center rotate by 90");
    put_scale(frame, 'x', &chart->x, !chart->note);
    put_scale(frame, 'y', &chart->y, !chart->note);
    put_rules(frame, chart, top);
    put_plot(frame, chart);
    fputs("unset label\nunset arrow\n\n", out);
}

void gnuplot_script(FILE *out, const struct picture *picture)
{
    struct glyphs glyphs = { NULL };
    struct frame frame = measure(out, picture->format == PICTURE_SVG ? NULL : &glyphs, picture);
    fputs("# Written by evtrace. To draw it: gnuplot THIS-FILE > PICTURE\nset encoding utf8\n", out);
    if (picture->format == PICTURE_PDF)
        fprintf(out,
                "set terminal pdfcairo noenhanced size %.3fin, %.3fin font \"Helvetica,13\" linewidth 0.7\n",
                frame.width / 96, frame.height / 96);
    else
        fprintf(out,
                "set terminal %s noenhanced size %.0f, %.0f background \"white\" font \"Helvetica,%s\"\n",
                picture->format == PICTURE_SVG ? "svg dynamic" : "pngcairo", frame.width, frame.height,
                picture->format == PICTURE_SVG ? "13" : "10");
    fputs("set grid xtics ytics back linetype 1 linewidth 0.6 linecolor rgb \"#E4E4E4\"\nset tics textcolor "
          "rgb "
          "\"#222222\"\nset multiplot\n",
          out);
    g_autofree char *title = terminal_escape_string(picture->title, (picture->width - 2 * EDGE) / CHARACTER);
    put_label(&frame, title, EDGE, HEADER * 0.6, HEADING);
    double top = HEADER;
    for (guint i = 0; i < picture->charts->len; i++) {
        const struct chart *chart = chart_at(picture, i);
        top += room_above(chart);
        put_chart(&frame, chart, top, has_x_label(picture, i));
        top += chart->height + room_below(picture, i);
    }
    fputs("unset multiplot\n", out);
    glyphs_release(&glyphs);
}

bool gnuplot_is_installed(void)
{
    g_autofree char *path = g_find_program_in_path("gnuplot");
    if (!path)
        complain(
            "plot needs gnuplot, which is not on the PATH. Install the package gnuplot-nox (Debian, Ubuntu) "
            "or gnuplot (elsewhere); 'evtrace report' draws without it");
    return path != NULL;
}

static bool run_gnuplot(FILE *script, FILE *out)
{
    char *words[] = { "gnuplot", "--default-settings", "/dev/stdin", NULL };
    g_autoptr(GError) error = NULL;
    GPid child = 0;
    int status = 0;
    if (g_spawn_async_with_fds(NULL, words, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                               &child, fileno(script), fileno(out), -1, &error)) {
        while (waitpid(child, &status, 0) < 0 && errno == EINTR)
            ;
        if (WIFEXITED(status) && WEXITSTATUS(status) == 0)
            return true;
    }
    complain("gnuplot failed: %s",
             error ? error->message : "see its message above; --script keeps what it was given");
    return false;
}

/* The picture passes through a file of ours, since gnuplot does not report a failed write. */
bool gnuplot_draw(FILE *out, const struct picture *picture)
{
    FILE *script = input_open_temporary();
    FILE *drawn = input_open_temporary();
    if (script)
        gnuplot_script(script, picture);
    bool is_ready = script && drawn && fseek(script, 0, SEEK_SET) == 0 && !ferror(script);
    if (!is_ready)
        complain("cannot write a temporary file: %s", g_strerror(errno));
    bool is_drawn = is_ready && run_gnuplot(script, drawn) && fseek(drawn, 0, SEEK_SET) == 0;
    char bytes[BUFSIZ];
    for (size_t size = 0; is_drawn && (size = fread(bytes, 1, sizeof bytes, drawn)) > 0;)
        fwrite(bytes, 1, size, out);
    if (script)
        fclose(script);
    if (drawn)
        fclose(drawn);
    return is_drawn;
}
