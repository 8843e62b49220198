#include "held.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* Above the numbers that programs and shells pick, and below the usual limit of 1024. */
    HIGH_FD = 768
};

static bool is_same(const struct stat *identity, const struct stat *status)
{
    return status->st_dev == identity->st_dev && status->st_ino == identity->st_ino;
}

static bool fd_is(const struct stat *identity, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && is_same(identity, &status);
}

/* Between any two calls here the program may close the number that open() gave, and open its own file there.
 */
static int open_high(struct held *file, int flags, struct stat *identity)
{
    int low = open(file->path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
    if (low < 0)
        return -1;
    int high = fcntl(low, F_DUPFD_CLOEXEC, HIGH_FD);
    if (high < 0)
        high = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int error = high < 0 ? errno : EBADF;
    bool is_named = stat(file->path, identity) == 0;
    if (!is_named || fd_is(identity, low))
        close(low);
    if (is_named && fd_is(identity, high))
        return high;
    if (high >= 0)
        close(high);
    errno = error;
    return -1;
}

bool held_open(struct held *file, const char *path, int flags)
{
    snprintf(file->path, sizeof file->path, "%s", path);
    file->flags = flags & ~(O_CREAT | O_EXCL | O_TRUNC);
    file->fd = open_high(file, flags, &file->identity);
    file->is_open = file->fd >= 0;
    return file->is_open;
}

int held_fd(struct held *file)
{
    if (file->is_open && !fd_is(&file->identity, file->fd)) {
        struct stat found;
        file->fd = held_is_at_path(file) ? open_high(file, file->flags, &found) : -1;
        if (file->fd >= 0 && !is_same(&file->identity, &found)) {
            close(file->fd);
            file->fd = -1;
        }
    }
    if (file->is_open && file->fd >= 0)
        return file->fd;
    errno = EBADF;
    return -1;
}

bool held_is_at_path(const struct held *file)
{
    struct stat status;
    return stat(file->path, &status) == 0 && is_same(&file->identity, &status);
}

void held_unlink(const struct held *file)
{
    if (file->is_open && held_is_at_path(file))
        unlink(file->path);
}

void held_close(struct held *file)
{
    if (file->is_open && fd_is(&file->identity, file->fd))
        close(file->fd);
    file->is_open = false;
}
