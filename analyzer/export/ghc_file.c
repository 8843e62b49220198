#include "export/ghc_file.h"

#include "grow.h"
#include "input.h"

enum {
    BLOCK_SIZE = 64 * 1024,
    COPY_SIZE = 256 * 1024,
    SLACK = 32
};

struct block {
    uint8_t *bytes;
    size_t size; /* with room for the marker; 0 while there is no event */
    size_t room;
    uint64_t first_ns;
    uint64_t last_ns;
};

bool ghc_file_open(struct ghc_file *file)
{
    if (!(file->spool = input_open_temporary()))
        return false;
    file->blocks = g_ptr_array_new_with_free_func(g_free);
    /* Readers tell GHC's versions apart by these, and by 59 the numbering of stop codes. */
    file->declared[0] = (struct ghc_declaration){ "thread_create", 4 };
    file->declared[GHC_BLOCK_MARKER] =
        (struct ghc_declaration){ "block_marker", GHC_MARKER_SIZE - GHC_EVENT_HEAD };
    file->declared[58] = (struct ghc_declaration){ "user_marker", GHC_VARIABLE };
    file->declared[59] = (struct ghc_declaration){ "stop_codes_as_in_7_8_3", 0 };
    return true;
}

static void flush_block(struct ghc_file *file, struct block *block, uint16_t cap)
{
    if (block->size == 0)
        return;
    uint8_t marker[GHC_MARKER_SIZE + 8];
    uint8_t *at = ghc_put_number(ghc_put_number(marker, GHC_BLOCK_MARKER, 2), block->first_ns, 8);
    ghc_put_number(ghc_put_number(ghc_put_number(at, block->size, 4), block->last_ns, 8), cap, 2);
    memcpy(block->bytes, marker, GHC_MARKER_SIZE);
    fwrite(block->bytes, 1, block->size, file->spool);
    block->size = 0;
}

void ghc_file_put(struct ghc_file *file, uint16_t id, uint16_t cap, uint64_t time_ns, const uint8_t *payload,
                  size_t size)
{
    uint16_t key = (uint16_t)(cap + 1);
    if (key >= file->blocks->len)
        g_ptr_array_set_size(file->blocks, key + 1);
    struct block *block = file->blocks->pdata[key];
    if (!block)
        block = file->blocks->pdata[key] = g_new0(struct block, 1);
    if (block->size == 0) {
        block->size = GHC_MARKER_SIZE;
        block->first_ns = time_ns;
    }
    bool is_variable = file->declared[id].size == GHC_VARIABLE;
    size_t stored = is_variable ? size : file->declared[id].size;
    if (!grow_array(&block->bytes, &block->room, block->size + stored + SLACK, 1) || !block->bytes)
        g_error("out of memory");
    uint8_t *at = ghc_put_number(ghc_put_number(block->bytes + block->size, id, 2), time_ns, 8);
    if (is_variable)
        at = ghc_put_number(at, size, 2);
    memcpy(at, payload, MIN(size, stored));
    if (size < stored)
        memset(at + size, 0, stored - size);
    block->size = (size_t)(at + stored - block->bytes);
    block->last_ns = time_ns;
    if (block->size >= BLOCK_SIZE)
        flush_block(file, block, cap);
}

static void write_header(const struct ghc_file *file, FILE *out)
{
    fputs("hdrbhetb", out);
    for (size_t id = 0; id < GHC_MAX_ID; id++) {
        const char *name = file->declared[id].name;
        if (!name)
            continue;
        uint8_t entry[FORMAT_MAX_NAME + SLACK];
        uint8_t *at = ghc_put_number(mempcpy(entry, "etb", 4), id, 2);
        at = ghc_put_number(ghc_put_number(at, file->declared[id].size, 2), strlen(name), 4);
        at = mempcpy(ghc_put_number(mempcpy(at, name, strlen(name)), 0, 4), "ete", 4);
        fwrite(entry, 1, (size_t)(at - entry), out);
    }
    fputs("hetehdredatb", out);
}

bool ghc_file_close(struct ghc_file *file, FILE *out)
{
    for (guint key = 0; key < file->blocks->len; key++) {
        struct block *block = file->blocks->pdata[key];
        if (!block)
            continue;
        flush_block(file, block, (uint16_t)(key - 1));
        free(block->bytes);
    }
    g_ptr_array_unref(file->blocks);
    fputs("\377\377", file->spool);
    bool is_whole = fseek(file->spool, 0, SEEK_SET) == 0 && !ferror(file->spool);
    if (out && is_whole) {
        write_header(file, out);
        g_autofree char *bytes = g_malloc(COPY_SIZE);
        for (size_t size = 0;
             (size = fread(bytes, 1, COPY_SIZE, file->spool)) && fwrite(bytes, 1, size, out) == size;)
            ;
        is_whole = !ferror(file->spool);
    }
    fclose(file->spool);
    return is_whole;
}
