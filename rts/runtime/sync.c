/* Channels, MVars and locks. A value or a lock is handed straight to the first waiter, so each wake-up names
 * the thread that caused it, and a woken thread never has to try again. */
#include "inside.h"

#include <stdlib.h>

/* The first member of both kinds. */
struct object {
    pthread_mutex_t mutex;
    uint64_t id;
    enum evt_stop_reason reason;
    struct thread_list waiters;
    struct object *next;
};

/* Its waiters are takers while it is empty, and putters while it is full. */
struct rt_channel {
    struct object object;
    size_t capacity;
    size_t count;
    size_t oldest;
    rt_value ring[];
};

struct rt_lock {
    struct object object;
    uint64_t holder;
};

static struct object *_Atomic objects;
static _Atomic uint64_t last_id;

static void *create(rt_thread *self, size_t size, const char *label, enum evt_stop_reason reason)
{
    struct object *object = machine_allocate(size);
    *object = (struct object){ .mutex = PTHREAD_MUTEX_INITIALIZER,
                               .id = ++last_id,
                               .reason = reason,
                               .waiters = TAILQ_HEAD_INITIALIZER(object->waiters) };
    object->next = atomic_exchange(&objects, object);
    if (label)
        EVT(self->cap->trace, object_label, .object = object->id, .label = evt_string(label));
    return object;
}

static void wait_on(rt_thread *self, struct object *object, uint64_t holder)
{
    scheduler_block(self, &object->waiters, &object->mutex, object->reason, object->id, holder);
}

static void unlock_and_wake(const rt_thread *self, struct object *object, rt_thread *waiter)
{
    pthread_mutex_unlock(&object->mutex);
    if (waiter)
        scheduler_wake(self, waiter);
}

rt_channel *rt_channel_create(rt_thread *self, const char *label, size_t capacity)
{
    if (capacity == 0 || capacity > UINT32_MAX)
        machine_fail("a channel holds from 1 to 2^32 - 1 values");
    rt_channel *channel =
        create(self, sizeof *channel + capacity * sizeof(rt_value), label, EVT_STOP_CHANNEL);
    channel->capacity = capacity;
    return channel;
}

rt_channel *rt_mvar_create(rt_thread *self, const char *label)
{
    rt_channel *mvar = rt_channel_create(self, label, 1);
    mvar->object.reason = EVT_STOP_MVAR;
    return mvar;
}

static rt_value *slot(rt_channel *channel, size_t index)
{
    return &channel->ring[(channel->oldest + index) % channel->capacity];
}

void rt_put(rt_thread *self, rt_channel *channel, rt_value value)
{
    pthread_mutex_lock(&channel->object.mutex);
    if (channel->count == channel->capacity) {
        self->parcel = value;
        wait_on(self, &channel->object, 0);
        self->parcel = RT_NIL;
        return;
    }
    rt_thread *taker = thread_list_pop(&channel->object.waiters);
    *(taker ? &taker->parcel : slot(channel, channel->count++)) = value;
    unlock_and_wake(self, &channel->object, taker);
}

rt_value rt_take(rt_thread *self, rt_channel *channel)
{
    pthread_mutex_lock(&channel->object.mutex);
    if (channel->count == 0) {
        wait_on(self, &channel->object, 0);
        rt_value handed = self->parcel;
        self->parcel = RT_NIL;
        return handed;
    }
    rt_value value = *slot(channel, 0);
    channel->oldest = (channel->oldest + 1) % channel->capacity;
    channel->count--;
    rt_thread *putter = thread_list_pop(&channel->object.waiters);
    if (putter)
        *slot(channel, channel->count++) = putter->parcel;
    unlock_and_wake(self, &channel->object, putter);
    return value;
}

rt_lock *rt_lock_create(rt_thread *self, const char *label)
{
    return create(self, sizeof(rt_lock), label, EVT_STOP_LOCK);
}

void rt_acquire_in(rt_thread *self, rt_lock *lock, const char *function)
{
    pthread_mutex_lock(&lock->object.mutex);
    if (lock->holder) {
        EVT(self->cap->trace, thread_site, .thread = self->id, .site = evt_name(function));
        wait_on(self, &lock->object, lock->holder);
        return;
    }
    lock->holder = self->id;
    pthread_mutex_unlock(&lock->object.mutex);
}

void rt_release(rt_thread *self, rt_lock *lock)
{
    pthread_mutex_lock(&lock->object.mutex);
    if (lock->holder != self->id)
        machine_fail("a thread released a lock that it does not hold");
    rt_thread *next = thread_list_pop(&lock->object.waiters);
    lock->holder = next ? next->id : 0;
    unlock_and_wake(self, &lock->object, next);
}

void sync_visit_roots(void (*visit)(void *data, rt_value *root), void *data)
{
    for (struct object *object = objects; object; object = object->next) {
        rt_channel *channel = object->reason == EVT_STOP_LOCK ? NULL : (rt_channel *)object;
        for (size_t i = 0; channel && i < channel->count; i++)
            visit(data, slot(channel, i));
    }
}

void sync_free_all(void)
{
    while (objects)
        free(atomic_exchange(&objects, objects->next));
}
