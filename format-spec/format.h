/* Constants and limits of the log format, version 1. FORMAT.md is the specification. */
#ifndef FORMAT_H
#define FORMAT_H

#include "evtrace_chunk.h"
#include "evtrace_events.h"

#include <stddef.h>

#define FORMAT_MAGIC "\211EVLOG\r\n"
#define FORMAT_BUFFER_MAGIC "\211EVBUF\r\n"
#define FORMAT_BUFFER_SUFFIX ".buf"
#define FORMAT_SYNC "\347EVP"

enum {
    FORMAT_VERSION = 1,
    FORMAT_MAGIC_SIZE = 8,
    FORMAT_PREAMBLE_SIZE = 12,
    FORMAT_FRAME_SIZE = 24,
    FORMAT_MAX_HEAD = 255,
    FORMAT_RUN_ID_SIZE = 16,

    FORMAT_MAX_BODY = 4 << 20,   /* as stored */
    FORMAT_MAX_HEADER = 4 << 20, /* decompressed */
    FORMAT_MAX_SLOTS = 1 << 18,
    FORMAT_MAX_DATA = 3 << 20,
    FORMAT_MAX_SHAPES = 8192, /* in one table */
    FORMAT_MAX_COLUMNS = 1 << 17,
    FORMAT_MAX_TYPES = 8192,
    FORMAT_MAX_NAME = 64, /* of an event or a field, with its NUL */
    FORMAT_MAX_CAPS = 16384,
    FORMAT_MAX_STREAMS = 65536,
    FORMAT_MAX_PROCESSES = 4096,
    FORMAT_MAX_SYMBOLS = 1 << 24,
    FORMAT_MAX_INDEX = 4096,
    FORMAT_MAX_RECORD = EVT_MAX_TEXT + (EVT_MAX_FIELDS + 1) * EVT_VARINT_MAX
};

#define FORMAT_MAX_OPEN_BYTES (UINT64_C(2) << 30) /* unpacked, of the blocks that overlap in time */
#define FORMAT_UNIT_RATE (UINT64_C(1) << 32)      /* one nanosecond a tick */

enum part_type {
    PART_HEADER = 1,
    PART_BLOCK = 2,
    PART_MARK = 3,
    PART_END = 4,
    PART_TABLE = 5,
    PART_FATES = 6
};

enum stream_role {
    ROLE_EVENTS,
    ROLE_DEFINITIONS, /* symbols and types, which take effect as soon as their block is met */
    ROLE_RESTATED,
    ROLE_LIMIT
};

enum mark_flags {
    MARK_CHECKPOINT = 1, /* definitions and labels are restated after this mark */
    MARK_STATES = 2      /* so are thread states */
};

/* How the run ended, for a log that was rewritten from one that did not end well. */
enum end_flags {
    END_ABRUPT = 1,
    END_INCOMPLETE = 2,
    END_CONTINUES = 4 /* no fault: the run went on, as after a rotated file or a dump */
};

/* ns = base_ns + (tick - base_tick) * rate / 2^32 */
struct calibration {
    uint64_t base_tick;
    uint64_t base_ns;
    uint64_t rate;
};

enum {
    BUFFER_HEADER_SIZE = 65536 /* a multiple of every page size, since chunks are mapped after it */
};

/* The start of LOG.buf. */
struct buffer_header {
    char magic[FORMAT_MAGIC_SIZE];
    uint32_t version;
    uint32_t partial; /* 1: some chunks found no room in the file, so a crash may have lost events */
    uint8_t run_id[FORMAT_RUN_ID_SIZE];
    uint64_t alive_ns; /* when the flusher last ran */
    uint64_t current;  /* which calibration is whole */
    struct calibration calibrations[2];
};

_Static_assert(sizeof(struct evt_chunk) == EVT_CHUNK_SIZE, "a chunk has no padding");
_Static_assert(sizeof(struct buffer_header) == 96, "the buffer header has no padding");
_Static_assert((int)FORMAT_MAX_RECORD < (int)EVT_CHUNK_DATA, "any event fits an empty chunk");

static inline uint64_t ticks_to_ns(uint64_t ticks, uint64_t rate)
{
    return (uint64_t)(((unsigned __int128)ticks * rate) >> 32);
}

static inline uint64_t calibration_ns(const struct calibration *clock, uint64_t tick)
{
    if (tick >= clock->base_tick)
        return clock->base_ns + ticks_to_ns(tick - clock->base_tick, clock->rate);
    uint64_t back_ns = ticks_to_ns(clock->base_tick - tick, clock->rate);
    return back_ns < clock->base_ns ? clock->base_ns - back_ns : 0;
}

#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif
