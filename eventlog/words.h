/* The words for classes, field types, stop reasons and states, and for quantities with units. */
#ifndef WORDS_H
#define WORDS_H

#include "evtrace_events.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WORDS_CLASSES_SIZE = 96
};

/* Each returns NULL for a value that has no word. */
const char *words_class(uint32_t class_bit);
const char *words_field_type(uint64_t type);
const char *words_reason(uint64_t reason);
const char *words_reason_phrase(uint64_t reason);
const char *words_state(uint64_t state);

/* These ignore letter case. The class bits for a word, "default" and "all" included, or 0. */
uint32_t words_find_class(const char *word, size_t size);
/* The value below `limit` to which `word_of` gives this word, or -1. */
int words_find(const char *(*word_of)(uint64_t), int limit, const char *word, size_t size);

/* An item of a list with commas. It may be empty. */
struct words_item {
    const char *word; /* NULL after the last */
    size_t size;
    const char *list_end;
};

struct words_item words_first_item(const char *list, size_t size);
struct words_item words_next_item(struct words_item item);

/* "sched,gc". Returns `out`. */
char *words_list_classes(uint32_t classes, char out[WORDS_CLASSES_SIZE]);
/* Its inverse; unknown words count for nothing. */
uint32_t words_parse_classes(const char *list, size_t size);

/* "10ms", "1.5 s", "250us"; a bare number is nanoseconds. */
bool words_parse_duration(const char *text, uint64_t *ns);
/* "64k", "1.5MB", "2GiB", all in powers of 1024; a bare number is bytes. */
bool words_parse_size(const char *text, uint64_t *bytes);

#endif
