/* One line of the text form as an event: the inverse of text_json(). */
#include "lines.h"

#include "ghc_table.h"
#include "record.h"
#include "words.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"

enum {
    MAX_KNOWN = 2 * EVT_MAX_FIELDS
};

/* What the tables say of an event's name. */
struct known {
    uint32_t class_bit; /* 0 for a name that they lack */
    size_t builtin_count;
    size_t count; /* with those that only GHC writes */
    struct field_spec fields[MAX_KNOWN];
};

/* Text on its way into an event. */
struct bytes {
    size_t size;
    char data[EVT_MAX_TEXT];
};

static bool parse_unsigned(const char *text, uint64_t *value)
{
    bool is_hex = text && text[0] == '0' && (text[1] | 0x20) == 'x';
    const char *digits = is_hex ? text + 2 : text;
    if (!digits || !*digits || digits[strspn(digits, is_hex ? HEX_DIGITS : "0123456789")])
        return false;
    errno = 0;
    *value = strtoull(digits, NULL, is_hex ? 16 : 10);
    return errno == 0;
}

static bool parse_word(struct lines *source, const char *key, const char *(*word_of)(uint64_t), int limit,
                       const char *word, uint64_t *value)
{
    int found = words_find(word_of, limit, word, strlen(word));
    *value = (uint64_t)found;
    if (found >= 0)
        return true;
    char valid[EVLOG_ERROR_SIZE];
    char *end = valid;
    for (int i = 0; i < limit; i++)
        end = stpcpy(stpcpy(end, i ? " " : ""), word_of((uint64_t)i));
    return lines_refuse(source, "there is no %s '%.30s'; choose from: %s", key, word, valid);
}

static bool parse_float(const json_t *json, uint64_t *bits)
{
    const char *text = json_string_value(json);
    char *end = NULL;
    double value = text ? strtod(text, &end) : json_number_value(json);
    memcpy(bits, &value, sizeof value);
    return text ? end > text && !*end : json_is_number(json);
}

bool lines_number(struct lines *source, const char *key, enum evt_field_type type, const json_t *json,
                  uint64_t *value)
{
    const char *text = json_string_value(json);
    if (type == EVT_FIELD_float)
        return parse_float(json, value) || lines_refuse(source, "%s must be a number", key);
    if (text && type == EVT_FIELD_reason)
        return parse_word(source, key, words_reason, EVT_STOP_LIMIT, text, value);
    if (text && type == EVT_FIELD_state)
        return parse_word(source, key, words_state, EVT_THREAD_LIMIT, text, value);
    if (json_is_null(json) && type == EVT_FIELD_cap) {
        *value = EVT_NO_CAP;
        return true;
    }
    *value = json_is_boolean(json) ? json_is_true(json) : (uint64_t)json_integer_value(json);
    if (json_is_boolean(json) || (json_is_integer(json) && (*value <= INT64_MAX || type == EVT_FIELD_int)))
        return true;
    if (type == EVT_FIELD_int)
        return lines_refuse(source, "%s must be a whole number of 64 bits", key);
    /* Programs that compute times tend to write 1e6 or 2500.0. */
    double real = json_is_real(json) ? json_real_value(json) : -1;
    if (real >= 0 && real <= 0x1p53 && (double)(*value = (uint64_t)real) == real)
        return true;
    return parse_unsigned(text ? text : json_string_value(json_object_get(json, LINES_BIG_KEY)), value) ||
           (text && type == EVT_FIELD_ns && words_parse_duration(text, value)) ||
           (text && type == EVT_FIELD_bytes && words_parse_size(text, value)) ||
           lines_refuse(source, "%s must be a whole number from 0 to 2^64 - 1", key);
}

static bool append(struct lines *source, struct bytes *out, const void *data, size_t size)
{
    if (size > sizeof out->data - out->size)
        return lines_refuse(source, "an event holds at most %d bytes of text", EVT_MAX_TEXT);
    memcpy(out->data + out->size, data, size);
    out->size += size;
    return true;
}

static bool append_string(struct lines *source, const char *key, const json_t *json, struct bytes *out)
{
    if (json_is_string(json))
        return append(source, out, json_string_value(json), json_string_length(json));
    const char *hex = json_string_value(json_object_get(json, "hex"));
    if (!hex || strlen(hex) % 2 != 0 || hex[strspn(hex, HEX_DIGITS)])
        return lines_refuse(source, "%s takes a string, or {\"hex\":\"...\"} with two digits a byte", key);
    for (; *hex; hex += 2)
        if (!append(source, out, &(uint8_t){ (uint8_t)strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16) }, 1))
            return false;
    return true;
}

static bool append_text(struct lines *source, const struct evlog_field *field, const json_t *json,
                        struct bytes *out)
{
    if (field->type == EVT_FIELD_text)
        return append_string(source, field->name, json, out);
    if (!json_is_array(json))
        return lines_refuse(source, "%s must be an array", field->name);
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *item = json_array_get(json, i);
        uint32_t number = (uint32_t)json_integer_value(item);
        if (field->type == EVT_FIELD_list && (!json_is_integer(item) || number != json_integer_value(item)))
            return lines_refuse(source, "%s takes whole numbers from 0 to 2^32 - 1", field->name);
        if (field->type == EVT_FIELD_list
                ? !append(source, out, &number, sizeof number)
                : !append_string(source, field->name, item, out) || !append(source, out, "", 1))
            return false;
    }
    return true;
}

/* A name, {"name", "owner", "file", "line"}, or the number of a symbol whose definition was lost. */
static bool define_symbol(struct lines_stream *stream, const char *key, const json_t *json, uint64_t id)
{
    static const char *const keys[] = { "name", "owner", "file" };
    struct lines *source = stream->source;
    struct evlog_symbol symbol = { 0 };
    evlog_text *texts[] = { &symbol.name, &symbol.owner, &symbol.file };
    struct bytes bytes;
    bytes.size = 0;
    if (json_is_integer(json))
        bytes.size = (size_t)sprintf(bytes.data, "#%" JSON_INTEGER_FORMAT, json_integer_value(json));
    else if (!json_object_get(json, "name") && !append_string(source, key, json, &bytes))
        return false;
    symbol.name = (evlog_text){ bytes.data, bytes.size, false };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *part = json_object_get(json, keys[i]);
        size_t start = bytes.size;
        if (part && !append_string(source, keys[i], part, &bytes))
            return false;
        if (part)
            *texts[i] = (evlog_text){ bytes.data + start, bytes.size - start, false };
    }
    const json_t *line = json_object_get(json, "line");
    if (line && !lines_number(source, "line", EVT_FIELD_count, line, &symbol.line))
        return false;
    return symbols_define(&source->base.reader->processes[stream->base.process]->symbols, id, &symbol) ||
           lines_refuse(source, "there are too many symbols");
}

static bool intern(struct lines_stream *stream, const char *key, const json_t *json, uint64_t *id)
{
    if (json_is_integer(json) && json_integer_value(json) == 0)
        return true;
    char *spelling = json_dumps(json, JSON_ENCODE_ANY | JSON_SORT_KEYS);
    *id = (uint64_t)json_integer_value(json_object_get(stream->symbols, spelling));
    bool known = *id != 0;
    if (!known) {
        *id = json_object_size(stream->symbols) + 1;
        json_object_set_new(stream->symbols, spelling, json_integer((json_int_t)*id));
    }
    free(spelling);
    return known || define_symbol(stream, key, json, *id);
}

static const struct field_spec *known_field(const struct known *known, const char *name)
{
    for (size_t i = 0; i < known->count; i++)
        if (strcmp(known->fields[i].name, name) == 0)
            return &known->fields[i];
    return NULL;
}

static void add_known(struct known *known, struct field_spec field)
{
    if (field.type != EVT_FIELD_transient && !known_field(known, field.name))
        known->fields[known->count++] = field;
}

static void look_up(const char *name, struct known *known)
{
    const struct type_spec *builtin = &schema_builtin[schema_kind_named(name)];
    *known = (struct known){ .class_bit = builtin->class_bit };
    for (uint32_t i = 0; i < builtin->field_count; i++)
        add_known(known, builtin->fields[i]);
    known->builtin_count = known->count;
    for (const struct ghc_layout *layout = ghc_layouts; layout < ghc_layouts + ghc_layout_count; layout++) {
        if (strcmp(layout->name, name) != 0)
            continue;
        known->class_bit = layout->class_bit;
        for (const struct ghc_field *field = layout->fields; field->wire != WIRE_END; field++)
            add_known(known, field->spec);
        add_known(known, (struct field_spec){ "extra", EVT_FIELD_text });
    }
    if (builtin == &schema_builtin[EVT_KIND_thread_stop])
        add_known(known, (struct field_spec){ "info", EVT_FIELD_count });
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static enum evt_field_type infer(const char *key, const json_t *json)
{
    if (json_is_array(json))
        return json_is_integer(json_array_get(json, 0)) ? EVT_FIELD_list : EVT_FIELD_texts;
    if (json_is_real(json))
        return EVT_FIELD_float;
    if (json_is_string(json) || json_object_get(json, "hex"))
        return EVT_FIELD_text;
    return json_integer_value(json) < 0 ? EVT_FIELD_int
           : strcmp(key, "thread") == 0 ? EVT_FIELD_thread
           : ends_with(key, "_ns")      ? EVT_FIELD_ns
           : ends_with(key, "bytes")    ? EVT_FIELD_bytes
                                        : EVT_FIELD_count;
}

static bool refuse_field(struct lines *source, const char *name, const char *key, const struct known *known)
{
    char valid[MAX_KNOWN * FORMAT_MAX_NAME] = " none";
    char *end = valid;
    for (size_t i = 0; i < known->count; i++)
        if (i < known->builtin_count ||
            (!known->builtin_count && strcmp(known->fields[i].name, "extra") != 0))
            end = stpcpy(stpcpy(end, " "), known->fields[i].name);
    return lines_refuse(source, "%s has no field '%.64s'; its fields are:%s", name, key, valid);
}

/* A line's type has the fields that the line has. A name that only GHC's table knows is GHC's event when all
 * its fields fit, and else the program's own. */
static bool describe(struct lines_stream *stream, json_t *line, struct type_spec *spec,
                     struct field_spec fields[EVT_MAX_FIELDS])
{
    struct known known;
    look_up(spec->name, &known);
    bool is_builtin = schema_kind_named(spec->name) != EVT_KIND_other;
    const char *key = NULL;
    const json_t *json = NULL;
    json_object_foreach(line, key, json)
    {
        const struct field_spec *field = known_field(&known, key);
        if (!field && is_builtin)
            return refuse_field(stream->source, spec->name, key, &known);
        if (!field)
            known.count = known.class_bit = 0;
    }
    spec->class_bit = known.class_bit                              ? known.class_bit
                      : strncmp(spec->name, "ghc_event_", 10) == 0 ? EVT_CLASS_META
                                                                   : EVT_CLASS_USER;
    json_object_foreach(line, key, json)
    {
        const struct field_spec *field = known_field(&known, key);
        fields[spec->field_count++] = (struct field_spec){ key, field ? field->type : infer(key, json) };
    }
    stream->looks_like_ghc |=
        known.class_bit && (json_object_get(line, "capset") || strcmp(spec->name, "runtime_startup") == 0);
    const char *fault = schema_spec_fault(spec);
    return !fault || lines_refuse(stream->source, "%s", fault);
}

/* -1 after a refusal. */
static int type_of(struct lines_stream *stream, const char *name, json_t *line)
{
    struct lines *source = stream->source;
    if (!schema_name_is_valid(name) || json_object_size(line) > EVT_MAX_FIELDS) {
        lines_refuse(source, "%s",
                     schema_spec_fault(&(struct type_spec){ name, 0, EVT_MAX_FIELDS + 1, NULL, NULL }));
        return -1;
    }
    char signature[(EVT_MAX_FIELDS + 2) * (FORMAT_MAX_NAME + 2)];
    char *end = signature + sprintf(signature, "%u %s", stream->base.process, name);
    const char *key = NULL;
    const json_t *json = NULL;
    json_object_foreach(line, key, json)
    {
        end = mempcpy(stpcpy(end, " "), key, strnlen(key, FORMAT_MAX_NAME));
        *end++ = (char)('A' + infer(key, json));
        *end = '\0';
    }
    const json_t *cached = json_object_get(source->types, signature);
    if (cached)
        return (int)json_integer_value(cached);

    struct field_spec fields[EVT_MAX_FIELDS];
    struct type_spec spec = { .name = name, .fields = fields };
    if (!describe(stream, line, &spec, fields))
        return -1;
    evlog_reader *reader = source->base.reader;
    int type = reader->type_count < FORMAT_MAX_TYPES ? reader_add_type(reader, &spec) : -1;
    if (type < 0)
        lines_refuse(source, "there are more than %d event types", FORMAT_MAX_TYPES);
    else
        json_object_set_new(source->types, signature, json_integer(type));
    return type;
}

static bool take_flag(json_t *line, const char *key)
{
    bool is_set = json_is_true(json_object_get(line, key));
    if (json_is_boolean(json_object_get(line, key)))
        json_object_del(line, key);
    return is_set;
}

static bool fill(struct lines_stream *stream, const json_t *line, const struct type *type, bool cut,
                 evlog_event *event)
{
    struct lines *source = stream->source;
    struct bytes bytes;
    bytes.size = 0;
    for (uint32_t i = 0; i < type->stored_count; i++) {
        const struct evlog_field *field = &type->info.fields[type->stored_slot[i]];
        const json_t *json = json_object_get(line, field->name);
        uint64_t *value = &event->field[type->stored_slot[i]];
        size_t start = bytes.size;
        if (!(EVT_FIELD_IS_TEXT(field->type) ? append_text(source, field, json, &bytes)
              : field->type == EVT_FIELD_symbol
                  ? intern(stream, field->name, json, value)
                  : lines_number(source, field->name, field->type, json, value)))
            return false;
        if (EVT_FIELD_IS_TEXT(field->type))
            *value = record_add_text(event, bytes.data + start, bytes.size - start, cut);
    }
    return true;
}

bool lines_event(struct lines_stream *stream, const char *name, json_t *line, evlog_event *event)
{
    bool cut = take_flag(line, "text.cut");
    bool restated = take_flag(line, "restated");
    int index = type_of(stream, name, line);
    if (index < 0)
        return false;
    const struct type *type = stream->source->base.reader->types[index];
    if (type->info.kind == EVT_KIND_define_symbol || type->info.kind == EVT_KIND_define_type)
        return lines_refuse(stream->source, "%s is no event: names and types need no definition here", name);
    record_begin(event, type);
    event->type = (uint16_t)index;
    event->flags = restated || event->kind == EVT_KIND_gap ? EVLOG_NOT_EVENT : 0;
    if (!fill(stream, line, type, cut, event))
        return false;
    if (event->kind == EVT_KIND_runtime_version) {
        evlog_text version = evlog_text_of(event, EVLOG_FIELDS(event, runtime_version)->version);
        stream->looks_like_ghc |= version.size >= 4 && memcmp(version.data, "GHC-", 4) == 0;
    }
    return true;
}
