/* Threads that use every part of the runtime in a random order, with heap values in flight everywhere. Each
 * value is a list that can be checked alone, so one that the collector lost or mangled is noticed. */
#include <runtime.h>

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    THREADS = 8,
    MAX_LENGTH = 300
};

static uint64_t steps = 400;
static uint64_t mix = 1;
static rt_channel *lists;
static rt_channel *shared_thunk;
static rt_lock *lock;
static uint64_t steps_under_lock;

static rt_value count_down(rt_thread *self, rt_value length)
{
    rt_value list = RT_NIL;
    for (uint64_t n = 1; n <= rt_number_of(length); n++)
        list = RT_TUPLE(self, rt_number(n), list);
    return list;
}

static rt_value count_down_slowly(rt_thread *self, rt_value length)
{
    rt_yield(self);
    return count_down(self, length);
}

static void check(rt_value list)
{
    for (uint64_t n = list ? rt_number_of(rt_field(list, 0)) : 1; n > 0; n--, list = rt_field(list, 1))
        if (!list || rt_field(list, 0) != rt_number(n))
            errx(3, "a list is damaged");
    if (list)
        errx(3, "a list is too long");
}

static void nap(void *unused)
{
    (void)unused;
    rt_block(20 * RT_US);
}

static void spark_and_forget(rt_thread *self, rt_value length)
{
    for (int i = 0; i < 6; i++)
        rt_spark(self, rt_thunk(self, count_down, length));
}

static void force_shared(rt_thread *self, rt_value length, bool replace)
{
    rt_value thunk = rt_take(self, shared_thunk);
    RT_KEEP(self, thunk);
    if (replace)
        thunk = rt_thunk(self, count_down_slowly, length);
    rt_put(self, shared_thunk, thunk);
    rt_spark(self, thunk);
    check(rt_force(self, thunk));
}

static void step(rt_thread *self, uint64_t random)
{
    rt_value length = rt_number(1 + random / 16 % MAX_LENGTH);
    rt_value kept = count_down(self, length);
    RT_KEEP(self, kept);
    switch (random % 9) {
    case 0:
        rt_put(self, lists, kept);
        check(rt_take(self, lists));
        break;
    case 1:
        check(rt_join(self, rt_spawn(self, NULL, count_down_slowly, length)));
        break;
    case 2:
        rt_detach(rt_spawn_on(self, random / 9, "detached", count_down, length));
        break;
    case 3:
        rt_sleep(self, random / 9 % 50 * RT_US);
        break;
    case 4:
        rt_foreign(self, nap, NULL);
        break;
    case 5:
        spark_and_forget(self, length);
        break;
    default:
        force_shared(self, length, random % 9 == 6);
    }
    check(kept);
}

static rt_value work(rt_thread *self, rt_value index)
{
    unsigned short state[3] = { (unsigned short)index, (unsigned short)mix };
    evt_symbol name = evt_name("step");
    for (uint64_t i = 0; i < steps; i++) {
        rt_span_begin(self, name);
        step(self, (uint64_t)nrand48(state));
        rt_span_end(self, name);
        rt_acquire(self, lock);
        uint64_t before = steps_under_lock;
        if (i % 8 == 0)
            rt_yield(self);
        steps_under_lock = before + 1;
        rt_release(self, lock);
    }
    return RT_NIL;
}

static rt_value run(rt_thread *self, rt_value unused)
{
    lists = rt_channel_create(self, "lists", 2);
    shared_thunk = rt_mvar_create(self, "shared thunk");
    lock = rt_lock_create(self, "steps");
    rt_put(self, lists, count_down(self, rt_number(MAX_LENGTH)));
    rt_put(self, shared_thunk, rt_thunk(self, count_down_slowly, rt_number(MAX_LENGTH)));
    uint64_t began_ns = rt_now_ns();
    rt_thread *threads[THREADS];
    for (uint64_t i = 0; i < THREADS; i++)
        threads[i] = rt_spawn(self, "mixer", work, rt_number(i));
    for (uint64_t i = 0; i < THREADS; i++)
        rt_join(self, threads[i]);
    if (rt_cap_count() == 0 || rt_now_ns() <= began_ns)
        abort();
    printf("answer %" PRIu64 "\n", steps_under_lock);
    return unused;
}

int main(int argc, char **argv)
{
    static uint64_t taken;
    static const struct rt_parameter parameters[] = {
        { "steps", &steps, 1, UINT32_MAX, "steps for each thread" },
        { "mix", &mix, 0, UINT16_MAX, "chooses the steps" },
        { "taken", &taken, 0, 1000, "capabilities that the program opens first" },
        { NULL },
    };
    struct rt_options options = { .nursery_bytes = 64 * 1024, .spark_pool = 16 };
    rt_configure(&options, &(struct rt_usage){ "Exercises the whole runtime.", parameters }, argc, argv);
    for (uint64_t i = 0; i < taken; i++)
        evt_cap_open();
    return rt_run(&options, run);
}
