/* The report's arrows for messages: all of them, or an even sample of many. */
#ifndef REPORT_ARROWS_H
#define REPORT_ARROWS_H

#include "report/page.h"

/* Before any event. The model owns the result, which is NULL for a single process. */
struct arrows *arrows_watch(struct model *model);
void arrows_write(struct json *json, const struct arrows *arrows);

#endif
