/* The +trace flags. Parsing has no side effects, and touches nothing but `options`. */
#ifndef FLAGS_H
#define FLAGS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    FLAGS_ERROR_SIZE = 1024
};

/* Starts zeroed. */
struct options {
    bool on;
    bool help;
    bool classes_given;
    bool to_stderr;
    bool with_time;
    bool drop;
    bool monotonic;
    int dump_signal;
    uint64_t dump_span_ns;
    uint64_t ring_size;
    uint64_t rotate_size;
    uint64_t rotate_keep; /* 0 keeps all */
    uint32_t classes;
    uint64_t topics; /* a bit for each debug topic */
    char out[PATH_MAX];
    char error[FLAGS_ERROR_SIZE];
};

bool flags_is_ours(const char *word);

/* Each returns false for a bad flag, and says why in options->error. */
bool flags_parse(struct options *options, const char *word);
/* Words are separated by white space; a backslash keeps the next character. */
bool flags_parse_words(struct options *options, const char *words);

/* After the last flag: false when some do not go together. */
bool flags_check(struct options *options);

/* The classes that the flags, taken together, ask for. */
uint32_t flags_classes(const struct options *options);

void flags_print_help(FILE *out);

#endif
