/* What can be told about a program before it runs. */
#ifndef RECORD_PROGRAM_H
#define RECORD_PROGRAM_H

#include <glib.h>
#include <stdbool.h>

struct program {
    char *path;             /* of the file that runs: for a script, its interpreter */
    char *name;             /* of that file, or of the one that a script asks env(1) for */
    const char *obstacle;   /* why no library can be preloaded into it, or NULL */
    bool is_self_contained; /* it starts no other program, and is not GHC's */
    bool has_tracer;        /* it links libevtrace */
};

/* A program that cannot be read is taken for an ordinary one. */
void program_examine(const char *path, struct program *program);
void program_release(struct program *program);

#endif
