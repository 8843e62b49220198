/* Which characters the installed fonts have. For any other, gnuplot's PNG and PDF terminals draw a box that
 * covers much of the picture. */
#ifndef RENDER_GLYPHS_H
#define RENDER_GLYPHS_H

#include <glib.h>

/* Starts zeroed. Fontconfig is asked once, at the first character that is not Latin-1. */
struct glyphs {
    GArray *ranges; /* of gunichar: first, last, first, last... */
};

gboolean glyphs_have(struct glyphs *glyphs, gunichar character);
void glyphs_release(struct glyphs *glyphs);

#endif
