/* An output file that appears whole or not at all, and never replaces an input. */
#ifndef OUTFILE_H
#define OUTFILE_H

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

struct outfile {
    FILE *file;
    const char *path;
    char *target;    /* `path` with links followed */
    char *temporary; /* NULL for standard output, a pipe or a device */
};

/* NULL or "-" is standard output. `inputs` holds paths. False after a complaint. */
bool outfile_open(struct outfile *out, const char *path, const GPtrArray *inputs);
/* The same for writing a log, which alone may replace one. */
bool outfile_open_log(struct outfile *out, const char *path, const GPtrArray *inputs);

/* Puts the file in place if `keep`, and otherwise removes it. False when it was not kept, after a complaint
 * if writing failed. */
bool outfile_close(struct outfile *out, bool keep);

#endif
