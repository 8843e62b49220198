/* The life of a rank and of its threads. A rank is a machine with one process, both numbered as it is. */
#include "adapter.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/queue.h>

/* glibc's hook for thread_local destructors. Unlike a key's, they run while the thread has its capability. */
extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);
extern char __dso_handle __attribute__((visibility("hidden")));

struct thread {
    LIST_ENTRY(thread) link;
    uint64_t id; /* 0 until it is announced */
    uint32_t cap;
    _Atomic uint64_t awaited; /* the port that it waits on, or 0 */
};

bool rank_is_traced;
static uint64_t rank;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, thread) threads;
static uint64_t last_id;
static __thread struct thread self __attribute__((tls_model("initial-exec")));

static void label(evt_cap *cap, const struct thread *thread)
{
    char text[64];
    snprintf(text, sizeof text, thread->id == 1 ? "rank %u" : "rank %u thread %u", (unsigned)rank,
             (unsigned)thread->id);
    EVT(cap, thread_label, .thread = thread->id, .label = evt_string(text));
}

static void retire(void *unused);

static void announce(evt_cap *cap)
{
    pthread_mutex_lock(&lock);
    self.id = ++last_id;
    self.cap = evt_cap_number(cap);
    LIST_INSERT_HEAD(&threads, &self, link);
    pthread_mutex_unlock(&lock);
    __cxa_thread_atexit_impl(retire, NULL, &__dso_handle);
    EVT(cap, thread_create, .thread = self.id);
    EVT(cap, thread_assign, .thread = self.id, .id = rank);
    label(cap, &self);
    EVT(cap, thread_run, .thread = self.id);
}

static void retire(void *unused)
{
    (void)unused;
    if (!self.id || !rank_is_traced)
        return;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(&self, link);
    pthread_mutex_unlock(&lock);
    EVT(evt_cap_self(), thread_stop, .thread = self.id, .reason = EVT_STOP_FINISHED);
    self.id = 0;
}

static void restate(evt_cap *cap, void *unused)
{
    (void)unused;
    EVT(cap, machine_begin, .machine = rank);
    pthread_mutex_lock(&lock);
    for (const struct thread *thread = LIST_FIRST(&threads); thread; thread = LIST_NEXT(thread, link)) {
        uint64_t awaited = atomic_load_explicit(&thread->awaited, memory_order_relaxed);
        EVT(cap, thread_status, .thread = thread->id, .on = (uint16_t)thread->cap, .object = awaited,
            .state = awaited ? EVT_THREAD_BLOCKED : EVT_THREAD_RUNNING,
            .reason = awaited ? EVT_STOP_MESSAGE : EVT_STOP_NONE);
        label(cap, thread);
    }
    pthread_mutex_unlock(&lock);
}

evt_cap *rank_cap(void)
{
    evt_cap *cap = evt_cap_self();
    if (!self.id)
        announce(cap);
    return cap;
}

void rank_wait_begin(const struct communicator *on)
{
    if (!on)
        return;
    evt_cap *cap = rank_cap();
    atomic_store_explicit(&self.awaited, on->port, memory_order_relaxed);
    EVT(cap, thread_stop, .thread = self.id, .reason = EVT_STOP_MESSAGE, .object = on->port);
}

void rank_wait_end(const struct communicator *on)
{
    if (!on)
        return;
    atomic_store_explicit(&self.awaited, 0, memory_order_relaxed);
    EVT(evt_cap_self(), thread_run, .thread = self.id);
}

/* A forked child is no rank, and its copy of the lock may be held. */
static void leave_rank(void)
{
    rank_is_traced = false;
    pthread_mutex_init(&lock, NULL);
    LIST_INIT(&threads);
}

static void start(void)
{
    if (evt_classes() == 0)
        evt_start(NULL, NULL);
    const struct communicator *world = evt_classes() ? communicators_start() : NULL;
    if (!world)
        return;
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int size = 0;
    PMPI_Get_library_version(version, &size);
    rank = (uint64_t)world->rank;
    evt_cap *cap = evt_cap_self();
    EVT(cap, runtime_version, .version = evt_bytes(version, strcspn(version, ",\n")));
    EVT(cap, machine_begin, .machine = rank);
    EVT(cap, process_begin, .id = rank);
    EVT(cap, object_label, .object = world->port, .label = evt_string("MPI_COMM_WORLD"));
    announce(cap);
    evt_set_adapter_restater(restate, NULL);
    pthread_atfork(NULL, NULL, leave_rank);
    rank_is_traced = true;
}

static int start_after(int result)
{
    int saved_errno = errno;
    if (result == MPI_SUCCESS)
        start();
    errno = saved_errno;
    return result;
}

int MPI_Init(int *argc, char ***argv)
{
    return start_after(PMPI_Init(argc, argv));
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return start_after(PMPI_Init_thread(argc, argv, required, provided));
}

int MPI_Finalize(void)
{
    if (rank_is_traced) {
        retire(NULL);
        EVT(evt_cap_self(), process_end, .id = rank);
        EVT(evt_cap_self(), machine_end, .machine = rank);
        evt_set_adapter_restater(NULL, NULL);
        rank_is_traced = false;
    }
    return PMPI_Finalize();
}
