/* One program for each fault that `evtrace diagnose` names, and one with none. Every mode labels its threads
 * and objects alike, so that a finding can only come from what happened. */
#include "workload.h"

enum {
    JOB_US = 1000,
    SMALL_DEPTH = 11,
    SMALL_NURSERY_BYTES = 32 * 1024,
    MODEST_NURSERY_BYTES = 1024 * 1024,
    SPARK_BATCH = 40000,
    SLOW_EVERY = 50
};

static uint64_t threads = 4;
static uint64_t size = 100;

static rt_lock *locks[MAX_TEAM];
static _Atomic uint64_t holding;

/* Mostly computing, with a little garbage. */
static uint64_t do_job(rt_thread *self, uint64_t seed, uint64_t us)
{
    uint64_t nodes = tree_count(tree_build(self, SMALL_DEPTH));
    return nodes + compute(self, seed, us);
}

static uint64_t do_jobs(rt_thread *self, uint64_t count)
{
    uint64_t sum = 0;
    for (uint64_t job = 0; job < count; job++)
        sum += do_job(self, job, JOB_US);
    return sum;
}

static uint64_t healthy(rt_thread *self, uint64_t index)
{
    (void)index;
    return do_jobs(self, size);
}

/* Nearly all the work is done under one lock. */
static uint64_t lock_convoy(rt_thread *self, uint64_t index)
{
    uint64_t sum = 0;
    for (uint64_t job = 0; job < 10 * size; job++) {
        sum += compute(self, index, JOB_US / 200);
        rt_acquire(self, locks[0]);
        sum += compute(self, job, JOB_US / 20);
        rt_release(self, locks[0]);
    }
    return sum;
}

/* Each tree outgrows the small nursery, so all of it is copied. */
static uint64_t gc_bound(rt_thread *self, uint64_t index)
{
    (void)index;
    uint64_t sum = 0;
    for (uint64_t job = 0; job < size; job++)
        sum += tree_count(tree_build(self, SMALL_DEPTH + 3));
    return sum;
}

/* One thread computes for long stretches with no safepoint, and every collection waits for it. */
static uint64_t gc_sync_stall(rt_thread *self, uint64_t index)
{
    uint64_t sum = 0;
    for (uint64_t job = 0; job < size; job++) {
        if (index > 0)
            sum += tree_count(tree_build(self, SMALL_DEPTH + 3)) + compute(self, job, JOB_US / 2);
        else if (job % 20 == 0)
            sum += compute_blindly(job, 50 * JOB_US);
        rt_yield(self);
    }
    return sum;
}

/* One thread has nearly all the jobs. */
static uint64_t load_imbalance(rt_thread *self, uint64_t index)
{
    return do_jobs(self, index == 0 ? 3 * size : size / (4 * threads) + 1);
}

static rt_value tiny_job(rt_thread *self, rt_value seed)
{
    return rt_number(compute(self, rt_number_of(seed), 1));
}

/* One thread sparks whole batches of tiny jobs at once. Most overflow the pool, so it does them itself. */
static uint64_t spark_waste(rt_thread *self, uint64_t index)
{
    uint64_t sum = 0;
    rt_value batch = RT_NIL;
    RT_KEEP(self, batch);
    for (uint64_t job = 1; index == 0 && job <= JOB_US * 2 * size; job++) {
        rt_value thunk = rt_thunk(self, tiny_job, rt_number(job));
        rt_spark(self, thunk);
        batch = RT_TUPLE(self, thunk, batch);
        for (; (job % SPARK_BATCH == 0 || job == JOB_US * 2 * size) && batch; batch = rt_field(batch, 1))
            sum += rt_number_of(rt_force(self, rt_field(batch, 0)));
    }
    return sum;
}

/* Every job adds to a list that is never dropped. */
static uint64_t heap_growth(rt_thread *self, uint64_t index)
{
    (void)index;
    uint64_t sum = 0;
    rt_value history = RT_NIL;
    RT_KEEP(self, history);
    for (uint64_t job = 0; job < size; job++) {
        rt_value record = tree_build(self, SMALL_DEPTH + 1);
        history = RT_TUPLE(self, record, history);
        sum += tree_count(tree_build(self, SMALL_DEPTH + 2));
        sum += compute(self, job, JOB_US);
    }
    for (; history != RT_NIL; history = rt_field(history, 1))
        sum += tree_count(rt_field(history, 0));
    return sum;
}

/* Each thread holds its own lock, and then wants its neighbour's. */
static uint64_t deadlock(rt_thread *self, uint64_t index)
{
    uint64_t sum = do_jobs(self, size / 10);
    rt_acquire(self, locks[index]);
    for (holding++; holding < threads;)
        rt_sleep(self, 100 * RT_US);
    rt_acquire(self, locks[(index + 1) % threads]);
    return sum;
}

/* A few requests wait a hundred times longer than the rest for their foreign call. */
static uint64_t slow_spans(rt_thread *self, uint64_t index)
{
    evt_symbol request = evt_name("request");
    evt_symbol db = evt_name("db");
    uint64_t sum = 0;
    for (uint64_t job = 0; job < size; job++) {
        bool is_slow = (index * size + job) % SLOW_EVERY == SLOW_EVERY / 2;
        rt_span_begin(self, request);
        sum += do_job(self, job, JOB_US / 10);
        rt_span_begin(self, db);
        rt_foreign(self, await_reply, &(uint64_t){ (is_slow ? 50000 : 500) * RT_US });
        rt_span_end(self, db);
        rt_span_end(self, request);
        rt_sleep(self, JOB_US * RT_US);
    }
    return sum;
}

/* `hang` is a deadlock that the runtime cannot see, since the main thread keeps a timer going. */
#define MODES(X) \
    X("healthy", healthy) \
    X("lock-convoy", lock_convoy) \
    X("gc-bound", gc_bound) \
    X("gc-sync-stall", gc_sync_stall) \
    X("load-imbalance", load_imbalance) \
    X("spark-waste", spark_waste) \
    X("heap-growth", heap_growth) \
    X("deadlock", deadlock) \
    X("hang", deadlock) \
    X("slow-spans", slow_spans)
#define MODE_NAME(name, function) name,
#define MODE_FUNCTION(name, function) function,

static const char *const mode_names[] = { MODES(MODE_NAME) NULL };
static uint64_t (*const mode_functions[])(rt_thread *self, uint64_t index) = { MODES(MODE_FUNCTION) };
static struct rt_options options = { .caps = 2 };

static rt_value work(rt_thread *self, rt_value index)
{
    return rt_number(mode_functions[options.mode](self, rt_number_of(index)));
}

static rt_value run(rt_thread *self, rt_value unused)
{
    (void)unused;
    for (uint64_t i = 0; i < threads; i++)
        locks[i] = rt_lock_create(self, "account");
    team_spawn(self, threads, "worker", work);
    while (strcmp(mode_names[options.mode], "hang") == 0)
        rt_sleep(self, 100 * RT_MS);
    return print_answer(team_join(self));
}

int main(int argc, char **argv)
{
    static const struct rt_parameter parameters[] = {
        { "threads", &threads, 2, MAX_TEAM, "workers" },
        { "size", &size, 1, 1000000, "work for each, in units of about a millisecond" },
        { NULL },
    };
    rt_configure(&options,
                 &(struct rt_usage){ "Runs a workload with one fault, or none.", parameters, mode_names },
                 argc, argv);
    if (mode_functions[options.mode] == gc_bound && !options.nursery_bytes)
        options.nursery_bytes = SMALL_NURSERY_BYTES;
    /* Live bytes are measured only by major collections, and this gives more of them. */
    if (mode_functions[options.mode] == heap_growth && !options.nursery_bytes)
        options.nursery_bytes = MODEST_NURSERY_BYTES;
    return rt_run(&options, run);
}
