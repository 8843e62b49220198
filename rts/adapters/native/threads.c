/* Threads: their records, and their start, name, exit and join. Each has a capability of its own. */
#include "adapter.h"
#include "futex.h"
#include "places.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    SLAB_THREADS = 64,
    HINTS = 4096,
    NAME_SIZE = 16
};

enum {
    GATE_SHUT,
    GATE_AWAITED,
    GATE_OPEN
};

THREAD_LOCAL struct thread *threads_own;
static THREAD_LOCAL bool is_untraced;

static struct thread *_Atomic all;
static struct thread *_Atomic by_tid[HINTS]; /* saves walking `all` */
static _Atomic uint64_t last_id;
static _Atomic uint32_t live;
static pthread_key_t exit_key;

/* What a finished thread leaves for whoever joins it, since its record may be reused by then. */
static struct {
    _Atomic pthread_t handle;
    _Atomic uint64_t id;
} finished[HINTS];

static size_t hint_of_handle(pthread_t handle)
{
    return (handle * UINT64_C(0x9E3779B97F4A7C15) >> 32) % HINTS;
}

static bool add_slab(void)
{
    struct thread *slab =
        mmap(NULL, SLAB_THREADS * sizeof *slab, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slab == MAP_FAILED)
        return false;
    for (size_t i = 0; i + 1 < SLAB_THREADS; i++)
        slab[i].next = &slab[i + 1];
    slab[SLAB_THREADS - 1].next = all;
    while (!atomic_compare_exchange_weak(&all, &slab[SLAB_THREADS - 1].next, slab))
        continue;
    return true;
}

static struct thread *take_record(void)
{
    do {
        for (struct thread *thread = all; thread; thread = thread->next) {
            if (thread->is_taken || atomic_exchange(&thread->is_taken, true))
                continue;
            thread->id = ++last_id;
            live++;
            return thread;
        }
    } while (add_slab());
    return NULL;
}

static void give_record(struct thread *thread)
{
    thread->tid = 0;
    thread->handle = 0;
    thread->reason = EVT_STOP_NONE;
    thread->depth = thread->unrecorded_depth = 0;
    thread->is_busy = thread->has_jumped = false;
    thread->exit_rounds = 0;
    thread->is_taken = false;
    if (--live == 0)
        places_stop();
}

static void label(uint64_t id, const char *name)
{
    struct thread *self = threads_self();
    if (self && id)
        EVT(self->cap, thread_label, .thread = id, .label = evt_bytes(name, strnlen(name, NAME_SIZE)));
}

/* On the thread itself. */
static void enter(struct thread *thread, bool is_announced)
{
    thread->cap = evt_cap_open();
    thread->handle = pthread_self();
    thread->tid = gettid();
    by_tid[thread->tid % HINTS] = thread;
    pthread_setspecific(exit_key, thread);
    EVT(thread->cap, cap_enable, .capability = evt_cap_number(thread->cap));
    if (!is_announced)
        EVT(thread->cap, thread_create, .thread = thread->id);
    EVT(thread->cap, thread_run, .thread = thread->id);
    threads_own = thread;
}

/* The main thread, or one that was not made by our pthread_create(). */
struct thread *threads_adopt(void)
{
    if (is_untraced)
        return NULL;
    int saved_errno = errno;
    is_untraced = true;
    struct thread *thread = take_record();
    if (thread) {
        enter(thread, false);
        is_untraced = false;
        if (thread->tid == getpid())
            label(thread->id, "main");
    }
    errno = saved_errno;
    return thread;
}

static void finish(struct thread *thread)
{
    wait_abandon(thread);
    calls_close(thread);
    threads_own = NULL;
    is_untraced = true;
    size_t hint = hint_of_handle(thread->handle);
    finished[hint].handle = 0;
    finished[hint].id = thread->id;
    finished[hint].handle = thread->handle;
    EVT(thread->cap, thread_stop, .thread = thread->id, .reason = EVT_STOP_FINISHED);
    EVT(thread->cap, cap_disable, .capability = evt_cap_number(thread->cap));
    evt_cap_close(thread->cap);
    give_record(thread);
}

/* Asks to be called again, so that the program's own destructors come first and are traced. */
static void on_exit_round(void *data)
{
    struct thread *thread = data;
    wait_abandon(thread);
    if (++thread->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1)
        pthread_setspecific(exit_key, thread);
    else
        finish(thread);
}

/* Runs before libevtrace's destructor ends the log. */
__attribute__((destructor)) static void finish_at_exit(void)
{
    if (threads_own && threads_own->tid == gettid())
        finish(threads_own);
}

void threads_prepare(void)
{
    pthread_key_create(&exit_key, on_exit_round);
}

void threads_reset_in_child(void)
{
    for (struct thread *thread = all; thread; thread = thread->next) {
        if (!thread->is_taken)
            continue;
        if (thread->tid)
            evt_cap_close(thread->cap);
        give_record(thread);
    }
    live = 0;
    threads_own = NULL;
    pthread_setspecific(exit_key, NULL);
}

uint64_t threads_id_of_tid(pid_t tid)
{
    if (tid <= 0)
        return 0;
    struct thread *thread = by_tid[tid % HINTS];
    if (!thread || thread->tid != tid)
        for (thread = all; thread && thread->tid != tid;)
            thread = thread->next;
    return thread ? thread->id : 0;
}

uint64_t threads_id_of_handle(pthread_t handle)
{
    for (struct thread *thread = all; thread; thread = thread->next) {
        uint64_t id = thread->id;
        if (thread->handle == handle)
            return id;
    }
    size_t hint = hint_of_handle(handle);
    uint64_t id = finished[hint].id;
    return finished[hint].handle == handle ? id : 0;
}

void threads_restate(evt_cap *cap, void *data)
{
    (void)data;
    for (const struct thread *thread = all; thread; thread = thread->next) {
        if (!thread->tid)
            continue;
        uint32_t reason = thread->reason;
        EVT(cap, thread_status, .thread = thread->id,
            .state = reason ? EVT_THREAD_BLOCKED : EVT_THREAD_RUNNING, .on = evt_cap_number(thread->cap),
            .reason = reason, .object = reason ? thread->object : 0, .holder = reason ? thread->holder : 0);
        calls_restate(cap, thread);
    }
}

static void *run_traced(void *data)
{
    struct thread *thread = data;
    int saved_errno = errno;
    for (uint32_t shut = GATE_SHUT; thread->gate != GATE_OPEN; shut = GATE_SHUT) {
        atomic_compare_exchange_strong(&thread->gate, &shut, GATE_AWAITED);
        futex_wait(&thread->gate, GATE_AWAITED, NULL);
    }
    enter(thread, true);
    errno = saved_errno;
    return thread->start(thread->argument);
}

bool threads_spawn_untraced(const char *name, void *(*run)(void *))
{
    sigset_t every;
    sigset_t before;
    sigfillset(&every);
    pthread_sigmask(SIG_SETMASK, &every, &before);
    pthread_t handle = 0;
    bool started = pthread_create(&handle, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) {
        REAL(pthread_setname_np)(handle, name);
        pthread_detach(handle);
    }
    return started;
}

struct own_start {
    void *(*run)(void *);
    void *argument;
};

static void *run_untraced(void *data)
{
    is_untraced = true;
    struct own_start start = *(struct own_start *)data;
    munmap(data, sizeof start);
    return start.run(start.argument);
}

/* Not with malloc(), which may be the program's, with locks and instrumented functions. */
static int create_untraced(pthread_t *handle, const pthread_attr_t *attributes, struct own_start start)
{
    struct own_start *copy =
        mmap(NULL, sizeof start, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return EAGAIN;
    *copy = start;
    int error = REAL(pthread_create)(handle, attributes, run_untraced, copy);
    if (error)
        munmap(copy, sizeof start);
    return error;
}

EVT_PUBLIC int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*start)(void *),
                              void *argument)
{
    if (process_owns_code((uintptr_t)start))
        return create_untraced(handle, attributes, (struct own_start){ start, argument });
    struct thread *self = process_wake(false) ? threads_self() : NULL;
    struct thread *thread = self ? take_record() : NULL;
    if (!thread)
        return REAL(pthread_create)(handle, attributes, start, argument);
    uint64_t id = thread->id;
    thread->start = start;
    thread->argument = argument;
    EVT(self->cap, thread_create, .thread = id);
    /* Until it names itself, a thread goes by its function. */
    const char *name = places_function_name((uintptr_t)start);
    if (name)
        EVT(self->cap, thread_label, .thread = id, .label = evt_string(name));
    thread->gate = GATE_SHUT;
    int error = REAL(pthread_create)(handle, attributes, run_traced, thread);
    if (error) {
        evt_cap *cap = evt_cap_open();
        EVT(cap, thread_run, .thread = id);
        EVT(cap, thread_stop, .thread = id, .reason = EVT_STOP_FINISHED);
        evt_cap_close(cap);
        give_record(thread);
        return error;
    }
    /* The creator may name or join it before it runs. The thread waits for this, as it may free `handle`. */
    thread->handle = *handle;
    if (atomic_exchange(&thread->gate, GATE_OPEN) == GATE_AWAITED)
        futex_wake(&thread->gate);
    return 0;
}

EVT_PUBLIC int pthread_setname_np(pthread_t handle, const char *name)
{
    int error = REAL(pthread_setname_np)(handle, name);
    if (!error && !process_owns_code(CALLER()) && threads_self())
        label(threads_id_of_handle(handle), name);
    return error;
}

EVT_PUBLIC int prctl(int option, ...)
{
    unsigned long words[4];
    va_list arguments;
    va_start(arguments, option);
    for (size_t i = 0; i < 4; i++)
        words[i] = va_arg(arguments, unsigned long);
    va_end(arguments);
    int result = REAL(prctl)(option, words[0], words[1], words[2], words[3]);
    if (option == PR_SET_NAME && result == 0 && threads_self())
        label(threads_own->id, (const char *)words[0]);
    return result;
}
