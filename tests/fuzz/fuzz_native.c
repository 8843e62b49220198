/* Our own format. Mutating a real log would only ever break a checksum, so the input is a log laid bare: a
 * byte that chooses the command, then pieces, each a kind, a head's size, a body's size in two bytes, the
 * head and the uncompressed body. This file compresses and seals them. */
#include "fuzz.h"

#include "block.h"

#include <glib.h>

enum {
    /* Kinds below these are types of part. */
    KEEPS_SIZE = 0x10, /* a flag: the block's data_size is not corrected */
    PIECE_RAW = 0x20,
    PIECE_BUFFER_HEADER,
    PIECE_CHUNK, /* its head, then its slots and data */
    MAX_CHUNKS = 8,
    SLOTS_AT = 8,
    DATA_SIZE_AT = 12
};

static size_t size_of(struct cursor bytes)
{
    return (size_t)(bytes.end - bytes.at);
}

static struct cursor take(struct cursor *in, size_t size)
{
    size = MIN(size, size_of(*in));
    in->at += size;
    return cursor_over(in->at - size, size);
}

static void add_part(GByteArray *log, uint8_t kind, struct cursor head, struct cursor body)
{
    static uint8_t out[FORMAT_FRAME_SIZE + FORMAT_MAX_HEAD + ZSTD_COMPRESSBOUND(UINT16_MAX)];
    static ZSTD_CCtx *zstd;
    zstd = zstd ? zstd : ZSTD_createCCtx();
    struct part part = { .type = kind % KEEPS_SIZE };
    uint8_t *at = mempcpy(out + FORMAT_FRAME_SIZE, head.at, size_of(head));
    if (part_holds_records(&part) && !(kind & KEEPS_SIZE) && size_of(head) >= BLOCK_HEAD_SIZE) {
        uint64_t slots = cursor_le(&(struct cursor){ head.at + SLOTS_AT, head.end, false }, 4);
        put_le(out + FORMAT_FRAME_SIZE + DATA_SIZE_AT, size_of(body) - 2 * slots, 4);
    }
    size_t size = size_of(body);
    if (part_holds_records(&part) || part.type == PART_HEADER)
        size = ZSTD_compressCCtx(zstd, at, ZSTD_COMPRESSBOUND(UINT16_MAX), body.at, size, -10);
    else
        memcpy(at, body.at, size);
    g_byte_array_append(log, out, (guint)part_seal(out, part.type, size_of(head), size));
}

static void add_chunk(struct evt_chunk *chunk, struct cursor head, struct cursor body)
{
    memcpy(chunk, head.at, MIN(size_of(head), offsetof(struct evt_chunk, slots)));
    struct cursor slots = take(&body, 2 * MIN(chunk->cursor >> 32, EVT_CHUNK_SLOTS));
    memcpy(chunk->slots, slots.at, size_of(slots));
    memcpy(chunk->data, body.at, size_of(body));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_over(data, size);
    uint8_t choice = (uint8_t)cursor_le(&in, 1);
    uint8_t preamble[FORMAT_PREAMBLE_SIZE];
    part_put_preamble(preamble);
    g_autoptr(GByteArray) log = g_byte_array_append(g_byte_array_new(), preamble, sizeof preamble);
    uint8_t *buffers = NULL;
    size_t chunks = 0;
    while (in.at < in.end) {
        uint8_t kind = (uint8_t)cursor_le(&in, 1);
        size_t head_size = cursor_le(&in, 1);
        size_t body_size = cursor_le(&in, 2);
        struct cursor head = take(&in, head_size);
        struct cursor body = take(&in, body_size);
        if (kind == PIECE_BUFFER_HEADER && !buffers)
            memcpy(buffers = g_malloc0(BUFFER_HEADER_SIZE + MAX_CHUNKS * EVT_CHUNK_SIZE), head.at,
                   size_of(head));
        else if (kind == PIECE_CHUNK && buffers && chunks < MAX_CHUNKS)
            add_chunk((struct evt_chunk *)(buffers + BUFFER_HEADER_SIZE) + chunks++, head, body);
        else if (kind < PIECE_RAW)
            add_part(log, kind, head, body);
        else
            g_byte_array_append(log, body.at, (guint)size_of(body));
    }
    fuzz_save("", log->data, log->len);
    fuzz_save(FORMAT_BUFFER_SUFFIX, buffers, BUFFER_HEADER_SIZE + chunks * EVT_CHUNK_SIZE);
    g_free(buffers);
    fuzz_read(choice);
    return 0;
}
