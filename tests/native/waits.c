/* Scenes of waiting, chosen by name. Each is forced by watching the kernel's view of a thread, not by timing.
 */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _exit(1)))

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static sem_t tokens;
static bool is_ready;
static atomic_int step;

struct worker {
    pthread_t handle;
    _Atomic pid_t tid;
    _Atomic int is_named;
    void (*work)(void);
};

static void *run_worker(void *data)
{
    struct worker *worker = data;
    worker->tid = gettid();
    worker->work();
    /* A thread that has exited can no longer be named. */
    while (!worker->is_named)
        sched_yield();
    return worker;
}

static void start(struct worker *worker, const char *name, void (*work)(void))
{
    *worker = (struct worker){ .work = work };
    EXPECT(pthread_create(&worker->handle, NULL, run_worker, worker) == 0);
    pthread_setname_np(worker->handle, name);
    worker->is_named = 1;
}

static void join(struct worker *worker)
{
    void *result = NULL;
    EXPECT(pthread_join(worker->handle, &result) == 0 && result == worker);
}

static void await_blocked(const struct worker *worker, const void *object, size_t size)
{
    for (;; sched_yield()) {
        char text[256];
        snprintf(text, sizeof text, "/proc/self/task/%d/syscall", worker->tid);
        FILE *file = fopen(text, "r");
        char *end = text;
        bool in_futex = file && fgets(text, sizeof text, file) && strtol(text, &end, 10) == SYS_futex;
        if (file)
            fclose(file);
        if (in_futex && strtoul(end, NULL, 16) - (unsigned long)object < size)
            return;
    }
}
#define AWAIT_BLOCKED(worker, object) await_blocked(&(worker), &(object), sizeof(object))

static void wait_for_everything(void)
{
    errno = EDOM;
    pthread_mutex_lock(&accounts);
    while (!is_ready)
        pthread_cond_wait(&ready, &accounts);
    pthread_mutex_unlock(&accounts);
    pthread_rwlock_rdlock(&table);
    pthread_rwlock_unlock(&table);
    sem_wait(&tokens);
    usleep(1000);
    EXPECT(errno == EDOM);
}

static void kinds(void)
{
    struct worker waiter;
    sem_init(&tokens, 0, 0);
    pthread_mutex_lock(&accounts);
    pthread_rwlock_wrlock(&table);
    start(&waiter, "waiter", wait_for_everything);
    AWAIT_BLOCKED(waiter, accounts);
    pthread_mutex_unlock(&accounts);
    AWAIT_BLOCKED(waiter, ready);
    pthread_mutex_lock(&accounts);
    is_ready = true;
    pthread_cond_signal(&ready);
    pthread_mutex_unlock(&accounts);
    AWAIT_BLOCKED(waiter, table);
    pthread_rwlock_unlock(&table);
    AWAIT_BLOCKED(waiter, tokens);
    sem_post(&tokens);
    join(&waiter);
}

static void take_both(pthread_mutex_t *first)
{
    pthread_mutex_lock(first);
    for (step++; step < 2;)
        sched_yield();
}

static void transfer(void)
{
    take_both(&accounts);
    pthread_mutex_lock(&journal);
    abort();
}

static void audit(void)
{
    take_both(&journal);
    pthread_mutex_lock(&accounts);
    abort();
}

static void deadlock(void)
{
    struct worker teller;
    struct worker auditor;
    start(&teller, "teller", transfer);
    start(&auditor, "auditor", audit);
    AWAIT_BLOCKED(teller, journal);
    AWAIT_BLOCKED(auditor, accounts);
    timer_t killer = NULL;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL },
                 &killer);
    timer_settime(killer, 0, &(struct itimerspec){ .it_value.tv_sec = 1 }, NULL);
    join(&teller);
}

static void hold_accounts(void)
{
    pthread_mutex_lock(&accounts);
    if (step++ == 0)
        sleep(2);
    pthread_mutex_unlock(&accounts);
}

static void handover(void)
{
    struct worker workers[2];
    pthread_mutex_lock(&accounts);
    for (int i = 0; i < 2; i++) {
        start(&workers[i], i ? "second" : "first", hold_accounts);
        AWAIT_BLOCKED(workers[i], accounts);
    }
    pthread_mutex_unlock(&accounts);
    join(&workers[0]);
    join(&workers[1]);
}

static void clean_up(void *mutex)
{
    usleep(1);
    step = pthread_mutex_unlock(mutex) == 0;
}

static void wait_forever(void)
{
    pthread_mutex_lock(&accounts);
    pthread_cleanup_push(clean_up, &accounts);
    while (!is_ready)
        pthread_cond_wait(&ready, &accounts);
    pthread_cleanup_pop(1);
}

static void sleep_forever(void)
{
    sleep(1000);
}

static void cancel(void)
{
    struct worker workers[2];
    start(&workers[0], "waiter", wait_forever);
    start(&workers[1], "sleeper", sleep_forever);
    AWAIT_BLOCKED(workers[0], ready);
    for (int i = 0; i < 2; i++) {
        void *result = NULL;
        pthread_cancel(workers[i].handle);
        EXPECT(pthread_join(workers[i].handle, &result) == 0 && result == PTHREAD_CANCELED);
    }
    EXPECT(step == 1);
}

static void take_journal(void)
{
    pthread_mutex_lock(&journal);
}

static void errors(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&journal, &attributes);
    struct worker dying;
    start(&dying, "dying", take_journal);
    join(&dying);
    EXPECT(pthread_mutex_lock(&journal) == EOWNERDEAD && pthread_mutex_unlock(&journal) == 0);
    for (int i = 0; i < 2; i++)
        EXPECT(pthread_mutex_lock(&journal) == ENOTRECOVERABLE);
    pthread_mutex_t checking = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    EXPECT(pthread_mutex_lock(&checking) == 0);
    EXPECT(pthread_mutex_lock(&checking) == EDEADLK);
    pthread_mutex_lock(&accounts);
    EXPECT(pthread_mutex_timedlock(&accounts, &(struct timespec){ 0 }) == ETIMEDOUT);
    EXPECT(pthread_cond_timedwait(&ready, &accounts, &(struct timespec){ 0 }) == ETIMEDOUT);
    EXPECT(nanosleep(&(struct timespec){ -1, 0 }, NULL) == -1 && errno == EINVAL);
    EXPECT(pthread_join(pthread_self(), NULL) == EDEADLK);
}

static void count_up(void)
{
    for (int i = 0; i < 200; i++) {
        pthread_mutex_lock(&accounts);
        int seen = step;
        if (i % 16 == 0)
            sched_yield();
        step = seen + 1;
        pthread_mutex_unlock(&accounts);
    }
}

static void churn(void)
{
    struct worker workers[8];
    for (int round = 0; round < 40; round++) {
        for (int i = 0; i < 8; i++)
            start(&workers[i], "counter", count_up);
        for (int i = 0; i < 8; i++)
            join(&workers[i]);
    }
    EXPECT(step == 40 * 8 * 200);
}

static void forks(void)
{
    struct worker waiter;
    start(&waiter, "parent's", wait_forever);
    AWAIT_BLOCKED(waiter, ready);
    if (fork() == 0) {
        start(&waiter, "child's", take_journal);
        join(&waiter);
        exit(0);
    }
    int status = 1;
    EXPECT(wait(&status) > 0 && status == 0);
}

static void main_leaves_first(void)
{
    static struct worker worker;
    start(&worker, "last", count_up);
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = { { "kinds", kinds },       { "handover", handover },
                   { "deadlock", deadlock }, { "cancel", cancel },
                   { "errors", errors },     { "churn", churn },
                   { "forks", forks },       { "main-leaves-first", main_leaves_first } };
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}
