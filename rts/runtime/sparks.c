/* Thunks, and the pools of sparks that offer them to idle capabilities. A pool keeps no thunk alive.
 *
 * A thunk is a tuple. Its state goes from PENDING, through the id of the thread that computes it, to DONE.
 */
#include "heap.h"

struct thunk {
    rt_value header;
    rt_value function;
    _Atomic rt_value state;
    rt_value value; /* the argument, and then the result */
};

/* The low bit makes each state a number to the collector. */
enum {
    PENDING = 1,
    DONE = 3,
    AWAITED = 4,
    OWNER_SHIFT = 3
};

/* Each waiter's parcel is its thunk. */
static pthread_mutex_t waiters_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct thread_list waiters = TAILQ_HEAD_INITIALIZER(waiters);

static struct thunk *as_thunk(rt_value thunk)
{
    return (struct thunk *)thunk;
}

rt_value rt_thunk(rt_thread *self, rt_function *function, rt_value argument)
{
    return RT_TUPLE(self, rt_number((uintptr_t)function), PENDING, argument);
}

static bool claim(const rt_thread *self, rt_value thunk)
{
    rt_value expected = PENDING;
    return atomic_compare_exchange_strong(&as_thunk(thunk)->state, &expected, self->id << OWNER_SHIFT | 1);
}

static void wake_waiters(const rt_thread *self, rt_value thunk)
{
    pthread_mutex_lock(&waiters_mutex);
    for (rt_thread *waiter = TAILQ_FIRST(&waiters), *next = NULL; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        if (waiter->parcel != thunk)
            continue;
        TAILQ_REMOVE(&waiters, waiter, link);
        scheduler_wake(self, waiter);
    }
    pthread_mutex_unlock(&waiters_mutex);
}

static rt_value compute(rt_thread *self, rt_value thunk)
{
    RT_KEEP(self, thunk);
    rt_function *function = (rt_function *)rt_number_of(as_thunk(thunk)->function);
    rt_value result = function(self, as_thunk(thunk)->value);
    as_thunk(thunk)->value = result;
    heap_remember_update(self->cap, thunk);
    if (atomic_exchange(&as_thunk(thunk)->state, DONE) & AWAITED)
        wake_waiters(self, thunk);
    return result;
}

static rt_value await_result(rt_thread *self, rt_value thunk)
{
    pthread_mutex_lock(&waiters_mutex);
    rt_value state = as_thunk(thunk)->state;
    while (state != DONE && !atomic_compare_exchange_weak(&as_thunk(thunk)->state, &state, state | AWAITED))
        continue;
    self->parcel = thunk;
    if (state == DONE)
        pthread_mutex_unlock(&waiters_mutex);
    else
        scheduler_block(self, &waiters, &waiters_mutex, EVT_STOP_BLACK_HOLE, 0, state >> OWNER_SHIFT);
    rt_value result = as_thunk(self->parcel)->value;
    self->parcel = RT_NIL;
    return result;
}

rt_value rt_force(rt_thread *self, rt_value thunk)
{
    if (as_thunk(thunk)->state == DONE)
        return as_thunk(thunk)->value;
    return claim(self, thunk) ? compute(self, thunk) : await_result(self, thunk);
}

static rt_value *slot(const struct spark_pool *pool, size_t index)
{
    return &pool->ring[(pool->oldest + index) % rt.options.spark_pool];
}

void rt_spark(rt_thread *self, rt_value thunk)
{
    struct cap *cap = self->cap;
    struct spark_pool *pool = &cap->sparks;
    if (as_thunk(thunk)->state != PENDING) {
        EVT(cap->trace, spark_dud);
        cap->counters.sparks_dud++;
    } else if (pool->count == rt.options.spark_pool) {
        EVT(cap->trace, spark_overflow);
        cap->counters.sparks_overflowed++;
    } else {
        EVT(cap->trace, spark_create);
        cap->counters.sparks_created++;
        pthread_mutex_lock(&pool->mutex);
        *slot(pool, pool->count) = thunk;
        pool->count++;
        pthread_mutex_unlock(&pool->mutex);
        world_rouse(cap, rt.options.plant != RT_PLANT_NO_STEAL);
    }
}

/* How many pools a capability may take from, starting with its own. */
static uint32_t reach(void)
{
    return rt.options.plant == RT_PLANT_NO_STEAL ? 1 : rt.cap_count;
}

bool sparks_exist_for(const struct cap *cap)
{
    for (uint32_t distance = 0; distance < reach(); distance++)
        if (cap_after(cap, distance)->sparks.count > 0)
            return true;
    return false;
}

static rt_value take_oldest(struct spark_pool *pool)
{
    rt_value thunk = RT_NIL;
    pthread_mutex_lock(&pool->mutex);
    if (pool->count > 0) {
        thunk = *slot(pool, 0);
        pool->oldest = (pool->oldest + 1) % rt.options.spark_pool;
        pool->count--;
    }
    pthread_mutex_unlock(&pool->mutex);
    machine_order_clock();
    return thunk;
}

static void fizzle(struct cap *cap)
{
    EVT(cap->trace, spark_fizzle);
    cap->counters.sparks_fizzled++;
}

/* A thunk that is now this thread's to compute, or RT_NIL. */
static rt_value claim_spark(const rt_thread *self)
{
    struct cap *cap = self->cap;
    for (uint32_t distance = 0; distance < reach(); distance++) {
        struct cap *victim = cap_after(cap, distance);
        rt_value thunk = RT_NIL;
        while ((thunk = take_oldest(&victim->sparks)) && !claim(self, thunk))
            fizzle(cap);
        if (!thunk)
            continue;
        if (victim == cap)
            EVT(cap->trace, spark_run);
        else
            EVT(cap->trace, spark_steal, .victim = victim->trace_number);
        cap->counters.sparks_converted++;
        cap->counters.sparks_stolen += victim != cap;
        return thunk;
    }
    return RT_NIL;
}

/* Sparks are only for spare time, so this ends as soon as a thread wants the capability. */
static rt_value run_sparks(rt_thread *self, rt_value unused)
{
    (void)unused;
    uint64_t count = 0;
    for (rt_value thunk = RT_NIL; queue_is_empty(self->cap) && (thunk = claim_spark(self)); count++) {
        compute(self, thunk);
        rt_safepoint(self);
    }
    evt_debug(self->cap->trace, rt.sparks_topic, "thread %" PRIu64 " ran %" PRIu64 " sparks", self->id,
              count);
    return RT_NIL;
}

rt_thread *sparks_create_thread(struct cap *cap)
{
    rt_thread *thread = thread_create(cap, "spark evaluator", run_sparks, RT_NIL);
    EVT(cap->trace, spark_thread, .thread = thread->id);
    rt_detach(thread);
    return thread;
}

void sparks_prune(struct cap *cap)
{
    struct spark_pool *pool = &cap->sparks;
    size_t count = pool->count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        rt_value survivor = collector_survivor(*slot(pool, i));
        if (as_thunk(*slot(pool, i))->state != PENDING) {
            fizzle(cap);
        } else if (!survivor) {
            EVT(cap->trace, spark_collect);
            cap->counters.sparks_collected++;
        } else {
            *slot(pool, kept++) = survivor;
        }
    }
    pool->count = kept;
    if (count > 0)
        evt_debug(cap->trace, rt.sparks_topic, "kept %zu of %zu sparks", kept, count);
}

void sparks_emit_counters(const struct cap *cap)
{
    const struct counters *counters = &cap->counters;
    EVT(cap->trace, spark_counters, .created = counters->sparks_created, .dud = counters->sparks_dud,
        .overflowed = counters->sparks_overflowed, .converted = counters->sparks_converted,
        .collected = counters->sparks_collected, .fizzled = counters->sparks_fizzled,
        .remaining = cap->sparks.count);
}
