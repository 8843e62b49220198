/* A wait's events, and the waits that involve no shared object: joins, sleeps and polling.
 *
 * Only the kernel knows which waiter a release wakes, so the waiter itself writes the wake-up, as it resumes.
 */
#include "adapter.h"
#include "places.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

void wait_begin(struct thread *thread, enum evt_stop_reason reason, const void *object, uint64_t holder,
                uintptr_t caller)
{
    if (!thread)
        return;
    thread->is_busy = true;
    if (object)
        places_label_object(thread->cap, (uintptr_t)object);
    evt_symbol site = places_wait_site(caller);
    EVT(thread->cap, thread_site, .thread = thread->id, .site = site);
    thread->object = (uintptr_t)object;
    thread->holder = holder;
    thread->reason = reason;
    EVT_SAME_TIME(thread->cap, thread_stop, .thread = thread->id, .reason = reason,
                  .object = (uintptr_t)object, .holder = holder);
}

void wait_end(struct thread *thread, uint64_t by)
{
    if (!thread || thread != threads_own || thread->reason == EVT_STOP_NONE)
        return;
    EVT(thread->cap, thread_wakeup, .thread = thread->id, .on = evt_cap_number(thread->cap), .by = by);
    EVT_SAME_TIME(thread->cap, thread_run, .thread = thread->id);
    thread->reason = EVT_STOP_NONE;
    thread->is_busy = false;
}

void wait_abandon(struct thread *thread)
{
    wait_end(thread, 0);
}

/* pthread_cancel() runs the program's cleanup handlers next, which must find the thread running. */
static void end_on_leaving(struct thread **thread)
{
    wait_end(*thread, 0);
}

#define ENDS_ON_LEAVING __attribute__((cleanup(end_on_leaving)))

#define JOIN(name, parameters, arguments) \
    EVT_PUBLIC int name parameters \
    { \
        ENDS_ON_LEAVING struct thread *thread = process_owns_code(CALLER()) ? NULL : wait_candidate(); \
        uint64_t joined = thread ? threads_id_of_handle(handle) : 0; \
        wait_begin(thread, EVT_STOP_JOIN, NULL, joined, CALLER()); \
        int error = REAL(name) arguments; \
        wait_end(thread, error ? 0 : joined); \
        return error; \
    }

JOIN(pthread_join, (pthread_t handle, void **result), (handle, result))
JOIN(pthread_timedjoin_np, (pthread_t handle, void **result, const struct timespec *until),
     (handle, result, until))

/* What _FORTIFY_SOURCE calls instead. Of the waits, only these two have such a twin. */
EVT_PUBLIC int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t room);
EVT_PUBLIC int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                           const sigset_t *mask, size_t room);

/* `blocks` is false for a call that only looks. */
#define WAIT(type, name, reason, blocks, parameters, arguments) \
    EVT_PUBLIC type name parameters \
    { \
        bool counts = (blocks) && !process_owns_code(CALLER()); \
        ENDS_ON_LEAVING struct thread *thread = counts ? wait_candidate() : NULL; \
        wait_begin(thread, reason, NULL, 0, CALLER()); \
        return REAL(name) arguments; \
    }

/* clang-format off */
WAIT(unsigned, sleep, EVT_STOP_SLEEP, true, (unsigned seconds), (seconds))
WAIT(int, usleep, EVT_STOP_SLEEP, true, (useconds_t span), (span))
WAIT(int, nanosleep, EVT_STOP_SLEEP, true, (const struct timespec *span, struct timespec *left), (span, left))
WAIT(int, clock_nanosleep, EVT_STOP_SLEEP, true,
     (clockid_t clock, int flags, const struct timespec *span, struct timespec *left),
     (clock, flags, span, left))
WAIT(int, pause, EVT_STOP_SLEEP, true, (void), ())
WAIT(int, sigwait, EVT_STOP_BLOCKED, true, (const sigset_t *set, int *number), (set, number))
WAIT(int, poll, EVT_STOP_IO, timeout != 0, (struct pollfd *fds, nfds_t count, int timeout),
     (fds, count, timeout))
WAIT(int, ppoll, EVT_STOP_IO, true,
     (struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask),
     (fds, count, timeout, mask))
WAIT(int, __poll_chk, EVT_STOP_IO, timeout != 0, (struct pollfd *fds, nfds_t count, int timeout, size_t room),
     (fds, count, timeout, room))
WAIT(int, __ppoll_chk, EVT_STOP_IO, true,
     (struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask, size_t room),
     (fds, count, timeout, mask, room))
WAIT(int, select, EVT_STOP_IO, true,
     (int count, fd_set *in, fd_set *out, fd_set *odd, struct timeval *timeout), (count, in, out, odd, timeout))
WAIT(int, pselect, EVT_STOP_IO, true,
     (int count, fd_set *in, fd_set *out, fd_set *odd, const struct timespec *timeout, const sigset_t *mask),
     (count, in, out, odd, timeout, mask))
WAIT(int, epoll_wait, EVT_STOP_IO, timeout != 0, (int fd, struct epoll_event *events, int room, int timeout),
     (fd, events, room, timeout))
WAIT(int, epoll_pwait, EVT_STOP_IO, timeout != 0,
     (int fd, struct epoll_event *events, int room, int timeout, const sigset_t *mask),
     (fd, events, room, timeout, mask))
WAIT(int, accept, EVT_STOP_IO, true, (int fd, __SOCKADDR_ARG peer, socklen_t *size), (fd, peer, size))
WAIT(int, accept4, EVT_STOP_IO, true, (int fd, __SOCKADDR_ARG peer, socklen_t *size, int flags),
     (fd, peer, size, flags))
/* clang-format on */
