/* The real machine. */
#include "machine.h"

#include "context.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NS_PER_S UINT64_C(1000000000)

enum {
    CACHE_LINE = 64
};

struct os_thread {
    pthread_t handle;
    void (*function)(void *data);
    void *data;
    struct context context;
    struct os_thread *next;
};

static pthread_mutex_t unjoined_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct os_thread *unjoined;

void machine_fail(const char *why)
{
    warnx("%s", why);
    abort();
}

void *machine_allocate(size_t size)
{
    void *memory = NULL;
    if (posix_memalign(&memory, CACHE_LINE, size) != 0)
        machine_fail("out of memory");
    return memset(memory, 0, size);
}

static void *start(void *argument)
{
    struct os_thread *thread = argument;
    context_adopt(&thread->context);
    thread->function(thread->data);
    return NULL;
}

static void spawn(void (*function)(void *data), void *data)
{
    struct os_thread *thread = machine_allocate(sizeof *thread);
    thread->function = function;
    thread->data = data;
    pthread_mutex_lock(&unjoined_mutex);
    if (pthread_create(&thread->handle, NULL, start, thread) != 0)
        machine_fail("cannot start another OS thread");
    thread->next = unjoined;
    unjoined = thread;
    pthread_mutex_unlock(&unjoined_mutex);
}

static void join_all(void)
{
    for (;;) {
        pthread_mutex_lock(&unjoined_mutex);
        struct os_thread *thread = unjoined;
        unjoined = thread ? thread->next : NULL;
        pthread_mutex_unlock(&unjoined_mutex);
        if (!thread)
            return;
        pthread_join(thread->handle, NULL);
        free(thread);
    }
}

static struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){ .tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S) };
}

static void wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns)
{
    struct timespec deadline = timespec_of(deadline_ns);
    if (deadline_ns == NEVER)
        pthread_cond_wait(condition, mutex);
    else
        pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &deadline);
}

static void notify_all(pthread_cond_t *condition)
{
    pthread_cond_broadcast(condition);
}

static void block(uint64_t ns)
{
    struct timespec left = timespec_of(ns);
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

struct machine machine = { spawn, join_all, wait_until, notify_all, block, now_ns, NULL };
