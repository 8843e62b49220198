/* System calls as the tracer needs them. None uses pthread locks, which an adapter may be tracing. */
#ifndef OS_H
#define OS_H

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

uint64_t os_clock_ns(clockid_t clock);

/* Sleeps while `*word` is `seen`, for at most `timeout_ns`. May return early. Keeps errno. */
void os_wait(_Atomic uint32_t *word, uint32_t seen, uint64_t timeout_ns);
/* Advances `*word` and wakes all who wait on it. */
void os_signal(_Atomic uint32_t *word);
/* Sets `*word` and wakes all who wait on it. */
void os_publish(_Atomic uint32_t *word, uint32_t value);

/* Blocks all of the calling thread's signals, and returns those that were blocked before. */
sigset_t os_block_signals(void);
void os_restore_signals(const sigset_t *before);

/* Held with all signals blocked and cancellation off, so a handler never waits for its own thread. Starts
 * zeroed. */
struct lock {
    _Atomic uint32_t state;
    int cancel_state;
    sigset_t signals;
};

void lock_take(struct lock *lock);
void lock_give(struct lock *lock);

/* Zeroed memory that bypasses malloc(), or NULL. */
void *os_map(size_t size);
/* Replaces a mapping by zeroes, so that a late writer is harmless. */
void os_blank(void *start, size_t size);

/* The new thread has all signals blocked. */
bool os_spawn(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* After a failed write, with signals blocked: keeps its SIGPIPE or SIGXFSZ from reaching the program. */
void os_discard_write_signal(void);

/* Reads the start of a small file, and returns the size. The text ends in NUL, and is empty on failure. */
size_t os_read_text(const char *path, char *text, size_t room);

/* Waits for room with signals as they are, so that a program held up by a pager can be interrupted. */
void os_await_stderr(void);
/* The caller has signals blocked. */
void os_write_stderr(const char *text, size_t size);

/* One line, "evtrace: ...", on stderr. */
void os_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
