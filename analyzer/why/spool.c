/* A record is its tag, a byte that says which extras follow, and varints. A block ends with its size. */
#include "why/spool.h"

#include "cursor.h"
#include "evtrace_chunk.h"

#include <errno.h>
#include <glib.h>
#include <glib/gstdio.h>
#include <stdio.h>

enum {
    BLOCK_SIZE = 32 << 10,
    LEAST_RECORD = 4,
    MOST_RECORD = 2 + 10 * (2 + SPOOL_EXTRAS)
};

struct spool {
    FILE *file;
    char *error;
    off_t unread;
    size_t used;
    uint64_t time_ns;
    uint64_t thread;
    struct spooled *records;
    uint8_t block[BLOCK_SIZE + MOST_RECORD + sizeof(size_t)];
};

struct spool *spool_create(void)
{
    return g_new0(struct spool, 1);
}

void spool_destroy(struct spool *spool)
{
    if (spool->file)
        fclose(spool->file);
    g_free(spool->error);
    g_free(spool->records);
    g_free(spool);
}

const char *spool_error(const struct spool *spool)
{
    return spool->error;
}

static void fail(struct spool *spool, const char *verb)
{
    spool->error =
        g_strdup_printf("cannot %s a temporary file in %s: %s; set TMPDIR, or narrow --from and --to", verb,
                        g_get_tmp_dir(), g_strerror(errno));
}

static void open_file(struct spool *spool)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "evtrace.XXXXXX", NULL);
    int fd = g_mkstemp(path);
    if (fd < 0 || g_unlink(path) != 0 || !(spool->file = fdopen(fd, "w+")))
        fail(spool, "make");
    else
        setvbuf(spool->file, NULL, _IONBF, 0);
}

static void flush(struct spool *spool)
{
    if (!spool->file && !spool->error)
        open_file(spool);
    size_t size = spool->used + sizeof spool->used;
    memcpy(spool->block + spool->used, &spool->used, sizeof spool->used);
    if (!spool->error && fwrite(spool->block, 1, size, spool->file) != size)
        fail(spool, "write");
    spool->unread += (off_t)size;
    spool->used = spool->time_ns = spool->thread = 0;
}

void spool_write(struct spool *spool, const struct spooled *record)
{
    if (spool->used >= BLOCK_SIZE)
        flush(spool);
    uint8_t *head = spool->block + spool->used;
    uint8_t *out = evt_put_varint(head + 2, record->time_ns - spool->time_ns);
    out = evt_put_varint(out, record->thread ^ spool->thread);
    unsigned present = 0;
    for (unsigned i = 0; i < SPOOL_EXTRAS; i++) {
        if (record->extra[i] == 0)
            continue;
        present |= 1U << i;
        out = evt_put_varint(out, record->extra[i]);
    }
    head[0] = record->tag;
    head[1] = (uint8_t)present;
    spool->time_ns = record->time_ns;
    spool->thread = record->thread;
    spool->used = (size_t)(out - spool->block);
}

static bool read_before(struct spool *spool, void *bytes, size_t size)
{
    spool->unread -= (off_t)size;
    if (fseeko(spool->file, spool->unread, SEEK_SET) == 0 && fread(bytes, 1, size, spool->file) == size)
        return true;
    fail(spool, "read");
    return false;
}

const struct spooled *spool_read_back(struct spool *spool, size_t *count)
{
    size_t size = spool->used;
    spool->used = 0;
    if (spool->error || (size == 0 && (spool->unread == 0 || !read_before(spool, &size, sizeof size) ||
                                       !read_before(spool, spool->block, size))))
        return NULL;
    if (!spool->records)
        spool->records = g_new(struct spooled, sizeof spool->block / LEAST_RECORD);
    struct cursor in = cursor_over(spool->block, size);
    struct spooled *record = spool->records;
    for (uint64_t time_ns = 0, thread = 0; in.at < in.end; record++) {
        const uint8_t *head = cursor_take(&in, 2);
        if (!head)
            break;
        time_ns += cursor_varint(&in);
        thread ^= cursor_varint(&in);
        *record = (struct spooled){ time_ns, thread, .tag = head[0] };
        for (unsigned present = head[1] % (1U << SPOOL_EXTRAS); present; present &= present - 1)
            record->extra[__builtin_ctz(present)] = cursor_varint(&in);
    }
    *count = (size_t)(record - spool->records);
    return spool->records;
}
