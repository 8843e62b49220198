/* In the file, each block is followed by its size. */
#include "why/spool.h"

#include "input.h"

#include <errno.h>

struct spool *spool_create(void)
{
    return g_new0(struct spool, 1);
}

void spool_destroy(struct spool *spool)
{
    if (spool->file)
        fclose(spool->file);
    g_free(spool->error);
    g_free(spool);
}

static bool fail(struct spool *spool, const char *verb)
{
    spool->error =
        g_strdup_printf("cannot %s a temporary file in %s: %s; set TMPDIR, or narrow --from and --to", verb,
                        g_get_tmp_dir(), g_strerror(errno));
    return false;
}

void spool_save_block(struct spool *spool)
{
    if (!spool->file && !spool->error) {
        if ((spool->file = input_open_temporary()))
            setvbuf(spool->file, NULL, _IONBF, 0);
        else
            fail(spool, "make");
    }
    size_t size = spool->used + sizeof spool->used;
    memcpy(spool->block + spool->used, &spool->used, sizeof spool->used);
    if (!spool->error && fwrite(spool->block, 1, size, spool->file) != size)
        fail(spool, "write");
    spool->file_size += (off_t)size;
    spool->used = 0;
}

static bool read_back(struct spool *spool, void *bytes, size_t size)
{
    spool->file_size -= (off_t)size;
    return (fseeko(spool->file, spool->file_size, SEEK_SET) == 0 &&
            fread(bytes, 1, size, spool->file) == size) ||
           fail(spool, "read");
}

bool spool_load_block(struct spool *spool)
{
    size_t size = 0;
    if (spool->error || spool->file_size == 0 || !read_back(spool, &size, sizeof size) ||
        !read_back(spool, spool->block, size))
        return false;
    spool->used = size;
    return true;
}
