/* Prints the process CPU time, in nanoseconds, of one operation of each thread:
 *
 *     record_cost MODE THREADS COUNT [+trace flags]
 *
 * The time runs from before evt_start() to after evt_stop(), so it includes compressing and writing.
 */
#include "clock_ns.h"

#include <evtrace.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 64,
    STEP = 3 /* operations in each turn of a loop */
};

static uint64_t count;

static void *read_clock(void *unused)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; i < count; i++)
        sum += evt_read_cycles();
    __asm__ volatile("" : : "r"(sum));
    return unused;
}

/* Sixteen threads take turns, and each event reads the clock. */
static void *schedule(void *unused)
{
    evt_cap *cap = evt_cap_self();
    uint64_t first = 1 + 16 * (uint64_t)evt_cap_number(cap);
    for (uint64_t i = 0, turns = count / STEP; i < turns; i++) {
        uint64_t thread = first + i % 16;
        EVT(cap, thread_run, .thread = thread);
        EVT(cap, thread_wakeup, .thread = first + (i + 1) % 16, .on = first / 16, .by = thread);
        EVT(cap, thread_stop, .thread = thread, .reason = EVT_STOP_CHANNEL, .object = thread);
    }
    return unused;
}

/* The next of a thousand threads is chosen at random, which leaves zstd no long repeats. */
static void *schedule_at_random(void *unused)
{
    evt_cap *cap = evt_cap_self();
    uint64_t seed = 1;
    for (uint64_t thread = 1, turns = count / STEP; turns > 0; turns--) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        uint64_t next = 1 + (seed >> 54);
        EVT(cap, thread_run, .thread = thread);
        EVT(cap, thread_wakeup, .thread = next, .by = thread);
        EVT(cap, thread_stop, .thread = thread, .reason = EVT_STOP_CHANNEL, .object = thread);
        thread = next;
    }
    return unused;
}

static void *send_messages(void *unused)
{
    evt_cap *cap = evt_cap_self();
    for (uint64_t i = 0; i < count; i++)
        evt_message(cap, "tick", 4);
    return unused;
}

static void *open_spans(void *unused)
{
    evt_cap *cap = evt_cap_self();
    evt_symbol name = evt_name("request");
    for (uint64_t i = 0; i < count; i += 2)
        evt_span_end(cap, evt_span_begin(cap, name));
    return unused;
}

static void *emit_declared(void *unused)
{
    evt_cap *cap = evt_cap_self();
    const evt_type *type = evt_declare("packet", "queue:count size:bytes");
    for (uint64_t i = 0; i < count; i++)
        evt_emit_declared(cap, type, (evt_value[]){ { .u = i % 4 }, { .u = 1500 } });
    return unused;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void *(*run)(void *);
    } modes[] = { { "clock", read_clock },
                  { "sched", schedule },
                  { "random", schedule_at_random },
                  { "message", send_messages },
                  { "span", open_spans },
                  { "declared", emit_declared },
                  { NULL, NULL } };
    double start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (evt_start(&argc, argv) != 0 || argc != 4)
        return 2;
    size_t mode = 0;
    while (modes[mode].name && strcmp(modes[mode].name, argv[1]) != 0)
        mode++;
    uint64_t threads = strtoull(argv[2], NULL, 10);
    count = strtoull(argv[3], NULL, 10);
    if (!modes[mode].name || threads > MAX_THREADS)
        return 2;

    pthread_t workers[MAX_THREADS];
    for (uint64_t i = 0; i < threads; i++)
        pthread_create(&workers[i], NULL, modes[mode].run, NULL);
    for (uint64_t i = 0; i < threads; i++)
        pthread_join(workers[i], NULL);
    evt_stop();
    printf("%.3f\n", (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) / (double)(threads * count));
    return 0;
}
