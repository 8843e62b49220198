/* Writes a log of a given shape and size, for timing the commands that read it:
 *
 *     shapes SHAPE EVENTS SEED +trace=all +trace-out=FILE
 *
 * One OS thread plays all capabilities, picking them at random, so that no two runs of events look alike.
 */
#include <evtrace.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_CAPS = 64,
    NAMES = 200,
    MAX_DEPTH = 24
};

struct shape {
    const char *name;
    uint32_t caps;
    uint32_t threads; /* alive at once */
    uint32_t life;    /* a thread finishes after one run in this many; 0 for never */
    uint32_t gc_every;
    uint32_t messages; /* these three are for each run of a thread */
    uint32_t calls;
    uint32_t spans;
};

static const struct shape shapes[] = {
    { "caps2", 2, 32, 0, 5000, 0, 0, 0 },   { "caps64", 64, 1024, 0, 50000, 0, 0, 0 },
    { "churn", 2, 32, 2, 5000, 0, 0, 0 },   { "million", 2, 1000000, 0, 50000, 0, 0, 0 },
    { "gc", 4, 32, 0, 1, 0, 0, 0 },         { "text", 2, 32, 0, 5000, 20, 0, 0 },
    { "calls", 2, 32, 0, 5000, 0, 200, 0 }, { "spans", 2, 32, 0, 5000, 0, 0, 4 },
};

static const struct shape *shape;
static evt_cap *caps[MAX_CAPS];
static uint64_t running[MAX_CAPS];
static uint64_t *blocked;
static evt_symbol names[NAMES];
static uint64_t seed;
static uint64_t emitted;
static uint64_t last_thread;
static uint64_t allocated;

#define EMIT(...) (emitted++, EVT(__VA_ARGS__))

static uint32_t below(uint32_t limit)
{
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((seed >> 32) * limit >> 32);
}

static uint64_t create(uint32_t cap)
{
    static const char *const labels[] = { "worker", "reader", "writer", "timer" };
    EMIT(caps[cap], thread_create, .thread = ++last_thread);
    EMIT(caps[cap], thread_label, .thread = last_thread, .label = evt_string(labels[last_thread % 4]));
    return last_thread;
}

static void collect(uint32_t leader)
{
    EMIT(caps[leader], gc_request_par, );
    for (uint32_t cap = 0; cap < shape->caps; cap++)
        EMIT(caps[cap], thread_stop, .thread = running[cap], .reason = EVT_STOP_YIELD);
    for (uint32_t cap = 0; cap < shape->caps; cap++)
        EMIT(caps[cap], gc_begin, );
    allocated += 1000000 + below(50000);
    for (uint32_t cap = 0; cap < shape->caps; cap++) {
        EMIT(caps[cap], gc_work, );
        EMIT(caps[cap], gc_done, );
        EMIT(caps[cap], heap_allocated, .bytes = allocated);
    }
    uint64_t copied = below(100000);
    EMIT(caps[leader], gc_stats, .generation = below(20) == 0, .copied = copied, .threads = shape->caps,
         .balanced_copied = copied / 2);
    EMIT(caps[leader], heap_size, .bytes = (8 + below(4)) << 20);
    for (uint32_t i = 0; i < shape->caps; i++)
        EMIT(caps[(leader + i) % shape->caps], gc_end, );
    for (uint32_t cap = 0; cap < shape->caps; cap++)
        EMIT(caps[cap], thread_run, .thread = running[cap]);
}

/* Each method has three callees, so the tree is large but bounded. */
static void call_about(evt_cap *cap)
{
    uint32_t stack[MAX_DEPTH];
    uint32_t depth = 0;
    for (uint32_t left = shape->calls; left > 0 || depth > 0;) {
        if (left > 0 && depth < 8 && (depth == 0 || below(2))) {
            stack[depth] = depth ? (stack[depth - 1] * 7 + 1 + below(3)) % NAMES : 0;
            EMIT(cap, method_call, .method = names[stack[depth++]]);
            left--;
        } else {
            EMIT(cap, method_return, .method = names[stack[--depth]]);
        }
    }
}

static void work(evt_cap *cap)
{
    for (uint32_t i = 0; i < shape->messages; i++) {
        char text[128];
        int size = snprintf(text, sizeof text, "GET /items/%u?page=%u from client %u took %u us",
                            below(100000), below(50), below(1000), below(9999));
        EMIT(cap, user_message, .text = evt_bytes(text, (size_t)size));
    }
    for (uint32_t i = 0; i < shape->spans; i++, emitted += 2)
        evt_span_end(cap, evt_span_begin(cap, names[below(12)]));
    call_about(cap);
}

/* The running thread works, wakes another and blocks or finishes; the other takes its place. */
static void take_turn(uint32_t cap)
{
    uint64_t thread = running[cap];
    work(caps[cap]);
    if (shape->life && below(shape->life) == 0) {
        running[cap] = create(cap);
        EMIT(caps[cap], thread_stop, .thread = thread, .reason = EVT_STOP_FINISHED);
    } else {
        uint64_t *next = &blocked[below(shape->threads)];
        EMIT(caps[cap], thread_wakeup, .thread = *next, .on = cap, .by = thread);
        EMIT(caps[cap], thread_stop, .thread = thread, .reason = EVT_STOP_CHANNEL, .object = 1 + thread % 64);
        running[cap] = *next;
        *next = thread;
    }
    EMIT(caps[cap], thread_run, .thread = running[cap]);
}

static void populate(void)
{
    for (uint32_t cap = 0; cap < shape->caps; cap++)
        caps[cap] = evt_cap_open();
    for (uint32_t i = 0; i < NAMES; i++) {
        char name[32];
        snprintf(name, sizeof name, "Class%u#method%u", i / 10, i);
        names[i] = evt_intern(name, NULL, "shapes.rb", i);
    }
    for (uint32_t i = 0; i < shape->threads; i++) {
        blocked[i] = create(0);
        EMIT(caps[0], thread_run, .thread = blocked[i]);
        EMIT(caps[0], thread_stop, .thread = blocked[i], .reason = EVT_STOP_CHANNEL);
    }
    for (uint32_t cap = 0; cap < shape->caps; cap++) {
        running[cap] = create(cap);
        EMIT(caps[cap], thread_run, .thread = running[cap]);
    }
}

int main(int argc, char **argv)
{
    if (evt_start(&argc, argv) != 0 || argc != 4)
        return 2;
    for (size_t i = 0; i < sizeof shapes / sizeof shapes[0]; i++)
        if (strcmp(shapes[i].name, argv[1]) == 0)
            shape = &shapes[i];
    if (!shape || !(blocked = calloc(shape->threads, sizeof *blocked)))
        return 2;
    uint64_t events = strtoull(argv[2], NULL, 10);
    seed = strtoull(argv[3], NULL, 10);
    populate();
    while (emitted < events) {
        take_turn(below(shape->caps));
        if (below(shape->gc_every) == 0)
            collect(below(shape->caps));
    }
    free(blocked);
    return 0;
}
