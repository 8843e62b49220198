/* What the loaded files say about an address. Only the thread of places.c calls these. */
#ifndef LOOKUP_H
#define LOOKUP_H

#include "places.h"

struct lookup {
    char name[1024]; /* "file+0x1a2b" when no symbol covers the address */
    bool is_named;
    bool is_wrapper;
    const char *file; /* or NULL; valid until the next lookup */
    uint32_t line;
};

void lookup_address(uintptr_t address, enum place_kind kind, struct lookup *found);
/* After a library was unloaded. */
void lookup_forget(void);
/* In a forked child, where a lookup may have been under way. */
void lookup_abandon(void);

#endif
