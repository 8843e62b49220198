#include "input.h"

#include "format.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
    FILE_READ_AHEAD = 4096,
    PIPE_READ_AHEAD = 128 * 1024
};

bool input_open(struct input *input, const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *input =
        (struct input){ .fd = is_stdin ? fcntl(0, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC) };
    struct stat status;
    if (input->fd < 0 || fstat(input->fd, &status) != 0 || !(input->path = strdup(path)))
        return false;
    input->seekable = S_ISREG(status.st_mode);
    input->size = input->seekable ? (uint64_t)status.st_size : 0;
    errno = EISDIR;
    return !S_ISDIR(status.st_mode);
}

void input_close(struct input *input)
{
    if (input->fd >= 0)
        close(input->fd);
    free(input->path);
    free(input->window);
    *input = (struct input){ .fd = -1 };
}

static size_t read_at_least(struct input *input, uint64_t offset, uint8_t *out, size_t least, size_t room)
{
    size_t done = 0;
    while (done < least) {
        ssize_t got = input->seekable ? pread(input->fd, out + done, room - done, (off_t)(offset + done))
                                      : read(input->fd, out + done, room - done);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0 && !input->error)
            input->error = errno;
        if (got <= 0)
            break;
        done += (size_t)got;
    }
    return done;
}

size_t input_read_at(struct input *input, uint64_t offset, void *out, size_t size)
{
    size = offset < input->size ? MIN_OF(size, input->size - offset) : 0;
    return read_at_least(input, offset, out, size, size);
}

static void slide_window(struct input *input, uint64_t offset, size_t want)
{
    size_t room = MAX_OF(want, input->seekable ? FILE_READ_AHEAD : PIPE_READ_AHEAD);
    uint64_t end = input->window_offset + input->window_size;
    size_t kept = !input->seekable && offset < end ? end - offset : 0;
    if (kept)
        memmove(input->window, input->window + (offset - input->window_offset), kept);
    input->window_offset = offset;
    input->window_size = kept;
    if (room > input->window_room) {
        uint8_t *window = realloc(input->window, room);
        if (!window) {
            input->error = ENOMEM;
            return;
        }
        input->window = window;
        input->window_room = room;
    }
    input->window_size += input->seekable
                              ? input_read_at(input, offset, input->window, room)
                              : read_at_least(input, 0, input->window + kept, want - kept, room - kept);
}

struct cursor input_peek(struct input *input, uint64_t offset, size_t want)
{
    if (offset < input->window_offset || offset + want > input->window_offset + input->window_size)
        slide_window(input, offset, want);
    size_t skipped = offset - input->window_offset;
    return input->window ? cursor_over(input->window + skipped, input->window_size - skipped)
                         : cursor_over("", 0);
}

bool input_refresh(struct input *input)
{
    struct stat status;
    if (!input->seekable || fstat(input->fd, &status) != 0 || (uint64_t)status.st_size <= input->size)
        return false;
    input->size = (uint64_t)status.st_size;
    return true;
}

bool input_is_being_written(const struct input *input)
{
    struct flock lock = { .l_type = F_RDLCK, .l_whence = SEEK_SET };
    return input->seekable && fcntl(input->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

FILE *input_open_temporary(void)
{
    const char *folder = secure_getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/evtrace.XXXXXX", folder && *folder ? folder : "/tmp");
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return NULL;
    unlink(path);
    return fdopen(fd, "w+");
}

struct inflater {
    ZSTD_DCtx *zstd;
    bool (*is_wanted)(struct cursor start);
    size_t status; /* zstd's: 0 between frames */
    uint64_t size;
};

/* False when there is no use in going on. What came before any damage is kept. */
static bool inflate_into(FILE *file, struct inflater *inflater, struct cursor bytes)
{
    uint8_t buffer[1 << 16];
    ZSTD_inBuffer in = { bytes.at, (size_t)(bytes.end - bytes.at), 0 };
    ZSTD_outBuffer out;
    do {
        out = (ZSTD_outBuffer){ buffer, sizeof buffer, 0 };
        inflater->status = ZSTD_decompressStream(inflater->zstd, &out, &in);
        bool is_first = inflater->size == 0;
        inflater->size += out.pos;
        if (fwrite(buffer, 1, out.pos, file) != out.pos || ZSTD_isError(inflater->status) ||
            (is_first && !inflater->is_wanted(cursor_over(buffer, out.pos))))
            return false;
    } while (in.pos < in.size || (out.pos == out.size && inflater->status != 0));
    return true;
}

const char *input_spool(struct input *input, bool (*inflate_if)(struct cursor start))
{
    struct inflater inflater = { .is_wanted = inflate_if };
    FILE *file = !inflate_if || (inflater.zstd = ZSTD_createDCtx()) ? input_open_temporary() : NULL;
    if (!file) {
        const char *fault = strerror(errno);
        ZSTD_freeDCtx(inflater.zstd);
        return fault;
    }
    for (uint64_t offset = 0; !ferror(file);) {
        struct cursor bytes = input_peek(input, offset, PIPE_READ_AHEAD);
        size_t size = (size_t)(bytes.end - bytes.at);
        if (size == 0 ||
            !(inflate_if ? inflate_into(file, &inflater, bytes) : fwrite(bytes.at, 1, size, file) == size))
            break;
        offset += size;
    }
    ZSTD_freeDCtx(inflater.zstd);
    int fd = fflush(file) == 0 && !ferror(file) ? fcntl(fileno(file), F_DUPFD_CLOEXEC, 0) : -1;
    const char *fault = fd < 0 ? strerror(errno) : NULL;
    fclose(file);
    close(input->fd);
    *input = (struct input){ .path = input->path,
                             .fd = fd,
                             .error = input->error,
                             .compression_fault = ZSTD_isError(inflater.status)
                                                      ? ZSTD_getErrorName(inflater.status)
                                                  : inflater.status ? "it is cut short"
                                                                    : NULL,
                             .seekable = true,
                             .window = input->window,
                             .window_room = input->window_room };
    input_refresh(input);
    return fault;
}
