/* Reads CBOR item by item, since libcbor's tree loader allocates whatever a hostile length asks for. */
#include "header.h"
#include "words.h"

#include <cbor.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum item_type {
    ITEM_OTHER,
    ITEM_UINT,
    ITEM_STRING,
    ITEM_ARRAY,
    ITEM_MAP
};

struct parser {
    const uint8_t *at;
    size_t left;
    bool failed;
    struct cbor_callbacks callbacks;
    enum item_type type; /* of the item just read */
    uint64_t value;      /* its number, size or count */
    const uint8_t *bytes;
};

#define CALLBACK(name, item_type, value_type) \
    static void on_##name(void *context, value_type value) \
    { \
        struct parser *parser = context; \
        parser->type = (item_type); \
        parser->value = value; \
    }
CALLBACK(uint8, ITEM_UINT, uint8_t)
CALLBACK(uint16, ITEM_UINT, uint16_t)
CALLBACK(uint32, ITEM_UINT, uint32_t)
CALLBACK(uint64, ITEM_UINT, uint64_t)
CALLBACK(array, ITEM_ARRAY, uint64_t)
CALLBACK(map, ITEM_MAP, uint64_t)

static void on_string(void *context, cbor_data bytes, uint64_t size)
{
    struct parser *parser = context;
    parser->type = ITEM_STRING;
    parser->value = size;
    parser->bytes = bytes;
}

static struct parser parser_over(const uint8_t *cbor, size_t size)
{
    struct parser parser = { .at = cbor, .left = size, .callbacks = cbor_empty_callbacks };
    parser.callbacks.uint8 = on_uint8;
    parser.callbacks.uint16 = on_uint16;
    parser.callbacks.uint32 = on_uint32;
    parser.callbacks.uint64 = on_uint64;
    parser.callbacks.array_start = on_array;
    parser.callbacks.map_start = on_map;
    parser.callbacks.string = on_string;
    parser.callbacks.byte_string = on_string;
    return parser;
}

static void next_item(struct parser *parser)
{
    parser->type = ITEM_OTHER;
    parser->value = 0;
    parser->failed |= parser->left == 0;
    if (parser->failed)
        return;
    struct cbor_decoder_result result =
        cbor_stream_decode(parser->at, parser->left, &parser->callbacks, parser);
    /* Every member takes a byte, so no honest size or count exceeds what is left. */
    parser->failed = result.status != CBOR_DECODER_FINISHED || result.read > parser->left ||
                     (parser->type > ITEM_UINT && parser->value > parser->left);
    if (!parser->failed) {
        parser->at += result.read;
        parser->left -= result.read;
    }
}

static uint64_t expect(struct parser *parser, enum item_type type)
{
    next_item(parser);
    parser->failed |= parser->type != type;
    return parser->failed ? 0 : parser->value;
}

static void skip_items(struct parser *parser, uint64_t count)
{
    for (; count > 0 && !parser->failed; count--) {
        next_item(parser);
        if (parser->type >= ITEM_ARRAY)
            count += parser->type == ITEM_MAP ? 2 * parser->value : parser->value;
    }
}

static char *expect_string(struct parser *parser, char *out, size_t room)
{
    size_t size = expect(parser, ITEM_STRING);
    parser->failed |= size >= room;
    out[0] = '\0';
    if (!parser->failed)
        *(char *)mempcpy(out, parser->bytes, size) = '\0';
    return out;
}

/* Opens an array of at least `known` members, and returns how many more a newer writer appended. */
static uint64_t expect_row(struct parser *parser, uint64_t known)
{
    uint64_t count = expect(parser, ITEM_ARRAY);
    parser->failed |= count < known;
    return parser->failed ? 0 : count - known;
}

static struct field_spec parse_field(struct parser *parser, char name[FORMAT_MAX_NAME])
{
    char word[FORMAT_MAX_NAME];
    uint64_t appended = expect_row(parser, 2);
    expect_string(parser, name, FORMAT_MAX_NAME);
    expect_string(parser, word, sizeof word);
    skip_items(parser, appended);
    int type = words_find(words_field_type, EVT_FIELD_LIMIT, word, strlen(word));
    /* A newer writer's field type is a number unless its name starts with "text". */
    if (type < 0 || type == EVT_FIELD_transient)
        type = strncmp(word, "text", 4) == 0 ? EVT_FIELD_text : EVT_FIELD_count;
    return (struct field_spec){ name, (enum evt_field_type)type };
}

static const char *parse_type(struct parser *parser, const struct header_visitor *visitor)
{
    char name[FORMAT_MAX_NAME];
    char class_word[FORMAT_MAX_NAME];
    char field_names[EVT_MAX_FIELDS][FORMAT_MAX_NAME];
    struct field_spec fields[EVT_MAX_FIELDS];

    uint64_t appended = expect_row(parser, 4);
    uint64_t tag = expect(parser, ITEM_UINT);
    expect_string(parser, name, sizeof name);
    expect_string(parser, class_word, sizeof class_word);
    uint64_t count = expect(parser, ITEM_ARRAY);
    if (tag >= FORMAT_MAX_TYPES || count > EVT_MAX_FIELDS)
        return "an event type is past the limit of 8192 types or 32 fields";
    for (uint64_t i = 0; i < count; i++)
        fields[i] = parse_field(parser, field_names[i]);
    skip_items(parser, appended);
    if (parser->failed)
        return "an event type is malformed";

    uint32_t class_bit = words_find_class(class_word, strlen(class_word));
    struct type_spec spec = { name, __builtin_popcount(class_bit) == 1 ? class_bit : EVT_CLASS_USER,
                              (uint32_t)count, fields, NULL };
    const char *fault = schema_spec_fault(&spec);
    if (!fault && !visitor->on_type(visitor->context, (uint32_t)tag, &spec))
        fault = "there are too many event types";
    return fault;
}

const char *header_unpack_type(const uint8_t *cbor, size_t size, const struct header_visitor *visitor)
{
    struct parser parser = parser_over(cbor, size);
    return parse_type(&parser, visitor);
}

static const char *parse_process(struct parser *parser, const struct header_visitor *visitor)
{
#define DECLARE_TEXT(member) \
    char member[256] = ""; \
    process.member = member;
#define MATCH_TEXT(member) \
    if (strcmp(key, #member) == 0) { \
        expect_string(parser, member, sizeof(member)); \
        continue; \
    }
#define MATCH_NUMBER(member) \
    if (strcmp(key, #member) == 0) { \
        process.member = expect(parser, ITEM_UINT); \
        continue; \
    }
    struct evlog_process process = { 0 };
    HEADER_PROCESS_TEXTS(DECLARE_TEXT)
    for (uint64_t left = expect(parser, ITEM_MAP); left > 0 && !parser->failed; left--) {
        char key[FORMAT_MAX_NAME];
        expect_string(parser, key, sizeof key);
        HEADER_PROCESS_TEXTS(MATCH_TEXT)
        HEADER_PROCESS_NUMBERS(MATCH_NUMBER)
        skip_items(parser, 1);
    }
    if (parser->failed || (process.start_ns | process.born_ns | process.wall_ns) > INT64_MAX)
        return "a process is malformed";
    return visitor->on_process(visitor->context, &process) ? NULL : "there are more than 4096 processes";
}

static const char *parse_header(struct parser *parser, const struct header_visitor *visitor, uint8_t *run_id)
{
    const char *fault = NULL;
    for (uint64_t left = expect(parser, ITEM_MAP); left > 0 && !parser->failed && !fault; left--) {
        char key[FORMAT_MAX_NAME];
        expect_string(parser, key, sizeof key);
        bool is_processes = strcmp(key, "processes") == 0;
        if (is_processes || strcmp(key, "events") == 0) {
            for (uint64_t count = expect(parser, ITEM_ARRAY); count > 0 && !fault; count--)
                fault = is_processes ? parse_process(parser, visitor) : parse_type(parser, visitor);
        } else if (strcmp(key, "run") != 0) {
            skip_items(parser, 1);
        } else if (expect(parser, ITEM_STRING) == FORMAT_RUN_ID_SIZE) {
            memcpy(run_id, parser->bytes, FORMAT_RUN_ID_SIZE);
        }
    }
    return fault || !parser->failed ? fault : "its CBOR is malformed";
}

const char *header_unpack(const uint8_t *body, size_t size, const struct header_visitor *visitor,
                          uint8_t run_id[FORMAT_RUN_ID_SIZE])
{
    unsigned long long cbor_size = ZSTD_getFrameContentSize(body, size);
    if (cbor_size > FORMAT_MAX_HEADER)
        return "it states no size, or one above the limit of 4 MiB";
    uint8_t *cbor = malloc(cbor_size + 1);
    if (!cbor)
        return "out of memory";
    struct parser parser = parser_over(cbor, cbor_size);
    const char *fault = ZSTD_decompress(cbor, cbor_size, body, size) == cbor_size
                            ? parse_header(&parser, visitor, run_id)
                            : "it does not decompress";
    free(cbor);
    return fault;
}
