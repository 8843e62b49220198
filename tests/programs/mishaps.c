/* mishaps SCENE [ARGUMENT] [+trace flags]: ways in which tracing could change a program. The status is 7. */
#include "sequence.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS = 7
};

static const char *argument;
static struct sequence own;

static void emit(uint64_t count)
{
    sequence_emit(&own, evt_cap_self(), count);
}

static void *emit_globally(void *unused)
{
    for (int i = 0; i < 40000; i++) {
        errno = ENOENT;
        evt_counter(evt_cap_global(), 0, i);
        must(errno == ENOENT, "errno is kept");
    }
    return unused;
}

static void contend(void)
{
    pthread_t threads[3];
    emit(1);
    for (size_t i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, emit_globally, NULL);
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void run_thread(uint64_t id, const char *label)
{
    evt_cap *cap = evt_cap_self();
    EVT(cap, thread_create, .thread = id);
    if (label)
        EVT(cap, thread_label, .thread = id, .label = evt_string(label));
    EVT(cap, thread_run, .thread = id);
    EVT(cap, thread_stop, .thread = id, .reason = EVT_STOP_YIELD);
}

static void reuse_ids(void)
{
    run_thread(2, "former");
    if (strcmp(argument, "fork") != 0) {
        evt_stop();
        evt_start_with("+trace-out=run.evlog.second");
    } else if (fork() != 0) {
        wait(NULL);
        return;
    }
    run_thread(3, "present");
    run_thread(2, NULL);
}

static volatile sig_atomic_t ran_as_asked;

static void on_hangup(int number)
{
    (void)number;
    sigset_t blocked;
    stack_t stack;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    sigaltstack(NULL, &stack);
    ran_as_asked = sigismember(&blocked, SIGTERM) && stack.ss_flags == SS_ONSTACK;
}

static void share_dump_signal(void)
{
    static char stack[1 << 18];
    stack_t earlier;
    sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, &earlier);
    struct sigaction action = { .sa_handler = on_hangup, .sa_flags = SA_ONSTACK };
    sigaddset(&action.sa_mask, SIGTERM);
    sigaction(SIGHUP, &action, NULL);
    evt_start_with("+trace-out=run.evlog +trace-ring=1M +trace-dump-signal=HUP");
    raise(SIGHUP);
    must(ran_as_asked, "the handler has its mask and its stack");
    sigaction(SIGHUP, NULL, &action);
    must(!(action.sa_flags & SA_RESTART), "the signal still interrupts a read");
    sigaltstack(&earlier, NULL);
}

static void *mark_once(void *unused)
{
    evt_marker(evt_cap_open(), "newcomer");
    return unused;
}

static void fill_the_buffers(void)
{
    static char noise[4000];
    for (size_t i = 0; i < 10000; i++) {
        for (size_t at = 0; at < sizeof noise; at += 4)
            noise[at] = (char)random();
        evt_message(evt_cap_self(), noise, sizeof noise);
    }
}

static void come_late(void)
{
    fill_the_buffers();
    for (int i = 0; i < 40; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, mark_once, NULL);
        pthread_join(thread, NULL);
    }
    for (uint32_t line = 1; line <= 20000; line++)
        evt_intern("a name that is new", NULL, NULL, line);
    evt_counter(evt_cap_open(), evt_name("the last name"), 1);
    fputs("through\n", stderr);
}

static sigjmp_buf target;

static void jump(int number)
{
    siglongjmp(target, number);
}

static void jump_out_of_events(void)
{
    static volatile int jumps;
    static volatile int interruptions;
    evt_cap *cap = evt_cap_self();
    bool recovers = strcmp(argument, "recover") == 0;
    signal(SIGALRM, jump);
    if (sigsetjmp(target, 1)) {
        jumps++;
        interruptions += evt_cap_is_interrupted(cap);
        if (recovers)
            evt_cap_recover(cap);
        must(!recovers || !evt_cap_is_interrupted(cap), "the capability has recovered");
    }
    if (jumps < 200 || interruptions == 0) {
        evt_marker(cap, "again");
        setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 200 }, NULL);
        for (;;)
            EVT(cap, spark_create);
    }
    emit(100000);
    printf("%d\n", recovers ? interruptions : 0);
}

static void leave(int number)
{
    (void)number;
    _exit(STATUS);
}

/* The timer leaves the call time to begin its wait. The tracer would say so if it gave up first. */
static void await_interruption(void)
{
    bool stops = strcmp(argument, "stop") == 0;
    if (stops)
        fill_the_buffers();
    signal(SIGALRM, leave);
    setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 200000 }, NULL);
    if (stops)
        evt_stop();
    else
        evt_start_with("+trace-out=fifo");
    must(false, "the wait is interrupted");
}

static uint64_t count_readings(void *count)
{
    return *(uint64_t *)count += 1000;
}

/* So many events, and then twice a dump and more events. Flushing keeps the ring's files small. */
static void dump_twice(void)
{
    static uint64_t readings;
    uint64_t count = strtoull(argument, NULL, 10);
    if (strstr(argument, "virtual"))
        evt_set_clock(count_readings, &readings);
    evt_start_with(strstr(argument, "rotate") ? "+trace-out=run.evlog +trace-rotate=64K"
                                              : "+trace-out=run.evlog +trace-ring=256K");
    for (int dump = 0; dump < 3; dump++) {
        for (uint64_t done = 0; done < (dump ? 25000 : count); done += 1000) {
            emit(1000);
            evt_flush();
        }
        if (dump < 2)
            evt_dump("test", NULL, 0);
    }
}

int main(int argc, char **argv)
{
    static const struct scene {
        const char *name;
        void (*play)(void);
    } scenes[] = { { "errno", contend },
                   { "labels", reuse_ids },
                   { "dump-signal", share_dump_signal },
                   { "newcomers", come_late },
                   { "jumps", jump_out_of_events },
                   { "interrupted", await_interruption },
                   { "dumps", dump_twice },
                   { NULL, NULL } };
    own = sequence_of(0);
    if (evt_start(&argc, argv) != 0 || argc < 2)
        return 2;
    argument = argc > 2 ? argv[2] : "";
    const struct scene *scene = scenes;
    while (scene->name && strcmp(scene->name, argv[1]) != 0)
        scene++;
    must(scene->name != NULL, "the scene is known");
    scene->play();
    return STATUS;
}
