/* Equal workers, all started on one capability, share a count of jobs and yield after each. A sound scheduler
 * spreads them out and gives them equal shares, so this shows each --plant:
 *
 *     no-steal      the other capabilities idle while the first has a queue
 *     unfair        one worker on each capability does nearly every job
 *     lost-wakeup   a worker is woken and never runs, so the program ends stuck
 *
 * The answer is the sum of the jobs' results. */
#include "workload.h"

static uint64_t threads = 6;
static uint64_t jobs = 300;
static uint64_t job_us = 100;

static rt_channel *ready;
static rt_channel *go;
static _Atomic uint64_t next_job;

static rt_value work(rt_thread *self, rt_value index)
{
    rt_put(self, ready, index);
    rt_take(self, go);
    uint64_t sum = 0;
    for (uint64_t job = 0; (job = next_job++) < jobs; rt_yield(self))
        sum += compute(self, job, job_us);
    return rt_number(sum);
}

static rt_value run(rt_thread *self, rt_value unused)
{
    (void)unused;
    ready = rt_channel_create(self, "ready", threads);
    go = rt_channel_create(self, "go", threads);
    team_spawn(self, threads, "worker", work);
    /* Asleep rather than blocked, so that the first wake-ups are the workers'. */
    rt_sleep(self, 200 * RT_US);
    for (uint64_t i = 0; i < threads; i++)
        rt_take(self, ready);
    for (uint64_t i = 0; i < threads; i++)
        rt_put(self, go, RT_NIL);
    return print_answer(team_join(self));
}

int main(int argc, char **argv)
{
    static const struct rt_parameter parameters[] = {
        { "threads", &threads, 1, MAX_TEAM, "workers" },
        { "jobs", &jobs, 1, UINT32_MAX, "jobs to share" },
        { "job", &job_us, 0, 1000000, "microseconds in each" },
        { NULL },
    };
    struct rt_options options = { 0 };
    rt_configure(&options, &(struct rt_usage){ "Shares jobs among equal workers.", parameters }, argc, argv);
    return rt_run(&options, run);
}
