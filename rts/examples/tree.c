/* Threads build and count short-lived trees while a larger one stays alive.
 * The answer is all the nodes counted: threads * rounds * (2^depth - 1) + 2^(depth + 2) - 1. */
#include "workload.h"

static uint64_t threads = 4;
static uint64_t rounds = 100;
static uint64_t depth = 15;

static rt_value build_many(rt_thread *self, rt_value index)
{
    (void)index;
    uint64_t nodes = 0;
    for (uint64_t round = 0; round < rounds; round++)
        nodes += tree_count(tree_build(self, depth));
    return rt_number(nodes);
}

static rt_value run(rt_thread *self, rt_value unused)
{
    (void)unused;
    rt_value lasting = tree_build(self, depth + 2);
    RT_KEEP(self, lasting);
    team_spawn(self, threads, "builder", build_many);
    uint64_t nodes = team_join(self);
    return print_answer(nodes + tree_count(lasting));
}

int main(int argc, char **argv)
{
    static const struct rt_parameter parameters[] = {
        { "threads", &threads, 1, MAX_TEAM, "threads that build trees" },
        { "rounds", &rounds, 1, UINT32_MAX, "trees that each builds" },
        { "depth", &depth, 1, 24, "the depth of each" },
        { NULL },
    };
    struct rt_options options = { 0 };
    rt_configure(&options, &(struct rt_usage){ "Allocates binary trees.", parameters }, argc, argv);
    return rt_run(&options, run);
}
