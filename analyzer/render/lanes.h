/* A timeline as rows of characters, or as the same columns in JSON. */
#ifndef RENDER_LANES_H
#define RENDER_LANES_H

#include "analyses/timeline.h"
#include "render/json.h"

/* `width` is that of the whole picture. Threads are drawn when the timeline has tracks for them. */
void lanes_print(FILE *out, const struct model *model, const struct timeline *timeline, size_t width);
void lanes_json(struct json *json, const struct model *model, const struct timeline *timeline,
                size_t columns);

#endif
