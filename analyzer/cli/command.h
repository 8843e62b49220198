/* Commands, and the request that the command line makes of one. Help is generated from these tables. */
#ifndef COMMAND_H
#define COMMAND_H

#include "model/model.h"

#include <stdio.h>

enum status {
    STATUS_OK,
    STATUS_GATE_FAILED,
    STATUS_USAGE, /* or nothing readable */
    STATUS_UNSURE /* an answer was printed, but it cannot be vouched for */
};

struct option_spec {
    const char *name; /* after "--" */
    char letter;
    const char *value; /* such as "N" or "wall|cpu"; NULL for a switch; one that ends in "..." takes the words
                          after it */
    const char *help;
};

enum command_group {
    GROUP_LOOK,
    GROUP_EXPLAIN,
    GROUP_DRAW,
    GROUP_GATE,
    GROUP_REWRITE,
    GROUP_CAPTURE,
    GROUP_LIMIT
};

struct request {
    const struct command *command;
    GPtrArray *operands; /* of char *: the words that belong to no option */
    GHashTable *given;   /* option name -> GPtrArray of its values */
    struct selection selection;
    bool json;
    GHashTable *clock_fits; /* see alignment_apply() */
    bool reads_from_start;  /* set by a command whose window depends on more than a checkpoint restates */
};

struct command {
    const char *name;
    enum command_group group;
    const char *operands;              /* as the usage line shows them; NULL for "[LOG...]" */
    const char *summary;               /* one line, without a full stop */
    const char *details;               /* optional paragraphs, separated by newlines */
    const char *example;               /* what follows "evtrace " */
    const struct option_spec *options; /* ends with a NULL name; may be NULL */
    bool reads_no_log; /* so it has none of the shared options, and its options end at the first operand */
    enum status (*run)(struct request *request);
};

/* Ends with NULL. */
extern const struct command *const commands[];
extern const struct option_spec shared_options[];

/* Prints "evtrace: ..." on stderr, with any log text in it escaped. Returns STATUS_USAGE. */
enum status complain(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The word among `candidates` (ending with NULL) that `word` is likely a slip for, or NULL. */
const char *nearest_word(const char *word, const char *const *candidates);

/* Whether a window's edge is a number other than 0 that has no unit, and so is neither time nor marker. */
bool edge_lacks_unit(const char *text);

/* False after a complaint. */
bool request_parse(struct request *request, const struct command *command, int argc, char **argv);
void request_release(struct request *request);
/* Its filters and its logs, as words for a shell. To be freed. */
char *request_log_words(const struct request *request);

bool option_given(const struct request *request, const char *name);
/* Its last value, or NULL. */
const char *option_text(const struct request *request, const char *name);
/* All its values; NULL when it was not given. */
const GPtrArray *option_values(const struct request *request, const char *name);
/* The same, split at commas. The caller frees it. */
GPtrArray *option_list(const struct request *request, const char *name);

/* These leave `*value` alone when the option was not given, and return false after a complaint. */
bool option_count(const struct request *request, const char *name, uint64_t *value);
/* The index among the words of the option's "a|b|c". */
bool option_choice(const struct request *request, const char *name, int *value);

#endif
