#include "table.h"

#include "grow.h"
#include "header.h"

enum {
    /* What a column's entry takes in the directory. */
    ENTRY_SIZE = 1 + 3 * EVT_VARINT_MAX,
    /* Each column of at least this size gets an entropy code of its own. */
    OWN_CODE_FROM = 96,
    /* A code takes time to build, so in a large table the size rises with the number of records. */
    RECORDS_PER_CODED_BYTE = 128,
    CODING_SAMPLE = 512,
    LEVEL = 1,
    MIN_MATCH = 7 /* a shorter one costs more than the few bits that it replaces */
};

_Static_assert(FORMAT_MAX_DATA / EVT_VARINT_MAX <= 2 * FORMAT_MAX_SLOTS,
               "each record is charged for two numbers");
_Static_assert(FORMAT_MAX_DATA / (ENTRY_SIZE + EVT_VARINT_MAX) <= FORMAT_MAX_COLUMNS, "the columns fit");

struct table_shape {
    const struct evlog_type *type;
    uint32_t key; /* cap and flags */
    uint16_t number;
    uint32_t width;      /* of a row: the time step, then every slot */
    uint32_t text_slots; /* a bit for each */
    uint32_t charge;
    uint32_t count;
    uint64_t *next; /* while packing: the next row's place in its first column */
};

struct table_packer {
    ZSTD_CCtx *zstd;
    const struct evlog_type **types;
    size_t type_room;
    uint32_t *ends; /* of the pieces of `columns` that are coded apart */
    size_t end_count;
    size_t end_room;
    size_t own_code_from;
    uint64_t *cells; /* the rows, by shape and column */
    size_t cell_room;
    uint8_t planes[2 * FORMAT_MAX_SLOTS];
    uint8_t text[FORMAT_MAX_DATA];
    uint8_t directory[FORMAT_MAX_DATA];
    uint8_t columns[FORMAT_MAX_DATA];
    uint8_t part[FORMAT_FRAME_SIZE + BLOCK_HEAD_SIZE + FORMAT_MAX_BODY];
};

static inline struct table_shape **slot_of(const struct table_writer *table, const struct evlog_type *type,
                                           uint32_t key)
{
    size_t at = ((uintptr_t)type + ((uint64_t)key << 20)) * UINT64_C(0x9E3779B97F4A7C15) >> 44;
    for (;; at++) {
        struct table_shape **slot = &table->slots[at & (table->slot_count - 1)];
        if (!*slot || ((*slot)->type == type && (*slot)->key == key))
            return slot;
    }
}

static bool grow_slots(struct table_writer *table)
{
    if (table->slots && 8 * table->shape_count < table->slot_count)
        return true;
    free(table->slots);
    table->slot_count = MAX_OF(4 * table->slot_count, 64);
    table->slots = calloc(table->slot_count, sizeof(struct table_shape *));
    for (size_t i = 0; table->slots && i < table->shape_count; i++)
        *slot_of(table, table->shapes[i]->type, table->shapes[i]->key) = table->shapes[i];
    return table->slots != NULL;
}

static bool grow_lanes(struct table_writer *table, uint16_t cap)
{
    size_t room = table->lane_room;
    if (!grow_array(&table->lane_ns, &table->lane_room, (size_t)(uint16_t)(cap + 1) + 1, sizeof(uint64_t)))
        return false;
    memset(table->lane_ns + room, 0, (table->lane_room - room) * sizeof(uint64_t));
    return true;
}

/* Adds what the shape takes in the directory to `*charge`. */
static __attribute__((noinline)) struct table_shape *
add_shape(struct table_writer *table, const struct evlog_type *type, uint32_t key, size_t *charge)
{
    struct table_shape *shape =
        grow_slots(table) && grow_lanes(table, (uint16_t)key) &&
                grow_array(&table->shapes, &table->shape_room, table->shape_count + 1, sizeof(void *))
            ? malloc(sizeof *shape)
            : NULL;
    if (!shape)
        return NULL;
    *shape = (struct table_shape){ type, key, (uint16_t)table->shape_count, 1 + type->field_count };
    uint32_t columns = 1;
    /* More than its name and numbers take, and enough to keep the shapes within their limit. */
    *charge += FORMAT_MAX_DATA / FORMAT_MAX_SHAPES + 1;
    for (uint32_t slot = 0; slot < MIN_OF(type->field_count, EVT_MAX_FIELDS); slot++) {
        if (!type->fields[slot].present)
            continue;
        columns++;
        shape->text_slots |= EVT_FIELD_IS_TEXT(type->fields[slot].type) ? 1U << slot : 0;
        *charge += ENTRY_SIZE + FORMAT_MAX_NAME + 16;
    }
    shape->charge = MAX_OF(columns, 2) * EVT_VARINT_MAX;
    return table->shapes[table->shape_count++] = *slot_of(table, type, key) = shape;
}

static __attribute__((noinline)) bool keep_texts(struct table_writer *table, uint32_t slots,
                                                 const evlog_event *event, uint64_t *fields, size_t *charge)
{
    for (; slots; slots &= slots - 1) {
        uint64_t *value = &fields[__builtin_ctz(slots)];
        evlog_text text = evlog_text_of(event, *value);
        if (!grow_array(&table->text, &table->text_room, table->text_size + text.size + 1, 1))
            return false;
        memcpy(table->text + table->text_size, text.data, text.size);
        *value = (uint64_t)text.size << 33 | (uint64_t)text.cut << 32 | table->text_size;
        table->text_size += text.size;
        *charge += text.size;
    }
    return true;
}

size_t table_append(struct table_writer *table, const struct evlog_type *type, uint16_t cap,
                    const evlog_event *event)
{
    size_t charge = 0;
    uint32_t key = cap | (uint32_t)event->flags << 16;
    struct table_shape *shape = table->slots ? *slot_of(table, type, key) : NULL;
    if ((!shape && !(shape = add_shape(table, type, key, &charge))) ||
        !grow_array(&table->rows, &table->row_room, table->row_words + shape->width, sizeof(uint64_t)) ||
        !grow_array(&table->order, &table->order_room, table->count + 1, sizeof(uint16_t)))
        return 0;
    uint64_t *row = table->rows + table->row_words;
    uint64_t *lane_ns = &table->lane_ns[(uint16_t)(cap + 1)];
    row[0] = event->time_ns - *lane_ns;
    *lane_ns = event->time_ns;
    for (uint32_t i = 1, width = shape->width; i < width; i++)
        row[i] = ((const volatile uint64_t *)event->field)[i - 1]; /* too few for a call of memcpy to pay */
    if (shape->text_slots && !keep_texts(table, shape->text_slots, event, row + 1, &charge))
        return 0;
    table->row_words += shape->width;
    shape->count++;
    table->first_ns = table->count ? MIN_OF(table->first_ns, event->time_ns) : event->time_ns;
    table->last_ns = MAX_OF(table->last_ns, event->time_ns);
    table->order[table->count++] = shape->number;
    return charge + shape->charge;
}

void table_clear(struct table_writer *table)
{
    for (size_t i = 0; i < table->shape_count; i++)
        free(table->shapes[i]);
    free(table->shapes);
    free(table->slots);
    free(table->lane_ns);
    free(table->text);
    *table = (struct table_writer){ .order = table->order,
                                    .order_room = table->order_room,
                                    .rows = table->rows,
                                    .row_room = table->row_room };
}

void table_release(struct table_writer *table)
{
    table_clear(table);
    free(table->order);
    free(table->rows);
    *table = (struct table_writer){ 0 };
}

static inline unsigned bit_length(uint64_t value)
{
    return 64 - (unsigned)__builtin_clzll(value | 1);
}

static inline uint64_t step_between(uint64_t from, uint64_t to, unsigned shift)
{
    return evt_zigzag((uint64_t)((int64_t)(to - from) >> shift));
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
    uint64_t last = *base = values[0];
    for (size_t i = 0; i < count; i++) {
        uint64_t value = values[i];
        values[i] = step_between(last, value, shift);
        last = value;
    }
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
static uint8_t *put_numbers(uint8_t *first, const uint64_t *values, size_t count)
{
    uint8_t *rest = first + count;
    for (size_t i = 0; i < count; i++) {
        uint64_t high = values[i] >> 7;
        first[i] = (uint8_t)((values[i] & 0x7F) | (high ? 0x80 : 0));
        *rest = (uint8_t)high;
        rest = __builtin_expect(high < 0x80, 1) ? rest + (high != 0) : evt_put_varint(rest, high);
    }
    return rest;
}

static void put_column(struct table_packer *packer, const struct table_writer *table,
                       const struct table_shape *shape, uint32_t index, uint64_t process, struct output *out)
{
    enum evt_field_type type = index ? shape->type->fields[index - 1].type : EVT_FIELD_ns;
    size_t count = shape->count;
    uint64_t *values = shape->next - count + index * count;
    bool is_text = EVT_FIELD_IS_TEXT(type);
    uint8_t *text_end = packer->text;
    for (size_t i = 0; is_text && i < count; i++) {
        text_end = mempcpy(text_end, table->text + (uint32_t)values[i], values[i] >> 33);
        values[i] >>= 32;
    }
    for (size_t i = 0; process && SCHEMA_IS_ID(type) && i < count; i++)
        values[i] ^= values[i] ? process << EVLOG_PROCESS_SHIFT : 0;

    uint64_t base = 0;
    uint8_t coding = code_values(values, count, &base);
    uint8_t *start = out->columns;
    uint8_t *rest = coding ? start + count : start;
    uint8_t *text = coding ? put_numbers(start, values, count) : start;
    out->columns = mempcpy(text, packer->text, (size_t)(text_end - packer->text));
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

static bool transpose(struct table_packer *packer, const struct table_writer *table)
{
    if (!grow_array(&packer->cells, &packer->cell_room, table->row_words, sizeof(uint64_t)))
        return false;
    uint64_t *cell = packer->cells;
    for (size_t i = 0; i < table->shape_count; i++) {
        table->shapes[i]->next = cell;
        cell += (size_t)table->shapes[i]->count * table->shapes[i]->width;
    }
    const uint64_t *word = table->rows;
    for (size_t i = 0; i < table->count; i++) {
        struct table_shape *shape = table->shapes[table->order[i]];
        cell = shape->next++;
        for (size_t left = shape->width, count = shape->count; left > 0; left--)
            cell[(shape->width - left) * count] = *word++;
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
                put_column(packer, table, shape, index, process, out);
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
                          struct block_head *head, size_t *size)
{
    struct output out = { packer->directory + 4, packer->columns };
    packer->end_count = 0;
    packer->own_code_from = MAX_OF(OWN_CODE_FROM, table->count / RECORDS_PER_CODED_BYTE);
    if (!transpose(packer, table) || !put_shapes(packer, table, head->process, &out))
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
