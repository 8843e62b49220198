/* Symbols by id. Entries never move, so any thread may look up while one thread at a time defines. */
#ifndef SYMBOLS_H
#define SYMBOLS_H

#include "evlog.h"
#include "format.h"

enum {
    SYMBOLS_PAGE = 4096
};

/* Starts zeroed. */
struct symbols {
    struct symbol_entry *_Atomic *_Atomic pages[FORMAT_MAX_SYMBOLS / SYMBOLS_PAGE];
    struct symbol_entry *newest;
};

/* Copies `symbol`. A later definition replaces an earlier one. False past the limit or out of memory. */
bool symbols_define(struct symbols *symbols, uint64_t id, const struct evlog_symbol *symbol);
const struct evlog_symbol *symbols_find(const struct symbols *symbols, uint64_t id);
bool symbols_equal(const struct evlog_symbol *a, const struct evlog_symbol *b);
void symbols_release(struct symbols *symbols);

#endif
