/* A plain pthread pool, traced without the runtime. Each OS thread is a capability, and each job is a thread
 * in the log: so its time in the queue is a run-queue wait, and its latency shows in `evtrace threads`.
 *
 *     pool [WORKERS [JOBS]] [+trace flags]
 *
 * The answer is the sum of the jobs' results. */
#include "job.h"

#include <err.h>
#include <evtrace.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_WORKERS = 256,
    MAX_QUEUED = 16,
    JOB_US = 200
};

/* Jobs are numbered from 1, and taken in order. */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t submitted;
    uint64_t taken;
    uint64_t total;
    uint64_t sum;
} pool = { .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

static evt_symbol job_span;
static evt_symbol queued_counter;

/* The mutex is held. Returns 0 when there will be no more. */
static uint64_t take_job(evt_cap *cap)
{
    if (pool.taken == pool.submitted)
        EVT(cap, cap_idle);
    while (pool.taken == pool.submitted && pool.taken < pool.total)
        pthread_cond_wait(&pool.changed, &pool.mutex);
    if (pool.taken == pool.total)
        return 0;
    pthread_cond_broadcast(&pool.changed);
    evt_counter(cap, queued_counter, (int64_t)(pool.submitted - pool.taken - 1));
    return ++pool.taken;
}

static uint64_t run_job(evt_cap *cap, uint64_t job)
{
    EVT(cap, thread_run, .thread = job);
    evt_span span = evt_span_begin(cap, job_span);
    uint64_t result = job_result(job_advance(job, JOB_US));
    evt_span_end(cap, span);
    EVT_SAME_TIME(cap, thread_stop, .thread = job, .reason = EVT_STOP_FINISHED);
    return result;
}

static void *work(void *unused)
{
    evt_cap *cap = evt_cap_self();
    EVT(cap, cap_create, .capability = evt_cap_number(cap));
    pthread_mutex_lock(&pool.mutex);
    for (uint64_t job = 0; (job = take_job(cap));) {
        pthread_mutex_unlock(&pool.mutex);
        uint64_t result = run_job(cap, job);
        pthread_mutex_lock(&pool.mutex);
        pool.sum += result;
    }
    pthread_mutex_unlock(&pool.mutex);
    EVT(cap, cap_shutdown, .capability = evt_cap_number(cap));
    return unused;
}

/* The submitter runs no job, so it needs no capability of its own. */
static void submit_job(void)
{
    pthread_mutex_lock(&pool.mutex);
    while (pool.submitted - pool.taken == MAX_QUEUED)
        pthread_cond_wait(&pool.changed, &pool.mutex);
    pool.submitted++;
    EVT(evt_cap_global(), thread_create, .thread = pool.submitted);
    EVT(evt_cap_global(), thread_label, .thread = pool.submitted, .label = evt_string("job"));
    pthread_cond_broadcast(&pool.changed);
    pthread_mutex_unlock(&pool.mutex);
}

static uint64_t read_count(const char *text, uint64_t most)
{
    char *end = NULL;
    uint64_t count = strtoull(text, &end, 10);
    if (*end || count < 1 || count > most)
        errx(2, "'%s' is not a number from 1 to %" PRIu64 "; usage: pool [WORKERS [JOBS]] [+trace flags]",
             text, most);
    return count;
}

int main(int argc, char **argv)
{
    if (evt_start(&argc, argv) != 0)
        return 2;
    if (argc > 3)
        errx(2, "usage: pool [WORKERS [JOBS]] [+trace flags]");
    uint64_t workers = argc > 1 ? read_count(argv[1], MAX_WORKERS) : 2;
    pool.total = argc > 2 ? read_count(argv[2], UINT32_MAX) : 1000;
    job_span = evt_name("job");
    queued_counter = evt_name("queued");

    pthread_t threads[MAX_WORKERS];
    for (uint64_t i = 0; i < workers; i++)
        if (pthread_create(&threads[i], NULL, work, NULL) != 0)
            errx(1, "cannot start a worker");
    for (uint64_t i = 0; i < pool.total; i++)
        submit_job();
    for (uint64_t i = 0; i < workers; i++)
        pthread_join(threads[i], NULL);
    printf("answer %" PRIu64 "\n", pool.sum);
    evt_stop();
    return 0;
}
