#include "header.h"
#include "part.h"
#include "words.h"

#include <cbor.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum {
    MAX_STRING = 255
};

/* Every buffer is sized for its worst case, so the room given to libcbor is only that of one item's head. */
static uint8_t *put_uint(uint8_t *out, uint64_t value)
{
    return out + cbor_encode_uint(value, out, 9);
}

static uint8_t *put_array(uint8_t *out, size_t count)
{
    return out + cbor_encode_array_start(count, out, 9);
}

static uint8_t *put_word(uint8_t *out, const char *word)
{
    size_t size = strlen(word);
    return mempcpy(out + cbor_encode_string_start(size, out, 9), word, size);
}

static uint8_t *put_bytes(uint8_t *out, const void *bytes, size_t size)
{
    return mempcpy(out + cbor_encode_bytestring_start(size, out, 9), bytes, size);
}

static uint8_t *put_type(uint8_t *out, uint32_t tag, const struct type_spec *spec)
{
    size_t stored = 0;
    for (uint32_t i = 0; i < spec->field_count; i++)
        stored += spec->fields[i].type != EVT_FIELD_transient;
    out = put_word(put_uint(put_array(out, 4), tag), spec->name);
    out = put_array(put_word(out, words_class(spec->class_bit)), stored);
    for (uint32_t i = 0; i < spec->field_count; i++)
        if (spec->fields[i].type != EVT_FIELD_transient)
            out = put_word(put_word(put_array(out, 2), spec->fields[i].name),
                           words_field_type(spec->fields[i].type));
    return out;
}

size_t header_pack_type(uint32_t tag, const struct type_spec *spec, uint8_t out[HEADER_MAX_TYPE])
{
    return (size_t)(put_type(out, tag, spec) - out);
}

static uint8_t *put_process(uint8_t *out, const struct evlog_process *process)
{
#define COUNT_MEMBER(member) count++;
#define PUT_TEXT(member) \
    out = put_bytes(put_word(out, #member), process->member, strnlen(process->member, MAX_STRING));
#define PUT_NUMBER(member) out = put_uint(put_word(out, #member), process->member);
    size_t count = 0;
    HEADER_PROCESS_TEXTS(COUNT_MEMBER)
    HEADER_PROCESS_NUMBERS(COUNT_MEMBER)
    out += cbor_encode_map_start(count, out, 9);
    HEADER_PROCESS_TEXTS(PUT_TEXT)
    HEADER_PROCESS_NUMBERS(PUT_NUMBER)
    return out;
}

static bool is_listed(const struct header *header, uint32_t kind)
{
    return schema_builtin[kind].name && (header->with_builtin_types || kind >= EVT_KIND_define_symbol);
}

static uint8_t *put_header(uint8_t *out, const struct header *header)
{
    out += cbor_encode_map_start(3, out, 9);
    out = put_bytes(put_word(out, "run"), header->run_id, FORMAT_RUN_ID_SIZE);
    out = put_array(put_word(out, "processes"), header->process_count);
    for (size_t i = 0; i < header->process_count; i++)
        out = put_process(out, &header->processes[i]);

    size_t listed = 0;
    for (uint32_t kind = 0; kind < EVT_KIND_LIMIT; kind++)
        listed += is_listed(header, kind);
    out = put_array(put_word(out, "events"), listed);
    for (uint32_t kind = 0; kind < EVT_KIND_LIMIT; kind++)
        if (is_listed(header, kind))
            out = put_type(out, kind, &schema_builtin[kind]);
    return out;
}

size_t header_pack_into(ZSTD_CCtx *zstd, const struct header *header, uint8_t *out)
{
    /* The CBOR lies in the room of the second copy until that is made. */
    uint8_t *part = out + FORMAT_PREAMBLE_SIZE;
    size_t bound = ZSTD_COMPRESSBOUND(HEADER_MAX_CBOR(header->process_count));
    uint8_t *cbor = part + FORMAT_FRAME_SIZE + bound;
    size_t cbor_size = (size_t)(put_header(cbor, header) - cbor);
    size_t body_size = ZSTD_compressCCtx(zstd, part + FORMAT_FRAME_SIZE, bound, cbor, cbor_size, 1);
    if (ZSTD_isError(body_size))
        return 0;
    part_put_preamble(out);
    size_t one = part_seal(part, PART_HEADER, 0, body_size);
    memcpy(part + one, part, one);
    return FORMAT_PREAMBLE_SIZE + 2 * one;
}

uint8_t *header_pack(const struct header *header, size_t *size)
{
    uint8_t *out = malloc(HEADER_ROOM(header->process_count));
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    *size = out && zstd ? header_pack_into(zstd, header, out) : 0;
    ZSTD_freeCCtx(zstd);
    if (*size > 0)
        return out;
    free(out);
    return NULL;
}
