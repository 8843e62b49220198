/* Collections of the Boehm collector, through its own notifier. The declarations follow its gc.h. */
#include "adapter.h"

enum boehm_event {
    BOEHM_RECLAIM_START = 3,
    BOEHM_RECLAIM_END = 4,
    BOEHM_PRE_STOP_WORLD = 6,
    BOEHM_POST_STOP_WORLD = 7,
    BOEHM_POST_START_WORLD = 9
};

/* The notifier holds the collector's lock, and these getters take none. */
extern void GC_set_on_collection_event(void (*notify)(enum boehm_event event)) __attribute__((weak));
extern size_t GC_get_heap_size(void) __attribute__((weak));
extern size_t GC_get_free_bytes(void) __attribute__((weak));
extern size_t GC_get_total_bytes(void) __attribute__((weak));
extern int GC_get_parallel(void) __attribute__((weak));

static void report_collection(evt_cap *cap)
{
    EVT(cap, gc_sweep_end);
    EVT(cap, gc_stats, .threads = GC_get_parallel ? (uint64_t)GC_get_parallel() + 1 : 1);
    EVT(cap, heap_size, .bytes = GC_get_heap_size());
    EVT(cap, heap_live, .bytes = GC_get_heap_size() - GC_get_free_bytes());
    EVT(evt_cap_global(), heap_allocated, .bytes = GC_get_total_bytes());
}

static void notify(enum boehm_event event)
{
    struct thread *thread = process_wake(false) ? threads_self() : NULL;
    if (!thread)
        return;
    switch (event) {
    case BOEHM_PRE_STOP_WORLD:
        thread->is_busy = true;
        EVT(thread->cap, gc_request_seq);
        break;
    case BOEHM_POST_STOP_WORLD:
        EVT(thread->cap, gc_begin);
        break;
    case BOEHM_POST_START_WORLD:
        EVT(thread->cap, gc_end);
        thread->is_busy = false;
        break;
    case BOEHM_RECLAIM_START:
        EVT(thread->cap, gc_sweep_begin);
        break;
    case BOEHM_RECLAIM_END:
        report_collection(thread->cap);
        break;
    default:
        break;
    }
}

bool boehm_is_present(void)
{
    return GC_set_on_collection_event != NULL;
}

void boehm_watch(void)
{
    GC_set_on_collection_event(notify);
}
