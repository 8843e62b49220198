#include "hooks.h"

#include "gates.h"

#include <errno.h>
#include <stdlib.h>

#define WAIT_STEP_NS (NS_PER_MS / 10)

struct hook *_Atomic hooks_lists[HOOK_LISTS];
struct lock hooks_lock;
THREAD_LOCAL bool hooks_owed;

static size_t listeners[EVT_KIND_LIMIT];
static _Atomic size_t active;
static _Atomic size_t pending;
static uint64_t last_serial;
static struct hook *removed; /* newest first */
static THREAD_LOCAL const struct hook *releasing;

/* Selects the hooks to remove. Members that are 0 match any, except `data` when `has_data`. */
struct choice {
    const struct hook *hook;
    evt_hook_function *run;
    bool has_data;
    const void *data;
    uint64_t thread;
};

static void count_listener(const struct hook *hook, bool is_added)
{
    for (unsigned kind = EVT_KIND_other + 1; kind < EVT_KIND_define_symbol; kind++) {
        if (!(hook->events[kind / 64] >> kind % 64 & 1))
            continue;
        listeners[kind] = is_added ? listeners[kind] + 1 : listeners[kind] - 1;
        __atomic_store_n(&gates[kind].part.hooked, listeners[kind] > 0, __ATOMIC_RELEASE);
    }
}

static void before_fork(void)
{
    lock_take(&hooks_lock);
}

static void after_fork(void)
{
    lock_give(&hooks_lock);
}

/* Hooks stay. The threads that were running or releasing them are gone. */
static void after_fork_in_child(void)
{
    readers_reset_in_child();
    for (struct hook *hook = removed; hook; hook = hook->next_removed) {
        if (hook->is_releasing && hook != releasing) {
            hook->is_releasing = false;
            hook->release = NULL;
        }
    }
    after_fork();
}

/* Handlers that are registered last prepare first, so a fork takes this lock after the tracer's, as a hook
 * for one of the tracer's own events would. */
__attribute__((constructor(101))) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

struct hook *hooks_insert(const evt_hook *spec, evt_tracepoint *tracepoint)
{
    struct hook *hook = calloc(1, sizeof *hook);
    if (!hook)
        return NULL;
    readers_prepare();
    struct hook *_Atomic *list = &hooks_lists[spec->thread ? HOOKS_OF_THREADS : HOOKS_OF_PROCESS];
    *hook = (struct hook){ .next = *list,
                           .events = { spec->events.bits[0], spec->events.bits[1] },
                           .run = spec->run,
                           .data = spec->data,
                           .thread = spec->thread,
                           .release = spec->release,
                           .tracepoint = tracepoint,
                           .is_ours = tracepoint != NULL,
                           .serial = ++last_serial };
    /* Pairs with the acquires in dispatch.c's run_hooks(). */
    atomic_store_explicit(list, hook, memory_order_release);
    count_listener(hook, true);
    active++;
    return hook;
}

uint64_t hooks_last_serial(void)
{
    return last_serial;
}

int evt_hook_add(const evt_hook *hook)
{
    if (!hook || !hook->run || events_are_empty(hook->events))
        return EINVAL;
    lock_take(&hooks_lock);
    bool is_added = hooks_insert(hook, NULL) != NULL;
    lock_give(&hooks_lock);
    hooks_collect();
    return is_added ? 0 : ENOMEM;
}

static bool is_chosen(const struct hook *hook, const struct choice *choice)
{
    return (!choice->hook || hook == choice->hook) && (!choice->run || hook->run == choice->run) &&
           (!choice->has_data || hook->data == choice->data) &&
           (!choice->thread || hook->thread == choice->thread);
}

static size_t retire_chosen(const struct choice *choice)
{
    const struct hook *earlier = removed;
    size_t count = 0;
    for (int list = 0; list < HOOK_LISTS; list++) {
        struct hook *_Atomic *link = &hooks_lists[list];
        for (struct hook *hook = *link; hook; hook = hook->next) {
            if (!is_chosen(hook, choice)) {
                link = &hook->next;
                continue;
            }
            *link = hook->next;
            count_listener(hook, false);
            hook->events[0] = hook->events[1] = 0;
            if (hook->tracepoint)
                hook->tracepoint->hook = NULL;
            hook->next_removed = removed;
            removed = hook;
            count++;
        }
    }
    uint64_t epoch = count ? readers_advance() : 0;
    for (struct hook *hook = removed; hook != earlier; hook = hook->next_removed)
        hook->removed_epoch = epoch;
    pending += count;
    active -= count;
    hooks_owed |= count && reader_is_inside(readers_own);
    return count;
}

void hooks_retire(const struct hook *hook)
{
    retire_chosen(&(struct choice){ .hook = hook });
}

static size_t remove_chosen(struct choice choice)
{
    lock_take(&hooks_lock);
    size_t count = retire_chosen(&choice);
    lock_give(&hooks_lock);
    hooks_collect();
    return count;
}

size_t evt_hook_remove(evt_hook_function *run)
{
    return run ? remove_chosen((struct choice){ .run = run }) : 0;
}

size_t evt_hook_remove_with(evt_hook_function *run, const void *data)
{
    return run ? remove_chosen((struct choice){ .run = run, .has_data = true, .data = data }) : 0;
}

size_t evt_hook_remove_all(uint64_t thread)
{
    return remove_chosen((struct choice){ .thread = thread });
}

static struct hook *take_releasable(void)
{
    uint64_t oldest = readers_oldest();
    struct hook *hook = removed;
    while (hook && (hook->is_releasing || hook->removed_epoch >= oldest))
        hook = hook->next_removed;
    if (hook)
        hook->is_releasing = true;
    return hook;
}

static void forget(struct hook *hook)
{
    struct hook **link = &removed;
    while (*link != hook)
        link = &(*link)->next_removed;
    *link = hook->next_removed;
    pending--;
    free(hook);
}

/* A hook stays listed while it is released, so that those who wait for it wait for that too. */
void hooks_collect(void)
{
    if (pending == 0 || releasing)
        return;
    lock_take(&hooks_lock);
    for (struct hook *hook = NULL; (hook = take_releasable()); forget(hook)) {
        if (!hook->release)
            continue;
        releasing = hook;
        lock_give(&hooks_lock);
        hook->release(hook->data);
        lock_take(&hooks_lock);
        releasing = NULL;
    }
    lock_give(&hooks_lock);
}

static bool has_removed_before(uint64_t epoch)
{
    lock_take(&hooks_lock);
    const struct hook *hook = removed;
    while (hook && hook->removed_epoch >= epoch)
        hook = hook->next_removed;
    lock_give(&hooks_lock);
    return hook != NULL;
}

int evt_hooks_wait(void)
{
    if (releasing || reader_is_inside(readers_own))
        return EDEADLK;
    uint64_t epoch = readers_epoch;
    for (hooks_collect(); has_removed_before(epoch); hooks_collect())
        readers_pause(WAIT_STEP_NS);
    return 0;
}

size_t evt_hooks_active(void)
{
    return active;
}

size_t evt_hooks_pending(void)
{
    hooks_collect();
    return pending;
}

void evt_hooks_visit(void *(*visit)(void *data, void *context), void *context)
{
    lock_take(&hooks_lock);
    for (int list = 0; list < HOOK_LISTS; list++)
        for (struct hook *hook = hooks_lists[list]; hook; hook = hook->next)
            if (!hook->is_ours)
                hook->data = visit(hook->data, context);
    for (struct hook *hook = removed; hook; hook = hook->next_removed)
        if (!hook->is_ours && !hook->is_releasing)
            hook->data = visit(hook->data, context);
    tracepoints_visit(visit, context);
    lock_give(&hooks_lock);
}
