/* Threads, and which of them holds a GVL.
 *
 * From Ruby 3.2 the VM reports each handover. Before that, one is noticed at the next event of the new
 * holder.
 */
#include "adapter.h"

enum {
    BUCKETS = 4096,
    MAX_LANES = 1024
};

#define EACH_THREAD(thread) \
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) \
        for (struct thread *thread = buckets[bucket], *next = NULL; thread && (next = thread->next, 1); \
             thread = next)

pthread_mutex_t threads_lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread *buckets[BUCKETS];
static struct thread *spare;
static size_t thread_count;
static size_t reap_at;
static uint64_t last_id;
static bool is_attached;
static char runtime[64];
_Thread_local struct thread *threads_current __attribute__((tls_model("initial-exec")));

/* With one Ractor, only the first is used. */
static struct lane {
    evt_cap *cap;
    struct thread *holder;
} lanes[MAX_LANES];

static evt_cap *cap_of(struct lane *lane)
{
    return lane->cap ? lane->cap : (lane->cap = evt_cap_open());
}

/* For an event about a thread that does not hold the GVL. */
static evt_cap *any_cap(void)
{
    if (threads_current && threads_current->cap && pthread_equal(threads_current->carrier, pthread_self()))
        return threads_current->cap;
    return lanes[0].holder && (HAS_GVL_HOOKS || !adapter_is_home_ractor()) ? evt_cap_global()
                                                                           : cap_of(&lanes[0]);
}

static struct thread **link_to(VALUE value)
{
    struct thread **link = &buckets[(value * UINT64_C(0x9E3779B97F4A7C15) >> 32) % BUCKETS];
    while (*link && (*link)->value != value)
        link = &(*link)->next;
    return link;
}

/* Makes the record of a thread that is new to us. */
static struct thread *find(VALUE value, bool is_newborn)
{
    struct thread **link = link_to(value);
    if (*link)
        return *link;
    struct thread *thread = spare ? spare : calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    spare = thread->next;
    *thread = (struct thread){ .value = value, .stack = &thread->own_stack, .id = ++last_id };
    *link = thread;
    thread_count++;
    if (is_newborn) {
        thread->state = EVT_THREAD_RUNNABLE;
        EVT(any_cap(), thread_create, .thread = thread->id);
    }
    /* The first is the main thread, in a forked child too. */
    if (thread->id == 1) {
        EVT(evt_cap_global(), runtime_version, .version = evt_string(runtime));
        EVT(any_cap(), thread_label, .thread = 1, .label = evt_string("main"));
    }
    return thread;
}

static void drop(struct thread *thread)
{
    if (thread->cap)
        lanes[thread->lane].holder = NULL;
    *link_to(thread->value) = thread->next;
    free(thread->own_stack.frames);
    *thread = (struct thread){ .next = spare };
    spare = thread;
    thread_count--;
}

static void stop(struct thread *thread, enum evt_stop_reason reason)
{
    if (!thread->cap)
        return;
    EVT(thread->cap, thread_stop, .thread = thread->id, .reason = reason);
    thread->state = reason == EVT_STOP_YIELD      ? EVT_THREAD_RUNNABLE
                    : reason == EVT_STOP_FINISHED ? EVT_THREAD_FINISHED
                                                  : EVT_THREAD_BLOCKED;
    lanes[thread->lane].holder = NULL;
    thread->cap = NULL;
}

static void run(struct thread *thread)
{
    if (!thread->cap) {
        uint32_t lane = 0;
        while (HAS_GVL_HOOKS && adapter_has_ractors && lanes[lane].holder)
            if (++lane == MAX_LANES)
                return;
        /* Ruby 3.2 does not report the end of a time slice. */
        if (lanes[lane].holder)
            stop(lanes[lane].holder, HAS_GVL_HOOKS ? EVT_STOP_YIELD : EVT_STOP_BLOCKED);
        evt_cap *cap = cap_of(&lanes[lane]);
        if (thread->state == EVT_THREAD_BLOCKED)
            EVT(cap, thread_wakeup, .thread = thread->id, .on = evt_cap_number(cap));
        EVT(cap, thread_run, .thread = thread->id);
        thread->state = EVT_THREAD_RUNNING;
        thread->lane = lane;
        thread->cap = cap;
        lanes[lane].holder = thread;
    }
    thread->carrier = pthread_self();
    threads_current = thread;
}

/* A thread may be reported dead after it has given up the GVL, so it runs for an instant on a free lane. */
static void finish(struct thread *thread)
{
    if (thread->state == EVT_THREAD_FINISHED)
        return;
    evt_cap *cap = thread->cap ? thread->cap : lanes[0].holder ? evt_cap_global() : cap_of(&lanes[0]);
    if (thread->cap) {
        calls_close(cap, thread->stack);
        stop(thread, EVT_STOP_FINISHED);
        return;
    }
    if (thread->state == EVT_THREAD_BLOCKED)
        EVT(cap, thread_wakeup, .thread = thread->id, .on = evt_cap_number(cap));
    EVT(cap, thread_run, .thread = thread->id);
    calls_close(cap, thread->stack);
    EVT(cap, thread_stop, .thread = thread->id, .reason = EVT_STOP_FINISHED);
    thread->state = EVT_THREAD_FINISHED;
}

static __attribute__((noinline)) struct thread *take_over(VALUE value)
{
    if (!is_attached || (!HAS_GVL_HOOKS && !adapter_is_home_ractor()))
        return NULL;
    pthread_mutex_lock(&threads_lock);
    struct thread *thread = find(value, true);
    if (thread && thread->state != EVT_THREAD_FINISHED)
        run(thread);
    pthread_mutex_unlock(&threads_lock);
    return thread && thread->cap ? thread : NULL;
}

struct thread *threads_self(void)
{
    struct thread *thread = threads_current;
    VALUE value = rb_thread_current();
    return __builtin_expect(thread && thread->value == value && thread->cap, 1) ? thread : take_over(value);
}

void threads_wait(struct thread *thread)
{
    pthread_mutex_lock(&threads_lock);
    stop(thread, EVT_STOP_BLOCKED);
    pthread_mutex_unlock(&threads_lock);
}

evt_cap *threads_cap(void)
{
    struct thread *thread = threads_self();
    return thread ? thread->cap : evt_cap_global();
}

#if HAS_GVL_HOOKS
static rb_internal_thread_event_hook_t *gvl_hook;

static void want_gvl(struct thread *thread)
{
    stop(thread, EVT_STOP_YIELD);
    if (thread->state == EVT_THREAD_RUNNABLE || thread->state == EVT_THREAD_FINISHED)
        return;
    thread->state = EVT_THREAD_RUNNABLE;
    EVT(any_cap(), thread_wakeup, .thread = thread->id, .on = evt_cap_number(cap_of(&lanes[thread->lane])));
}

static void on_gvl_event(rb_event_flag_t event, const rb_internal_thread_event_data_t *about, void *data)
{
    (void)data;
#if RUBY_AT_LEAST(3, 3)
    VALUE value = about->thread;
#else
    (void)about;
    if (event == RUBY_INTERNAL_THREAD_EVENT_STARTED || !ruby_native_thread_p())
        return;
    VALUE value = rb_thread_current();
#endif
    pthread_mutex_lock(&threads_lock);
    bool is_leaving = event & (RUBY_INTERNAL_THREAD_EVENT_SUSPENDED | RUBY_INTERNAL_THREAD_EVENT_EXITED);
    struct thread *thread = !is_attached ? NULL : is_leaving ? *link_to(value) : find(value, true);
    if (thread && event == RUBY_INTERNAL_THREAD_EVENT_READY) {
        want_gvl(thread);
    } else if (thread && event == RUBY_INTERNAL_THREAD_EVENT_RESUMED &&
               thread->state != EVT_THREAD_FINISHED) {
        run(thread);
    } else if (thread && event == RUBY_INTERNAL_THREAD_EVENT_SUSPENDED) {
        stop(thread, EVT_STOP_BLOCKED);
    } else if (thread && event == RUBY_INTERNAL_THREAD_EVENT_EXITED) {
        finish(thread);
        drop(thread);
    }
    pthread_mutex_unlock(&threads_lock);
}
#endif

static VALUE list_threads(void)
{
    return rb_funcall(rb_cThread, rb_intern("list"), 0);
}

/* Ruby 3.1 says nothing when a thread is killed or dies of an exception. */
static void reap(void)
{
    uint64_t known_id = last_id;
    VALUE living = list_threads();
    pthread_mutex_lock(&threads_lock);
    for (long i = 0; i < RARRAY_LEN(living); i++)
        if (*link_to(RARRAY_AREF(living, i)))
            (*link_to(RARRAY_AREF(living, i)))->is_listed = true;
    EACH_THREAD(thread)
    {
        bool is_dead = !thread->is_listed && thread->id <= known_id;
        thread->is_listed = false;
        if (is_dead) {
            finish(thread);
            drop(thread);
        }
    }
    reap_at = 2 * thread_count + 16;
    pthread_mutex_unlock(&threads_lock);
}

static void note_own_fiber(void)
{
    VALUE fiber = rb_fiber_current();
    struct thread *thread = threads_self();
    if (thread)
        thread->own_fiber = fiber;
}

static void on_thread_event(VALUE data, rb_trace_arg_t *event)
{
    (void)data;
    if (rb_tracearg_event_flag(event) == RUBY_EVENT_THREAD_BEGIN) {
        note_own_fiber();
        if (!HAS_GVL_HOOKS && thread_count >= reap_at)
            reap();
        return;
    }
    struct thread *thread = threads_self();
    pthread_mutex_lock(&threads_lock);
    if (thread)
        finish(thread);
    pthread_mutex_unlock(&threads_lock);
}

void threads_label(VALUE value, VALUE name)
{
    if (!is_attached || !RB_TYPE_P(name, T_STRING) || !RTEST(rb_funcall(value, rb_intern("alive?"), 0)) ||
        !threads_self())
        return;
    pthread_mutex_lock(&threads_lock);
    const struct thread *thread = find(value, true);
    if (thread)
        EVT(any_cap(), thread_label, .thread = thread->id,
            .label = evt_bytes(RSTRING_PTR(name), (size_t)RSTRING_LEN(name)));
    pthread_mutex_unlock(&threads_lock);
}

static void label_all(VALUE living)
{
    for (long i = 0; i < RARRAY_LEN(living); i++) {
        VALUE thread = RARRAY_AREF(living, i);
        threads_label(thread, rb_funcall(thread, rb_intern("name"), 0));
    }
}

static void restate(evt_cap *cap, void *data)
{
    (void)data;
    pthread_mutex_lock(&threads_lock);
    EACH_THREAD(thread)
    {
        if (thread->state == EVT_THREAD_FINISHED)
            continue;
        EVT(cap, thread_status, .thread = thread->id, .state = thread->state,
            .on = evt_cap_number(cap_of(&lanes[thread->lane])),
            .reason = thread->state == EVT_THREAD_BLOCKED ? EVT_STOP_BLOCKED : EVT_STOP_NONE);
        for (uint32_t i = 0; i < thread->span_count && i < RESTATED_SPANS; i++)
            EVT(cap, span_begin, .name = thread->spans[i]);
        calls_restate(cap, thread);
    }
    pthread_mutex_unlock(&threads_lock);
}

void threads_attach(void)
{
    VALUE living = list_threads();
    pthread_mutex_lock(&threads_lock);
    is_attached = true;
    last_id = 0;
    find(rb_thread_main(), rb_thread_main() == rb_thread_current());
    for (long i = 0; i < RARRAY_LEN(living); i++)
        find(RARRAY_AREF(living, i), RARRAY_AREF(living, i) == rb_thread_current());
    pthread_mutex_unlock(&threads_lock);
#if HAS_GVL_HOOKS
    gvl_hook = rb_internal_thread_add_event_hook(on_gvl_event, RUBY_INTERNAL_THREAD_EVENT_MASK, NULL);
#endif
    adapter_set_hook(on_thread_event, RUBY_EVENT_THREAD_BEGIN | RUBY_EVENT_THREAD_END);
    note_own_fiber();
    evt_set_restater(restate, NULL);
    label_all(living);
}

bool threads_are_known(void)
{
    return thread_count > 0;
}

void threads_announce(void)
{
    const struct thread *thread = threads_current;
    if (thread && thread->value == rb_thread_current() && thread->cap)
        EVT(thread->cap, thread_run, .thread = thread->id);
    threads_self();
    label_all(list_threads());
}

void threads_detach(void)
{
    /* Later Rubies report an exit only after whoever joins the thread may have gone on. */
    if (!HAS_GVL_HOOKS || !adapter_has_ractors)
        reap();
    evt_set_restater(NULL, NULL);
    adapter_set_hook(on_thread_event, 0);
#if HAS_GVL_HOOKS
    rb_internal_thread_remove_event_hook(gvl_hook);
#endif
    pthread_mutex_lock(&threads_lock);
    is_attached = false;
    EACH_THREAD(thread)
    drop(thread);
    pthread_mutex_unlock(&threads_lock);
}

/* Marking pins them, so compaction leaves the table's keys alone. */
void threads_mark(void)
{
    pthread_mutex_lock(&threads_lock);
    for (size_t bucket = 0, left = thread_count; left > 0; bucket++) {
        for (const struct thread *thread = buckets[bucket]; thread; thread = thread->next, left--) {
            rb_gc_mark(thread->value);
            rb_gc_mark(thread->own_fiber);
            rb_gc_mark(thread->stack_holder);
        }
    }
    pthread_mutex_unlock(&threads_lock);
}

static void before_fork(void)
{
    pthread_mutex_lock(&threads_lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&threads_lock);
}

/* This emits nothing, since a child that goes straight to exec() should get no log. */
static void after_fork_in_child(void)
{
    EACH_THREAD(thread)
    drop(thread);
    last_id = 0;
    adapter_epoch++;
    gc_reset_in_child();
    after_fork();
}

void threads_init(void)
{
    snprintf(runtime, sizeof runtime, "Ruby %s", ruby_version);
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
