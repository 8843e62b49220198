#include "render/glyphs.h"

#include <stdlib.h>

/* A charset reads "20-7e a0-17f 192". */
static GArray *list_ranges(void)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(gunichar));
    char *words[] = { "fc-list", "--format", "%{charset} ", NULL };
    g_autofree char *charsets = NULL;
    g_spawn_sync(NULL, words, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &charsets,
                 NULL, NULL, NULL);
    for (char *at = charsets, *end = NULL; at; at = end) {
        gunichar first = (gunichar)strtoul(at, &end, 16);
        if (end == at)
            break;
        gunichar range[] = { first, *end == '-' ? (gunichar)strtoul(end + 1, &end, 16) : first };
        g_array_append_vals(ranges, range, 2);
    }
    return ranges;
}

gboolean glyphs_have(struct glyphs *glyphs, gunichar character)
{
    if (character <= 0xFF)
        return TRUE;
    if (!glyphs->ranges)
        glyphs->ranges = list_ranges();
    for (guint i = 0; i < glyphs->ranges->len; i += 2)
        if (character >= g_array_index(glyphs->ranges, gunichar, i) &&
            character <= g_array_index(glyphs->ranges, gunichar, i + 1))
            return TRUE;
    return FALSE;
}

void glyphs_release(struct glyphs *glyphs)
{
    if (glyphs->ranges)
        g_array_unref(glyphs->ranges);
}
