/* The report's data, as the JSON that page/types.js describes. */
#ifndef REPORT_PAGE_H
#define REPORT_PAGE_H

#include "analyses/call_tree.h"
#include "cli/reading.h"
#include "diagnosis/diagnosis.h"
#include "picture/scene.h"
#include "report/detail.h"

/* Drawn from one lane to another, as for a message. */
struct page_arrow {
    struct place from;
    struct place to;
    uint64_t begin_ns;
    uint64_t end_ns;
    const char *text; /* raw */
};

/* Each of these writes members of the page's open object. */

/* page_text.c: what is read. */
void page_heading(struct json *json, const struct reading *reading);
void page_findings(struct json *json, const struct diagnosis *diagnosis);
void page_measures(struct json *json, const struct scene *scene);
void page_results(struct json *json, const struct results *results);

/* page_lanes.c: the timeline. When one detail holds the whole run, there is no need for averages. */
void page_lanes(struct json *json, const struct scene *scene, bool needs_averages);
void page_arrows(struct json *json, const struct page_arrow *arrows, size_t count);
void page_details(struct json *json, const GPtrArray *details);

/* page_charts.c */
void page_charts(struct json *json, const struct scene *scene);
void page_flame(struct json *json, const struct profile *profile);

/* A log's text, made printable and short. */
void page_text(struct json *json, const char *key, evlog_text text);
/* Our own text, which may quote a log's, made printable. NULL is empty. */
void page_string(struct json *json, const char *key, const char *text);
void page_unit(struct json *json, enum unit unit);

static inline void page_number(struct json *json, const char *key, uint64_t number)
{
    json_value(json, key, value_whole(number));
}

#endif
