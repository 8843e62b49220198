/* What the capabilities agree on: who is idle, stopping for a collection, and the end of the program. */
#include "heap.h"

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pthread_cond_t roused[RT_MAX_CAPS];
    uint32_t active; /* capabilities that a collection must wait for */
    uint64_t collections;
    /* Sets of cap_bit(). */
    _Atomic uint64_t idle; /* changes only under the mutex */
    uint64_t drafted;      /* roused to help, and already counted as active */
    uint64_t stopped;
    uint64_t helping;
} world = { .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

static uint32_t count_of(uint64_t caps)
{
    return (uint32_t)__builtin_popcountll(caps);
}

static void await_change(void)
{
    machine.wait(&world.changed, &world.mutex, NEVER);
}

void world_start(void)
{
    world.active = rt.cap_count;
    FOR_EACH_CAP (cap)
        pthread_cond_init(&world.roused[cap->number], NULL);
}

static void rouse(uint64_t caps)
{
    world.idle &= ~caps;
    for (; caps; caps &= caps - 1)
        machine.notify_all(&world.roused[__builtin_ctzll(caps)]);
}

void world_rouse(const struct cap *cap, bool or_any)
{
    /* The caller has published work and now looks for sleepers; world_idle() does the reverse. So one of the
     * two sees the other. */
    if (!(world.idle & (or_any ? UINT64_MAX : cap_bit(cap))))
        return;
    pthread_mutex_lock(&world.mutex);
    uint64_t idle = world.idle;
    rouse(idle & cap_bit(cap) || !or_any ? idle & cap_bit(cap) : idle & -idle);
    pthread_mutex_unlock(&world.mutex);
}

static void quit(void)
{
    rt.is_quitting = true;
    rouse(world.idle);
}

void world_quit(void)
{
    pthread_mutex_lock(&world.mutex);
    quit();
    pthread_mutex_unlock(&world.mutex);
}

void world_leave(void)
{
    pthread_mutex_lock(&world.mutex);
    world.active--;
    machine.notify_all(&world.changed);
    pthread_mutex_unlock(&world.mutex);
}

static bool nothing_can_happen(void)
{
    if (count_of(world.idle) < rt.cap_count || rt.foreign_calls > 0)
        return false;
    FOR_EACH_CAP (cap)
        if (cap->sleepers)
            return false;
    return true;
}

static void sleep_until_roused(struct cap *cap)
{
    uint64_t deadline_ns = cap->sleepers ? cap->sleepers->wake_ns : NEVER;
    EVT(cap->trace, cap_idle);
    if (nothing_can_happen()) {
        evt_debug(NULL, rt.sched_topic, "every capability is idle, with no timer or foreign call pending");
        rt.is_stuck = true;
        quit();
    }
    world.active--;
    while (world.idle & cap_bit(cap) && machine.now_ns() < deadline_ns)
        machine.wait(&world.roused[cap->number], &world.mutex, deadline_ns);
    world.idle &= ~cap_bit(cap);
    if (world.drafted & cap_bit(cap)) {
        world.drafted &= ~cap_bit(cap);
        return;
    }
    while (rt.is_stopping)
        await_change();
    world.active++;
}

void world_idle(struct cap *cap)
{
    pthread_mutex_lock(&world.mutex);
    world.idle |= cap_bit(cap);
    if (rt.is_stopping || rt.is_quitting || queue_has_work_for(cap) || sparks_exist_for(cap))
        world.idle &= ~cap_bit(cap);
    else
        sleep_until_roused(cap);
    pthread_mutex_unlock(&world.mutex);
}

static void copy_unlocked(struct cap *cap)
{
    pthread_mutex_unlock(&world.mutex);
    collector_work(cap);
    pthread_mutex_lock(&world.mutex);
}

static void follow(struct cap *cap)
{
    uint64_t collections = world.collections;
    world.stopped |= cap_bit(cap);
    world.active--;
    machine.notify_all(&world.changed);
    while (world.collections == collections && !(world.helping & cap_bit(cap)))
        await_change();
    if (world.collections != collections)
        return;
    EVT(cap->trace, gc_begin);
    copy_unlocked(cap);
    world.helping &= ~cap_bit(cap);
    machine.notify_all(&world.changed);
    while (world.collections == collections)
        await_change();
    EVT(cap->trace, gc_end);
}

/* True if the collection is to be parallel. Only a major one is worth waking idle capabilities for. */
static bool stop_the_world(struct cap *cap, bool is_major)
{
    if (is_major && !rt.options.sequential_gc) {
        world.drafted = world.idle;
        world.active += count_of(world.drafted);
        rouse(world.drafted);
    }
    bool is_parallel = !rt.options.sequential_gc && world.active > 1;
    if (is_parallel)
        EVT(cap->trace, gc_request_par);
    else
        EVT(cap->trace, gc_request_seq);
    rt.is_stopping = true;
    while (world.active > 1)
        await_change();
    machine_order_clock();
    return is_parallel;
}

static void lead(struct cap *cap)
{
    bool is_major = heap_needs_major();
    bool is_parallel = stop_the_world(cap, is_major);
    EVT(cap->trace, gc_begin);
    world.helping = is_parallel ? world.stopped : 0;
    collector_begin(is_major, world.helping | cap_bit(cap));
    machine.notify_all(&world.changed);
    copy_unlocked(cap);
    while (world.helping)
        await_change();
    collector_end(cap);
    EVT(cap->trace, gc_end);
    world.active += count_of(world.stopped);
    world.stopped = 0;
    world.collections++;
    rt.is_stopping = false;
    machine.notify_all(&world.changed);
}

void world_collect(struct cap *cap, bool may_lead)
{
    pthread_mutex_lock(&world.mutex);
    if (rt.is_stopping)
        follow(cap);
    else if (may_lead)
        lead(cap);
    pthread_mutex_unlock(&world.mutex);
}
