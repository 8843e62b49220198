/* The virtual machine of --seed. It has a processor for each of its threads, and runs them all on one OS
 * thread: always the one that is due first. Time passes only by charges and waits, each varied by the seed,
 * so nothing depends on the real machine. */
#include "context.h"
#include "machine.h"

#include <evtrace.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>

enum {
    WAKING_NS = 5000
};

struct processor {
    void (*function)(void *data);
    void *data;
    struct context *own;
    struct context *paused_in; /* its own stack, or a green thread's */
    const pthread_cond_t *awaited;
    uint64_t due_ns;
    TAILQ_ENTRY(processor) link;
};

static TAILQ_HEAD(, processor) processors = TAILQ_HEAD_INITIALIZER(processors);
static struct processor *running;
static struct context host;
static uint64_t time_ns;
static uint64_t last_reading_ns;
static unsigned short random_state[3];

/* Within an eighth of `ns`. POSIX fixes nrand48()'s sequence. */
static uint64_t varied(uint64_t ns)
{
    return ns - ns / 8 + (uint64_t)nrand48(random_state) % (ns / 4 + 1);
}

static void run_earliest(void)
{
    struct processor *earliest = TAILQ_FIRST(&processors);
    for (struct processor *each = earliest; each; each = TAILQ_NEXT(each, link))
        earliest = each->due_ns < earliest->due_ns ? each : earliest;
    if (!earliest || earliest->due_ns == NEVER)
        machine_fail("every virtual processor waits for ever");
    time_ns = MAX(time_ns, earliest->due_ns);
    if (earliest == running)
        return;
    running = earliest;
    context_switch(earliest->paused_in);
}

static void pause_until(uint64_t due_ns)
{
    running->due_ns = due_ns;
    running->paused_in = context_current();
    run_earliest();
}

static void start(struct context *context)
{
    const struct processor *processor = context->argument;
    processor->function(processor->data);
    context_switch(&host);
}

static void spawn(void (*function)(void *data), void *data)
{
    struct processor *processor = machine_allocate(sizeof *processor);
    processor->function = function;
    processor->data = data;
    processor->paused_in = processor->own = context_create(start, processor);
    processor->due_ns = time_ns + varied(WAKING_NS);
    TAILQ_INSERT_TAIL(&processors, processor, link);
}

static void join_all(void)
{
    context_adopt(&host);
    while (!TAILQ_EMPTY(&processors)) {
        run_earliest();
        TAILQ_REMOVE(&processors, running, link);
        context_destroy(running->own);
        free(running);
        running = NULL;
    }
}

static void wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns)
{
    pthread_mutex_unlock(mutex);
    running->awaited = condition;
    pause_until(deadline_ns);
    running->awaited = NULL;
    pthread_mutex_lock(mutex);
}

static void notify_all(pthread_cond_t *condition)
{
    for (struct processor *each = TAILQ_FIRST(&processors); each; each = TAILQ_NEXT(each, link)) {
        if (each->awaited != condition)
            continue;
        uint64_t woken_ns = time_ns + varied(WAKING_NS);
        each->due_ns = MIN(each->due_ns, woken_ns);
        each->awaited = NULL;
    }
}

static void charge(uint64_t ns)
{
    pause_until(time_ns + varied(ns));
}

static uint64_t now_ns(void)
{
    return time_ns;
}

/* No two readings are equal, so events have one order however they were flushed. Readings leave `time_ns`
 * alone, so the schedule is the same whatever is traced. */
static uint64_t read_for_tracer(void *data)
{
    (void)data;
    return last_reading_ns = MAX(last_reading_ns + 1, time_ns);
}

void machine_make_virtual(uint64_t seed)
{
    for (int i = 0; i < 3; i++)
        random_state[i] = (unsigned short)(seed >> 16 * i);
    machine = (struct machine){ spawn, join_all, wait_until, notify_all, charge, now_ns, charge };
    evt_set_clock(read_for_tracer, NULL);
}
