/* Runs a command with its output discarded, and prints its exit status, wall and CPU seconds, and peak KiB.
 *
 *     measure COMMAND [ARGUMENT...]
 *
 * A process's peak starts at that of its parent, so the parent must be as small as this.
 */
#include "clock_ns.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    posix_spawn_file_actions_t discard;
    posix_spawn_file_actions_init(&discard);
    posix_spawn_file_actions_addopen(&discard, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&discard, STDOUT_FILENO, STDERR_FILENO);

    pid_t child = 0;
    double start_ns = clock_ns(CLOCK_MONOTONIC);
    int error = posix_spawnp(&child, argv[1], &discard, NULL, argv + 1, environ);
    posix_spawn_file_actions_destroy(&discard);
    if (error) {
        fprintf(stderr, "cannot run %s: %s\n", argv[1], strerror(error));
        return 1;
    }
    int status = 0;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) != child)
        return 1;
    printf("%d %.6f %.6f %ld\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
           (clock_ns(CLOCK_MONOTONIC) - start_ns) / 1e9,
           seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime), usage.ru_maxrss);
    return 0;
}
