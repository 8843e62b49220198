/* Each green thread hooks its own calls, and must see those alone, wherever it runs. */
#include <evtrace_hooks.h>
#include <runtime.h>

#include <stdio.h>

enum {
    THREADS = 8,
    ROUNDS = 200
};

static uint64_t seen[THREADS];

static int count(const evt_event *event, void *calls)
{
    ++*(uint64_t *)calls;
    return EVT_FIELDS(event, method_call)->receiver != calls;
}

static rt_value work(rt_thread *self, rt_value index)
{
    uint64_t *calls = &seen[rt_number_of(index)];
    evt_symbol method = evt_name(rt_number_of(index) % 2 ? "odd" : "even");
    evt_hook_add(&(evt_hook){ count, calls, evt_events_of(EVT_KIND_method_call), evt_this_thread() });
    for (int round = 0; round < ROUNDS; round++) {
        if (EVT(rt_trace(self), method_call, .method = method, .receiver = calls) != 0)
            puts("a hook saw another thread's call");
        rt_yield(self);
        EVT(rt_trace(self), method_return, .method = method);
    }
    evt_hook_remove_all(evt_this_thread());
    return RT_NIL;
}

static rt_value run_all(rt_thread *self, rt_value unused)
{
    rt_thread *threads[THREADS];
    for (uint64_t i = 0; i < THREADS; i++)
        threads[i] = rt_spawn(self, "worker", work, rt_number(i));
    for (uint64_t i = 0; i < THREADS; i++) {
        rt_join(self, threads[i]);
        printf("%llu\n", (unsigned long long)seen[i]);
    }
    return unused;
}

int main(int argc, char **argv)
{
    struct rt_options options = { 0 };
    rt_configure(&options,
                 &(struct rt_usage){ "Hooks green threads.", (const struct rt_parameter[]){ { NULL } } },
                 argc, argv);
    uint64_t leak_check = evt_leak_check_begin();
    evt_balance_check *balance_check = evt_balance_check_begin(false);
    int status = rt_run(&options, run_all);
    size_t faults = evt_balance_check_end(balance_check);
    return faults + evt_leak_check_end(leak_check) > 0 ? 1 : status;
}
