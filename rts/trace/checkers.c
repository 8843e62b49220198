/* The two checkers for test suites: of leaked hooks, and of returns that do not match their calls. */
#include "dispatch.h"
#include "hooks.h"
#include "schema.h"

#include <sched.h>
#include <search.h>
#include <stdlib.h>

enum {
    FAULTS_DESCRIBED = 20
};

uint64_t evt_leak_check_begin(void)
{
    lock_take(&hooks_lock);
    uint64_t serial = hooks_last_serial();
    lock_give(&hooks_lock);
    return serial;
}

static void describe_leak(const struct hook *hook)
{
    unsigned kind = 1;
    while (kind < EVT_KIND_gap && !(schema_builtin[kind].name && hook->events[kind / 64] >> kind % 64 & 1))
        kind++;
    const evt_tracepoint *tracepoint = hook->tracepoint;
    os_warn("leaked a %s on %s, with function %p and data %p", tracepoint ? "tracepoint" : "hook",
            schema_builtin[kind].name, tracepoint ? (void *)tracepoint->spec.run : (void *)hook->run,
            tracepoint ? tracepoint->spec.data : hook->data);
}

size_t evt_leak_check_end(uint64_t begin)
{
    evt_hooks_wait();
    size_t leaks = 0;
    lock_take(&hooks_lock);
    for (int list = 0; list < HOOK_LISTS; list++)
        for (const struct hook *hook = hooks_lists[list]; hook && hook->serial > begin; hook = hook->next)
            if (leaks++ < FAULTS_DESCRIBED)
                describe_leak(hook);
    lock_give(&hooks_lock);
    return leaks;
}

/* A fiber's stack. A thread's own also says which fiber the thread is on. */
struct shadow {
    uint64_t thread;
    uint64_t fiber;
    uint64_t current_fiber;
    size_t depth;
    size_t capacity;
    struct call {
        enum evt_kind kind;
        uint64_t method;
    } * calls;
};

struct evt_balance_check {
    atomic_flag is_busy; /* a plain lock: hooks do not nest, so a signal handler never meets it held */
    bool mid_stack;
    uint64_t serial;
    void *shadows; /* a tsearch() tree */
    size_t faults;
};

/* The thread of the latest thread_run here, which serves a runtime that has no thread finder. */
static THREAD_LOCAL uint64_t running;
static THREAD_LOCAL uint64_t running_as_of; /* the serial of the newest check that saw it */

static int compare_shadows(const void *left, const void *right)
{
    const struct shadow *a = left;
    const struct shadow *b = right;
    return a->thread != b->thread ? (a->thread > b->thread) - (a->thread < b->thread)
                                  : (a->fiber > b->fiber) - (a->fiber < b->fiber);
}

static void free_shadow(void *shadow)
{
    free(((struct shadow *)shadow)->calls);
    free(shadow);
}

static struct shadow *shadow_of(evt_balance_check *check, uint64_t thread, uint64_t fiber)
{
    struct shadow key = { .thread = thread, .fiber = fiber };
    struct shadow *const *found = tfind(&key, &check->shadows, compare_shadows);
    struct shadow *shadow = found ? *found : malloc(sizeof *shadow);
    if (found || !shadow)
        return shadow;
    *shadow = key;
    if (tsearch(shadow, &check->shadows, compare_shadows))
        return shadow;
    free(shadow);
    return NULL;
}

static bool push(struct shadow *shadow, struct call call)
{
    if (shadow->depth == shadow->capacity) {
        struct call *calls = reallocarray(shadow->calls, 2 * shadow->capacity + 8, sizeof *calls);
        if (!calls)
            return false;
        shadow->calls = calls;
        shadow->capacity = 2 * shadow->capacity + 8;
    }
    shadow->calls[shadow->depth++] = call;
    return true;
}

static void describe_fault(const struct shadow *shadow, struct call returning)
{
    const char *kind = schema_builtin[returning.kind + 1].name;
    if (shadow->depth == 0) {
        os_warn("%s of %.100s, but no call is open", kind, places_name(returning.method));
        return;
    }
    struct call top = shadow->calls[shadow->depth - 1];
    os_warn("%s of %.100s does not match the open %s of %.100s, at depth %zu", kind,
            places_name(returning.method), schema_builtin[top.kind].name, places_name(top.method),
            shadow->depth);
}

/* After a fault it goes on from the matching call, if there is one, so that one slip is reported once. */
static void pop(evt_balance_check *check, struct shadow *shadow, struct call call)
{
    size_t depth = shadow->depth;
    while (depth > 0 &&
           (shadow->calls[depth - 1].kind != call.kind || shadow->calls[depth - 1].method != call.method))
        depth--;
    bool is_fault = shadow->depth > 0 ? depth != shadow->depth : !check->mid_stack;
    if (is_fault && check->faults++ < FAULTS_DESCRIBED)
        describe_fault(shadow, call);
    if (depth > 0)
        shadow->depth = depth - 1;
}

/* False without memory. Each kind of call is followed in the table by its return. */
static bool follow(evt_balance_check *check, uint64_t thread, const evt_event *event)
{
    uint64_t first_field = 0;
    memcpy(&first_field, event->fields, sizeof first_field);
    struct shadow *own = shadow_of(check, thread, 0);
    if (own && event->kind == EVT_KIND_fiber_switch) {
        own->current_fiber = first_field;
        return true;
    }
    struct shadow *shadow = own && own->current_fiber ? shadow_of(check, thread, own->current_fiber) : own;
    if (!shadow)
        return false;
    if ((event->kind - EVT_KIND_method_call) % 2 == 0)
        return push(shadow, (struct call){ event->kind, first_field });
    pop(check, shadow, (struct call){ event->kind - 1, first_field });
    return true;
}

static int watch(const evt_event *event, void *data)
{
    evt_balance_check *check = data;
    if (event->kind == EVT_KIND_thread_run || event->kind == EVT_KIND_thread_stop) {
        running = event->kind == EVT_KIND_thread_run ? EVT_FIELDS(event, thread_run)->thread : 0;
        running_as_of = MAX_OF(running_as_of, check->serial);
        return 0;
    }
    uint64_t thread = running && running_as_of >= check->serial ? running : evt_this_thread();
    while (atomic_flag_test_and_set(&check->is_busy))
        sched_yield();
    if (!follow(check, thread, event) && check->faults++ < FAULTS_DESCRIBED)
        os_warn("the balance check ran out of memory");
    atomic_flag_clear(&check->is_busy);
    return 0;
}

evt_balance_check *evt_balance_check_begin(bool mid_stack)
{
    evt_balance_check *check = calloc(1, sizeof *check);
    if (!check)
        return NULL;
    evt_hook spec = { watch, check, evt_events_of(EVT_KIND_fiber_switch), 0, NULL };
    spec.events = evt_events_with(evt_events_with(spec.events, EVT_KIND_thread_run), EVT_KIND_thread_stop);
    for (enum evt_kind kind = EVT_KIND_method_call; kind <= EVT_KIND_class_end; kind++)
        spec.events = evt_events_with(spec.events, kind);
    check->mid_stack = mid_stack;
    lock_take(&hooks_lock);
    check->serial = hooks_last_serial() + 1;
    struct hook *hook = hooks_insert(&spec, NULL);
    if (hook)
        hook->is_ours = true;
    lock_give(&hooks_lock);
    if (hook)
        return check;
    free(check);
    return NULL;
}

size_t evt_balance_check_end(evt_balance_check *check)
{
    if (!check) {
        os_warn("the balance check had no memory to start with");
        return 1;
    }
    bool was_watching = evt_hook_remove_with(watch, check) > 0;
    if (!was_watching)
        os_warn("the balance check's hook was removed before its end");
    if (evt_hooks_wait() != 0) {
        os_warn("a balance check cannot end inside a hook");
        return 1;
    }
    size_t faults = check->faults + !was_watching;
    tdestroy(check->shadows, free_shadow);
    free(check);
    return faults;
}
