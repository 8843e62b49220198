/* The native adapter: a library that `evtrace record` preloads into pthread programs.
 *
 * It is loaded into every descendant, so it stays dormant, with no log and no thread, until the process does
 * something worth recording. Its wrappers may be called from a signal handler, from inside malloc() or under
 * the loader's lock: once awake they neither allocate nor take a lock of libc's, and they keep errno.
 */
#ifndef ADAPTER_H
#define ADAPTER_H

#include "evtrace.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#define CALLER() ((uintptr_t)__builtin_return_address(0))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

struct real {
    const char *name;
    void *_Atomic address;
};

/* The definition of `name` that the program would have got without us. dlsym() takes the loader's lock, so
 * all are looked up at start-up, and only another library's constructor can come sooner. */
#define REAL(name) \
    __extension__({ \
        static struct real real_ \
            __attribute__((section("reals"), aligned(sizeof(struct real)))) = { #name }; \
        void *found_ = atomic_load_explicit(&real_.address, memory_order_relaxed); \
        (__typeof__(&name))(found_ ? found_ : process_find_real(&real_)); \
    })

struct frame {
    uintptr_t function;
    uintptr_t stack_pointer;
    evt_symbol symbol;
};

/* Records are reused and never freed, so any thread may read one. Only its own thread writes it. */
struct thread {
    evt_cap *cap;
    struct frame *frames;
    _Atomic uint32_t depth;
    uint32_t unrecorded_depth; /* calls beyond the deepest frame */
    bool has_jumped;
    bool is_busy; /* in a wait or a collection, inside which no other wait is recorded */
    uint8_t exit_rounds;
    _Atomic bool is_taken;
    _Atomic uint64_t id;
    _Atomic pid_t tid;
    _Atomic pthread_t handle;
    _Atomic uint32_t reason; /* EVT_STOP_NONE while it runs */
    _Atomic uint64_t object;
    _Atomic uint64_t holder;
    _Atomic uint32_t gate; /* opened by the creator */
    void *(*start)(void *);
    void *argument;
    struct thread *next;
};

/* process.c */

enum process_state {
    PROCESS_UNEXAMINED,
    PROCESS_DORMANT,
    PROCESS_WAKING,
    PROCESS_AWAKE,
    PROCESS_PASSED_OVER /* it has a tracer of its own, or no log could be started */
};

extern _Atomic enum process_state process_state;

/* Starts the log if need be, which allocates, so no wait may call it: a signal handler is allowed to sleep.
 * False when this process is not being traced. */
bool process_wake(bool for_calls);
void process_pass_over(void);
bool process_owns_code(uintptr_t address);
void *process_find_real(struct real *real);

/* threads.c */

extern THREAD_LOCAL struct thread *threads_own;

struct thread *threads_adopt(void);
/* Ids, or 0 for a thread that is unknown. */
uint64_t threads_id_of_tid(pid_t tid);
uint64_t threads_id_of_handle(pthread_t handle);
void threads_prepare(void);
void threads_restate(evt_cap *cap, void *data);
void threads_reset_in_child(void);
/* For a thread of our own. */
bool threads_spawn_untraced(const char *name, void *(*run)(void *));

/* NULL when the calling thread is not traced. */
static inline struct thread *threads_self(void)
{
    struct thread *thread = threads_own;
    if (__builtin_expect(thread != NULL, 1))
        return thread;
    return atomic_load_explicit(&process_state, memory_order_relaxed) == PROCESS_AWAKE ? threads_adopt()
                                                                                       : NULL;
}

/* waits.c */

/* The calling thread, if a wait of its would be recorded now. */
static inline struct thread *wait_candidate(void)
{
    struct thread *thread = threads_self();
    return thread && !thread->is_busy && EVT_ENABLED(thread_stop) ? thread : NULL;
}

/* Both do nothing for a NULL thread. `by` is the thread that ended the wait, or 0. */
void wait_begin(struct thread *thread, enum evt_stop_reason reason, const void *object, uint64_t holder,
                uintptr_t caller);
void wait_end(struct thread *thread, uint64_t by);
/* Cancellation or a jump from a signal handler left the thread's wait, if it was in one. */
void wait_abandon(struct thread *thread);

/* calls.c */

void calls_close(struct thread *thread);
void calls_restate(evt_cap *cap, const struct thread *thread);

/* boehm.c */

bool boehm_is_present(void);
void boehm_watch(void);

#endif
