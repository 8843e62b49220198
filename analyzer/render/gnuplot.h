/* Charts as one picture, drawn by gnuplot. No text of a log can act in the script. */
#ifndef RENDER_GNUPLOT_H
#define RENDER_GNUPLOT_H

#include "picture/chart.h"

#include <stdio.h>

enum picture_format {
    PICTURE_SVG,
    PICTURE_PNG,
    PICTURE_PDF
};

struct picture {
    const char *title; /* raw */
    const GPtrArray *charts;
    enum picture_format format;
    unsigned width; /* in pixels, which for PDF are 1/96 inch */
};

/* A script that holds its data, and draws on standard output. */
void gnuplot_script(FILE *out, const struct picture *picture);

/* False after a complaint. */
bool gnuplot_is_installed(void);
bool gnuplot_draw(FILE *out, const struct picture *picture);

#endif
