/* The n-th Fibonacci number by naive recursion, with a spark for one branch of each large call. */
#include "workload.h"

enum {
    CALL_NS = 2 /* on the virtual clock */
};

static uint64_t index_wanted = 38;
static uint64_t cutoff = 24;

static uint64_t fibonacci(uint64_t n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static rt_value parallel_fibonacci(rt_thread *self, rt_value argument)
{
    uint64_t n = rt_number_of(argument);
    if (n <= cutoff) {
        uint64_t result = fibonacci(n);
        rt_charge((result + 1) * CALL_NS);
        rt_safepoint(self);
        return rt_number(result);
    }
    rt_value smaller = rt_thunk(self, parallel_fibonacci, rt_number(n - 2));
    RT_KEEP(self, smaller);
    rt_spark(self, smaller);
    uint64_t larger = rt_number_of(parallel_fibonacci(self, rt_number(n - 1)));
    return rt_number(larger + rt_number_of(rt_force(self, smaller)));
}

static rt_value run(rt_thread *self, rt_value unused)
{
    (void)unused;
    return print_answer(rt_number_of(parallel_fibonacci(self, rt_number(index_wanted))));
}

int main(int argc, char **argv)
{
    static const struct rt_parameter parameters[] = {
        { "index", &index_wanted, 0, 90, "which Fibonacci number" },
        { "cutoff", &cutoff, 1, 90, "the largest that is computed without sparks" },
        { NULL },
    };
    struct rt_options options = { 0 };
    rt_configure(&options, &(struct rt_usage){ "Computes a Fibonacci number with sparks.", parameters }, argc,
                 argv);
    return rt_run(&options, run);
}
