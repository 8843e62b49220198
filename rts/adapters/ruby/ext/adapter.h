/* The Ruby adapter: a C extension over libevtrace.
 *
 * A capability stands for a GVL. The thread that holds one owns its capability, and emits without locking.
 * Ordinary hooks fire only in the Ractor that started tracing, so its GVL guards the names and the stacks.
 * The GVL's own hooks run anywhere at any time, so threads and capabilities change under `threads_lock`,
 * whose holder never calls Ruby.
 */
#ifndef ADAPTER_H
#define ADAPTER_H

#include <evtrace.h>
#include <pthread.h>
#include <ruby.h>
#include <ruby/debug.h>
#include <ruby/thread.h>
#include <ruby/version.h>

#define RUBY_AT_LEAST(major, minor) (RUBY_API_VERSION_CODE >= (major)*10000 + (minor)*100)
#define HAS_GVL_HOOKS RUBY_AT_LEAST(3, 2)

enum {
    RESTATED_SPANS = 16
};

typedef void raw_hook(VALUE data, rb_trace_arg_t *event);

struct frame {
    uintptr_t place;   /* on the VM's stack, which grows down */
    evt_symbol symbol; /* 0 for the adapter's own methods, which are not recorded */
    rb_event_flag_t event;
};

/* A fiber's calls. `frames` moves only under threads_lock, for the restater's sake. */
struct stack {
    struct frame *frames;
    uint32_t depth;
    uint32_t room;
    uint32_t epoch;
    uint64_t fiber; /* 0 for a thread's own */
};

/* Records are reused and never freed, so a stale pointer to one is harmless. */
struct thread {
    VALUE value;
    evt_cap *cap;        /* while it runs, and otherwise NULL */
    const void *context; /* the VM's own for the fiber that last made a call */
    struct stack *stack;
    struct stack own_stack;
    VALUE own_fiber;
    VALUE stack_holder;
    uint64_t id;
    enum evt_thread_state state;
    uint32_t lane;
    pthread_t carrier;
    bool is_listed;
    uint32_t span_count;
    evt_symbol spans[RESTATED_SPANS];
    struct thread *next;
};

/* evtrace_ext.c */

/* Changes with each new log. What was begun in an earlier one is not ended in this one. */
extern uint32_t adapter_epoch;
extern bool adapter_has_ractors;

bool adapter_is_home_ractor(void);
bool adapter_owns(VALUE module);
void adapter_set_hook(raw_hook *hook, rb_event_flag_t events);

/* threads.c */

extern pthread_mutex_t threads_lock;
/* The thread that this native thread last ran. Under M:N threads it may since have moved on. */
extern _Thread_local struct thread *threads_current __attribute__((tls_model("initial-exec")));

void threads_init(void);
void threads_attach(void);
void threads_detach(void);
/* False in a forked child before its first event. */
bool threads_are_known(void);
/* Tells the log again which threads there are, after a pause. */
void threads_announce(void);
/* The caller must hold the GVL. NULL for a thread that cannot be followed. */
struct thread *threads_self(void);
evt_cap *threads_cap(void);
/* Stops the caller's thread until its next event. */
void threads_wait(struct thread *thread);
void threads_label(VALUE thread, VALUE name);
void threads_mark(void);

/* calls.c */

void calls_init(void);
/* Has exactly the hooks that `classes` needs. */
void calls_listen(uint32_t classes);
void calls_close(evt_cap *cap, struct stack *stack);
void calls_restate(evt_cap *cap, const struct thread *thread);

/* names.c. None of these makes a Ruby object, so all may be used in an allocation's hook. */

void names_init(void);
struct callee {
    evt_symbol symbol;
    bool waits; /* it is known to give up the GVL, and this Ruby will not report that */
};
struct callee names_of_call(rb_trace_arg_t *event, rb_event_flag_t kind);
evt_symbol names_of_position(rb_trace_arg_t *event);
evt_symbol names_of_class(VALUE klass);
/* These two keep nothing alive. */
evt_symbol names_of_position_once(rb_trace_arg_t *event);
evt_symbol names_of_class_once(VALUE klass);
void names_forget(void);
void names_mark(void);

/* gc.c */

void gc_init(void);
/* With `since_boot`, the collections before now are counted too. */
void gc_attach(bool since_boot);
void gc_detach(void);
void gc_reset_in_child(void);

#endif
