#include "held.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* Above the numbers that programs and shells pick, and below the usual limit of 1024. */
    HIGH_FD = 768
};

static int open_high(const char *path, int flags)
{
    int low = open(path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
    if (low < 0)
        return -1;
    int high = fcntl(low, F_DUPFD_CLOEXEC, HIGH_FD);
    if (high < 0)
        high = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(low);
    return high;
}

static bool is_same(const struct held *file, const struct stat *status)
{
    return status->st_dev == file->identity.st_dev && status->st_ino == file->identity.st_ino;
}

static bool fd_is_ours(const struct held *file, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && is_same(file, &status);
}

bool held_open(struct held *file, const char *path, int flags)
{
    snprintf(file->path, sizeof file->path, "%s", path);
    file->flags = flags & ~(O_CREAT | O_EXCL | O_TRUNC);
    file->fd = open_high(path, flags);
    file->is_open = file->fd >= 0 && fstat(file->fd, &file->identity) == 0;
    return file->is_open;
}

int held_fd(struct held *file)
{
    if (file->is_open && !fd_is_ours(file, file->fd)) {
        file->fd = open_high(file->path, file->flags);
        if (file->fd >= 0 && !fd_is_ours(file, file->fd)) {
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
    return stat(file->path, &status) == 0 && is_same(file, &status);
}

void held_unlink(const struct held *file)
{
    if (file->is_open && held_is_at_path(file))
        unlink(file->path);
}

void held_close(struct held *file)
{
    if (file->is_open && fd_is_ours(file, file->fd))
        close(file->fd);
    file->is_open = false;
}
