/* The source for the text form: the JSON lines that `show --json` prints, or that a person writes.
 *
 * lines.c reads the whole input as it opens, so that a faulty line refuses the log, and sorts each process's
 * events stably by time. lines_event.c turns one line into an event.
 */
#ifndef LINES_H
#define LINES_H

#include "reader.h"

#include <jansson.h>

/* jansson has no unsigned integers, so lines.c rewrites one above 2^63 - 1 as {LINES_BIG_KEY: "digits"}. */
#define LINES_BIG_KEY "u64"

struct lines_stream {
    struct stream base;
    struct lines *source;
    struct lines_place {
        uint64_t time_ns;
        size_t word; /* in lines.words */
    } * places;
    size_t count;
    size_t room;
    size_t taken;
    uint64_t *run;
    json_t *symbols; /* ids, by the JSON that named them */
    json_t *facts;   /* what lines without an event said; owns the strings of the process */
    bool looks_like_ghc;
};

struct lines {
    struct source base;
    uint64_t line_number;
    char *error;
    uint64_t time_ns; /* of the line before */
    json_t *types;    /* indexes, by the name and the fields */
    uint64_t *words;  /* all events, in the order of their lines */
    size_t word_count;
    size_t word_room;
    struct lines_stream *streams[FORMAT_MAX_PROCESSES];
};

/* Says what is wrong with the current line, and returns false. */
bool lines_refuse(struct lines *source, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A number of any type that is not text or a symbol. */
bool lines_number(struct lines *source, const char *key, enum evt_field_type type, const json_t *json,
                  uint64_t *value);

/* Fills in all of `event` (EVLOG_MAX_EVENT bytes) but its time and lane, from the fields left in `line`. */
bool lines_event(struct lines_stream *stream, const char *name, json_t *line, evlog_event *event);

#endif
