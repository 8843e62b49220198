/* Starting and ending a run. */
#include "heap.h"

#include <err.h>
#include <evtrace_hooks.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_NURSERY_BYTES = 4 << 20,
    DEFAULT_SLICE_US = 2000,
    DEFAULT_SPARK_POOL = 4096,
    GENERATIONS = 2
};

struct runtime rt = { .threads_mutex = PTHREAD_MUTEX_INITIALIZER,
                      .threads = TAILQ_HEAD_INITIALIZER(rt.threads) };

static rt_function *program;

uint32_t rt_cap_count(void)
{
    return rt.cap_count;
}

uint64_t rt_now_ns(void)
{
    return machine.now_ns();
}

void rt_charge(uint64_t ns)
{
    machine_charge(ns);
}

void rt_block(uint64_t ns)
{
    machine.block(ns);
}

static uint64_t or_default(uint64_t value, uint64_t fallback)
{
    return value ? value : fallback;
}

static void adopt_options(const struct rt_options *options)
{
    rt.options = *options;
    rt.options.nursery_bytes =
        roundup(or_default(options->nursery_bytes, DEFAULT_NURSERY_BYTES), (uint64_t)BLOCK_SIZE);
    rt.options.slice_us = or_default(options->slice_us, DEFAULT_SLICE_US);
    rt.options.spark_pool = or_default(options->spark_pool, DEFAULT_SPARK_POOL);
    rt.cap_count = (uint32_t)MIN(or_default(options->caps, 1), RT_MAX_CAPS);
}

static void create_caps(void)
{
    rt.caps = machine_allocate(rt.cap_count * sizeof *rt.caps);
    FOR_EACH_CAP (cap) {
        *cap =
            (struct cap){ .trace = evt_cap_open(),
                          .number = (uint8_t)(cap - rt.caps),
                          .queue_mutex = PTHREAD_MUTEX_INITIALIZER,
                          .queue = TAILQ_HEAD_INITIALIZER(cap->queue),
                          .sparks = { .mutex = PTHREAD_MUTEX_INITIALIZER,
                                      .ring = machine_allocate(rt.options.spark_pool * sizeof(rt_value)) } };
        cap->trace_number = (uint16_t)evt_cap_number(cap->trace);
        EVT(cap->trace, cap_create, .capability = cap->trace_number);
    }
}

static void shut_down_caps(void)
{
    status_dump(evt_cap_global());
    FOR_EACH_CAP (cap) {
        sparks_emit_counters(cap);
        EVT(cap->trace, heap_allocated, .bytes = cap->counters.allocated_bytes);
        EVT(cap->trace, cap_shutdown, .capability = cap->trace_number);
        evt_cap_close(cap->trace);
    }
}

static void print_counter(const char *metric, uint64_t value)
{
    printf("%s %" PRIu64 "\n", metric, value);
}

static void print_counters(void)
{
    struct counters sum = { .wakeups = rt.foreign_returns };
#define ADD_COUNTER(member, metric) sum.member += cap->counters.member;
#define PRINT_COUNTER(member, metric) print_counter(metric, sum.member);
    FOR_EACH_CAP (cap) {
        COUNTERS(ADD_COUNTER)
    }
    print_counter("sched.caps", rt.cap_count);
    COUNTERS(PRINT_COUNTER)
    if (sum.major_collections > 0)
        print_counter("gc.max_live_bytes", rt.max_live_bytes);
    if (sum.collections > 0)
        print_counter("gc.max_heap_bytes", rt.max_heap_bytes);
}

static void free_all(void)
{
    thread_free_all();
    sync_free_all();
    heap_free_all();
    FOR_EACH_CAP (cap)
        free(cap->sparks.ring);
    free(rt.caps);
}

static rt_value run_program(rt_thread *self, rt_value argument)
{
    program(self, argument);
    world_quit();
    return RT_NIL;
}

int rt_run(const struct rt_options *options, rt_function *main_thread)
{
    adopt_options(options);
    EVT(evt_cap_global(), runtime_version, .version = evt_string(RUNTIME_VERSION));
    EVT(evt_cap_global(), heap_info, .generations = GENERATIONS, .nursery = rt.options.nursery_bytes);
    create_caps();
    world_start();
    /* The restater runs in real time, which has no place on the virtual clock. Readers scan back instead. */
    if (!options->is_seeded)
        evt_set_restater(status_restate, NULL);
    evt_set_thread_finder(thread_current_id);
    program = main_thread;
    queue_put(NULL, thread_create(rt.caps, "main", run_program, RT_NIL));
    FOR_EACH_CAP (cap)
        tasks_hand_on(cap);
    machine.join_all();

    evt_set_restater(NULL, NULL);
    evt_set_thread_finder(NULL);
    shut_down_caps();
    if (rt.is_stuck)
        warnx("stuck: no thread can run, and nothing is left to wake one");
    if (options->print_counters)
        print_counters();
    free_all();
    return rt.is_stuck ? RT_EXIT_STUCK : 0;
}
