#include "dispatch.h"

#include "hooks.h"
#include "schema.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define OS_THREAD_BIT (UINT64_C(1) << 63)

THREAD_LOCAL uint32_t dispatch_suppressed;

static uint64_t (*_Atomic find_thread)(void);
static _Atomic uint64_t os_threads;
static THREAD_LOCAL uint64_t os_thread;

union any_fields {
#define EVENT(id, name, class, sentence, fields) struct evt_fields_##name name;
#include "events.def"
#undef EVENT
};

void evt_set_thread_finder(uint64_t (*find)(void))
{
    find_thread = find;
}

EVT_INLINE uint64_t this_thread(void)
{
    uint64_t (*find)(void) = find_thread;
    uint64_t green = find ? find() : 0;
    if (!green && !os_thread)
        os_thread = ++os_threads | OS_THREAD_BIT;
    return green ? green : os_thread;
}

uint64_t evt_this_thread(void)
{
    return this_thread();
}

void evt_suppress_begin(evt_cap *cap)
{
    dispatch_suppressed++;
    if (cap)
        dispatch_divert(cap);
}

void evt_suppress_end(void)
{
    dispatch_suppressed -= dispatch_suppressed > 0;
}

/* The acquires pair with the stores in hooks.c. `thread` is 0 for the process's list, as in its hooks. */
EVT_INLINE int run_hooks(const struct hook *hook, uint64_t thread, const evt_event *event, uint32_t kind)
{
    for (; hook; hook = atomic_load_explicit(&hook->next, memory_order_acquire)) {
        if (!(atomic_load_explicit(&hook->events[kind / 64], memory_order_relaxed) >> kind % 64 & 1) ||
            (thread && hook->thread != thread))
            continue;
        int status = hook->run(event, atomic_load_explicit(&hook->data, memory_order_acquire));
        if (UNLIKELY(status != 0))
            return status;
    }
    return 0;
}

static __attribute__((noinline)) int pay_debt(int status)
{
    hooks_owed = false;
    hooks_collect();
    return status;
}

/* The caller is not in a hook. Both lists are taken first, so a hook that is added misses this event. */
EVT_INLINE int dispatch(struct reader *reader, const evt_event *event, uint32_t kind)
{
    reader_enter(reader);
    const struct hook *of_threads =
        atomic_load_explicit(&hooks_lists[HOOKS_OF_THREADS], memory_order_acquire);
    const struct hook *of_process =
        atomic_load_explicit(&hooks_lists[HOOKS_OF_PROCESS], memory_order_acquire);
    int status = UNLIKELY(of_threads) ? run_hooks(of_threads, this_thread(), event, kind) : 0;
    if (LIKELY(status == 0))
        status = run_hooks(of_process, 0, event, kind);
    reader_leave(reader);
    return UNLIKELY(hooks_owed) ? pay_debt(status) : status;
}

static bool is_of_vm(uint32_t kind)
{
    return kind >= EVT_KIND_method_call && kind <= EVT_KIND_insn_end;
}

/* Handles every case. What the restater emits is no event, so it reaches only the log. */
static __attribute__((noinline)) int emit_to_all(evt_cap *cap, uint32_t kind, bool read_clock,
                                                 const void *fields, size_t size)
{
    if (kind >= EVT_KIND_define_symbol || (dispatch_suppressed && is_of_vm(kind)))
        return 0;
    emit_to_log(cap, kind, read_clock, fields, size);
    union gate gate = { __atomic_load_n(&gates[kind].whole, __ATOMIC_RELAXED) };
    if (!(gate.part.semaphore || gate.part.hooked) || dispatch_suppressed || !schema_builtin[kind].name ||
        cap_of(cap)->role != ROLE_EVENTS)
        return 0;

    /* A program may have been built before fields were appended. */
    union any_fields whole;
    memset(&whole, 0, sizeof whole);
    evt_event event = { cap, (enum evt_kind)kind, memcpy(&whole, fields, MIN_OF(size, sizeof whole)) };
    if (gate.part.semaphore)
        probes_fire(&event);
    struct reader *reader = !gate.part.hooked ? NULL : readers_own ? readers_own : readers_join();
    return reader && !reader_is_inside(reader) ? dispatch(reader, &event, kind) : 0;
}

typedef int emitter(evt_cap *cap, uint32_t kind, bool read_clock, const void *fields, size_t size);

static __attribute__((noinline)) int run_all_hooks(evt_cap *cap, uint32_t kind, const void *fields)
{
    return dispatch(readers_own, &(evt_event){ cap, (enum evt_kind)kind, fields }, kind);
}

/* A hooked event is still written as the inline path would have written it. */
#define EVENT(id, name, class, sentence, fields) \
    static int record_##name(evt_cap *cap, uint32_t kind, bool read_clock, const void *values, size_t size) \
    { \
        union gate gate = { __atomic_load_n(&gates[id].whole, __ATOMIC_RELAXED) }; \
        if (!evt_append_##name(cap, gate.whole & ~GATE_HOOKED, read_clock, values)) \
            return emit_to_all(cap, kind, read_clock, values, size); \
        return run_all_hooks(cap, id, values); \
    }
#define GATE_HOOKED ((union gate){ .part.hooked = UINT8_MAX }.whole)
#include "events.def"
#undef EVENT

static const struct {
    emitter *record;
    size_t size;
} kinds[EVT_KIND_LIMIT] = {
#define EVENT(id, name, class, sentence, fields) [id] = { record_##name, sizeof(struct evt_fields_##name) },
#include "events.def"
#undef EVENT
};

/* Every event that is not written inline arrives here. Only hooks' usual case is handled on the spot. */
int evt_emit_slowly(evt_cap *cap, uint32_t kind, bool read_clock, const void *fields, size_t size)
{
    union gate gate = { __atomic_load_n(&gates[kind % EVT_KIND_LIMIT].whole, __ATOMIC_RELAXED) };
    const struct reader *reader = readers_own;
    if (UNLIKELY(kind >= EVT_KIND_LIMIT || !gate.part.hooked || gate.part.semaphore || !reader ||
                 reader_is_inside(reader) || dispatch_suppressed || size != kinds[kind].size ||
                 cap_of(cap)->role != ROLE_EVENTS))
        return emit_to_all(cap, kind, read_clock, fields, size);
    return gate.part.layout ? kinds[kind].record(cap, kind, read_clock, fields, size)
                            : run_all_hooks(cap, kind, fields);
}
