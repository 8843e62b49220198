#include "words.h"

#include "format.h"

#include <string.h>
#include <strings.h>

const char *words_class(uint32_t class_bit)
{
#define CLASS_WORD(NAME, word, bit, description) [bit] = #word,
    static const char *const words[32] = { EVT_CLASSES(CLASS_WORD) };
    return class_bit ? words[__builtin_ctz(class_bit)] : NULL;
}

const char *words_field_type(uint64_t type)
{
#define TYPE_WORD(word) #word,
    static const char *const words[] = { EVT_FIELD_TYPES(TYPE_WORD) };
    return type < COUNT_OF(words) ? words[type] : NULL;
}

const char *words_reason(uint64_t reason)
{
#define REASON_WORD(NAME, word, number, phrase) [number] = #word,
    static const char *const words[] = { EVT_STOP_REASONS(REASON_WORD) };
    return reason < COUNT_OF(words) ? words[reason] : NULL;
}

const char *words_reason_phrase(uint64_t reason)
{
#define REASON_PHRASE(NAME, word, number, phrase) [number] = (phrase),
    static const char *const phrases[] = { EVT_STOP_REASONS(REASON_PHRASE) };
    return reason < COUNT_OF(phrases) ? phrases[reason] : NULL;
}

const char *words_state(uint64_t state)
{
    static const char *const words[] = { "unknown", "runnable", "running", "blocked", "finished" };
    return state < COUNT_OF(words) ? words[state] : NULL;
}

static bool is_word(const char *known, const char *word, size_t size)
{
    return known && strlen(known) == size && strncasecmp(known, word, size) == 0;
}

uint32_t words_find_class(const char *word, size_t size)
{
    if (is_word("default", word, size))
        return EVT_CLASS_DEFAULT;
    if (is_word("all", word, size))
        return EVT_CLASS_ALL;
    for (uint32_t bit = 1; bit <= EVT_CLASS_META; bit <<= 1)
        if (is_word(words_class(bit), word, size))
            return bit;
    return 0;
}

int words_find(const char *(*word_of)(uint64_t), int limit, const char *word, size_t size)
{
    for (int value = 0; value < limit; value++)
        if (is_word(word_of((uint64_t)value), word, size))
            return value;
    return -1;
}

struct words_item words_first_item(const char *list, size_t size)
{
    const char *comma = memchr(list, ',', size);
    return (struct words_item){ list, comma ? (size_t)(comma - list) : size, list + size };
}

struct words_item words_next_item(struct words_item item)
{
    const char *end = item.word + item.size;
    return end < item.list_end ? words_first_item(end + 1, (size_t)(item.list_end - end) - 1)
                               : (struct words_item){ 0 };
}

char *words_list_classes(uint32_t classes, char out[WORDS_CLASSES_SIZE])
{
    char *end = out;
    *end = '\0';
    for (uint32_t bit = 1; bit < EVT_CLASS_META; bit <<= 1)
        if (classes & bit)
            end = stpcpy(stpcpy(end, end == out ? "" : ","), words_class(bit));
    return out;
}

uint32_t words_parse_classes(const char *list, size_t size)
{
    uint32_t classes = 0;
    for (struct words_item item = words_first_item(list, size); item.word; item = words_next_item(item))
        classes |= words_find_class(item.word, item.size);
    return classes;
}

struct suffix {
    const char *word;
    uint64_t scale;
};

/* Exact, and free of the locale's decimal point, which strtod() is not. */
static bool parse_quantity(const char *text, const struct suffix *suffixes, size_t count, uint64_t *value)
{
    unsigned __int128 digits = 0;
    uint64_t divisor = 0;
    int seen = 0;
    for (; (*text >= '0' && *text <= '9') || (*text == '.' && !divisor); text++) {
        if (*text == '.') {
            divisor = 1;
            continue;
        }
        if (++seen > 19)
            return false;
        digits = digits * 10 + (unsigned)(*text - '0');
        divisor *= 10;
    }
    text += strspn(text, " \t");
    for (size_t i = 0; seen && i < count; i++) {
        if (strcasecmp(text, suffixes[i].word) != 0)
            continue;
        unsigned __int128 scaled = digits * suffixes[i].scale / MAX_OF(divisor, 1);
        *value = (uint64_t)scaled;
        return scaled <= INT64_MAX;
    }
    return false;
}

bool words_parse_duration(const char *text, uint64_t *ns)
{
    static const struct suffix suffixes[] = {
        { "", 1 },         { "ns", 1 },         { "us", 1000 },         { "µs", 1000 },
        { "ms", 1000000 }, { "s", 1000000000 }, { "min", 60000000000 }, { "h", 3600000000000 },
    };
    return parse_quantity(text, suffixes, COUNT_OF(suffixes), ns);
}

bool words_parse_size(const char *text, uint64_t *bytes)
{
    static const struct suffix suffixes[] = {
        { "", 1 },          { "b", 1 },         { "k", 1 << 10 },    { "kb", 1 << 10 },    { "kib", 1 << 10 },
        { "m", 1 << 20 },   { "mb", 1 << 20 },  { "mib", 1 << 20 },  { "g", 1 << 30 },     { "gb", 1 << 30 },
        { "gib", 1 << 30 }, { "t", 1UL << 40 }, { "tb", 1UL << 40 }, { "tib", 1UL << 40 },
    };
    return parse_quantity(text, suffixes, COUNT_OF(suffixes), bytes);
}
