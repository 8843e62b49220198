/* Collections. A pause is one entry into the collector, and a collection may take many.
 *
 * Collections are counted from Ruby's own totals, so that those which no hook saw are counted too. Nothing
 * here may make a Ruby object.
 */
#include "adapter.h"

#define STATS(X) \
    X(minor_gc_count) \
    X(major_gc_count) \
    X(heap_allocated_pages) X(heap_available_slots) X(heap_marked_slots) X(total_allocated_objects)

enum {
    SMALLEST_SLOT = 5 * sizeof(VALUE)
};

#define MEMBER(name) VALUE name;
static struct {
    STATS(MEMBER)
} keys;

static size_t page_size;
static size_t minors;
static size_t majors;
static size_t objects_before;
static bool is_attached;
static bool is_major;
static bool has_swept;
static evt_cap *paused_cap;

static void count_collections(evt_cap *cap)
{
    if (rb_gc_count() == minors + majors)
        return;
    for (size_t total = rb_gc_stat(keys.minor_gc_count); minors < total; minors++) {
        is_major = false;
        EVT(cap, gc_stats, .generation = 0, .threads = 1);
    }
    for (size_t total = rb_gc_stat(keys.major_gc_count); majors < total; majors++) {
        is_major = true;
        EVT(cap, gc_stats, .generation = 1, .threads = 1);
    }
}

/* Ruby counts objects rather than bytes. After a minor collection, old garbage still counts as marked. */
static void measure_heap(evt_cap *cap, bool knows_live)
{
    uint64_t size = rb_gc_stat(keys.heap_allocated_pages) * page_size;
    size_t slots = rb_gc_stat(keys.heap_available_slots);
    EVT(cap, heap_size, .bytes = size);
    if (knows_live && slots > 0)
        EVT(cap, heap_live, .bytes = rb_gc_stat(keys.heap_marked_slots) * (size / slots));
    EVT(evt_cap_global(), heap_allocated,
        .bytes = (rb_gc_stat(keys.total_allocated_objects) - objects_before) * SMALLEST_SLOT);
}

static void on_gc_event(VALUE data, rb_trace_arg_t *event)
{
    (void)data;
    rb_event_flag_t kind = rb_tracearg_event_flag(event);
    if (kind == RUBY_INTERNAL_EVENT_GC_ENTER) {
        paused_cap = threads_cap();
        EVT(paused_cap, gc_begin);
    } else if (kind == RUBY_INTERNAL_EVENT_GC_END_SWEEP) {
        has_swept = true;
    } else if (paused_cap) {
        count_collections(paused_cap);
        if (has_swept)
            measure_heap(paused_cap, is_major);
        has_swept = false;
        EVT(paused_cap, gc_end);
        paused_cap = NULL;
    }
}

static void start_counting(bool since_boot)
{
    minors = since_boot ? 0 : rb_gc_stat(keys.minor_gc_count);
    majors = since_boot ? 0 : rb_gc_stat(keys.major_gc_count);
    objects_before = since_boot ? 0 : rb_gc_stat(keys.total_allocated_objects);
}

void gc_attach(bool since_boot)
{
    if (!(evt_classes() & EVT_CLASS_GC))
        return;
    is_attached = true;
    start_counting(since_boot);
    EVT(threads_cap(), heap_info, .generations = 2);
    count_collections(threads_cap());
    adapter_set_hook(on_gc_event, RUBY_INTERNAL_EVENT_GC_ENTER | RUBY_INTERNAL_EVENT_GC_EXIT |
                                      RUBY_INTERNAL_EVENT_GC_END_SWEEP);
}

void gc_detach(void)
{
    if (!is_attached)
        return;
    is_attached = false;
    adapter_set_hook(on_gc_event, 0);
    count_collections(threads_cap());
    measure_heap(threads_cap(), false);
}

/* A C library's own thread may fork too, and such a child never runs Ruby. */
void gc_reset_in_child(void)
{
    paused_cap = NULL;
    if (is_attached && ruby_native_thread_p())
        start_counting(false);
}

void gc_init(void)
{
#define INTERN(name) keys.name = ID2SYM(rb_intern(#name));
    STATS(INTERN)
    /* The first call makes symbols, which a hook must not. */
    rb_gc_stat(keys.minor_gc_count);
    VALUE constants = rb_const_get(rb_mGC, rb_intern("INTERNAL_CONSTANTS"));
    VALUE size = rb_hash_aref(constants, ID2SYM(rb_intern("HEAP_PAGE_SIZE")));
    page_size = NIL_P(size) ? 0 : NUM2SIZET(size);
}
