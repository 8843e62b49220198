/* Prints the emitting thread's CPU time for one call or return, in nanoseconds: first with no hook, then with
 * an empty one for the process, with one for the thread, and after their removal.
 *
 *     hook_cost COUNT [+trace flags]
 *
 * Each keeps the best of many short rounds, and the last three take turns, so that a busy machine slows them
 * alike.
 */
#include "clock_ns.h"

#include <evtrace_hooks.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    ROUND = 200000,
    CASES = 4
};

static int do_nothing(const evt_event *event, void *data)
{
    (void)event, (void)data;
    return 0;
}

static __attribute__((noinline)) void time_round(double *best_ns)
{
    evt_cap *cap = evt_cap_self();
    evt_symbol method = evt_name("Integer#times");
    double start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < ROUND; i += 2) {
        EVT(cap, method_call, .method = method, .receiver = cap);
        EVT(cap, method_return, .method = method, .receiver = cap);
    }
    double ns = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / ROUND;
    *best_ns = *best_ns > 0 && *best_ns < ns ? *best_ns : ns;
}

int main(int argc, char **argv)
{
    if (evt_start(&argc, argv) != 0 || argc != 2)
        return 2;
    double best_ns[CASES] = { 0 };
    uint64_t rounds = strtoull(argv[1], NULL, 10) / ROUND / CASES;
    for (uint64_t round = 0; round < rounds; round++)
        time_round(&best_ns[0]);
    for (uint64_t round = 0; round < rounds; round++) {
        for (int of_thread = 0; of_thread < 2; of_thread++) {
            evt_hook_add(&(evt_hook){ .run = do_nothing,
                                      .events = evt_events_in(EVT_CLASS_CALL),
                                      .thread = of_thread ? evt_this_thread() : 0 });
            time_round(&best_ns[1 + of_thread]);
            evt_hook_remove(do_nothing);
        }
        time_round(&best_ns[3]);
    }
    evt_stop();
    printf("%.3f %.3f %.3f %.3f\n", best_ns[0], best_ns[1], best_ns[2], best_ns[3]);
    return 0;
}
