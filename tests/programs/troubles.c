/* Programs for the runtime that each have one fault, or none, and that are unlike the examples. */
#include <runtime.h>

enum {
    MAX_THREADS = 64,
    STEPS_PER_US = 250
};

static uint64_t threads = 6;
static rt_lock *locks[2];
static rt_channel *links[MAX_THREADS + 1];

static uint64_t work(rt_thread *self, uint64_t us)
{
    volatile uint64_t state = us;
    for (uint64_t done = 0; done < us; done++) {
        for (int step = 0; step < STEPS_PER_US; step++)
            state = state * 31 + 7;
        rt_charge(RT_US);
        rt_safepoint(self);
    }
    return state;
}

static rt_value make_list(rt_thread *self, uint64_t length, rt_value list)
{
    for (uint64_t i = 0; i < length; i++)
        list = RT_TUPLE(self, rt_number(i), list);
    return list;
}

static void wait_for_disk(void *ns)
{
    rt_block(*(uint64_t *)ns);
}

/* lock-convoy: each entry is written to disk under the journal's lock. */
static rt_value journal(rt_thread *self, rt_value index)
{
    for (int entry = 0; entry < 25; entry++) {
        work(self, 150);
        rt_acquire(self, locks[0]);
        rt_foreign(self, wait_for_disk, &(uint64_t){ 600 * RT_US });
        rt_release(self, locks[0]);
    }
    return index;
}

/* load-imbalance: all are pinned to one capability. */
static rt_value pinned(rt_thread *self, rt_value index)
{
    for (int job = 0; job < 300; job++) {
        work(self, 40);
        rt_yield(self);
    }
    return index;
}

/* deadlock: the first joins a helper while it holds the lock that the helper needs. */
static rt_value helper(rt_thread *self, rt_value unused)
{
    rt_acquire(self, locks[1]);
    return unused;
}

static rt_value owner(rt_thread *self, rt_value index)
{
    work(self, 3000);
    if (rt_number_of(index) > 0)
        return index;
    rt_acquire(self, locks[1]);
    return rt_join(self, rt_spawn(self, "helper", helper, RT_NIL));
}

/* slow-spans: one page in sixteen takes thirty times the work. */
static rt_value pages(rt_thread *self, rt_value index)
{
    for (uint64_t page = 0; page < 32; page++) {
        rt_sleep(self, 4 * RT_MS);
        rt_span_begin(self, evt_name("render"));
        work(self, (page + 3 * rt_number_of(index)) % 16 == 0 ? 9000 : 300);
        rt_span_end(self, evt_name("render"));
    }
    return index;
}

/* heap-growth: the first keeps a little of everything. */
static rt_value hoard(rt_thread *self, rt_value index)
{
    rt_value kept = RT_NIL;
    RT_KEEP(self, kept);
    for (int round = 0; round < 200; round++) {
        make_list(self, 2000, RT_NIL);
        kept = make_list(self, rt_number_of(index) == 0 ? 5000 : 0, kept);
        work(self, 100);
        rt_yield(self);
    }
    return index;
}

/* Healthy: each is a stage of a pipeline, and now and then counts its items under a lock. */
static rt_value stage(rt_thread *self, rt_value index)
{
    uint64_t place = rt_number_of(index);
    for (uint64_t item = 0; item < 200; item++) {
        if (place > 0)
            rt_take(self, links[place]);
        work(self, 100);
        rt_acquire(self, locks[0]);
        rt_release(self, locks[0]);
        if (place + 1 < threads)
            rt_put(self, links[place + 1], rt_number(item));
    }
    return index;
}

static const char *const modes[] = { "journal", "pinned", "owner", "pages", "hoard", "stages", NULL };
static rt_function *const members[] = { journal, pinned, owner, pages, hoard, stage };
static struct rt_options options = { .caps = 2, .nursery_bytes = 1 << 20 };

static rt_value run(rt_thread *self, rt_value unused)
{
    rt_function *member = members[options.mode];
    rt_thread *team[MAX_THREADS] = { NULL };
    locks[0] = rt_lock_create(self, "journal");
    locks[1] = rt_lock_create(self, "config");
    for (uint64_t i = 0; i <= threads; i++)
        links[i] = rt_channel_create(self, "link", 2);
    for (uint64_t i = 0; i < threads; i++)
        team[i] = member == pinned ? rt_spawn_on(self, 1, "member", member, rt_number(i))
                                   : rt_spawn(self, "member", member, rt_number(i));
    for (uint64_t i = 0; i < threads; i++)
        rt_join(self, team[i]);
    return unused;
}

int main(int argc, char **argv)
{
    static const struct rt_parameter parameters[] = { { "threads", &threads, 1, MAX_THREADS, "members" },
                                                      { NULL } };
    rt_configure(&options,
                 &(struct rt_usage){ "Runs a workload with one fault, or none.", parameters, modes }, argc,
                 argv);
    return rt_run(&options, run);
}
