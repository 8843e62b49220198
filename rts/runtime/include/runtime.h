/* A small M:N runtime: green threads on N capabilities, sparks, and a generational copying collector. It is
 * traced through evtrace.h alone. docs/runtime.md is the guide.
 *
 * `self` is always the calling green thread. A call that takes it may switch threads and move objects, so a
 * heap value that is needed afterwards must be under RT_KEEP(). A process calls rt_run() once.
 */
#ifndef RUNTIME_H
#define RUNTIME_H

#include <evtrace.h>

#define RT_US UINT64_C(1000)
#define RT_MS UINT64_C(1000000)

enum {
    RT_MAX_CAPS = 64,
    RT_MAX_FIELDS = 255,
    RT_EXIT_STUCK = 1,
    RT_EXIT_USAGE = 2
};

typedef struct rt_thread rt_thread;
typedef struct rt_channel rt_channel;
typedef struct rt_lock rt_lock;

/* RT_NIL, a 63-bit number, or a reference to a tuple or thunk. */
typedef uint64_t rt_value;
#define RT_NIL UINT64_C(0)

typedef rt_value rt_function(rt_thread *self, rt_value argument);

/* Starting. */

/* Scheduler faults, for testing what should catch them. */
enum rt_plant {
    RT_PLANT_NONE,
    RT_PLANT_NO_STEAL,
    RT_PLANT_UNFAIR,
    RT_PLANT_LOST_WAKEUP
};

/* Zero gives the default. */
struct rt_options {
    uint64_t caps;
    uint64_t nursery_bytes;
    uint64_t slice_us;
    uint64_t spark_pool;
    uint64_t seed;
    bool is_seeded;
    bool sequential_gc;
    bool print_counters;
    enum rt_plant plant;
    size_t mode; /* an index into rt_usage.modes */
};

/* A program's own option, --NAME NUMBER. */
struct rt_parameter {
    const char *name;
    uint64_t *value;
    uint64_t least;
    uint64_t most;
    const char *help;
};

struct rt_usage {
    const char *summary;
    const struct rt_parameter *parameters; /* up to one with no name */
    const char *const *modes;              /* if any, the words of which the user must give one; up to NULL */
};

/* Reads the command line over `options`, and starts tracing if it asks. Exits on --help or wrong usage. */
void rt_configure(struct rt_options *options, const struct rt_usage *usage, int argc, char **argv);
/* Runs until `main_thread` returns, and gives 0; or until no thread can ever run, and gives RT_EXIT_STUCK. */
int rt_run(const struct rt_options *options, rt_function *main_thread);
uint32_t rt_cap_count(void);

/* The heap. */

static inline rt_value rt_number(uint64_t number)
{
    return number << 1 | 1;
}

static inline uint64_t rt_number_of(rt_value value)
{
    return value >> 1;
}

/* Tuples never change. `fields` is kept during the call. */
rt_value rt_tuple(rt_thread *self, size_t count, rt_value *fields);
#define RT_TUPLE(self, ...) \
    rt_tuple(self, sizeof((rt_value[]){ __VA_ARGS__ }) / sizeof(rt_value), (rt_value[]){ __VA_ARGS__ })

static inline rt_value rt_field(rt_value tuple, size_t index)
{
    return ((const rt_value *)tuple)[1 + index];
}

struct rt_roots {
    rt_thread *thread;
    rt_value *values;
    size_t count;
    struct rt_roots *outer;
};

void rt_roots_enter(struct rt_roots *roots);
void rt_roots_leave(const struct rt_roots *roots);

/* Makes a variable, or `count` values at `values`, roots until the end of the enclosing block. */
#define RT_KEEP(self, variable) RT_KEEP_AS(self, variable##_roots, &(variable), 1)
#define RT_KEEP_ARRAY(self, values, count) RT_KEEP_AS(self, values##_roots, values, count)
#define RT_KEEP_AS(self, name, values, count) \
    __attribute__((cleanup(rt_roots_leave))) struct rt_roots name = { self, values, count }; \
    rt_roots_enter(&name)

/* Sparks. A thunk is function(argument), computed at most once; a spark offers it to idle capabilities. */

rt_value rt_thunk(rt_thread *self, rt_function *function, rt_value argument);
void rt_spark(rt_thread *self, rt_value thunk);
rt_value rt_force(rt_thread *self, rt_value thunk);

/* Threads. Each is joined or detached, once. `label` may be NULL, and must outlive the thread. */

rt_thread *rt_spawn(rt_thread *self, const char *label, rt_function *function, rt_value argument);
/* The thread stays on capability `cap`, modulo their number. */
rt_thread *rt_spawn_on(rt_thread *self, uint64_t cap, const char *label, rt_function *function,
                       rt_value argument);
rt_value rt_join(rt_thread *self, rt_thread *thread);
void rt_detach(rt_thread *thread);
void rt_yield(rt_thread *self);
void rt_sleep(rt_thread *self, uint64_t ns);
/* Gives way to a collection, a timer, or the end of the time slice. A loop that does not allocate calls it.
 */
void rt_safepoint(rt_thread *self);
/* Calls `function`, which may block but must not touch the heap, while the capability runs other threads. */
void rt_foreign(rt_thread *self, void (*function)(void *data), void *data);

/* Channels and locks serve their waiters in order, and last until rt_run() returns. */

rt_channel *rt_channel_create(rt_thread *self, const char *label, size_t capacity);
/* A channel of one value. */
rt_channel *rt_mvar_create(rt_thread *self, const char *label);
void rt_put(rt_thread *self, rt_channel *channel, rt_value value);
rt_value rt_take(rt_thread *self, rt_channel *channel);

rt_lock *rt_lock_create(rt_thread *self, const char *label);
void rt_acquire_in(rt_thread *self, rt_lock *lock, const char *function);
#define rt_acquire(self, lock) rt_acquire_in(self, lock, __func__)
void rt_release(rt_thread *self, rt_lock *lock);

/* Time, which is virtual under --seed. */

uint64_t rt_now_ns(void);
/* Tells the virtual clock of work just done. The real one needs no telling. */
void rt_charge(uint64_t ns);
/* Blocks the operating-system thread, as a foreign function does. */
void rt_block(uint64_t ns);

/* Tracing. */

/* Where the thread's events go, until the next call that takes `self`. */
evt_cap *rt_trace(const rt_thread *self);
/* Spans that the runtime knows of, and so can restate. */
void rt_span_begin(rt_thread *self, evt_symbol name);
void rt_span_end(rt_thread *self, evt_symbol name);
/* Emits the state of every thread. */
void rt_dump_threads(rt_thread *self);

#endif
