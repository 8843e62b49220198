#include "text.h"

#include "escape.h"
#include "words.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PUT(out, literal) ((char *)mempcpy(out, literal, sizeof(literal) - 1))

static char *put_string(char *out, const char *text, size_t size, bool json)
{
    if (json)
        return escape_json(out, text, size);
    return PUT(escape_terminal(PUT(out, "\""), text, size, true), "\"");
}

static char *put_strings(char *out, evlog_text text, bool json)
{
    *out++ = '[';
    for (size_t at = 0; at < text.size;) {
        size_t size = strnlen(text.data + at, text.size - at);
        out = put_string(at ? PUT(out, ",") : out, text.data + at, size, json);
        at += size + 1;
    }
    return PUT(out, "]");
}

static char *put_list(char *out, evlog_text text)
{
    *out++ = '[';
    for (size_t at = 0; at + 4 <= text.size; at += 4) {
        uint32_t number = 0;
        memcpy(&number, text.data + at, 4);
        out = escape_decimal(at ? PUT(out, ",") : out, number);
    }
    return PUT(out, "]");
}

static char *put_float(char *out, uint64_t bits, bool json)
{
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    const char *quote = json && !isfinite(value) ? "\"" : "";
    int size = snprintf(out, 40, "%s%.15g%s", quote, value, quote);
    if (isfinite(value) && strtod(out, NULL) != value)
        size = snprintf(out, 40, "%.17g", value);
    /* A traced program may have chosen a locale with a decimal comma. */
    char *comma = memchr(out, ',', (size_t)size);
    if (comma)
        *comma = '.';
    return out + size;
}

static char *put_word(char *out, const char *word, uint64_t value, bool json)
{
    if (!word)
        return escape_decimal(out, value);
    return json ? PUT(stpcpy(PUT(out, "\""), word), "\"") : stpcpy(out, word);
}

static char *put_symbol(char *out, const struct evlog_symbol *symbol, uint64_t id, bool json)
{
    if (!symbol && json)
        return escape_decimal(out, id);
    if (!symbol)
        return id ? escape_decimal(PUT(out, "#"), id) : PUT(out, "?");
    size_t size = MIN_OF(symbol->name.size, TEXT_MAX_SYMBOL);
    return json ? escape_json(out, symbol->name.data, size)
                : escape_terminal(out, symbol->name.data, size, false);
}

static uint64_t local_id(const struct text_context *context, uint64_t id)
{
    return context->many_processes ? id & ((UINT64_C(1) << EVLOG_PROCESS_SHIFT) - 1) : id;
}

char *text_value(char *out, const struct text_context *context, enum evt_field_type type,
                 const evlog_event *event, uint64_t value, bool json)
{
    switch (type) {
    case EVT_FIELD_thread:
        return escape_decimal(out, local_id(context, value));
    case EVT_FIELD_object:
        value = local_id(context, value);
        /* Ids beyond 32 bits are addresses. */
        if (value >> 32 == 0)
            return escape_decimal(out, value);
        __attribute__((fallthrough));
    case EVT_FIELD_address:
        return json ? PUT(escape_hex(PUT(out, "\""), value), "\"") : escape_hex(out, value);
    case EVT_FIELD_int:
        return value >> 63 ? escape_decimal(PUT(out, "-"), 0 - value) : escape_decimal(out, value);
    case EVT_FIELD_float:
        return put_float(out, value, json);
    case EVT_FIELD_symbol:
        return put_symbol(out, context->symbol(context->owner, value), local_id(context, value), json);
    case EVT_FIELD_reason:
        return put_word(out, json ? words_reason(value) : words_reason_phrase(value), value, json);
    case EVT_FIELD_state:
        return put_word(out, words_state(value), value, json);
    case EVT_FIELD_text:
        return put_string(out, evlog_text_of(event, value).data, evlog_text_of(event, value).size, json);
    case EVT_FIELD_texts:
        return put_strings(out, evlog_text_of(event, value), json);
    case EVT_FIELD_list:
        return put_list(out, evlog_text_of(event, value));
    default:
        return escape_decimal(out, value);
    }
}

static bool is_cut(const struct type *type, const evlog_event *event)
{
    bool cut = false;
    for (uint32_t i = 0; i < type->info.field_count; i++)
        cut |= EVT_FIELD_IS_TEXT(type->info.fields[i].type) && evlog_text_of(event, event->field[i]).cut;
    return cut;
}

char *text_line(char *out, const struct text_context *context, const struct type *type,
                struct evlog_lane lane, const evlog_event *event)
{
    if (context->many_processes)
        out = PUT(escape_decimal(PUT(out, "process "), lane.process), " ");
    out =
        lane.cap == EVT_NO_CAP ? PUT(out, "global: ") : PUT(escape_decimal(PUT(out, "cap "), lane.cap), ": ");

    const struct evlog_field *fields = type->info.fields;
    for (const struct phrase *phrase = type->phrases; phrase < type->phrases + type->phrase_count; phrase++) {
        out = mempcpy(out, phrase->text, phrase->size);
        if (phrase->slot < EVT_MAX_FIELDS)
            out =
                text_value(out, context, fields[phrase->slot].type, event, event->field[phrase->slot], false);
    }
    for (uint32_t left = type->unmentioned; left; left &= left - 1) {
        int slot = __builtin_ctz(left);
        if (event->field[slot] == 0 && type->info.kind != EVT_KIND_other)
            continue;
        out = PUT(stpcpy(PUT(out, " "), fields[slot].name), "=");
        out = text_value(out, context, fields[slot].type, event, event->field[slot], false);
    }
    return is_cut(type, event) ? PUT(out, " (cut)\n") : PUT(out, "\n");
}

char *text_json(char *out, const struct text_context *context, const struct type *type,
                struct evlog_lane lane, const evlog_event *event)
{
    out = escape_decimal(PUT(out, "{\"time_ns\":"), event->time_ns);
    if (context->many_processes)
        out = escape_decimal(PUT(out, ",\"process\":"), lane.process);
    out = PUT(out, ",\"cap\":");
    out = lane.cap == EVT_NO_CAP ? PUT(out, "null") : escape_decimal(out, lane.cap);
    out = PUT(stpcpy(PUT(out, ",\"event\":\""), type->info.name), "\"");
    for (uint32_t slot = 0; slot < type->info.field_count; slot++) {
        const struct evlog_field *field = &type->info.fields[slot];
        if (!field->present)
            continue;
        out = PUT(stpcpy(PUT(out, ",\""), field->name), "\":");
        out = text_value(out, context, field->type, event, event->field[slot], true);
    }
    /* No field's name holds a dot, so this key cannot collide. */
    return is_cut(type, event) ? PUT(out, ",\"text.cut\":true}\n") : PUT(out, "}\n");
}
