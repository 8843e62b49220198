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

int main(int argc, char **argv)
{
    static const struct scene {
        const char *name;
        void (*play)(void);
    } scenes[] = { { "errno", contend }, { "labels", reuse_ids }, { NULL, NULL } };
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
