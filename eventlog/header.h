/* The CBOR in a log: the header (run, processes, event schema) and later definitions of types. */
#ifndef HEADER_H
#define HEADER_H

#include "schema.h"

#include <zstd.h>

struct header {
    uint8_t run_id[FORMAT_RUN_ID_SIZE];
    size_t process_count;
    const struct evlog_process *processes;
    bool with_builtin_types; /* under their permanent ids */
};

/* The preamble and the header part, twice over so that damage to one copy costs nothing. The caller frees
 * the result, which is NULL when out of memory. */
uint8_t *header_pack(const struct header *header, size_t *size);

enum {
    HEADER_MAX_TYPE = 4096,
    HEADER_MAX_PROCESS = 2048
};

#define HEADER_MAX_CBOR(processes) \
    ((size_t)EVT_KIND_LIMIT * HEADER_MAX_TYPE + (size_t)(processes)*HEADER_MAX_PROCESS)
#define HEADER_ROOM(processes) \
    (FORMAT_PREAMBLE_SIZE + 2 * (FORMAT_FRAME_SIZE + ZSTD_COMPRESSBOUND(HEADER_MAX_CBOR(processes))))

/* As header_pack(), but into HEADER_ROOM bytes, and without allocating. Returns the size, or 0. */
size_t header_pack_into(ZSTD_CCtx *zstd, const struct header *header, uint8_t *out);

/* The `cbor` field of a define_type record. Returns its size. */
size_t header_pack_type(uint32_t tag, const struct type_spec *spec, uint8_t out[HEADER_MAX_TYPE]);

/* Receives what is unpacked. Strings last only for the call. Returning false makes the header faulty. */
struct header_visitor {
    void *context;
    bool (*on_process)(void *context, const struct evlog_process *process);
    bool (*on_type)(void *context, uint32_t tag, const struct type_spec *spec);
};

/* Each returns the fault, or NULL. */
const char *header_unpack(const uint8_t *body, size_t size, const struct header_visitor *visitor,
                          uint8_t run_id[FORMAT_RUN_ID_SIZE]);
const char *header_unpack_type(const uint8_t *cbor, size_t size, const struct header_visitor *visitor);

/* The members of evlog_process that a header stores. */
#define HEADER_PROCESS_TEXTS(X) X(origin) X(program) X(clock) X(buffers)
#define HEADER_PROCESS_NUMBERS(X) X(pid) X(wall_ns) X(start_ns) X(born_ns) X(classes)

#endif
