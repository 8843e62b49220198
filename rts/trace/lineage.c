#include "lineage.h"

#include "os.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Start times and file times are both rounded to the kernel's tick. */
#define ROUNDING_NS (20 * NS_PER_MS)

/* The fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_THREADS = 20,
    STAT_START = 22,
    MAX_ANCESTORS = 256
};

static bool read_stat(uint64_t pid, uint64_t fields[STAT_START + 1])
{
    char text[1024];
    char path[48];
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/stat", pid);
    os_read_text(pid == (uint64_t)getpid() ? "/proc/self/stat" : path, text, sizeof text);
    const char *at = strrchr(text, ')');
    for (int field = STAT_STATE; field <= STAT_START; field++) {
        if (!at || !(at = strchr(at + 1, ' ')))
            return false;
        fields[field] = field == STAT_STATE ? (uint8_t)at[1] : strtoull(at, NULL, 10);
    }
    return true;
}

bool lineage_includes(uint64_t pid, uint64_t wall_ns)
{
    uint64_t fields[STAT_START + 1];
    uint64_t member = (uint64_t)getpid();
    if (pid == 0 || pid > INT_MAX || (getpgid((pid_t)pid) < 0 && errno == ESRCH))
        return false;
    for (int i = 0; i < MAX_ANCESTORS && read_stat(member, fields); i++) {
        if (member == pid) {
            uint64_t boot_ns = os_clock_ns(CLOCK_REALTIME) - os_clock_ns(CLOCK_BOOTTIME);
            uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
            return boot_ns + fields[STAT_START] * tick_ns <= wall_ns + ROUNDING_NS;
        }
        member = fields[STAT_PARENT];
    }
    return member == pid;
}

bool lineage_only_ours_remain(uint64_t ours)
{
    uint64_t fields[STAT_START + 1];
    return read_stat((uint64_t)getpid(), fields) && fields[STAT_STATE] == 'Z' &&
           fields[STAT_THREADS] <= 1 + ours;
}
