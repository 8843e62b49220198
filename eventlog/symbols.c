#include "symbols.h"

#include <stdlib.h>
#include <string.h>

struct symbol_entry {
    struct evlog_symbol symbol;
    struct symbol_entry *older;
    char strings[];
};

const struct evlog_symbol *symbols_find(const struct symbols *symbols, uint64_t id)
{
    struct symbol_entry *_Atomic *page = id < FORMAT_MAX_SYMBOLS ? symbols->pages[id / SYMBOLS_PAGE] : NULL;
    const struct symbol_entry *entry = page ? page[id % SYMBOLS_PAGE] : NULL;
    return entry ? &entry->symbol : NULL;
}

static bool texts_equal(evlog_text a, evlog_text b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

bool symbols_equal(const struct evlog_symbol *a, const struct evlog_symbol *b)
{
    return a->line == b->line && texts_equal(a->name, b->name) && texts_equal(a->owner, b->owner) &&
           texts_equal(a->file, b->file);
}

static char *keep_text(char *out, evlog_text *text)
{
    if (text->size)
        memcpy(out, text->data, text->size);
    text->data = out;
    out[text->size] = '\0';
    return out + text->size + 1;
}

bool symbols_define(struct symbols *symbols, uint64_t id, const struct evlog_symbol *symbol)
{
    if (id == 0 || id >= FORMAT_MAX_SYMBOLS)
        return false;
    const struct evlog_symbol *known = symbols_find(symbols, id);
    if (known && symbols_equal(known, symbol))
        return true;
    if (!symbols->pages[id / SYMBOLS_PAGE])
        symbols->pages[id / SYMBOLS_PAGE] = calloc(SYMBOLS_PAGE, sizeof(struct symbol_entry *));
    struct symbol_entry *_Atomic *page = symbols->pages[id / SYMBOLS_PAGE];
    struct symbol_entry *entry =
        page ? malloc(sizeof *entry + symbol->name.size + symbol->owner.size + symbol->file.size + 3) : NULL;
    if (!entry)
        return false;
    entry->symbol = *symbol;
    keep_text(keep_text(keep_text(entry->strings, &entry->symbol.name), &entry->symbol.owner),
              &entry->symbol.file);
    entry->older = symbols->newest;
    symbols->newest = entry;
    page[id % SYMBOLS_PAGE] = entry;
    return true;
}

void symbols_release(struct symbols *symbols)
{
    for (size_t i = 0; i < COUNT_OF(symbols->pages); i++)
        free((void *)symbols->pages[i]);
    while (symbols->newest) {
        struct symbol_entry *entry = symbols->newest;
        symbols->newest = entry->older;
        free(entry);
    }
}
