/* Tells when no thread can still be looking at something that was unlinked.
 *
 * A thread announces the epoch in which it starts to read. It pays no fence for that: the rare writer makes
 * every thread run one, with membarrier(2). Where that is missing, readers fence for themselves.
 */
#ifndef READERS_H
#define READERS_H

#include "os.h"

#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

struct reader {
    _Alignas(64) _Atomic uint64_t epoch; /* 0 while its thread is not reading */
    _Atomic bool is_taken;
};

extern __attribute__((visibility("hidden"))) _Atomic uint64_t readers_epoch;
extern __attribute__((visibility("hidden"))) _Atomic bool readers_fence;
extern __attribute__((visibility("hidden"))) THREAD_LOCAL struct reader *readers_own;

/* Gives the calling thread its reader, until it exits. NULL without memory. Safe in a signal handler. */
struct reader *readers_join(void);

static inline void reader_enter(struct reader *reader)
{
    /* The acquire pairs with readers_advance(), and the release with the acquire in readers_oldest(). */
    atomic_store_explicit(&reader->epoch, atomic_load_explicit(&readers_epoch, memory_order_acquire),
                          memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    if (__builtin_expect(atomic_load_explicit(&readers_fence, memory_order_relaxed), 0))
        atomic_thread_fence(memory_order_seq_cst);
}

static inline void reader_leave(struct reader *reader)
{
    /* Pairs with the acquire in readers_oldest(). */
    atomic_store_explicit(&reader->epoch, 0, memory_order_release);
}

static inline bool reader_is_inside(const struct reader *reader)
{
    return reader && atomic_load_explicit(&reader->epoch, memory_order_relaxed) != 0;
}

/* Gives readers some time to move on. */
void readers_pause(uint64_t ns);

/* Writers call these one at a time. */

/* Before the first reader enters. */
void readers_prepare(void);
/* After unlinking. Returns the last epoch in which a reader may have seen the old links. */
uint64_t readers_advance(void);
/* No reader is in an epoch before this one, or will be. */
uint64_t readers_oldest(void);
void readers_reset_in_child(void);

#endif
