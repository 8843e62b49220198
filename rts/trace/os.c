#include "os.h"

#include "format.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LOCK_FREE,
    LOCK_HELD,
    LOCK_CONTENDED
};

uint64_t os_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

void os_wait(_Atomic uint32_t *word, uint32_t seen, uint64_t timeout_ns)
{
    struct timespec timeout = { (time_t)(timeout_ns / NS_PER_S), (long)(timeout_ns % NS_PER_S) };
    int saved_errno = errno;
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, &timeout);
    errno = saved_errno;
}

void os_signal(_Atomic uint32_t *word)
{
    atomic_fetch_add(word, 1);
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void os_publish(_Atomic uint32_t *word, uint32_t value)
{
    *word = value;
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

sigset_t os_block_signals(void)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

void os_restore_signals(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

void lock_take(struct lock *lock)
{
    sigset_t signals = os_block_signals();
    uint32_t expected = LOCK_FREE;
    if (!atomic_compare_exchange_strong(&lock->state, &expected, LOCK_HELD))
        while (atomic_exchange(&lock->state, LOCK_CONTENDED) != LOCK_FREE)
            os_wait(&lock->state, LOCK_CONTENDED, NS_PER_S);
    lock->signals = signals;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &lock->cancel_state);
}

void lock_give(struct lock *lock)
{
    sigset_t signals = lock->signals;
    int cancel_state = lock->cancel_state;
    if (atomic_exchange(&lock->state, LOCK_FREE) == LOCK_CONTENDED)
        syscall(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
    pthread_setcancelstate(cancel_state, NULL);
    os_restore_signals(&signals);
}

void *os_map(size_t size)
{
    void *start =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

/* Present under ThreadSanitizer. */
__attribute__((weak, visibility("default"))) void
AnnotateBenignRaceSized(const char *file, int line, const volatile void *start, size_t size, const char *why);

void os_blank(void *start, size_t size)
{
    /* A sanitizer cannot tell that a late writer's stores go to other pages than those that the flusher read.
     */
    if (AnnotateBenignRaceSized)
        AnnotateBenignRaceSized(__FILE__, __LINE__, start, size,
                                "a retired buffer, which is never read again");
    /* Not through libc: a sanitizer would take the new mapping for a write that races with the late writer.
     */
    syscall(SYS_mmap, start, size, PROT_READ | PROT_WRITE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0L);
}

bool os_spawn(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    sigset_t signals = os_block_signals();
    errno = pthread_create(thread, NULL, run, argument);
    bool started = errno == 0;
    os_restore_signals(&signals);
    if (started)
        pthread_setname_np(*thread, name);
    return started;
}

void os_discard_write_signal(void)
{
    int error = errno;
    sigset_t raised;
    sigemptyset(&raised);
    sigaddset(&raised, error == EPIPE ? SIGPIPE : SIGXFSZ);
    if (error == EPIPE || error == EFBIG)
        sigtimedwait(&raised, NULL, &(struct timespec){ 0 });
    errno = error;
}

size_t os_read_text(const char *path, char *text, size_t room)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, room - 1);
    if (fd >= 0)
        close(fd);
    size = MAX_OF(size, 0);
    text[size] = '\0';
    return (size_t)size;
}

void os_await_stderr(void)
{
    /* Not through libc, where it would be a point of cancellation. */
    while (syscall(SYS_ppoll, &(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, NULL, NULL, 0) < 0 &&
           errno == EINTR)
        ;
}

void os_write_stderr(const char *text, size_t size)
{
    while (size > 0) {
        ssize_t written = write(STDERR_FILENO, text, size);
        if (written < 0 && errno == EAGAIN &&
            poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, 1000) > 0)
            continue;
        if (written <= 0) {
            os_discard_write_signal();
            return;
        }
        text += written;
        size -= (size_t)written;
    }
}

void os_warn(const char *format, ...)
{
    char line[2048] = "evtrace: ";
    size_t size = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + size, sizeof line - size, format, arguments);
    va_end(arguments);
    size = strlen(line);
    line[size++] = '\n';
    sigset_t signals = os_block_signals();
    os_write_stderr(line, size);
    os_restore_signals(&signals);
}
