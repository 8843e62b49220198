/* Two threads emit while two others add and remove hooks and tracepoints at random, and hooks remove
 * themselves. Data is freed as soon as the library allows, so a sanitizer sees any late call.
 *
 *     hook_storm EVENTS SEED [+trace flags]
 */
#include <evtrace_hooks.h>

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    PAIR = 2,
    SLOTS = 3,
    EVENTS_PER_CHANGE = 1000 /* at the most, so that the two keep pace on a busy machine */
};

struct tally {
    _Atomic uint64_t calls;
    uint64_t last_call; /* at which the hook removes itself */
};

static uint64_t events_each;
static _Atomic uint64_t emitter_ids[PAIR];
static _Atomic int emitters_left = PAIR;
static _Atomic uint64_t changes, added, released, calls, steady_calls;

static struct tally *create_tally(uint64_t last_call)
{
    struct tally *tally = calloc(1, sizeof *tally);
    if (!tally)
        errx(1, "out of memory");
    tally->last_call = last_call;
    added++;
    return tally;
}

static void release_tally(void *tally)
{
    calls += ((struct tally *)tally)->calls;
    released++;
    free(tally);
}

/* Relaxed, so that counting orders nothing that the library must order itself. */
static bool count_call(struct tally *tally)
{
    return atomic_fetch_add_explicit(&tally->calls, 1, memory_order_relaxed) + 1 == tally->last_call;
}

static int count(const evt_event *event, void *tally)
{
    (void)event;
    if (count_call(tally))
        evt_hook_remove_with(count, tally);
    return 0;
}

static int count_in_tracepoint(evt_tracepoint *tracepoint, void *tally)
{
    if (count_call(tally))
        evt_tracepoint_disable(tracepoint);
    return evt_tracepoint_event(tracepoint) ? 0 : 1;
}

static int count_steadily(const evt_event *event, void *unused)
{
    (void)event, (void)unused;
    atomic_fetch_add_explicit(&steady_calls, 1, memory_order_relaxed);
    return 0;
}

static void *keep_in_place(void *data, void *unused)
{
    (void)unused;
    return data;
}

static void *emit(void *id)
{
    evt_cap *cap = evt_cap_self();
    evt_symbol method = evt_name("step");
    *(_Atomic uint64_t *)id = evt_this_thread();
    for (uint64_t i = 0; i < events_each; i += 2) {
        while (i / EVENTS_PER_CHANGE > atomic_load_explicit(&changes, memory_order_relaxed))
            sched_yield();
        if (EVT(cap, method_call, .method = method) || EVT(cap, method_return, .method = method))
            errx(1, "a tracepoint did not know its event");
    }
    emitters_left--;
    return NULL;
}

static void *churn(void *seed)
{
    const evt_events choices[] = { evt_events_of(EVT_KIND_method_call), evt_events_in(EVT_CLASS_CALL) };
    struct tally *tallies[SLOTS] = { NULL };
    evt_tracepoint *tracepoint = NULL;
    while (emitters_left > 0) {
        int choice = rand_r(seed) % 16;
        int slot = rand_r(seed) % SLOTS;
        evt_events events = choices[rand_r(seed) % 2];
        uint64_t thread = rand_r(seed) % 2 ? emitter_ids[rand_r(seed) % PAIR] : 0;
        uint64_t last_call = rand_r(seed) % 2 ? (uint64_t)rand_r(seed) % 200 : 0;
        if (choice < 9)
            evt_hook_remove_with(count, tallies[slot]);
        if (choice < 6) {
            tallies[slot] = create_tally(last_call);
            evt_hook_add(&(evt_hook){ count, tallies[slot], events, thread, release_tally });
        } else if (choice == 9) {
            evt_tracepoint_destroy(tracepoint);
            tracepoint = evt_tracepoint_create(&(evt_tracepoint_spec){
                count_in_tracepoint, create_tally(last_call), events, release_tally });
        } else if (choice == 10 || choice == 11) {
            evt_tracepoint_enable(tracepoint, thread);
        } else if (choice == 12) {
            evt_tracepoint_disable(tracepoint);
        } else if (choice == 13) {
            evt_hooks_visit(keep_in_place, NULL);
        } else if (choice == 14 && rand_r(seed) % 64 == 0) {
            evt_hooks_wait();
        }
        atomic_fetch_add_explicit(&changes, 1, memory_order_relaxed);
    }
    evt_tracepoint_destroy(tracepoint);
    evt_hook_remove(count);
    return NULL;
}

int main(int argc, char **argv)
{
    if (evt_start(&argc, argv) != 0 || argc != 3)
        return 2;
    events_each = strtoull(argv[1], NULL, 10) / PAIR;
    unsigned seed = (unsigned)strtoul(argv[2], NULL, 10);
    unsigned seeds[PAIR] = { 2 * seed, 2 * seed + 1 };
    uint64_t leak_check = evt_leak_check_begin();
    evt_hook_add(&(evt_hook){ count_steadily, NULL, evt_events_in(EVT_CLASS_CALL) });
    pthread_t threads[2 * PAIR];
    for (int i = 0; i < PAIR; i++) {
        pthread_create(&threads[i], NULL, emit, &emitter_ids[i]);
        pthread_create(&threads[PAIR + i], NULL, churn, &seeds[i]);
    }
    for (int i = 0; i < 2 * PAIR; i++)
        pthread_join(threads[i], NULL);
    evt_hook_remove(count_steadily);
    size_t leaks = evt_leak_check_end(leak_check);
    evt_stop();
    printf(
        "{\"left\":%zu,\"gate\":%d,\"added\":%llu,\"released\":%llu,\"calls\":%llu,\"steady_calls\":%llu}\n",
        leaks + evt_hooks_active() + evt_hooks_pending(), EVT_ENABLED(method_call), (unsigned long long)added,
        (unsigned long long)released, (unsigned long long)calls, (unsigned long long)steady_calls);
    return 0;
}
