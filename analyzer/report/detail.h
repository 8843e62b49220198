/* Every event of some windows, in the form that the page reads: see Detail in page/types.js. */
#ifndef REPORT_DETAIL_H
#define REPORT_DETAIL_H

#include "analyses/figures.h"

enum {
    DETAIL_NAME_WIDTH = 80 /* longer names are shortened */
};

/* A lane of the page: a capability, or with `thread` a thread. */
struct place {
    uint32_t process;
    uint16_t cap;
    uint64_t thread; /* without its process's number */
};

struct place place_of_lane(const struct lane *lane);
struct place place_of_thread(const struct model *model, uint64_t id);

/* What a stretch of a lane is filled with, from the bottom of the lane up. FILLS in page/track.js follows it.
 */
enum page_fill {
    FILL_RUNNING,
    FILL_GC,
    FILL_SYNC,
    FILL_RUNNABLE,
    FILL_FOREIGN,
    FILL_BLOCKED,
    FILL_UNKNOWN,
    FILL_OFF,
    FILL_NONE
};

enum page_fill fill_of_lane(enum lane_state state);
enum page_fill fill_of_activity(enum activity activity);

/* Each record begins with its time, or its end, less that of the record before. Places and texts are indexes.
 */
enum detail_list {
    DETAIL_SLICES,  /* length, place, fill; on a capability the thread's place, else a text; or -1 */
    DETAIL_SPANS,   /* length, place, depth, name */
    DETAIL_PAUSES,  /* length, time to stop, text */
    DETAIL_WAKEUPS, /* the waker's place, the woken thread's */
    DETAIL_MARKERS, /* text */
    DETAIL_EVENTS,  /* text */
    DETAIL_LISTS
};

struct named_place {
    struct place place;
    char *name; /* raw */
};

struct detail {
    uint64_t from_ns;
    uint64_t to_ns;              /* as wished, and afterwards as far as the budget went */
    bool is_done;                /* false when it was never reached, or did not fit and was not to be cut */
    GArray *lists[DETAIL_LISTS]; /* of int64_t */
    GArray *curves[TOTAL_LIMIT]; /* straight pieces of each running total: their length, and their rise */
    GPtrArray *texts;            /* printable */
    GArray *places;

    GHashTable *text_indexes;
    GHashTable *place_indexes;
    uint64_t latest_ns[DETAIL_LISTS];
    size_t bytes;
};

struct detail *detail_create(uint64_t from_ns, uint64_t to_ns);
void detail_destroy(struct detail *detail);

struct detail_options {
    struct detail *const *details; /* in order, and apart */
    size_t count;
    size_t budget; /* for each, in bytes of the page */
    bool may_cut;
};

/* Leaves out the program's arguments and environment. */
extern const struct analysis detail_analysis;

#endif
