/* The source for GHC, Eden and Mercury eventlogs.
 *
 * Their blocks come in no useful order, so ghc.c first lists each capability's extents by hopping over block
 * markers. ghc_header.c turns a header into decoding plans, and ghc_stream.c follows them.
 */
#ifndef GHC_H
#define GHC_H

#include "ghc_table.h"
#include "reader.h"

#include <string.h>

enum {
    GHC_PLAIN_SLOTS = 4,
    GHC_STOP_CODES = 32
};

struct ghc_plan {
    /* The whole event's size when it is fixed and has at most GHC_PLAIN_SLOTS numbers; else 0. */
    uint32_t plain_size;
    uint16_t size; /* of the payload, or GHC_VARIABLE */
    uint16_t type;
    uint64_t head;                    /* the second word of its evlog_event, less the lane */
    uint8_t offsets[GHC_PLAIN_SLOTS]; /* of the 8 bytes that end with each slot's number */
    uint64_t masks[GHC_PLAIN_SLOTS];
    bool declared;
    bool has_extra; /* the declared size goes beyond the layout */
    size_t least_size;
    const struct ghc_layout *layout; /* NULL when unknown */
};

/* A log may restart with a new header, so each extent names its own. */
struct ghc_header {
    struct ghc_header *previous;
    uint8_t reasons[GHC_STOP_CODES]; /* 0 where the general rule must decide */
    bool shifted_stops;
    uint32_t id_limit;
    struct ghc_plan plans[];
};

struct ghc_extent {
    uint64_t offset;
    uint64_t end;
    const struct ghc_header *header;
};

struct ghc_stream {
    struct stream base;
    struct ghc *source;
    uint16_t cap;
    struct ghc_extent *extents;
    size_t extent_count;
    size_t extent_at;
    uint8_t *window;
    const uint8_t *at;
    const uint8_t *end;
    uint64_t end_offset; /* of `end` in the file */
    uint64_t *run;
    uint64_t *unsorted_end; /* events between base.end and here wait for any that are stamped earlier */
    uint64_t last_ns;
    bool has_gap; /* damage was skipped since the last event */
    bool is_cut;  /* its last buffer was never written */
    bool primed;  /* the run was decoded at opening, and not yet handed over */
};

struct ghc {
    struct source base;
    struct ghc_header *header;
    size_t header_count;
    int stop_with_info;          /* a type, once it is needed */
    struct ghc_stream **streams; /* by cap + 1, which wraps EVT_NO_CAP to 0 */
    size_t stream_limit;
};

static inline uint64_t ghc_be(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return __builtin_bswap64(value) >> (64 - 8 * size);
}

/* Reads the header at `*offset`, makes it current and moves past it. Returns the fault, or NULL. */
const char *ghc_read_header(struct ghc *source, uint64_t *offset);

/* The type for an event whose layout is unknown, which keeps its payload as it is. -1 on failure. */
int ghc_opaque_type(evlog_reader *reader, uint16_t id);

/* The whole size of the event at `bytes`: 0 for an undeclared id, and above `available` when it is cut. */
size_t ghc_event_size(const struct ghc_header *header, const uint8_t *bytes, size_t available);

bool ghc_refill(struct stream *stream);

#endif
