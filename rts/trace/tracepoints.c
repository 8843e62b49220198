/* A tracepoint is a callback with a handle. Each time it is enabled it gets a new hook. */
#include "hooks.h"

#include <errno.h>
#include <stdlib.h>

static evt_tracepoint *newest;
static THREAD_LOCAL const evt_tracepoint *running;
static THREAD_LOCAL const evt_event *running_event;

evt_tracepoint *evt_tracepoint_create(const evt_tracepoint_spec *spec)
{
    bool is_valid = spec && spec->run && !events_are_empty(spec->events);
    evt_tracepoint *tracepoint = is_valid ? malloc(sizeof *tracepoint) : NULL;
    if (!tracepoint)
        return NULL;
    lock_take(&hooks_lock);
    *tracepoint = (evt_tracepoint){ .spec = *spec, .holders = 1, .older = newest };
    if (newest)
        newest->newer = tracepoint;
    newest = tracepoint;
    lock_give(&hooks_lock);
    return tracepoint;
}

static void let_go(void *held)
{
    evt_tracepoint *tracepoint = held;
    lock_take(&hooks_lock);
    bool is_last = --tracepoint->holders == 0;
    if (is_last) {
        *(tracepoint->newer ? &tracepoint->newer->older : &newest) = tracepoint->older;
        if (tracepoint->older)
            tracepoint->older->newer = tracepoint->newer;
    }
    lock_give(&hooks_lock);
    if (!is_last)
        return;
    if (tracepoint->spec.release)
        tracepoint->spec.release(tracepoint->spec.data);
    free(tracepoint);
}

static int run(const evt_event *event, void *data)
{
    evt_tracepoint *tracepoint = data;
    running = tracepoint;
    running_event = event;
    /* Pairs with the release in tracepoints_visit(). */
    int status = tracepoint->spec.run(tracepoint, __atomic_load_n(&tracepoint->spec.data, __ATOMIC_ACQUIRE));
    running = NULL;
    return status;
}

static int enable(evt_tracepoint *tracepoint, uint64_t thread)
{
    if (tracepoint->is_destroyed)
        return EINVAL;
    if (tracepoint->hook)
        return tracepoint->hook->thread == thread ? 0 : EBUSY;
    tracepoint->hook =
        hooks_insert(&(evt_hook){ run, tracepoint, tracepoint->spec.events, thread, let_go }, tracepoint);
    if (!tracepoint->hook)
        return ENOMEM;
    tracepoint->holders++;
    return 0;
}

int evt_tracepoint_enable(evt_tracepoint *tracepoint, uint64_t thread)
{
    if (!tracepoint)
        return EINVAL;
    lock_take(&hooks_lock);
    int status = enable(tracepoint, thread);
    lock_give(&hooks_lock);
    return status;
}

static bool disable(evt_tracepoint *tracepoint, bool for_good)
{
    lock_take(&hooks_lock);
    const struct hook *hook = tracepoint->hook;
    if (hook)
        hooks_retire(hook);
    tracepoint->is_destroyed |= for_good;
    lock_give(&hooks_lock);
    hooks_collect();
    return hook != NULL;
}

bool evt_tracepoint_disable(evt_tracepoint *tracepoint)
{
    return tracepoint && disable(tracepoint, false);
}

bool evt_tracepoint_is_enabled(const evt_tracepoint *tracepoint)
{
    return tracepoint && tracepoint->hook;
}

void evt_tracepoint_destroy(evt_tracepoint *tracepoint)
{
    if (!tracepoint)
        return;
    disable(tracepoint, true);
    let_go(tracepoint);
}

const evt_event *evt_tracepoint_event(const evt_tracepoint *tracepoint)
{
    return tracepoint && tracepoint == running ? running_event : NULL;
}

int evt_tracepoint_place(const evt_tracepoint *tracepoint, evt_place *place)
{
    const evt_event *event = evt_tracepoint_event(tracepoint);
    evt_event_place(event, place);
    return event ? 0 : EPERM;
}

void tracepoints_visit(void *(*visit)(void *data, void *context), void *context)
{
    for (evt_tracepoint *tracepoint = newest; tracepoint; tracepoint = tracepoint->older)
        __atomic_store_n(&tracepoint->spec.data, visit(tracepoint->spec.data, context), __ATOMIC_RELEASE);
}
