/* A file or pipe, read by offset. A pipe's offsets may only move forward. */
#ifndef INPUT_H
#define INPUT_H

#include "cursor.h"

#include <stdio.h>

struct input {
    char *path;
    int fd;
    int error;                     /* errno of the first failed read */
    const char *compression_fault; /* or NULL */
    bool seekable;
    uint64_t size; /* of a file, when last looked at */
    uint8_t *window;
    size_t window_room;
    size_t window_size;
    uint64_t window_offset;
};

/* "-" is standard input. Sets errno on failure. */
bool input_open(struct input *input, const char *path);
void input_close(struct input *input);

/* At least `want` bytes from `offset`, unless the input ends first. Valid until the next call. */
struct cursor input_peek(struct input *input, uint64_t offset, size_t want);

/* Files only. Returns the bytes read, which are fewer than `size` only at the end or on an error. */
size_t input_read_at(struct input *input, uint64_t offset, void *out, size_t size);

/* True when the file has grown. */
bool input_refresh(struct input *input);
/* True while a tracer holds the file. */
bool input_is_being_written(const struct input *input);

/* An empty file without a name, in $TMPDIR. Sets errno on failure. */
FILE *input_open_temporary(void);

/* Turns a pipe into a plain temporary file. With `inflate_if` it is a zstd stream, of which only the start is
 * kept unless that returns true. Returns the fault, or NULL. */
const char *input_spool(struct input *input, bool (*inflate_if)(struct cursor start));

#endif
