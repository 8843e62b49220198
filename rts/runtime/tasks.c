/* Tasks: the OS threads that carry capabilities. One that makes a foreign call hands its capability on, and
 * afterwards waits as a spare until it is handed one in turn. */
#include "inside.h"

#include <stdlib.h>
#include <unistd.h>

struct task {
    uint64_t id;
    struct cap *cap;
    pthread_cond_t handed;
    struct task *next_spare;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct task *spares;
static _Atomic uint64_t last_id;

void rt_foreign(rt_thread *self, void (*function)(void *data), void *data)
{
    self->foreign_function = function;
    self->foreign_data = data;
    self->cap->counters.foreign_calls++;
    rt.foreign_calls++;
    scheduler_stop(self, EVT_STOP_FOREIGN);
    rt.foreign_calls--;
}

static void make_foreign_call(struct task *task, rt_thread *thread)
{
    struct cap *cap = task->cap;
    task->cap = NULL;
    tasks_hand_on(cap);
    thread->foreign_function(thread->foreign_data);
    /* The capability's buffer is another task's now. */
    EVT(evt_cap_global(), thread_wakeup, .thread = thread->id, .on = cap->trace_number);
    PUBLISH(thread->status.state, EVT_THREAD_RUNNABLE);
    rt.foreign_returns++;
    queue_put(NULL, thread);
}

/* False when the program ends first. */
static bool await_cap(struct task *task)
{
    pthread_mutex_lock(&mutex);
    if (!rt.is_quitting) {
        task->next_spare = spares;
        spares = task;
    }
    while (!task->cap && !rt.is_quitting)
        machine.wait(&task->handed, &mutex, NEVER);
    pthread_mutex_unlock(&mutex);
    return task->cap != NULL;
}

/* Each task does this as it ends, so none is still listed once it is freed. */
static void dismiss_spares(void)
{
    pthread_mutex_lock(&mutex);
    for (; spares; spares = spares->next_spare)
        machine.notify_all(&spares->handed);
    pthread_mutex_unlock(&mutex);
}

static void work(void *data)
{
    struct task *task = data;
    EVT(task->cap->trace, task_create, .task = task->id, .on = task->cap->trace_number,
        .tid = rt.options.is_seeded ? 0 : (uint64_t)gettid());
    task->cap->counters.tasks++;
    for (rt_thread *caller = NULL; (caller = scheduler_run(task->cap));) {
        make_foreign_call(task, caller);
        if (!await_cap(task))
            break;
    }
    dismiss_spares();
    EVT(evt_cap_global(), task_delete, .task = task->id);
    free(task);
}

void tasks_hand_on(struct cap *cap)
{
    pthread_mutex_lock(&mutex);
    struct task *task = rt.is_quitting ? NULL : spares;
    if (task) {
        spares = task->next_spare;
        task->cap = cap;
        machine.notify_all(&task->handed);
    }
    pthread_mutex_unlock(&mutex);
    if (task)
        return;
    task = machine_allocate(sizeof *task);
    *task = (struct task){ .id = ++last_id, .cap = cap, .handed = PTHREAD_COND_INITIALIZER };
    machine.spawn(work, task);
}
