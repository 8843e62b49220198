/* The log on disk, or a pipe. Parts reach it whole or not at all.
 *
 * A log is locked while it is written, which is how readers and later runs know that it is live. Opened by
 * the starting thread, then the flusher's alone. Callers have all signals blocked, except where noted.
 */
#ifndef LOGFILE_H
#define LOGFILE_H

#include "held.h"

#include <stddef.h>
#include <stdint.h>

enum logfile_naming {
    LOGFILE_REPLACE, /* a finished log at the path gives way; a live one, one of this run, or another file
                        does not */
    LOGFILE_FRESH,   /* the path, numbered if it is taken */
    LOGFILE_DERIVED  /* PATH.PID, numbered if it is taken */
};

struct logfile {
    struct held file;
    bool is_regular;
    bool is_broken; /* a pipe that took part of a part, or has no reader any more */
    bool warned;
    void *pin;
    uint64_t size;
};

/* With signals as they are: if `path` is a pipe, waits until it has a reader and room, or reports that it has
 * not. The caller closes `pipe` once the log is open, since the reader would otherwise see an end. */
bool logfile_await_pipe(struct held *pipe, const char *path);

/* `path` is absolute. Reports a failure. */
bool logfile_open(struct logfile *log, const char *path, enum logfile_naming naming);

/* Makes BESIDE.next, to be renamed later. A leftover gives way, and beside any other file it is numbered.
 * Failures, also later, only set errno. */
bool logfile_create_draft(struct logfile *log, const char *beside);

/* Removes the file if it is a log that nobody is writing. */
void logfile_remove_finished(const char *path);

/* Leaves `reserve` bytes free below the process's file size limit. The first failure is reported. */
bool logfile_write(struct logfile *log, const void *bytes, size_t size, uint64_t reserve);

/* In a forked child this leaves the parent's log, and its lock, as they are. */
void logfile_close(struct logfile *log, bool in_child);

/* The largest file that the process may write. */
uint64_t logfile_size_limit(void);

#endif
