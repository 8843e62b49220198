/* Merges all streams by time. Ties go to the lower process, then the stream met first, but a thread's stop
 * always comes before its next run, even when the two capabilities' clocks disagree by up to
 * EVLOG_HOLD_BACK_NS. */
#include "merge.h"

#include "grow.h"
#include "reader.h"

#include <string.h>

enum {
    TURNS_TO_INTERLEAVE = 16,
    WORTH_INTERLEAVING = 128, /* bytes */
    SHORT_TURN = 320,         /* likewise */
    WRITE_AHEAD = 2048,       /* likewise */
    FEWEST_CONTENDERS = 4,
    KEY_NUMBER_BITS = 16
};

#define KEY_SPAN_NS ((UINT64_MAX >> KEY_NUMBER_BITS) - 1)
#define KEY_AFTER_RUN UINT64_MAX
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

/* For a stream in the heap that has run out. */
static bool requeue(const evlog_reader *reader, struct stream *stream)
{
    stream->queued = refill(reader, stream);
    reader->processes[stream->process]->queued_streams -= !stream->queued;
    return stream->queued;
}

void merge_loosen(evlog_reader *reader)
{
    reader->merge.is_loose = true;
}

void merge_wake(evlog_reader *reader, struct stream *stream)
{
    struct merge *merge = &reader->merge;
    if (!stream->rank)
        stream->rank = (uint32_t)stream->process << RANK_BITS | (merge->streams_seen++ % RANK_MASK + 1);
    if (stream->queued || !refill(reader, stream))
        return;
    if (!grow_array(&merge->heap, &merge->room, merge->size + 1, sizeof *merge->heap)) {
        reader->out_of_memory = true;
        return;
    }
    struct merge_entry entry = { stream->next->time_ns, stream->rank, stream };
    size_t at = merge->size++;
    for (; at > 0 && comes_before(&entry, &merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merge->heap[at] = merge->heap[(at - 1) / 2];
    merge->heap[at] = entry;
    stream->queued = true;
    reader->processes[stream->process]->queued_streams++;
    merge->contenders_hold = false;
}

/* The first stream's next event runs a thread that has not stopped. If another stream is about to stop it,
 * delays the run until the earliest such stop. */
static bool hold_back(struct merge *merge)
{
    struct stream *stream = merge->heap[0].stream;
    const evlog_event *run = stream->next;
    if (stream->held == run)
        return false;
    stream->held = run;
    const struct merge_entry *stopper = NULL;
    uint64_t limit_ns = run->time_ns + EVLOG_HOLD_BACK_NS + 1;
    for (const struct merge_entry *other = merge->heap + 1; other < merge->heap + merge->size; other++) {
        for (const evlog_event *event = other->stream->next;
             event < other->stream->end && event->time_ns < limit_ns; event = evlog_event_after(event)) {
            if (event->kind == EVT_KIND_thread_stop && event->field[0] == run->field[0]) {
                stopper = other;
                limit_ns = event->time_ns;
            }
        }
    }
    if (!stopper)
        return false;
    stream->floor_ns = limit_ns;
    raise_to_floor(stream);
    sift_down(merge, 0, (struct merge_entry){ run->time_ns, stopper->rank + RANK_HELD, stream });
    return true;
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

/* Most events are at most `usual` bytes, which are copied without a look at the size. */
static inline char *copy_event(char *out, const evlog_event *event, size_t usual)
{
    /* Another core has read the batch last, and giving it back is slow where the two share no cache. */
    __builtin_prefetch(out + WRITE_AHEAD, 1);
    size_t size = evlog_event_size(event);
    memcpy(out, event, usual);
    if (__builtin_expect(size > usual, 0))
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
        out = copy_event(out, event, STREAM_COPY_SIZE);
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

static int compare_ranks(const void *left, const void *right)
{
    uint32_t a = ((const struct contender *)left)->stream->rank;
    uint32_t b = ((const struct contender *)right)->stream->rank;
    return (a > b) - (a < b);
}

/* A time and a contender's number in one word. Times that do not fit come last. */
static inline uint64_t key_of(uint64_t time_ns, uint64_t base_ns, size_t number)
{
    return MIN_OF(time_ns - MIN_OF(time_ns, base_ns), KEY_SPAN_NS) << KEY_NUMBER_BITS | number;
}

/* That of the event after the stream's next, which is fetched early since it decides who goes after that. */
static inline uint64_t following_key(const struct stream *stream, uint64_t base_ns, size_t number)
{
    const evlog_event *following = after(stream->next);
    __builtin_prefetch((const char *)following + 128);
    return following < stream->end ? key_of(following->time_ns, base_ns, number) : KEY_AFTER_RUN;
}

/* False while a run is held back, since its rank is then not its stream's. */
static bool draw_bracket(struct merge *merge, size_t leaves, uint64_t base_ns)
{
    for (size_t i = 0; i < merge->size; i++)
        if (merge->heap[i].rank >= RANK_HELD)
            return false;
    if (!grow_array(&merge->contenders, &merge->contender_room, merge->size, sizeof *merge->contenders) ||
        !grow_array(&merge->bracket, &merge->bracket_room, 2 * leaves, sizeof *merge->bracket))
        return false;
    if (!merge->contenders_hold) {
        for (size_t i = 0; i < merge->size; i++)
            merge->contenders[i].stream = merge->heap[i].stream;
        qsort(merge->contenders, merge->size, sizeof *merge->contenders, compare_ranks);
        merge->contenders_hold = true;
    }
    memset(merge->bracket + leaves, 0xFF, leaves * sizeof *merge->bracket);
    for (size_t i = 0; i < merge->size; i++) {
        struct contender *contender = &merge->contenders[i];
        merge->bracket[leaves + i] = key_of(contender->stream->next->time_ns, base_ns, i);
        contender->following_key = following_key(contender->stream, base_ns, i);
    }
    for (size_t i = leaves - 1; i > 0; i--)
        merge->bracket[i] = MIN_OF(merge->bracket[2 * i], merge->bracket[2 * i + 1]);
    return true;
}

static void restore_heap(struct merge *merge)
{
    size_t kept = 0;
    for (size_t i = 0; i < merge->size; i++) {
        struct stream *stream = merge->contenders[i].stream;
        if (stream->queued)
            merge->heap[kept++] = (struct merge_entry){ stream->next->time_ns, stream->rank, stream };
    }
    merge->contenders_hold = kept == merge->size;
    merge->size = kept;
    for (size_t i = kept / 2; i-- > 0;)
        sift_down(merge, i, merge->heap[i]);
}

/* For many streams that take short turns: a knockout for each event, without a branch, in which only the last
 * winner's matches are played again. Stops short of a run to hold back. */
static __attribute__((noinline)) char *hold_tournament(evlog_reader *reader, uint64_t horizon_ns, char *out,
                                                       const char *full)
{
    struct merge *merge = &reader->merge;
    const uint64_t base_ns = merge->heap[0].time_ns;
    const uint64_t limit = key_of(horizon_ns, base_ns, 0);
    const size_t leaves = (size_t)2 << (63 - __builtin_clzll(merge->size - 1));
    if (leaves > (size_t)1 << KEY_NUMBER_BITS || !draw_bracket(merge, leaves, base_ns))
        return out;
    uint64_t *bracket = merge->bracket;
    struct contender *contenders = merge->contenders;
    for (uint64_t key = bracket[1]; key < limit && out < full;) {
        size_t number = key % (1U << KEY_NUMBER_BITS);
        struct contender *winner = &contenders[number];
        struct stream *stream = winner->stream;
        if (__builtin_expect(track_running(merge->running, stream->next), 0))
            break;
        out = copy_event(out, stream->next, 2 * STREAM_COPY_SIZE);
        stream->next = after(stream->next);
        key = winner->following_key;
        if (__builtin_expect(key == KEY_AFTER_RUN, 0) && requeue(reader, stream))
            key = key_of(stream->next->time_ns, base_ns, number);
        if (__builtin_expect(key != KEY_AFTER_RUN, 1))
            winner->following_key = following_key(stream, base_ns, number);
        for (size_t at = leaves + number; at > 1; at /= 2) {
            bracket[at] = key;
            key = MIN_OF(key, bracket[at ^ 1]);
        }
    }
    restore_heap(merge);
    return out;
}

/* Copies events before `horizon_ns`, while `out` is below `full`. */
static char *drain(evlog_reader *reader, uint64_t horizon_ns, char *out, const char *full)
{
    struct merge *merge = &reader->merge;
    while (merge->size > 0 && merge->heap[0].time_ns < horizon_ns && out < full) {
        const char *before = out;
        /* A tournament takes a step for each stream to set up, which as many short turns have paid for. */
        if (merge->short_turns >= TURNS_TO_INTERLEAVE + merge->size / 2 && merge->size >= FEWEST_CONTENDERS) {
            out = hold_tournament(reader, horizon_ns, out, full);
            merge->short_turns = out >= full ? merge->short_turns - 1 : 0;
            continue;
        }
        /* Two streams that have taken turns for a while are likely to go on. */
        if (++merge->turns >= TURNS_TO_INTERLEAVE && merge->size > 1) {
            out = interleave(merge, horizon_ns, out, full);
            merge->turns = out - before > WORTH_INTERLEAVING ? TURNS_TO_INTERLEAVE - 2 : 0;
            merge->short_turns = out - before > 4 * SHORT_TURN ? 0 : merge->short_turns;
            continue;
        }
        struct stream *stream = merge->heap[0].stream;
        bool goes_alone = merge->is_loose && reader->processes[stream->process]->queued_streams == 1;
        uint64_t until_ns = goes_alone ? horizon_ns : turn_ends_ns(merge, horizon_ns);
        evlog_event *event = stream->next;
        const evlog_event *end = stream->end;
        bool held = false;
        do {
            if (__builtin_expect(track_running(merge->running, event), 0)) {
                stream->next = event;
                if ((held = hold_back(merge)))
                    break;
            }
            out = copy_event(out, event, STREAM_COPY_SIZE);
            event = after(event);
        } while (event < end && event->time_ns < until_ns && out < full);
        if (held)
            continue;
        merge->short_turns = out - before < SHORT_TURN ? merge->short_turns + 1 : merge->short_turns / 2;
        stream->next = event;
        merge->contenders_hold &= event < end || requeue(reader, stream);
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
