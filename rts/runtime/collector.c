/* Copying, by one capability or several. Each worker copies into a block of its own and scans what it copied;
 * a block that fills before it is scanned is left for any worker. The world is stopped throughout. */
#include "heap.h"

/* On the virtual clock. */
enum {
    STARTING_NS = 10000,
    SCANNING_NS = 3 /* a word */
};

struct worker {
    _Alignas(64) struct block *to; /* kept from one minor collection to the next */
    const struct block *scanning;
    uint64_t copied_bytes;
};

static struct worker workers[RT_MAX_CAPS];

static struct {
    bool is_major;
    uint64_t members; /* a set of cap_bit() */
    uint32_t member_count;
    uint64_t old_bytes; /* in objects */

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct block *unscanned;
    uint32_t busy;
} gc = { .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

void collector_begin(bool is_major, uint64_t members)
{
    gc.is_major = is_major;
    gc.members = members;
    gc.busy = gc.member_count = (uint32_t)__builtin_popcountll(members);
    heap_condemn(is_major);
    FOR_EACH_CAP (cap) {
        struct worker *worker = &workers[cap->number];
        *worker = (struct worker){ .to = is_major ? NULL : worker->to };
    }
}

static bool needs_scanning(const struct block *block)
{
    return block && block->unscanned < block->free;
}

static void replace_full_block(struct worker *worker)
{
    struct block *full = worker->to;
    worker->to = heap_take_old_block();
    if (full == worker->scanning || !needs_scanning(full))
        return;
    pthread_mutex_lock(&gc.mutex);
    full->next_unscanned = gc.unscanned;
    gc.unscanned = full;
    machine.notify_all(&gc.changed);
    pthread_mutex_unlock(&gc.mutex);
}

static rt_value copy(struct worker *worker, rt_value *object, rt_value header)
{
    size_t words = 1 + rt_number_of(header);
    if (!block_has_room(worker->to, words))
        replace_full_block(worker);
    rt_value *moved = worker->to->free;
    /* Two workers may reach one object, and the loser takes the winner's copy. Pairs with the acquire in
     * evacuate(). */
    if (gc.member_count == 1)
        object[0] = (rt_value)moved;
    else if (!__atomic_compare_exchange_n(object, &header, (rt_value)moved, false, __ATOMIC_ACQ_REL,
                                          __ATOMIC_ACQUIRE))
        return header;
    moved[0] = header;
    for (size_t i = 1; i < words; i++)
        moved[i] = object[i];
    worker->to->free += words;
    worker->copied_bytes += words * sizeof *moved;
    return (rt_value)moved;
}

static void evacuate(void *worker, rt_value *slot)
{
    if (!is_reference(*slot) || !block_of(*slot)->is_condemned)
        return;
    rt_value *object = (rt_value *)*slot;
    rt_value header = __atomic_load_n(object, __ATOMIC_ACQUIRE);
    *slot = is_reference(header) ? header : copy(worker, object, header);
}

/* Returns the object's end. */
static rt_value *scan_object(struct worker *worker, rt_value *object)
{
    rt_value *end = object + 1 + rt_number_of(object[0]);
    for (rt_value *slot = object + 1; slot < end; slot++)
        evacuate(worker, slot);
    return end;
}

static void scan_block(struct worker *worker, struct block *block)
{
    const rt_value *start = block->unscanned;
    worker->scanning = block;
    while (needs_scanning(block))
        block->unscanned = scan_object(worker, block->unscanned);
    worker->scanning = NULL;
    machine_charge((uint64_t)(block->unscanned - start) * SCANNING_NS);
}

/* Each worker takes its own capability's roots, and the first also takes those that belong to no worker. */
static void evacuate_roots(struct worker *worker, const struct cap *own)
{
    bool is_first = own->number == __builtin_ctzll(gc.members);
    uint64_t caps = cap_bit(own) | (is_first ? ~gc.members : 0);
    FOR_EACH (thread, &rt.threads, among_all) {
        if (!(caps & cap_bit(thread->cap)))
            continue;
        evacuate(worker, &thread->parcel);
        for (const struct rt_roots *roots = thread->roots; roots; roots = roots->outer)
            for (size_t i = 0; i < roots->count; i++)
                evacuate(worker, &roots->values[i]);
    }
    FOR_EACH_CAP (cap)
        for (size_t i = 0; !gc.is_major && caps & cap_bit(cap) && i < cap->updated_count; i++)
            scan_object(worker, (rt_value *)cap->updated_thunks[i]);
    if (is_first)
        sync_visit_roots(evacuate, worker);
}

/* NULL once every worker has run out. */
static struct block *await_unscanned(const struct cap *cap)
{
    pthread_mutex_lock(&gc.mutex);
    if (!gc.unscanned) {
        EVT(cap->trace, gc_idle);
        if (--gc.busy == 0)
            machine.notify_all(&gc.changed);
        while (!gc.unscanned && gc.busy > 0)
            machine.wait(&gc.changed, &gc.mutex, NEVER);
        if (gc.unscanned) {
            EVT(cap->trace, gc_work);
            gc.busy++;
        }
    }
    struct block *block = gc.unscanned;
    gc.unscanned = block ? block->next_unscanned : NULL;
    pthread_mutex_unlock(&gc.mutex);
    return block;
}

void collector_work(struct cap *cap)
{
    struct worker *worker = &workers[cap->number];
    EVT(cap->trace, gc_work);
    evacuate_roots(worker, cap);
    machine_charge(STARTING_NS);
    for (struct block *block = NULL;
         (block = needs_scanning(worker->to) ? worker->to : await_unscanned(cap));)
        scan_block(worker, block);
    EVT(cap->trace, gc_done);
    cap->counters.copied_bytes += worker->copied_bytes;
}

rt_value collector_survivor(rt_value reference)
{
    if (!block_of(reference)->is_condemned)
        return reference;
    rt_value header = *(const rt_value *)reference;
    return is_reference(header) ? header : RT_NIL;
}

struct copying {
    uint64_t total_bytes;
    uint64_t most_bytes;
    uint64_t balanced_bytes; /* the total if the workers had equal shares, and 0 if one did everything */
};

static struct copying sum_copying(void)
{
    struct copying sum = { 0 };
    FOR_EACH_CAP (cap) {
        sum.total_bytes += workers[cap->number].copied_bytes;
        sum.most_bytes = MAX(sum.most_bytes, workers[cap->number].copied_bytes);
    }
    if (gc.member_count > 1)
        sum.balanced_bytes = (sum.total_bytes - sum.most_bytes) * gc.member_count / (gc.member_count - 1);
    return sum;
}

static void report(struct cap *leader, struct heap_figures heap)
{
    struct copying copying = sum_copying();
    gc.old_bytes = (gc.is_major ? 0 : gc.old_bytes) + copying.total_bytes;
    leader->counters.collections++;
    leader->counters.major_collections += gc.is_major;
    leader->counters.parallel_collections += gc.member_count > 1;
    rt.max_heap_bytes = MAX(rt.max_heap_bytes, heap.size_bytes);
    EVT(leader->trace, gc_stats, .generation = gc.is_major, .copied = copying.total_bytes,
        .slop = heap.old_bytes - gc.old_bytes, .threads = gc.member_count, .max_copied = copying.most_bytes,
        .total_copied = copying.total_bytes, .balanced_copied = copying.balanced_bytes);
    EVT(leader->trace, heap_size, .bytes = heap.size_bytes);
    if (gc.is_major) {
        rt.max_live_bytes = MAX(rt.max_live_bytes, gc.old_bytes);
        EVT(leader->trace, heap_live, .bytes = gc.old_bytes);
    }
    evt_debug(leader->trace, rt.gc_topic,
              "%s collection by %" PRIu32 ": %" PRIu64 " bytes copied, %" PRIu64 " now old",
              gc.is_major ? "major" : "minor", gc.member_count, copying.total_bytes, gc.old_bytes);
}

void collector_end(struct cap *leader)
{
    FOR_EACH_CAP (cap) {
        cap->updated_count = 0;
        sparks_prune(cap);
        sparks_emit_counters(cap);
        EVT(cap->trace, heap_allocated, .bytes = cap->counters.allocated_bytes);
    }
    if (evt_debug_enabled(rt.sanity_topic))
        heap_verify(leader->trace);
    report(leader, heap_free_condemned(gc.is_major));
}
