/* What the runtime's examples share: work to do, trees to allocate, and a team of threads to do it. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <runtime.h>

enum {
    MAX_TEAM = 20000
};

/* Computes for about `us` microseconds, with safepoints. The result depends only on the arguments. */
uint64_t compute(rt_thread *self, uint64_t seed, uint64_t us);
/* The same with no safepoint, so that nothing can interrupt it. */
uint64_t compute_blindly(uint64_t seed, uint64_t us);

/* A full binary tree, of 2^depth - 1 nodes. */
rt_value tree_build(rt_thread *self, uint64_t depth);
uint64_t tree_count(rt_value tree);

/* A foreign function that blocks for *(uint64_t *)ns, as a call to a database would. */
void await_reply(void *ns);

/* One team at a time. Members get their index as a number, and return a number. */
void team_spawn(rt_thread *self, uint64_t size, const char *label, rt_function *member);
/* The sum of the members' results. */
uint64_t team_join(rt_thread *self);

rt_value print_answer(uint64_t answer);

#endif
