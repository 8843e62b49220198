#define ZSTD_STATIC_LINKING_ONLY
#include "sealer.h"

#include "cutting.h"

#include <sys/mman.h>

enum {
    /* zstd works in memory given up front: a writer may wait for the flusher from inside malloc(). */
    ZSTD_ROOM = 2 << 20
};

#define SEALER_ROOM ((sizeof(struct sealer) + 63) / 64 * 64)

struct sealer *sealer_create(const struct calibration *calibration)
{
    struct sealer *sealer = os_map(SEALER_ROOM + ZSTD_ROOM);
    if (sealer) {
        sealer->calibration = calibration;
        sealer->zstd = ZSTD_initStaticCCtx((char *)sealer + SEALER_ROOM, ZSTD_ROOM);
    }
    return sealer;
}

void sealer_destroy(struct sealer *sealer)
{
    if (sealer)
        munmap(sealer, SEALER_ROOM + ZSTD_ROOM);
}

/* Under a file size limit, room stays for each stream's losses and the end. */
static uint64_t reserve_for_end(const struct sealer *sealer)
{
    return (uint64_t)(sealer->stream_limit + 8) * (FORMAT_FRAME_SIZE + BLOCK_HEAD_SIZE) + PART_END_MIN;
}

/* `head` lacks only what the stream's account holds. */
static bool write_block(struct sealer *sealer, struct block_head head, const uint8_t *data, uint64_t reserve)
{
    struct stream_account *stream = &sealer->streams[head.stream];
    head.cap = stream->cap;
    head.role = stream->role;
    head.position = stream->position;
    bool opens_file = head.slots == 0 && head.last_ns < sealer->start_ns;
    head.lost = stream->unwritten + stream->dropped - (opens_file ? 0 : stream->earlier);
    stream->position += head.slots;
    size_t size = sealer->log.is_broken ? 0
                                        : block_pack(sealer->zstd, &head, sealer->planes, data,
                                                     &stream->noisy_blocks, sealer->out);
    if (size == 0 || !logfile_write(&sealer->log, sealer->out, size, reserve))
        return false;
    /* Other blocks depend on definitions, so damage to one copy must not cost them. */
    if (stream->role == ROLE_DEFINITIONS && head.slots > 0)
        logfile_write(&sealer->log, sealer->out, size, reserve);
    stream->reported = stream->unwritten + stream->dropped;
    sealer->event_bytes += stream->role == ROLE_EVENTS && head.slots > 0 ? size : 0;
    return true;
}

/* Seals what lies between two cursors, and returns the ticks that it spans. */
static uint64_t seal(struct sealer *sealer, const struct evt_chunk *chunk, uint64_t from, uint64_t to,
                     uint64_t base_ns, uint64_t rate)
{
    struct stream_account *stream = &sealer->streams[chunk->stream];
    struct block_head head = { .stream = (uint16_t)chunk->stream,
                               .slots = (uint32_t)((to >> 32) - (from >> 32)),
                               .data_size = (uint32_t)to - (uint32_t)from,
                               .base_ns = base_ns,
                               .rate = rate };
    const uint16_t *slots = chunk->slots + (from >> 32);
    struct slot_sum sum = block_split_slots(slots, head.slots, sealer->planes);
    stream->last_ns = head.last_ns = base_ns + ticks_to_ns(sum.ticks, head.rate);
    if (!write_block(sealer, head, chunk->data + (uint32_t)from, reserve_for_end(sealer))) {
        stream->unwritten += sum.events;
        sealer->lost_definitions |= stream->role == ROLE_DEFINITIONS;
    }
    return sum.ticks;
}

void sealer_note_losses(void *context, struct evt_chunk *chunk)
{
    const struct stream_account *stream = &((struct sealer *)context)->streams[chunk->stream];
    __atomic_store_n(&chunk->unwritten, stream->unwritten, __ATOMIC_RELAXED);
}

static void seal_up_to(struct sealer *sealer, struct berth *berth, uint64_t to, uint64_t base_ns,
                       uint64_t rate)
{
    struct evt_chunk *chunk = berth->chunk;
    if (to == berth->drained_cursor)
        return;
    berth->drained_ticks += seal(sealer, chunk, berth->drained_cursor, to, base_ns, rate);
    sealer->slots += (to >> 32) - (berth->drained_cursor >> 32);
    sealer->latest_ns = MAX_OF(sealer->latest_ns, sealer->streams[chunk->stream].last_ns);
    berth->drained_cursor = to;
    sealer_note_losses(sealer, chunk);
    chunk->drained = (uint32_t)(to >> 32);
}

/* The time of the last event that was drained, from which the next one's delta counts. */
static uint64_t base_ns_of(const struct sealer *sealer, const struct berth *berth)
{
    const struct evt_chunk *chunk = berth->chunk;
    uint64_t base_ns = calibration_ns(sealer->calibration, chunk->base_tick + berth->drained_ticks);
    uint64_t first_ticks = chunk->slots[berth->drained_cursor >> 32];
    if (first_ticks >= EVT_SLOT_LONG)
        return base_ns;
    /* A recalibration may place that event a hair earlier than the log has it. */
    uint64_t last_ns = sealer->streams[chunk->stream].last_ns;
    return MAX_OF(base_ns, last_ns - MIN_OF(last_ns, ticks_to_ns(first_ticks, sealer->calibration->rate)));
}

/* A writer that was preempted inside an event may publish it after a mark of a later time. The event then
 * takes the mark's time, which also lies within its call. */
static void seal_late_events(struct sealer *sealer, struct berth *berth, uint64_t to)
{
    uint64_t base_ns = calibration_ns(sealer->calibration, berth->chunk->base_tick + berth->drained_ticks);
    if (base_ns >= sealer->floor_ns)
        return;
    uint64_t rate = sealer->calibration->rate;
    uint64_t ticks = (uint64_t)((((unsigned __int128)(sealer->floor_ns - base_ns) << 32) + rate - 1) / rate);
    seal_up_to(sealer, berth, cutting_find(berth->chunk, berth->drained_cursor, to, ticks),
               MAX_OF(sealer->floor_ns, sealer->streams[berth->chunk->stream].last_ns), 0);
}

bool sealer_drain(struct sealer *sealer, struct berth *berth, uint64_t until_tick)
{
    struct evt_chunk *chunk = berth->chunk;
    struct stream_account *stream = &sealer->streams[chunk->stream];
    uint64_t to = berth->seen_cursor;
    if (until_tick != SEALER_ALL && to != berth->drained_cursor) {
        uint64_t tick = chunk->base_tick + berth->drained_ticks;
        to = cutting_find(chunk, berth->drained_cursor, to, until_tick - MIN_OF(until_tick, tick));
        if (to == berth->drained_cursor)
            return false;
    }
    sealer->stream_limit = MAX_OF(sealer->stream_limit, chunk->stream + 1);
    stream->cap = chunk->cap;
    stream->role = (uint8_t)chunk->role;
    stream->dropped = MAX_OF(stream->dropped, chunk->dropped_before);
    if (to != berth->drained_cursor)
        seal_late_events(sealer, berth, to);
    if (to != berth->drained_cursor)
        seal_up_to(sealer, berth, to, base_ns_of(sealer, berth), sealer->calibration->rate);
    /* A writer drops only once its chunk is full, so these come after everything in it. */
    if (to == berth->seen_cursor)
        stream->dropped = MAX_OF(stream->dropped, __atomic_load_n(&chunk->dropped, __ATOMIC_RELAXED));
    sealer->has_losses |= stream->dropped + stream->unwritten > 0;
    return to == berth->seen_cursor;
}

void sealer_end_restating(struct sealer *sealer)
{
    if (sealer->own.cursor)
        seal(sealer, &sealer->own, 0, sealer->own.cursor, sealer->own.base_tick, sealer->calibration->rate);
    sealer->own.cursor = 0;
}

void sealer_restate(void *context, const struct emission *emission)
{
    struct sealer *sealer = context;
    if (!chunk_has_room(&sealer->own, 2, emission_bound(emission)))
        sealer_end_restating(sealer);
    chunk_append(&sealer->own, 0, emission);
}

void *sealer_begin_restating(struct sealer *sealer, enum stream_role role, uint64_t time_ns)
{
    sealer_end_restating(sealer);
    sealer->own.stream = SEALER_FIRST_OWN_STREAM + (role == ROLE_RESTATED);
    sealer->own.base_tick = time_ns;
    sealer->streams[sealer->own.stream].cap = EVT_NO_CAP;
    sealer->streams[sealer->own.stream].role = (uint8_t)role;
    return sealer;
}

static bool report_losses(struct sealer *sealer, uint64_t time_ns, uint64_t reserve)
{
    bool all_told = true;
    for (uint32_t id = 0; id < sealer->stream_limit; id++) {
        struct stream_account *stream = &sealer->streams[id];
        if (stream->unwritten + stream->dropped == stream->reported)
            continue;
        uint64_t until_ns = MAX_OF(MAX_OF(time_ns, sealer->start_ns), stream->last_ns);
        all_told &= write_block(
            sealer, (struct block_head){ .stream = (uint16_t)id, .base_ns = until_ns, .last_ns = until_ns },
            NULL, reserve);
    }
    return all_told;
}

bool sealer_mark(struct sealer *sealer, struct mark mark, uint64_t now_ns)
{
    if (!report_losses(sealer, now_ns, reserve_for_end(sealer)))
        return false;
    uint64_t offset = sealer->log.size;
    if (!logfile_write(&sealer->log, sealer->out, part_put_mark(sealer->out, mark), reserve_for_end(sealer)))
        return false;
    if (mark.flags & MARK_CHECKPOINT)
        checkpoints_add(&sealer->index, mark, offset);
    return true;
}

static bool write_end(struct sealer *sealer, struct logfile *log, const struct checkpoints *index,
                      struct mark end)
{
    end.time_ns = MAX_OF(end.time_ns, sealer->latest_ns);
    return logfile_write(log, sealer->out, part_put_end(sealer->out, end, index), 0) ||
           logfile_write(log, sealer->out, part_put_end(sealer->out, end, NULL), 0);
}

void sealer_set_aside(struct sealer *sealer, struct sealer_file *previous, uint64_t start_ns)
{
    previous->log = sealer->log;
    previous->index = sealer->index;
    previous->lost_definitions = sealer->lost_definitions;
    memcpy(previous->own, &sealer->streams[SEALER_FIRST_OWN_STREAM], sizeof previous->own);
    sealer->index.count = sealer->index.thinning = 0;
    sealer->index.seen = 0;
    previous->start_ns = sealer->start_ns;
    sealer->start_ns = start_ns;
}

bool sealer_restate_positions(struct sealer *sealer)
{
    for (uint32_t id = 0; id < sealer->stream_limit; id++) {
        uint64_t last_ns = MIN_OF(sealer->streams[id].last_ns, sealer->start_ns - 1);
        struct block_head head = { .stream = (uint16_t)id, .base_ns = last_ns, .last_ns = last_ns };
        if (sealer->streams[id].position > 0 && !write_block(sealer, head, NULL, 0))
            return false;
    }
    return true;
}

void sealer_move_on(struct sealer *sealer, struct sealer_file *previous)
{
    sealer->log.warned = previous->log.warned;
    for (uint32_t id = 0; id < sealer->stream_limit; id++)
        sealer->streams[id].earlier = sealer->streams[id].reported;
    write_end(sealer, &previous->log, &previous->index, (struct mark){ sealer->start_ns, END_CONTINUES });
    logfile_close(&previous->log, false);
}

void sealer_take_back(struct sealer *sealer, const struct sealer_file *previous)
{
    logfile_close(&sealer->log, false);
    sealer->log = previous->log;
    sealer->index = previous->index;
    sealer->start_ns = previous->start_ns;
    sealer->lost_definitions = previous->lost_definitions;
    memcpy(&sealer->streams[SEALER_FIRST_OWN_STREAM], previous->own, sizeof previous->own);
}

bool sealer_end(struct sealer *sealer, uint64_t time_ns)
{
    return report_losses(sealer, MAX_OF(time_ns, sealer->latest_ns), 0) &&
           write_end(sealer, &sealer->log, &sealer->index, (struct mark){ time_ns, 0 });
}
