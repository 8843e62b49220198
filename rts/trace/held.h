/* A file that the tracer keeps open inside someone else's process.
 *
 * The program may close any descriptor, reuse its number or change directory. So the descriptor is moved out
 * of the way, checked before each use, and reopened by absolute path when it is no longer ours.
 */
#ifndef HELD_H
#define HELD_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

struct held {
    bool is_open;
    int fd;
    int flags;
    struct stat identity;
    char path[PATH_MAX];
};

/* `path` is absolute. A file is created with mode 0600. Sets errno on failure. */
bool held_open(struct held *file, const char *path, int flags);
/* The descriptor, or -1 with errno set. */
int held_fd(struct held *file);
/* True while its path still names this file. */
bool held_is_at_path(const struct held *file);
void held_unlink(const struct held *file);
void held_close(struct held *file);

#endif
