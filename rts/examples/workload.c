#include "workload.h"

#include "job.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    US_PER_SAFEPOINT = 10
};

static rt_thread *team[MAX_TEAM];
static uint64_t team_size;

static uint64_t advance(uint64_t state, uint64_t us)
{
    rt_charge(us * RT_US);
    return job_advance(state, us);
}

uint64_t compute(rt_thread *self, uint64_t seed, uint64_t us)
{
    for (uint64_t done = 0; done < us; done += US_PER_SAFEPOINT) {
        seed = advance(seed, MIN(us - done, US_PER_SAFEPOINT));
        rt_safepoint(self);
    }
    return job_result(seed);
}

uint64_t compute_blindly(uint64_t seed, uint64_t us)
{
    return job_result(advance(seed, us));
}

rt_value tree_build(rt_thread *self, uint64_t depth)
{
    if (depth == 0)
        return RT_NIL;
    rt_value left = tree_build(self, depth - 1);
    RT_KEEP(self, left);
    rt_value right = tree_build(self, depth - 1);
    return RT_TUPLE(self, left, right);
}

uint64_t tree_count(rt_value tree)
{
    return tree == RT_NIL ? 0 : 1 + tree_count(rt_field(tree, 0)) + tree_count(rt_field(tree, 1));
}

void await_reply(void *ns)
{
    rt_block(*(const uint64_t *)ns);
}

void team_spawn(rt_thread *self, uint64_t size, const char *label, rt_function *member)
{
    for (team_size = 0; team_size < size; team_size++)
        team[team_size] = rt_spawn(self, label, member, rt_number(team_size));
}

uint64_t team_join(rt_thread *self)
{
    uint64_t sum = 0;
    for (uint64_t i = 0; i < team_size; i++)
        sum += rt_number_of(rt_join(self, team[i]));
    return sum;
}

rt_value print_answer(uint64_t answer)
{
    printf("answer %" PRIu64 "\n", answer);
    return RT_NIL;
}
