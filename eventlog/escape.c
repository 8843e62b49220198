#include "escape.h"

#include <string.h>

static const char hex_digits[] = "0123456789abcdef";

/* The eight decimal digits of a value below 10^8, one a byte, the first in the lowest. */
static inline uint64_t spread_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007F0000007F;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000F000F000F000F;
    return tens | (twos - tens * 10) << 8;
}

static inline char *put_digits(char *out, uint64_t digits, unsigned skipped)
{
    digits = (digits | 0x3030303030303030) >> (8 * skipped);
    memcpy(out, &digits, 8);
    return out + 8 - skipped;
}

static inline char *put_short(char *out, uint32_t value)
{
    uint64_t digits = spread_digits(value);
    return put_digits(out, digits, (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8);
}

char *escape_decimal(char *out, uint64_t value)
{
    const uint64_t eight = 100000000;
    if (value < 10) {
        *out = (char)('0' + value);
        return out + 1;
    }
    if (value < eight)
        return put_short(out, (uint32_t)value);
    uint64_t high = value / eight;
    if (high < eight)
        out = put_short(out, (uint32_t)high);
    else
        out =
            put_digits(put_short(out, (uint32_t)(high / eight)), spread_digits((uint32_t)(high % eight)), 0);
    return put_digits(out, spread_digits((uint32_t)(value % eight)), 0);
}

char *escape_hex(char *out, uint64_t value)
{
    *out++ = '0';
    *out++ = 'x';
    for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
        *out++ = hex_digits[value >> shift & 15];
    return out;
}

char *escape_seconds(char *out, uint64_t ns)
{
    uint64_t seconds = ns / 1000000000;
    uint32_t fraction = (uint32_t)(ns % 1000000000);
    memset(out, ' ', 4);
    out = escape_decimal(out + (seconds < 10) + (seconds < 100) + (seconds < 1000), seconds);
    *out++ = '.';
    *out++ = (char)('0' + fraction / 100000000);
    return put_digits(out, spread_digits(fraction % 100000000), 0);
}

/* The length of the well-formed UTF-8 sequence of two or more bytes at `text`, or 0. */
static size_t decode_utf8(const uint8_t *text, size_t size, uint32_t *code)
{
    static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
    size_t length = (size_t)__builtin_clz(~((uint32_t)text[0] << 24));
    if (length < 2 || length > 4 || length > size)
        return 0;
    *code = text[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3F);
    }
    return *code >= least[length] && *code <= 0x10FFFF && (*code < 0xD800 || *code > 0xDFFF) ? length : 0;
}

/* C1 controls, line separators and direction overrides: valid, but they act rather than print. */
static bool is_active(uint32_t code)
{
    return code < 0xA0 || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

static char *put_hex_byte(char *out, uint8_t byte)
{
    *out++ = hex_digits[byte >> 4];
    *out++ = hex_digits[byte & 15];
    return out;
}

static inline bool is_plain(uint8_t byte)
{
    return byte >= ' ' && byte < 0x7F && byte != '\\' && byte != '"';
}

static char short_escape(uint8_t byte)
{
    switch (byte) {
    case '\n':
        return 'n';
    case '\r':
        return 'r';
    case '\t':
        return 't';
    case '\\':
    case '"':
        return (char)byte;
    default:
        return 0;
    }
}

char *escape_terminal(char *out, const char *text, size_t size, bool quoted)
{
    const uint8_t *bytes = (const uint8_t *)text;
    for (size_t i = 0; i < size;) {
        uint32_t code = 0;
        size_t length = 0;
        if (is_plain(bytes[i]) || (bytes[i] == '"' && !quoted)) {
            *out++ = text[i++];
        } else if (short_escape(bytes[i])) {
            *out++ = '\\';
            *out++ = short_escape(bytes[i++]);
        } else if ((length = decode_utf8(bytes + i, size - i, &code)) && !is_active(code)) {
            out = mempcpy(out, text + i, length);
            i += length;
        } else {
            out = put_hex_byte(mempcpy(out, "\\x", 2), bytes[i++]);
        }
    }
    return out;
}

static char *json_hex(char *out, const uint8_t *bytes, size_t size)
{
    out = stpcpy(out, "{\"hex\":\"");
    for (size_t i = 0; i < size; i++)
        out = put_hex_byte(out, bytes[i]);
    return stpcpy(out, "\"}");
}

char *escape_json(char *out, const char *text, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)text;
    char *start = out;
    *out++ = '"';
    for (size_t i = 0; i < size;) {
        uint32_t code = bytes[i];
        if (is_plain(bytes[i]) && code != '<') {
            *out++ = text[i++];
            continue;
        }
        size_t length = code < 0x80 ? 1 : decode_utf8(bytes + i, size - i, &code);
        if (length == 0)
            return json_hex(start, bytes, size);
        if (short_escape(bytes[i])) {
            *out++ = '\\';
            *out++ = short_escape(bytes[i]);
        } else if (is_active(code)) {
            out = put_hex_byte(put_hex_byte(mempcpy(out, "\\u", 2), (uint8_t)(code >> 8)), (uint8_t)code);
        } else {
            out = mempcpy(out, text + i, length);
        }
        i += length;
    }
    *out++ = '"';
    return out;
}
