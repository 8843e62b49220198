/* Arrays that grow. */
#ifndef GROW_H
#define GROW_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Makes room for `count` items at `*array`, which is any pointer. New items are not cleared. */
static inline bool grow_array(void *array, size_t *room, size_t count, size_t item_size)
{
    if (count <= *room)
        return true;
    void *items = NULL;
    memcpy(&items, array, sizeof items);
    size_t new_room = count + count / 2;
    if (!(items = reallocarray(items, new_room, item_size)))
        return false;
    memcpy(array, &items, sizeof items);
    *room = new_room;
    return true;
}

#endif
