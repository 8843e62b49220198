#include "record/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A signal sent to the whole process group, as a terminal's is, has reached the program already, and a second
 * would be taken for impatience. Nothing in a signal says how it was sent, so another member is asked. */
struct witness {
    pid_t pid;
    int socket;
};

static _Noreturn void bear_witness(int socket)
{
    prctl(PR_SET_NAME, "signal-witness");
    dup2(socket, 0);
    closefrom(1);
    for (int number = 0; read(0, &number, sizeof number) == sizeof number;) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, number);
        bool got_it = sigtimedwait(&one, NULL, &(struct timespec){ 0 }) == number;
        if (write(0, &got_it, sizeof got_it) < 0)
            break;
    }
    _exit(0);
}

static struct witness witness_start(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct witness){ -1, -1 };
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        bear_witness(ends[1]);
    }
    close(ends[1]);
    return (struct witness){ pid, ends[0] };
}

static bool witness_got(const struct witness *witness, int number)
{
    bool got_it = false;
    return send(witness->socket, &number, sizeof number, MSG_NOSIGNAL) > 0 &&
           recv(witness->socket, &got_it, sizeof got_it, 0) > 0 && got_it;
}

static void witness_stop(const struct witness *witness)
{
    close(witness->socket);
    if (witness->pid > 0 && kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, 0);
}

static int relay_until_exit(pid_t child, const sigset_t *relayed)
{
    struct witness witness = witness_start();
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(relayed, NULL);
        if (number > 0 && number != SIGCHLD &&
            !(witness_got(&witness, number) && getpgid(child) == getpgrp()))
            kill(child, number);
    }
    witness_stop(&witness);
    return status;
}

int child_run(const char *path, char **argv, char **environment)
{
    sigset_t relayed;
    sigset_t mask;
    sigfillset(&relayed);
    /* The shell must see this process stop along with the program. */
    sigdelset(&relayed, SIGTSTP);
    sigdelset(&relayed, SIGTTIN);
    sigdelset(&relayed, SIGTTOU);
    sigprocmask(SIG_BLOCK, &relayed, &mask);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return -1;
    pid_t parent = getpid();
    pid_t child = fork();
    int error = errno;
    if (child == 0) {
        /* SIGKILL cannot be relayed any other way. */
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() != parent)
            _exit(1);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &mask, NULL);
        execvpe(path, argv, environment);
        error = errno;
        _exit(write(failure[1], &error, sizeof error) < 0);
    }
    close(failure[1]);
    bool started = child > 0 && read(failure[0], &error, sizeof error) == 0;
    close(failure[0]);
    int status = child > 0 ? relay_until_exit(child, &relayed) : -1;
    errno = error;
    return started ? status : -1;
}

int child_mirror(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    /* A core file of ours would replace the program's. */
    prctl(PR_SET_DUMPABLE, 0);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, WTERMSIG(status));
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}
