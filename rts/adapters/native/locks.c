/* Waits on mutexes, read-write locks, condition variables, semaphores and barriers.
 *
 * A lock that is free costs one trylock and writes nothing. Its holder is read from glibc's own record of it.
 */
#include "adapter.h"

#include <errno.h>
#include <semaphore.h>

enum {
    SLOTS = 4096,
    ID_BITS = 40,
    MUTEX_KIND_ROBUST = 16,
    FIRST_SLICE_MS = 50,
    LONGEST_SLICE_MS = 800
};

/* Where a releaser leaves its id for the waiters of an object. Objects share slots, so the id is tagged. */
static struct slot {
    _Atomic uint32_t waiters;
    _Atomic uint64_t releaser;
} slots[SLOTS];

static uint64_t hash_of(const void *object)
{
    return (uintptr_t)object * UINT64_C(0x9E3779B97F4A7C15);
}

static struct slot *slot_of(const void *object)
{
    return &slots[hash_of(object) >> 52];
}

static uint64_t tag_of(const void *object)
{
    return hash_of(object) << 12 >> ID_BITS;
}

static __attribute__((noinline)) void leave_id(const void *object)
{
    const struct thread *thread = threads_self();
    slot_of(object)->releaser = tag_of(object) << ID_BITS | (thread ? thread->id : 0);
}

static inline void note_release(const void *object)
{
    if (__builtin_expect(atomic_load_explicit(&slot_of(object)->waiters, memory_order_relaxed) > 0, 0))
        leave_id(object);
}

static void begin(struct thread *thread, enum evt_stop_reason reason, const void *object, uint64_t holder,
                  uintptr_t caller)
{
    if (thread && slot_of(object)->waiters++ == 0)
        slot_of(object)->releaser = 0;
    wait_begin(thread, reason, object, holder, caller);
}

/* A release that came before the waiter was counted left no id. It was then the holder's. */
static void end(struct thread *thread, const void *object, bool was_released)
{
    if (!thread)
        return;
    uint64_t tagged = slot_of(object)->releaser;
    slot_of(object)->waiters--;
    uint64_t by = tagged >> ID_BITS == tag_of(object) ? tagged & ((UINT64_C(1) << ID_BITS) - 1) : 0;
    wait_end(thread, !was_released ? 0 : by && by != thread->id ? by : thread->holder);
}

/* pthread_cancel() runs the program's cleanup handlers next, which must find the thread running. */
static void on_cancel(void *object)
{
    if (threads_own && threads_own->reason && threads_own->object == (uintptr_t)object)
        end(threads_own, object, false);
}

static uint64_t mutex_holder(const void *lock)
{
    return threads_id_of_tid(
        __atomic_load_n(&((const pthread_mutex_t *)lock)->__data.__owner, __ATOMIC_RELAXED));
}

static uint64_t rwlock_holder(const pthread_rwlock_t *lock)
{
    return threads_id_of_tid(__atomic_load_n(&lock->__data.__cur_writer, __ATOMIC_RELAXED));
}

/* glibc's trylock leaves an unrecoverable robust mutex locked, so such a mutex is only looked at. */
static inline int try_mutex(pthread_mutex_t *mutex)
{
    if (__builtin_expect(!(mutex->__data.__kind & MUTEX_KIND_ROBUST), 1))
        return pthread_mutex_trylock(mutex);
    return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) ? EBUSY : -1;
}

static struct timespec realtime_after(long ms)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_nsec += ms * 1000000;
    return (struct timespec){ time.tv_sec + time.tv_nsec / 1000000000, time.tv_nsec % 1000000000 };
}

/* The mutex may change hands during a long wait, and a deadlock's cycle needs its last holder. */
static __attribute__((noinline)) int wait_for_mutex(struct thread *thread, pthread_mutex_t *mutex,
                                                    uintptr_t caller)
{
    begin(thread, EVT_STOP_LOCK, mutex, mutex_holder(mutex), caller);
    int error = 0;
    for (long ms = FIRST_SLICE_MS;; ms = ms < LONGEST_SLICE_MS ? 2 * ms : ms) {
        struct timespec until = realtime_after(ms);
        if ((error = REAL(pthread_mutex_timedlock)(mutex, &until)) != ETIMEDOUT)
            break;
        uint64_t holder = mutex_holder(mutex);
        if (holder && holder != thread->holder) {
            end(thread, mutex, true);
            begin(thread, EVT_STOP_LOCK, mutex, holder, caller);
        }
    }
    end(thread, mutex, error == 0);
    return error;
}

static __attribute__((noinline)) int lock_traced(pthread_mutex_t *mutex, uintptr_t caller)
{
    struct thread *thread = wait_candidate();
    int error = thread ? try_mutex(mutex) : -1;
    if (error == EBUSY)
        return wait_for_mutex(thread, mutex, caller);
    return error < 0 ? REAL(pthread_mutex_lock)(mutex) : error;
}

/* Every descendant calls this, so for one that is not traced it is only a jump. */
EVT_PUBLIC int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    return process_state == PROCESS_AWAKE ? lock_traced(mutex, CALLER()) : REAL(pthread_mutex_lock)(mutex);
}

/* `attempt` gives EBUSY when the call would block, -1 when it did not try, and otherwise the call's result.
 */
#define LOCK(name, attempt, holder, parameters, arguments) \
    EVT_PUBLIC int name parameters \
    { \
        struct thread *thread = wait_candidate(); \
        int error = thread ? (attempt) : -1; \
        if (error != EBUSY) \
            return error < 0 ? REAL(name) arguments : error; \
        begin(thread, EVT_STOP_LOCK, lock, holder(lock), CALLER()); \
        error = REAL(name) arguments; \
        end(thread, lock, error == 0); \
        return error; \
    }

/* `before` is evaluated first, and a false one means that the call does not wait. */
#define AWAIT(name, reason, before, parameters, arguments) \
    EVT_PUBLIC int name parameters \
    { \
        struct thread *thread = (before) ? wait_candidate() : NULL; \
        if (!thread) \
            return REAL(name) arguments; \
        int result = 0; \
        begin(thread, reason, object, 0, CALLER()); \
        pthread_cleanup_push(on_cancel, object); \
        result = REAL(name) arguments; \
        pthread_cleanup_pop(0); \
        end(thread, object, result == 0); \
        return result; \
    }

#define RELEASE(name, type) \
    EVT_PUBLIC int name(type *object) \
    { \
        note_release(object); \
        return REAL(name)(object); \
    }

static bool releasing(const void *object)
{
    note_release(object);
    return true;
}

static bool is_empty(sem_t *semaphore)
{
    int value = 0;
    return threads_self() && sem_getvalue(semaphore, &value) == 0 && value <= 0;
}

/* clang-format off */
LOCK(pthread_mutex_timedlock, try_mutex(lock), mutex_holder,
     (pthread_mutex_t *lock, const struct timespec *until), (lock, until))
LOCK(pthread_mutex_clocklock, lock->__data.__lock ? EBUSY : -1, mutex_holder,
     (pthread_mutex_t *lock, clockid_t clock, const struct timespec *until), (lock, clock, until))
LOCK(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock(lock), rwlock_holder, (pthread_rwlock_t *lock), (lock))
LOCK(pthread_rwlock_wrlock, pthread_rwlock_trywrlock(lock), rwlock_holder, (pthread_rwlock_t *lock), (lock))

AWAIT(pthread_cond_wait, EVT_STOP_CONDITION, releasing(mutex),
      (pthread_cond_t *object, pthread_mutex_t *mutex), (object, mutex))
AWAIT(pthread_cond_timedwait, EVT_STOP_CONDITION, releasing(mutex),
      (pthread_cond_t *object, pthread_mutex_t *mutex, const struct timespec *until), (object, mutex, until))
AWAIT(pthread_cond_clockwait, EVT_STOP_CONDITION, releasing(mutex),
      (pthread_cond_t *object, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *until),
      (object, mutex, clock, until))
AWAIT(sem_wait, EVT_STOP_CONDITION, is_empty(object), (sem_t *object), (object))
AWAIT(sem_timedwait, EVT_STOP_CONDITION, is_empty(object),
      (sem_t *object, const struct timespec *until), (object, until))
AWAIT(pthread_barrier_wait, EVT_STOP_CONDITION, releasing(object), (pthread_barrier_t *object), (object))

RELEASE(pthread_mutex_unlock, pthread_mutex_t)
RELEASE(pthread_rwlock_unlock, pthread_rwlock_t)
RELEASE(pthread_cond_signal, pthread_cond_t)
RELEASE(pthread_cond_broadcast, pthread_cond_t)
RELEASE(sem_post, sem_t)
/* clang-format on */
