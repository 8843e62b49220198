/* A streaming JSON writer, and results as JSON. Its output is also safe inside a <script> element. */
#ifndef RENDER_JSON_H
#define RENDER_JSON_H

#include "results/results.h"

#include <stdio.h>

/* Starts as { .out = file }. In every call `key` is NULL for an array's member, and otherwise needs no
 * escaping. */
struct json {
    FILE *out;
    bool needs_comma;
};

/* `bracket` is '{' or '[', and then '}' or ']'. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* An absent value is null. */
void json_value(struct json *json, const char *key, struct value value);
void json_flag(struct json *json, const char *key, bool flag);

/* As an array of objects, which leave out absent cells. */
void json_table(struct json *json, const char *key, const struct table *table);

/* Members of an open object: "complete" and "problems"; and the facts, "metrics", tables and "notes". */
void json_outcome(struct json *json, const struct evlog_outcome *outcome);
void json_results(struct json *json, const struct results *results);

#endif
