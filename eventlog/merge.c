/* Merges all streams by time. Ties go to the lower process, then the stream met first, but a thread's stop
 * always comes before its next run, even when the two capabilities' clocks disagree by up to
 * EVLOG_HOLD_BACK_NS. */
#include "reader.h"

#include <stdlib.h>
#include <string.h>

enum {
    TURNS_TO_INTERLEAVE = 16,
    WORTH_INTERLEAVING = 128 /* bytes */
};

#define RANK_BITS 20
#define RANK_MASK ((1U << RANK_BITS) - 1)
#define RANK_HELD (UINT64_C(1) << 32)

static inline bool comes_before(const struct merge_entry *a, const struct merge_entry *b)
{
    return (a->time_ns < b->time_ns) | ((a->time_ns == b->time_ns) & (a->rank < b->rank));
}

static inline void sift_down(struct merge *merge, size_t at, struct merge_entry entry)
{
    for (size_t child = 2 * at + 1; child < merge->size; child = 2 * at + 1) {
        child += child + 1 < merge->size && comes_before(&merge->heap[child + 1], &merge->heap[child]);
        if (!comes_before(&merge->heap[child], &entry))
            break;
        merge->heap[at] = merge->heap[child];
        at = child;
    }
    merge->heap[at] = entry;
}

static void tag_ids(evlog_event *event, const struct type *type, uint64_t process)
{
    for (uint32_t left = type->id_slots; left; left &= left - 1) {
        uint64_t *field = &event->field[__builtin_ctz(left)];
        *field ^= *field ? process << EVLOG_PROCESS_SHIFT : 0;
    }
}

static inline evlog_event *after(evlog_event *event)
{
    return (evlog_event *)evlog_event_after(event);
}

static void raise_to_floor(struct stream *stream)
{
    for (evlog_event *event = stream->next; event < stream->end && event->time_ns < stream->floor_ns;
         event = after(event))
        event->time_ns = stream->floor_ns;
}

/* Refills a stream, and puts its events on the common timeline. */
static bool refill(const evlog_reader *reader, struct stream *stream)
{
    if (!stream->refill(stream))
        return false;
    stream->held = NULL;
    const struct process *process = reader->processes[stream->process];
    if (stream->process > 0 || process->info.offset_ns > 0 || process->drift != 0) {
        for (evlog_event *event = stream->next; event < stream->end; event = after(event)) {
            event->time_ns = reader_common_ns(process, event->time_ns);
            tag_ids(event, reader->types[event->type], stream->process);
            if (event->kind == EVT_KIND_gap)
                event->field[0] = reader_common_ns(process, event->field[0]);
        }
    }
    raise_to_floor(stream);
    return true;
}

void merge_wake(evlog_reader *reader, struct stream *stream)
{
    struct merge *merge = &reader->merge;
    if (!stream->rank)
        stream->rank = (uint32_t)stream->process << RANK_BITS | (merge->streams_seen++ % RANK_MASK + 1);
    if (stream->queued || !refill(reader, stream))
        return;
    if (merge->size == merge->room) {
        struct merge_entry *heap = realloc(merge->heap, (2 * merge->room + 8) * sizeof *heap);
        if (!heap) {
            reader->out_of_memory = true;
            return;
        }
        merge->heap = heap;
        merge->room = 2 * merge->room + 8;
    }
    struct merge_entry entry = { stream->next->time_ns, stream->rank, stream };
    size_t at = merge->size++;
    for (; at > 0 && comes_before(&entry, &merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merge->heap[at] = merge->heap[(at - 1) / 2];
    merge->heap[at] = entry;
    stream->queued = true;
}

/* The first stream's next event runs a thread that has not stopped. If another stream is about to stop it,
 * delays the run until then. */
static bool hold_back(struct merge *merge)
{
    struct stream *stream = merge->heap[0].stream;
    const evlog_event *run = stream->next;
    if (stream->held == run)
        return false;
    stream->held = run;
    for (size_t i = 1; i < merge->size; i++) {
        const struct stream *other = merge->heap[i].stream;
        for (const evlog_event *event = other->next;
             event < other->end && event->time_ns <= run->time_ns + EVLOG_HOLD_BACK_NS;
             event = evlog_event_after(event)) {
            if (event->kind != EVT_KIND_thread_stop || event->field[0] != run->field[0])
                continue;
            stream->floor_ns = event->time_ns;
            raise_to_floor(stream);
            sift_down(merge, 0,
                      (struct merge_entry){ run->time_ns, merge->heap[i].rank + RANK_HELD, stream });
            return true;
        }
    }
    return false;
}

/* Notes a run or a stop, without a branch. True for a run of a thread that seems to be running already. */
static inline bool track_running(uint64_t *running, const evlog_event *event)
{
    _Static_assert(EVT_KIND_thread_run % 2 == 0 && EVT_KIND_thread_stop == EVT_KIND_thread_run + 1,
                   "adjacent");
    uint64_t is_run = 0 - (uint64_t)(event->kind == EVT_KIND_thread_run);
    uint64_t is_either = 0 - (uint64_t)(event->kind / 2 == EVT_KIND_thread_run / 2);
    uint64_t thread = event->field[0];
    uint64_t *slot =
        &running[((thread % MERGE_RUNNING_SLOTS) & is_either) | (MERGE_RUNNING_SLOTS & ~is_either)];
    uint64_t differs = (*slot ^ thread) | ~is_run;
    *slot = thread & is_run;
    return differs == 0;
}

static inline char *copy_event(char *out, const evlog_event *event)
{
    size_t size = evlog_event_size(event);
    memcpy(out, event, STREAM_COPY_SIZE);
    if (__builtin_expect(size > STREAM_COPY_SIZE, 0))
        memcpy(out, event, size);
    return out + size;
}

/* The time from which the first stream must give way. */
static inline uint64_t turn_ends_ns(const struct merge *merge, uint64_t horizon_ns)
{
    uint64_t rank = merge->heap[0].rank;
    for (size_t child = 1; child < MIN_OF(merge->size, 3); child++)
        horizon_ns = MIN_OF(horizon_ns, merge->heap[child].time_ns + (rank < merge->heap[child].rank));
    return horizon_ns;
}

/* Interleaves the first two streams without a branch on whose turn it is, which no processor can predict.
 * Stops short of anything unusual: the end of either's run, a third stream's turn, or a run to hold back. */
static char *interleave(struct merge *merge, uint64_t horizon_ns, char *out, const char *full)
{
    size_t second = merge->size > 2 && comes_before(&merge->heap[2], &merge->heap[1]) ? 2 : 1;
    for (size_t i = 1; i < MIN_OF(merge->size, 7); i++)
        horizon_ns = i == second ? horizon_ns : MIN_OF(horizon_ns, merge->heap[i].time_ns);
    bool in_rank = merge->heap[0].rank < merge->heap[second].rank;
    struct merge_entry *early = &merge->heap[in_rank ? 0 : second];
    struct merge_entry *late = &merge->heap[in_rank ? second : 0];
    evlog_event *a = early->stream->next;
    evlog_event *b = late->stream->next;
    const evlog_event *a_end = early->stream->end;
    const evlog_event *b_end = late->stream->end;
    while (out < full) {
        uintptr_t takes_b = 0 - (uintptr_t)(b->time_ns < a->time_ns);
        evlog_event *a_next = after(a);
        evlog_event *b_next = after(b);
        const evlog_event *event =
            (const evlog_event *)(((uintptr_t)b & takes_b) | ((uintptr_t)a & ~takes_b));
        if (a_next == a_end || b_next == b_end || event->time_ns >= horizon_ns ||
            track_running(merge->running, event))
            break;
        out = copy_event(out, event);
        a = (evlog_event *)(((uintptr_t)a & takes_b) | ((uintptr_t)a_next & ~takes_b));
        b = (evlog_event *)(((uintptr_t)b_next & takes_b) | ((uintptr_t)b & ~takes_b));
    }
    if (a != early->stream->next)
        *early = (struct merge_entry){ a->time_ns, early->stream->rank, early->stream };
    if (b != late->stream->next)
        *late = (struct merge_entry){ b->time_ns, late->stream->rank, late->stream };
    early->stream->next = a;
    late->stream->next = b;
    sift_down(merge, second, merge->heap[second]);
    sift_down(merge, 0, merge->heap[0]);
    return out;
}

/* Copies events before `horizon_ns`, while `out` is below `full`. */
static char *drain(evlog_reader *reader, uint64_t horizon_ns, char *out, const char *full)
{
    struct merge *merge = &reader->merge;
    while (merge->size > 0 && merge->heap[0].time_ns < horizon_ns && out < full) {
        /* Two streams that have taken turns for a while are likely to go on. */
        if (++merge->turns >= TURNS_TO_INTERLEAVE && merge->size > 1) {
            const char *before = out;
            out = interleave(merge, horizon_ns, out, full);
            merge->turns = out - before > WORTH_INTERLEAVING ? TURNS_TO_INTERLEAVE - 2 : 0;
            continue;
        }
        struct stream *stream = merge->heap[0].stream;
        uint64_t until_ns = turn_ends_ns(merge, horizon_ns);
        evlog_event *event = stream->next;
        const evlog_event *end = stream->end;
        bool held = false;
        do {
            if (__builtin_expect(track_running(merge->running, event), 0)) {
                stream->next = event;
                if ((held = hold_back(merge)))
                    break;
            }
            out = copy_event(out, event);
            event = after(event);
        } while (event < end && event->time_ns < until_ns && out < full);
        if (held)
            continue;
        stream->next = event;
        stream->queued = event < end || refill(reader, stream);
        if (stream->queued)
            sift_down(merge, 0, (struct merge_entry){ stream->next->time_ns, stream->rank, stream });
        else
            sift_down(merge, 0, merge->heap[--merge->size]);
    }
    return out;
}

/* The source that holds the merge back, or NULL when all have ended. */
static struct source *lagging_source(const evlog_reader *reader, uint64_t *horizon_ns)
{
    struct source *lagging = NULL;
    *horizon_ns = UINT64_MAX;
    for (size_t i = 0; i < reader->source_count; i++) {
        struct source *source = reader->sources[i];
        for (size_t p = 0; p < source->process_count && source->horizon_ns != UINT64_MAX; p++) {
            uint64_t ns = reader_common_ns(reader->processes[source->first_process + p], source->horizon_ns);
            /* Staying behind lets a run be held back for a stop that is not loaded yet. */
            ns -= MIN_OF(ns, EVLOG_HOLD_BACK_NS);
            if (ns < *horizon_ns) {
                *horizon_ns = ns;
                lagging = source;
            }
        }
    }
    return lagging;
}

size_t evlog_read(evlog_reader *reader, void *batch, size_t capacity)
{
    char *start = batch;
    char *out = start;
    const char *full = start + capacity - EVLOG_MAX_EVENT;
    while (capacity >= EVLOG_MIN_BATCH) {
        uint64_t horizon_ns = 0;
        struct source *lagging = lagging_source(reader, &horizon_ns);
        out = drain(reader, horizon_ns, out, full);
        if (out >= full)
            break;
        reader->at_end = !lagging;
        if (!lagging || (out > start && !lagging->input.seekable) || !lagging->advance(lagging))
            break;
    }
    return (size_t)(out - start);
}
