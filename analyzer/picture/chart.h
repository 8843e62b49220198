/* A chart, reduced to its picture's width and laid out, so that gnuplot and the report only have to draw it.
 * Its texts are printable: a log's text is escaped on the way in. */
#ifndef CHART_H
#define CHART_H

#include "results/results.h"

/* X(NAME, colour). The hues are Okabe and Ito's (their vermilion darkened), which people with colour
 * blindness can tell apart. The page has the same names in style.css. */
#define INKS(X) \
    X(green, "#009E73") \
    X(orange, "#E69F00") \
    X(red, "#C43C00") \
    X(sky, "#56B4E9") \
    X(blue, "#0072B2") \
    X(pink, "#CC79A7") \
    X(yellow, "#F0E442") \
    X(dark, "#444444") \
    X(grey, "#BBBBBB") \
    X(pale, "#EEEEEE")

enum ink {
#define INK_NUMBER(name, colour) INK_##name,
    INKS(INK_NUMBER)
#undef INK_NUMBER
};

enum mark {
    MARK_AREA, /* closed outlines */
    MARK_BARS, /* the same with a border, which keeps a thin one visible */
    MARK_LINE,
    MARK_DOTS
};

/* An x that is NaN ends one outline or line. */
struct point {
    double x;
    double y;
};

struct layer {
    char *name; /* NULL keeps it out of the legend */
    enum mark mark;
    enum ink ink;
    GArray *points;
};

struct tick {
    double at;
    char *text;
};

struct scale {
    char *label;
    enum unit unit; /* UNIT_TEXT when only the ticks mean anything */
    bool is_log;
    double low;
    double high;
    GArray *ticks;
};

struct chart {
    char *title;
    char *note; /* shown in place of data */
    struct scale x;
    struct scale y;
    GPtrArray *layers; /* from back to front */
    GArray *rules;     /* of struct tick: labelled vertical lines */
    unsigned height;   /* of the data's area, in pixels */
};

/* An array of charts, which owns them. */
GPtrArray *charts_create(void);
struct chart *chart_add(GPtrArray *charts, const char *title, unsigned height);
struct layer *chart_layer(struct chart *chart, const char *name, enum mark mark, enum ink ink);

/* Drops empty layers. If none is left, shows `note` and returns false. */
bool chart_has_data(struct chart *chart, const char *note);
/* The least and the greatest of all points. */
void chart_extent(const struct chart *chart, struct point *least, struct point *greatest);

void layer_point(struct layer *layer, double x, double y);
void layer_break(struct layer *layer);
/* The outline between `base` and `count` steps; step i is `tops[i]` high from `edges[i]` to `edges[i + 1]`.
 */
void layer_steps(struct layer *layer, const double *edges, const double *tops, size_t count, double base);

/* `text` may be a log's; it is escaped and shortened. */
void ticks_add(GArray *ticks, double at, const char *text);

/* A scale's round ticks, and its label with the unit. The first keeps its ends; the others widen to ticks. */
void scale_time(struct scale *scale, uint64_t begin_ns, uint64_t end_ns);
void scale_linear(struct scale *scale, const char *label, enum unit unit, double low, double high,
                  unsigned steps);
void scale_log(struct scale *scale, const char *label, enum unit unit, double low, double high);
/* The caller adds the ticks. */
void scale_plain(struct scale *scale, const char *label, double low, double high);

/* A y scale that holds 0 and all points. */
void chart_fit_y(struct chart *chart, const char *label, enum unit unit);

#endif
