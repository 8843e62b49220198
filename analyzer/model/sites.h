/* Methods, classes and source lines, by name: symbols that read the same are one site, whichever process or
 * log they come from. */
#ifndef MODEL_SITES_H
#define MODEL_SITES_H

#include "model/model.h"

/* What a symbol is taken to name. */
enum site_role {
    SITE_METHOD, /* "Integer#times"; also a class of objects or exceptions */
    SITE_BLOCK,  /* "block in Set#each" */
    SITE_CLASS,  /* the body of a class: "<class:Set>" */
    SITE_LINE    /* "set.rb:12" */
};

struct site {
    const struct name *name;  /* "init (a.c)" once a function of the same name is met in another file */
    const struct name *plain; /* without that file */
    const struct name *file;  /* from the first symbol that had one; or NULL */
    uint64_t line;
    uint32_t index; /* counts up from 0 */
};

enum {
    SITES_CACHE = 1 << 14
};

struct sites {
    const struct model *model;
    GPtrArray *all; /* by index */
    GHashTable *by_name;
    GHashTable *by_key;
    struct site_slot {
        uint64_t key;
        const struct site *site;
    } cache[SITES_CACHE];
};

struct sites *sites_create(const struct model *model);
void sites_destroy(struct sites *sites);

/* `file` may be empty. */
const struct site *sites_named(struct sites *sites, const struct name *name, evlog_text file, uint64_t line);
const struct site *sites_fetch(struct sites *sites, uint64_t symbol, enum site_role role);

static inline uint64_t sites_key(uint64_t symbol, enum site_role role)
{
    /* Symbols count up from 1, below a process's number, so these bits are free. */
    return symbol ^ (uint64_t)role << (EVLOG_PROCESS_SHIFT - 2);
}

static inline size_t sites_slot(uint64_t key)
{
    return (key + (key >> (EVLOG_PROCESS_SHIFT - 2)) * 2731) % SITES_CACHE;
}

/* Never NULL. */
static inline const struct site *sites_find(struct sites *sites, uint64_t symbol, enum site_role role)
{
    uint64_t key = sites_key(symbol, role);
    const struct site_slot *slot = &sites->cache[sites_slot(key)];
    return G_LIKELY(slot->key == key && slot->site) ? slot->site : sites_fetch(sites, symbol, role);
}

#endif
