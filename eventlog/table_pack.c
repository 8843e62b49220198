#include "table_fill.h"

#include "header.h"

enum {
    /* Each column of at least this size gets an entropy code of its own. */
    OWN_CODE_FROM = 96,
    /* A code takes time to build, so in a large table the size rises with the number of records. */
    RECORDS_PER_CODED_BYTE = 128,
    CODING_SAMPLE = 512,
    LEVEL = 1,
    WINDOW_LOG = 22, /* a whole table, since zstd slows down once its window wraps */
    HASH_LOG = 12,
    MIN_MATCH = 7 /* a shorter one costs more than the few bits that it replaces */
};

struct table_packer {
    ZSTD_CCtx *zstd;
    const struct evlog_type **types;
    size_t type_room;
    uint32_t *ends; /* of the pieces of `columns` that are coded apart */
    size_t end_count;
    size_t end_room;
    size_t own_code_from;
    uint64_t *cells; /* one shape's rows, by column */
    size_t cell_room;
    const uint8_t *texts; /* the arena */
    uint8_t planes[2 * FORMAT_MAX_SLOTS];
    uint8_t directory[FORMAT_MAX_DATA];
    uint8_t columns[FORMAT_MAX_DATA];
    uint8_t part[FORMAT_FRAME_SIZE + BLOCK_HEAD_SIZE + FORMAT_MAX_BODY];
};

static inline unsigned bit_length(uint64_t value)
{
    return 64 - (unsigned)__builtin_clzll(value | 1);
}

static inline uint64_t step_between(uint64_t from, uint64_t to, unsigned shift)
{
    return evt_zigzag(to - from) >> shift;
}

/* Turns values into what is stored: their distance from the least, or where that is clearly shorter from the
 * one before, less the low bits that never differ. Returns the coding. */
static uint8_t code_values(uint64_t *values, size_t count, uint64_t *base)
{
    uint64_t least = values[0];
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++) {
        least = MIN_OF(least, values[i]);
        differing |= values[i] ^ values[0];
    }
    *base = least;
    if (!differing)
        return 0;
    unsigned shift = (unsigned)__builtin_ctzll(differing);
    int64_t saved_bits = 0;
    for (size_t i = 1; i < count; i += count / CODING_SAMPLE + 1)
        saved_bits += (int64_t)bit_length((values[i] - least) >> shift) -
                      bit_length(step_between(values[i - 1], values[i], shift)) - 1;
    if (saved_bits <= 0) {
        for (size_t i = 0; i < count; i++)
            values[i] = (values[i] - least) >> shift;
        return (uint8_t)(CODING_STORED | shift);
    }
    *base = values[0];
    for (size_t i = count - 1; i > 0; i--)
        values[i] = step_between(values[i - 1], values[i], shift);
    values[0] = 0;
    return (uint8_t)(CODING_STORED | CODING_DELTA | shift);
}

struct output {
    uint8_t *directory;
    uint8_t *columns;
};

static void end_piece(struct table_packer *packer, const uint8_t *start, const uint8_t *end)
{
    if ((size_t)(end - start) < packer->own_code_from ||
        !grow_array(&packer->ends, &packer->end_room, packer->end_count + 2, sizeof *packer->ends))
        return;
    packer->ends[packer->end_count++] = (uint32_t)(start - packer->columns);
    packer->ends[packer->end_count++] = (uint32_t)(end - packer->columns);
}

/* The first byte of every number, then the other bytes. Returns their end. */
static uint8_t *put_numbers(uint8_t *restrict first, const uint64_t *restrict values, size_t count)
{
    uint8_t *rest = first + count;
    uint64_t all = 0;
    for (size_t i = 0; i < count; i++) {
        all |= values[i];
        first[i] = (uint8_t)((values[i] & 0x7F) | (0 - (values[i] >> 7)) >> 63 << 7);
    }
    for (size_t i = 0; all >= 0x80 && i < count; i++) {
        uint64_t high = values[i] >> 7;
        if (__builtin_expect(high >= 0x80 << 7, 0)) {
            rest = evt_put_varint(rest, high);
            continue;
        }
        rest[0] = (uint8_t)(high | (uint64_t)(high >= 0x80) << 7);
        rest[1] = (uint8_t)(high >> 7);
        rest += (high != 0) + (high >= 0x80);
    }
    return rest;
}

static void put_column(struct table_packer *packer, const struct table_shape *shape, uint32_t index,
                       uint64_t process, struct output *out)
{
    enum evt_field_type type = index ? shape->type->fields[index - 1].type : EVT_FIELD_ns;
    size_t count = shape->count;
    uint64_t *column = packer->cells + index * count;
    bool is_text = EVT_FIELD_IS_TEXT(type);
    uint64_t *values = is_text ? packer->cells + shape->width * count : column;
    for (size_t i = 0; is_text && i < count; i++)
        values[i] = column[i] >> 32;
    for (size_t i = 0; process && SCHEMA_IS_ID(type) && i < count; i++)
        values[i] ^= values[i] ? process << EVLOG_PROCESS_SHIFT : 0;

    uint64_t base = 0;
    uint8_t coding = code_values(values, count, &base);
    uint8_t *start = out->columns;
    uint8_t *rest = coding ? start + count : start;
    uint8_t *text = out->columns = coding ? put_numbers(start, values, count) : start;
    for (size_t i = 0; is_text && i < count; i++)
        out->columns = mempcpy(out->columns, packer->texts + (uint32_t)column[i], column[i] >> 33);
    end_piece(packer, start, rest);
    end_piece(packer, rest, text);
    end_piece(packer, text, out->columns);
    *out->directory++ = coding;
    out->directory = evt_put_varint(evt_put_varint(out->directory, base), (uint64_t)(text - rest));
    if (is_text)
        out->directory = evt_put_varint(out->directory, (uint64_t)(out->columns - text));
}

static uint8_t *put_type(uint8_t *out, uint32_t tag, const struct evlog_type *type)
{
    struct field_spec fields[EVT_MAX_FIELDS];
    struct type_spec spec = schema_spec_of(type, fields);
    uint8_t cbor[HEADER_MAX_TYPE];
    size_t size = header_pack_type(tag, &spec, cbor);
    return mempcpy(evt_put_varint(out, size), cbor, size);
}

/* Leaves room for one more column. */
static bool transpose(struct table_packer *packer, const struct table_shape *shape)
{
    const size_t count = shape->count;
    const size_t width = shape->width;
    if (!grow_array(&packer->cells, &packer->cell_room, count * (width + 1), sizeof(uint64_t)))
        return false;
    size_t done = 0;
    for (const struct table_rows *rows = shape->first; rows; done += rows->room, rows = rows->next) {
        size_t used = MIN_OF(rows->room, count - done);
        for (size_t index = 0; index < width; index++) {
            uint64_t *restrict cells = packer->cells + index * count + done;
            for (size_t i = 0; i < used; i++)
                cells[i] = rows->words[i * width + index];
        }
    }
    return true;
}

static bool put_shapes(struct table_packer *packer, const struct table_writer *table, uint64_t process,
                       struct output *out)
{
    if (!grow_array(&packer->types, &packer->type_room, table->shape_count, sizeof(void *)))
        return false;
    uint32_t type_count = 0;
    out->directory = evt_put_varint(out->directory, table->shape_count);
    for (size_t i = 0; i < table->shape_count; i++) {
        const struct table_shape *shape = table->shapes[i];
        if (!transpose(packer, shape))
            return false;
        uint32_t tag = 0;
        while (tag < type_count && packer->types[tag] != shape->type)
            tag++;
        out->directory = evt_put_varint(out->directory, tag);
        if (tag == type_count)
            out->directory = put_type(out->directory, tag, packer->types[type_count++] = shape->type);
        out->directory = evt_put_varint(out->directory, (uint16_t)shape->key);
        out->directory = evt_put_varint(out->directory, shape->key >> 16);
        out->directory = evt_put_varint(out->directory, shape->count);
        for (uint32_t index = 0; index < shape->width; index++)
            if (index == 0 || shape->type->fields[index - 1].present)
                put_column(packer, shape, index, process, out);
    }
    return true;
}

static bool compress(ZSTD_CCtx *zstd, ZSTD_outBuffer *out, const uint8_t *start, const uint8_t *end,
                     ZSTD_EndDirective directive)
{
    ZSTD_inBuffer in = { start, (size_t)(end - start), 0 };
    return ZSTD_compressStream2(zstd, out, &in, directive) == 0;
}

const uint8_t *table_pack(struct table_packer *packer, const struct table_writer *table,
                          const struct table_arena *arena, size_t records, struct block_head *head,
                          size_t *size)
{
    struct output out = { packer->directory + 4, packer->columns };
    packer->end_count = 0;
    packer->own_code_from = MAX_OF(OWN_CODE_FROM, records / RECORDS_PER_CODED_BYTE);
    packer->texts = arena->start;
    if (!put_shapes(packer, table, head->process, &out))
        return NULL;
    block_split_slots(table->order, table->count, packer->planes);
    put_le(packer->directory, (uint64_t)(out.directory - packer->directory), 4);
    head->cap = EVT_NO_CAP;
    head->slots = (uint32_t)table->count;
    head->data_size = (uint32_t)((out.directory - packer->directory) + (out.columns - packer->columns));
    head->base_ns = table->first_ns;
    head->last_ns = table->last_ns;

    ZSTD_CCtx *zstd = packer->zstd;
    ZSTD_outBuffer body = { block_put_head(packer->part + FORMAT_FRAME_SIZE, head), FORMAT_MAX_BODY, 0 };
    ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setPledgedSrcSize(zstd, block_unpacked_size(head));
    const uint8_t *high = packer->planes + table->count;
    bool packed = compress(zstd, &body, packer->planes, high, ZSTD_e_flush) &&
                  compress(zstd, &body, high, high + table->count, ZSTD_e_flush) &&
                  compress(zstd, &body, packer->directory, out.directory, ZSTD_e_flush);
    const uint8_t *at = packer->columns;
    for (size_t i = 0; packed && i < packer->end_count; at = packer->columns + packer->ends[i++])
        packed = compress(zstd, &body, at, packer->columns + packer->ends[i], ZSTD_e_flush);
    if (!packed || !compress(zstd, &body, at, out.columns, ZSTD_e_end))
        return NULL;
    *size = part_seal(packer->part, PART_TABLE, BLOCK_HEAD_SIZE, body.pos);
    return packer->part;
}

struct table_packer *table_packer_create(void)
{
    struct table_packer *packer = calloc(1, sizeof *packer);
    if (!packer || !(packer->zstd = ZSTD_createCCtx())) {
        free(packer);
        return NULL;
    }
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_minMatch, MIN_MATCH);
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_hashLog, HASH_LOG);
    return packer;
}

void table_packer_destroy(struct table_packer *packer)
{
    if (!packer)
        return;
    ZSTD_freeCCtx(packer->zstd);
    free(packer->cells);
    free(packer->types);
    free(packer->ends);
    free(packer);
}
