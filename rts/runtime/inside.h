/* What the runtime's files share.
 *
 * A capability is the right to run green threads and to use the heap. One task (an OS thread) holds it at a
 * time, and alone emits on its evt_cap; only a collection's leader borrows those of the stopped capabilities.
 * An event is always emitted before its change is published, so that nobody can log a consequence first.
 */
#ifndef RUNTIME_INSIDE_H
#define RUNTIME_INSIDE_H

#include "context.h"
#include "machine.h"
#include "runtime.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/queue.h>

/* X(member, the metric of `evtrace stats` that must equal its sum over the capabilities) */
#define COUNTERS(X) \
    X(tasks, "sched.tasks") \
    X(threads, "sched.threads") \
    X(threads_finished, "sched.threads_finished") \
    X(switches, "sched.switches") \
    X(blocks, "sched.blocks") \
    X(foreign_calls, "sched.foreign_calls") \
    X(wakeups, "sched.wakeups") \
    X(migrations, "sched.migrations") \
    X(collections, "gc.collections") \
    X(major_collections, "gc.major_collections") \
    X(parallel_collections, "gc.parallel_collections") \
    X(allocated_bytes, "gc.allocated_bytes") \
    X(copied_bytes, "gc.copied_bytes") \
    X(sparks_created, "spark.created") \
    X(sparks_dud, "spark.dud") \
    X(sparks_overflowed, "spark.overflowed") \
    X(sparks_converted, "spark.converted") \
    X(sparks_collected, "spark.collected") \
    X(sparks_fizzled, "spark.fizzled") \
    X(sparks_stolen, "spark.steals")

struct counters {
#define COUNTER_MEMBER(member, metric) uint64_t member;
    COUNTERS(COUNTER_MEMBER)
};

enum {
    RESTATED_SPANS = 32
};

/* What the restater reads while the thread goes on. It can be torn only by a change whose own event is in the
 * log, and readers prefer that. */
struct status {
    _Atomic uint8_t state;
    _Atomic uint8_t reason;
    _Atomic uint16_t cap;
    _Atomic uint64_t object;
    _Atomic uint64_t holder;
    _Atomic uint32_t span_depth;
    _Atomic evt_symbol spans[RESTATED_SPANS];
    uint64_t span_ticks[RESTATED_SPANS]; /* the thread's own: when each began, for +trace-dump-span */
};

#define PUBLISH(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

TAILQ_HEAD(thread_list, rt_thread);

struct rt_thread {
    struct rt_roots *roots; /* the innermost */
    rt_value parcel;        /* a root: its argument, its result, or what it waits with */
    uint64_t id;
    struct cap *cap;
    struct context *context;     /* from its first run to its end */
    TAILQ_ENTRY(rt_thread) link; /* in a run queue, or among waiters */
    const struct cap *queued_by;
    _Atomic bool is_on_its_stack; /* still true for a moment after it has joined some waiters */
    bool is_pinned;
    uint64_t slice_end_ns; /* 0 until its first safepoint */
    struct status status;

    const char *label;
    rt_function *function;
    void (*foreign_function)(void *data);
    void *foreign_data;
    uint64_t wake_ns;
    rt_thread *later_sleepers[2];

    /* Under rt.threads_mutex. */
    TAILQ_ENTRY(rt_thread) among_all;
    struct thread_list joiners;
    bool has_result;
    int owners;
};

struct spark_pool {
    pthread_mutex_t mutex;
    rt_value *ring;
    size_t oldest;
    _Atomic size_t count;
};

struct cap {
    /* The holder's. */
    _Alignas(64) evt_cap *trace;
    uint8_t number;
    uint16_t trace_number; /* by which events name it; higher if the program took a capability first */
    struct context *scheduler;
    enum evt_stop_reason stop_reason; /* of the thread that ran last */
    bool stopped_for_gc;
    rt_thread *sleepers; /* a skew heap, by wake_ns */
    struct context *spare_contexts;
    size_t spare_context_count;
    struct block *nursery; /* the first is being filled */
    size_t nursery_blocks;
    rt_value *updated_thunks; /* old ones, which may now refer to young objects */
    size_t updated_count;
    size_t updated_room;
    struct counters counters;

    /* Shared with other capabilities. */
    _Alignas(64) pthread_mutex_t queue_mutex;
    struct thread_list queue;
    _Atomic size_t stealable;
    struct spark_pool sparks;
};

struct runtime {
    struct rt_options options;
    struct cap *caps;
    uint32_t cap_count;
    const evt_topic *sched_topic;
    const evt_topic *gc_topic;
    const evt_topic *sanity_topic;
    const evt_topic *sparks_topic;
    _Atomic bool is_stopping; /* for a collection */
    _Atomic bool is_quitting;
    bool is_stuck;

    pthread_mutex_t threads_mutex;
    struct thread_list threads;
    _Atomic uint64_t foreign_calls; /* threads that have left for one, and not run since */
    _Atomic uint64_t foreign_returns;
    uint64_t max_live_bytes;
    uint64_t max_heap_bytes;
};

extern struct runtime rt;

#define FOR_EACH_CAP(each) for (struct cap *each = rt.caps; each < rt.caps + rt.cap_count; each++)
#define FOR_EACH(item, list, link) \
    for (__auto_type item = TAILQ_FIRST(list); item; item = TAILQ_NEXT(item, link))

static inline uint64_t cap_bit(const struct cap *cap)
{
    return UINT64_C(1) << cap->number;
}

/* The capability `distance` places after `cap`, going round. */
static inline struct cap *cap_after(const struct cap *cap, uint32_t distance)
{
    return &rt.caps[(cap->number + distance) % rt.cap_count];
}

static inline rt_thread *thread_list_pop(struct thread_list *list)
{
    rt_thread *first = TAILQ_FIRST(list);
    if (first)
        TAILQ_REMOVE(list, first, link);
    return first;
}

/* queues.c: runnable and sleeping threads. */

/* Queues a runnable thread on its capability. `by` is the caller's own, or NULL. */
void queue_put(const struct cap *by, rt_thread *thread);
void queue_put_yielded(struct cap *cap, rt_thread *thread);
/* From the capability's own queue, or else stolen. */
rt_thread *queue_take(struct cap *cap);
bool queue_is_empty(struct cap *cap);
bool queue_has_work_for(struct cap *cap);
void queue_add_sleeper(struct cap *cap, rt_thread *thread);
void queue_wake_sleepers(struct cap *cap);

/* scheduler.c */

/* Runs threads until one makes a foreign call, and returns it; NULL when the program is over. */
rt_thread *scheduler_run(struct cap *cap);
/* Stops `self` until it is scheduled again. */
void scheduler_stop(rt_thread *self, enum evt_stop_reason reason);
/* Stops `self` among `waiters`, and unlocks the mutex that guards them. */
void scheduler_block(rt_thread *self, struct thread_list *waiters, pthread_mutex_t *mutex,
                     enum evt_stop_reason reason, uint64_t object, uint64_t holder);
void scheduler_wake(const rt_thread *self, rt_thread *thread);

/* tasks.c */

/* Gives a capability that nobody holds to a spare task, or to a new one. */
void tasks_hand_on(struct cap *cap);

/* threads.c */

/* A runnable thread of `cap`, not yet in its queue. */
rt_thread *thread_create(struct cap *cap, const char *label, rt_function *function, rt_value argument);
/* Of the thread on whose stack the caller is, or 0. */
uint64_t thread_current_id(void);
void thread_give_stack(struct cap *cap, rt_thread *thread);
void thread_retire(struct cap *cap, rt_thread *thread);
void thread_free_all(void);

/* world.c: idling, and stopping every capability for a collection. */

void world_start(void);
void world_idle(struct cap *cap);
/* Wakes `cap` if it is idle; or else, with `or_any`, another that is. */
void world_rouse(const struct cap *cap, bool or_any);
/* Takes part in the collection that has been requested; or else, with `may_lead`, leads one. */
void world_collect(struct cap *cap, bool may_lead);
void world_quit(void);
void world_leave(void);

/* sparks.c */

bool sparks_exist_for(const struct cap *cap);
rt_thread *sparks_create_thread(struct cap *cap);
/* After copying: drops the sparks that nobody needs, and follows the rest. */
void sparks_prune(struct cap *cap);
void sparks_emit_counters(const struct cap *cap);

/* status.c */

void status_dump(evt_cap *trace);
void status_restate(evt_cap *trace, void *data);

/* sync.c */

void sync_visit_roots(void (*visit)(void *data, rt_value *root), void *data);
void sync_free_all(void);

#endif
