#include "logfile.h"

#include "family.h"
#include "lineage.h"
#include "os.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MAX_NUMBER = 100000,
    /* A pipe that takes nothing for this long is given up, since tracing must not hang the program. */
    PIPE_PATIENCE_MS = 10000,
    FIFO_RETRY_MS = 5
};

uint64_t logfile_size_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

/* False only when another writer has the file: a file system without locks still takes logs. */
static bool take_lock(const struct logfile *log)
{
    struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET };
    return fcntl(log->file.fd, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

static bool open_fresh(struct logfile *log, const char *path, bool with_pid)
{
    char stem[PATH_MAX];
    snprintf(stem, sizeof stem, with_pid ? "%s.%d" : "%s", path, getpid());
    for (uint64_t number = 0; number < MAX_NUMBER; number++) {
        char numbered[FAMILY_PATH_SIZE];
        family_name(numbered, stem, "", 1, number);
        if (held_open(&log->file, number ? numbered : stem, O_RDWR | O_CREAT | O_EXCL) && take_lock(log))
            return true;
        if (!log->file.is_open && errno != EEXIST)
            return false;
        held_close(&log->file);
    }
    return false;
}

static bool holds_a_log(const struct logfile *log)
{
    char magic[FORMAT_MAGIC_SIZE];
    ssize_t size = pread(log->file.fd, magic, sizeof magic, 0);
    return size >= 0 && memcmp(magic, FORMAT_MAGIC, (size_t)size) == 0;
}

/* As after exec(), in a program that starts itself, or at a second start. */
static bool is_of_this_run(const struct logfile *log)
{
    struct kin kin;
    struct timespec written = log->file.identity.st_mtim;
    return family_identify(log->file.fd, &kin) &&
           lineage_includes(kin.pid, (uint64_t)written.tv_sec * NS_PER_S + (uint64_t)written.tv_nsec);
}

/* Why the open file must stay, or NULL. */
static const char *obstacle_to_replacing(const struct logfile *log)
{
    return !take_lock(log)       ? "is being written by another process"
           : !holds_a_log(log)   ? "is not a log"
           : is_of_this_run(log) ? "holds an earlier log of this run"
                                 : NULL;
}

void logfile_remove_finished(const char *path)
{
    struct logfile log;
    if (!held_open(&log.file, path, O_RDWR | O_NOFOLLOW))
        return;
    if (take_lock(&log) && holds_a_log(&log))
        held_unlink(&log.file);
    held_close(&log.file);
}

/* Another user's file keeps the mode that its owner chose. */
static bool take_over(const struct logfile *log)
{
    struct stat status;
    (void)fchmod(log->file.fd, S_IRUSR | S_IWUSR);
    /* After a truncation, some file systems write a file out when it is closed. */
    return (fstat(log->file.fd, &status) == 0 && status.st_size == 0) || ftruncate(log->file.fd, 0) == 0;
}

static bool open_replacing(struct logfile *log, const char *path)
{
    const char *obstacle = NULL;
    for (int try = 0; try < 8; try++) {
        if (!held_open(&log->file, path, O_RDWR | O_CREAT))
            return false;
        if ((obstacle = obstacle_to_replacing(log)))
            break;
        /* A new file, rather than a truncated one, lets a reader of the old log finish. */
        struct stat entry;
        if (held_is_at_path(&log->file) && lstat(path, &entry) == 0) {
            if (!S_ISREG(entry.st_mode) || entry.st_size == 0 || unlink(path) != 0)
                return take_over(log);
        }
        held_close(&log->file);
    }
    held_close(&log->file);
    if (!open_fresh(log, path, true))
        return false;
    os_warn("%s %s, so the log goes to %s", path, obstacle ? obstacle : "keeps changing", log->file.path);
    return true;
}

static void report_unopened(const char *path)
{
    os_warn("cannot write %s: %s; tracing is off", path,
            errno == ENXIO ? "nothing reads from it" : strerror(errno));
}

/* A FIFO cannot be opened until its reader has it open. Any other failure is left to logfile_open(). */
static bool is_worth_waiting_for(struct held *pipe, const char *path)
{
    if (!pipe->is_open && !held_open(pipe, path, O_WRONLY))
        return errno == ENXIO;
    return poll(&(struct pollfd){ pipe->fd, POLLOUT, 0 }, 1, 0) == 0;
}

bool logfile_await_pipe(struct held *pipe, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISFIFO(status.st_mode))
        return true;
    uint64_t until_ns = os_clock_ns(CLOCK_MONOTONIC) + PIPE_PATIENCE_MS * NS_PER_MS;
    while (is_worth_waiting_for(pipe, path)) {
        if (os_clock_ns(CLOCK_MONOTONIC) >= until_ns) {
            errno = ENXIO;
            report_unopened(path);
            return false;
        }
        poll(NULL, 0, FIFO_RETRY_MS);
    }
    return true;
}

/* A mapping keeps the lock alive even if the program closes the descriptor. */
static void pin_lock(struct logfile *log)
{
    void *pin = mmap(NULL, 1, PROT_NONE, MAP_SHARED, log->file.fd, 0);
    if (pin != MAP_FAILED && madvise(pin, 1, MADV_DONTFORK) == 0)
        log->pin = pin;
}

bool logfile_create_draft(struct logfile *log, const char *beside)
{
    char path[FAMILY_PATH_SIZE];
    stpcpy(stpcpy(path, beside), ".next");
    *log = (struct logfile){ .is_regular = true, .warned = true };
    logfile_remove_finished(path);
    if (!open_fresh(log, path, false))
        return false;
    pin_lock(log);
    return true;
}

bool logfile_open(struct logfile *log, const char *path, enum logfile_naming naming)
{
    struct stat status;
    *log = (struct logfile){ .is_regular = naming != LOGFILE_REPLACE || stat(path, &status) != 0 ||
                                           S_ISREG(status.st_mode) };
    bool opened = !log->is_regular            ? held_open(&log->file, path, O_WRONLY)
                  : naming == LOGFILE_REPLACE ? open_replacing(log, path)
                                              : open_fresh(log, path, naming == LOGFILE_DERIVED);
    if (!opened) {
        report_unopened(path);
        held_close(&log->file);
        return false;
    }
    if (log->is_regular)
        pin_lock(log);
    return true;
}

static bool write_file(struct logfile *log, int fd, const uint8_t *bytes, size_t size, uint64_t reserve)
{
    errno = EFBIG;
    if (log->size + size + reserve > logfile_size_limit())
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(fd, bytes + done, size - done, (off_t)(log->size + done));
        if (written <= 0) {
            int error = errno;
            log->is_broken = done > 0 && ftruncate(fd, (off_t)log->size) != 0;
            errno = error;
            return false;
        }
        done += (size_t)written;
    }
    return true;
}

static bool write_pipe(struct logfile *log, int fd, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size && !log->is_broken;) {
        ssize_t written = write(fd, bytes + done, size - done);
        if (written > 0) {
            done += (size_t)written;
        } else if (errno != EAGAIN) {
            log->is_broken = true;
        } else if (poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, PIPE_PATIENCE_MS) == 0) {
            errno = ETIMEDOUT;
            log->is_broken = true;
        }
    }
    if (log->is_broken)
        os_discard_write_signal();
    return !log->is_broken;
}

bool logfile_write(struct logfile *log, const void *bytes, size_t size, uint64_t reserve)
{
    int fd = log->is_broken ? -1 : held_fd(&log->file);
    if (fd >= 0 &&
        (log->is_regular ? write_file(log, fd, bytes, size, reserve) : write_pipe(log, fd, bytes, size))) {
        log->size += size;
        return true;
    }
    if (!log->warned)
        os_warn("cannot write %s: %s; events are being lost", log->file.path, strerror(errno));
    log->warned = true;
    return false;
}

void logfile_close(struct logfile *log, bool in_child)
{
    if (log->pin && !in_child)
        munmap(log->pin, 1);
    log->pin = NULL;
    held_close(&log->file);
}
