/* lifecycle SCENE [ARGUMENT] [+trace flags]: what a process can do to its tracer. The status is 7. */
#include "sequence.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS = 7
};

static const char *self;
static const char *argument;
static struct sequence own;
static _Atomic bool stopping;
static _Atomic uint64_t beside_count;

static void emit(uint64_t count)
{
    sequence_emit(&own, evt_cap_self(), count);
}

static void *write_beside(void *unused)
{
    for (struct sequence beside = sequence_of(1); !stopping; beside_count = beside.next)
        sequence_emit(&beside, evt_cap_self(), 100);
    return unused;
}

static pthread_t start_beside(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, write_beside, NULL);
    while (beside_count == 0)
        usleep(100);
    return thread;
}

static void stop_beside(pthread_t thread)
{
    stopping = true;
    pthread_join(thread, NULL);
    printf("%" PRIu64 "\n", beside_count);
}

static void reap(pid_t child)
{
    int status = 0;
    must(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == STATUS,
         "a child ends well");
}

static void die(void)
{
    EVT(evt_cap_self(), thread_label, .thread = 1, .label = evt_string("doomed"));
    emit(1000);
    if (strcmp(argument, "_exit") == 0)
        _exit(STATUS);
    if (strcmp(argument, "exec") == 0)
        execlp("sh", "sh", "-c", "exit 7", NULL);
    if (strcmp(argument, "abort") == 0)
        abort();
    signal(SIGSEGV, SIG_DFL);
    raise(strcmp(argument, "segv") == 0 ? SIGSEGV : SIGKILL);
}

static void idle(void)
{
    usleep((useconds_t)strtoul(argument, NULL, 10) * 1000);
    emit(1000);
    puts("idle");
    fflush(stdout);
    getchar();
}

static _Atomic uint64_t handled;

static void on_timer(int number)
{
    (void)number;
    EVT(evt_cap_self(), message_local, .to_process = 2, .tag = 8 * handled++ + 1);
    evt_marker(evt_cap_global(), "tick");
}

static void signals(void)
{
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_timer }, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
    while (handled < 2000)
        emit(100);
    signal(SIGALRM, SIG_IGN);
    printf("%" PRIu64 " %" PRIu64 "\n", own.next, handled);
}

static void forks(void)
{
    pthread_t beside = start_beside();
    for (int i = 0; i < 20; i++) {
        emit(5000);
        pid_t child = fork();
        if (child == 0) {
            emit(i % 2 ? 3000 : 0);
            evt_stop();
            _exit(STATUS);
        }
        reap(child);
    }
    stop_beside(beside);
}

/* Runs this program again with the flag +trace-out=run.evlog. The argument says how. */
static void again(void)
{
    bool orphan = strstr(argument, "orphan");
    emit(1000);
    if (strstr(argument, "stopped") || orphan)
        evt_stop();
    pid_t parent = getpid();
    pid_t child = strstr(argument, "child") || orphan ? fork() : 0;
    if (child > 0 && !orphan)
        reap(child);
    if (child > 0)
        return;
    while (orphan && getppid() == parent)
        usleep(1000);
    if (strstr(argument, "clean"))
        clearenv();
    execl(self, self, "emit", "10", "+trace-out=run.evlog", NULL);
}

static void just_emit(void)
{
    emit(strtoull(argument, NULL, 10));
}

static void restate(evt_cap *cap, void *data)
{
    EVT(cap, thread_status, .thread = 5, .state = EVT_THREAD_BLOCKED, .reason = EVT_STOP_SLEEP);
    EVT(cap, thread_label, .thread = 5, .label = evt_string("sleeper"));
    ++*(_Atomic int *)data;
}

static void restart(void)
{
    static _Atomic int restated;
    evt_set_restater(restate, &restated);
    pthread_t beside = start_beside();
    for (int i = 0; i < 20; i++) {
        emit(100);
        must(evt_start_with(argument) == 0, "tracing starts");
        puts(evt_log_path());
        emit(1000);
        while (restated <= i)
            usleep(100);
        restated = i + 1;
        evt_stop();
        evt_stop();
    }
    stop_beside(beside);
}

static void emit_last(void)
{
    emit(10);
}

static void exit_early(void)
{
    atexit(emit_last);
    start_beside();
    emit(1000);
    exit(STATUS);
}

static void *outlive_main(void *unused)
{
    usleep(50000);
    emit(1000);
    return unused;
}

static void leave_main(void)
{
    pthread_t thread;
    atexit(emit_last);
    pthread_create(&thread, NULL, outlive_main, NULL);
    pthread_exit(NULL);
}

static void take_descriptors(void)
{
    emit(1000);
    closefrom(3);
    int mine = open("mine", O_RDWR | O_CREAT, 0600);
    must(mine == 3 && chdir("/") == 0, "the program has its own file and folder");
    for (int fd = mine + 1; fd < 900; fd++)
        dup2(mine, fd);
    emit(1000000);
    evt_stop();
    for (int fd = mine; fd < 900; fd++)
        must(fcntl(fd, F_GETFD) == 0, "the program's descriptors stay open");
}

/* In KiB. getrusage() would report the peak of the process that started this one. */
static void print_peak(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    must(status != NULL, "the process has a status");
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", 6) == 0)
            printf("%ld\n", strtol(line + 6, NULL, 10));
    fclose(status);
}

static void *emit_one(void *unused)
{
    emit(1);
    return unused;
}

static void os_threads(void)
{
    for (uint64_t i = 0, count = strtoull(argument, NULL, 10); i < count; i++) {
        pthread_t thread;
        must(pthread_create(&thread, NULL, emit_one, NULL) == 0, "a thread starts");
        pthread_join(thread, NULL);
    }
    print_peak();
}

static void green_threads(void)
{
    evt_cap *cap = evt_cap_self();
    for (uint64_t id = 1, count = strtoull(argument, NULL, 10); id <= count; id++) {
        EVT(cap, thread_create, .thread = id);
        EVT(cap, thread_label, .thread = id, .label = evt_string("short"));
        EVT(cap, thread_run, .thread = id);
        EVT(cap, thread_stop, .thread = id, .reason = EVT_STOP_FINISHED);
    }
    print_peak();
}

static pthread_barrier_t all_have_one;

static void *hold_cap(void *unused)
{
    evt_marker(evt_cap_self(), "here");
    pthread_barrier_wait(&all_have_one);
    return unused;
}

static void crowd(void)
{
    pthread_t threads[200];
    pthread_barrier_init(&all_have_one, NULL, 200);
    for (size_t i = 0; i < 200; i++)
        pthread_create(&threads[i], NULL, hold_cap, NULL);
    for (size_t i = 0; i < 200; i++)
        pthread_join(threads[i], NULL);
    raise(SIGKILL);
}

static void slow_span(void)
{
    evt_cap *cap = evt_cap_self();
    emit(500000);
    evt_span_end(cap, evt_span_begin(cap, evt_name("quick")));
    evt_span span = evt_span_begin(cap, evt_name("stuck"));
    usleep(450000);
    evt_span_end(cap, span);
    emit(500000);
}

static void raise_usr1(void)
{
    emit(500000);
    raise(SIGUSR1);
    emit(500000);
}

static void note_signal(int number)
{
    (void)number;
    (void)!write(STDOUT_FILENO, "mine\n", 5);
}

int main(int argc, char **argv)
{
    static const struct scene {
        const char *name;
        void (*play)(void);
    } scenes[] = { { "die", die },
                   { "idle", idle },
                   { "signals", signals },
                   { "forks", forks },
                   { "again", again },
                   { "emit", just_emit },
                   { "restart", restart },
                   { "exit", exit_early },
                   { "leave", leave_main },
                   { "descriptors", take_descriptors },
                   { "os-threads", os_threads },
                   { "green-threads", green_threads },
                   { "crowd", crowd },
                   { "slow-span", slow_span },
                   { "usr1", raise_usr1 },
                   { NULL, NULL } };
    own = sequence_of(0);
    signal(SIGUSR1, note_signal);
    if (evt_start(&argc, argv) != 0 || argc < 2)
        return 2;
    self = argv[0];
    argument = argc > 2 ? argv[2] : "";
    const struct scene *scene = scenes;
    while (scene->name && strcmp(scene->name, argv[1]) != 0)
        scene++;
    must(scene->name != NULL, "the scene is known");
    scene->play();
    return STATUS;
}
