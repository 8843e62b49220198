/* Calls in code built with -finstrument-functions. A shadow stack keeps the log's calls and returns paired.
 */
#include "adapter.h"
#include "places.h"

#include <errno.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <unwind.h>

enum {
    MAX_DEPTH = 1 << 19,
    RESTATED_DEPTH = 4096
};

#define DEPTH(thread) atomic_load_explicit(&(thread)->depth, memory_order_relaxed)
#define SET_DEPTH(thread, value) atomic_store_explicit(&(thread)->depth, value, memory_order_relaxed)

EVT_PUBLIC void __cyg_profile_func_enter(void *function, void *caller);
EVT_PUBLIC void __cyg_profile_func_exit(void *function, void *caller);
EVT_PUBLIC _Noreturn void __longjmp_chk(jmp_buf target, int value);

static void close_to(struct thread *thread, uint32_t depth)
{
    for (uint32_t top = DEPTH(thread); top > depth; SET_DEPTH(thread, --top))
        EVT(thread->cap, method_return, .method = thread->frames[top - 1].symbol);
    thread->unrecorded_depth = 0;
}

void calls_close(struct thread *thread)
{
    close_to(thread, 0);
}

void calls_restate(evt_cap *cap, const struct thread *thread)
{
    for (uint32_t i = 0; i < thread->depth && i < RESTATED_DEPTH; i++)
        EVT(cap, method_call, .method = thread->frames[i].symbol);
}

/* The unwinder gives each frame's stack pointer. `*data` starts as the callee's, and becomes its caller's. */
static _Unwind_Reason_Code find_caller(struct _Unwind_Context *context, void *data)
{
    uintptr_t *stack_pointer = data;
    if (_Unwind_GetCFA(context) <= *stack_pointer)
        return _URC_NO_REASON;
    *stack_pointer = _Unwind_GetCFA(context);
    return _URC_NORMAL_STOP;
}

static _Unwind_Reason_Code find_signal_frame(struct _Unwind_Context *context, void *is_found)
{
    _Unwind_GetIPInfo(context, is_found);
    return *(int *)is_found ? _URC_NORMAL_STOP : _URC_NO_REASON;
}

/* A jump that stayed inside its signal handler has not abandoned the event that the signal interrupted. */
static void recover_from_jump(const struct thread *thread)
{
    int is_in_handler = 0;
    if (!evt_cap_is_interrupted(thread->cap))
        return;
    _Unwind_Backtrace(find_signal_frame, &is_in_handler);
    if (is_in_handler)
        return;
    evt_cap_recover(thread->cap);
    /* After a loss, readers no longer know who runs. */
    EVT(thread->cap, thread_run, .thread = thread->id);
}

/* After a longjmp(), the frames below the new call's caller are the ones that it left. */
static void close_jumped_frames(struct thread *thread, uintptr_t stack_pointer)
{
    recover_from_jump(thread);
    _Unwind_Backtrace(find_caller, &stack_pointer);
    uint32_t depth = DEPTH(thread);
    while (depth > 0 && thread->frames[depth - 1].stack_pointer < stack_pointer)
        depth--;
    close_to(thread, depth);
    thread->has_jumped = false;
}

/* Readies the thread for a call. NULL when the call is not to be recorded. */
static __attribute__((noinline)) struct thread *prepare(uintptr_t stack_pointer)
{
    struct thread *thread = process_wake(true) && EVT_ENABLED(method_call) ? threads_self() : NULL;
    if (!thread)
        return NULL;
    if (!thread->frames) {
        int saved_errno = errno;
        void *frames = mmap(NULL, MAX_DEPTH * sizeof *thread->frames, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        errno = saved_errno;
        if (frames == MAP_FAILED)
            return NULL;
        thread->frames = frames;
    }
    if (thread->has_jumped)
        close_jumped_frames(thread, stack_pointer);
    if (DEPTH(thread) < MAX_DEPTH)
        return thread;
    thread->unrecorded_depth++;
    return NULL;
}

void __cyg_profile_func_enter(void *function, void *caller)
{
    (void)caller;
    uintptr_t stack_pointer = (uintptr_t)__builtin_dwarf_cfa();
    struct thread *thread = threads_own;
    /* An empty stack takes the slow way too, so that a stack in use is one that was prepared. */
    bool is_ready = thread && DEPTH(thread) - 1 < MAX_DEPTH - 1 && !thread->has_jumped;
    if (__builtin_expect(!is_ready, 0) && !(thread = prepare(stack_pointer)))
        return;
    evt_symbol symbol = places_function((uintptr_t)function);
    uint32_t depth = DEPTH(thread);
    /* The frame is claimed before it is filled, in case a signal handler's calls come between. */
    SET_DEPTH(thread, depth + 1);
    atomic_signal_fence(memory_order_seq_cst);
    thread->frames[depth] = (struct frame){ (uintptr_t)function, stack_pointer, symbol };
    EVT(thread->cap, method_call, .method = symbol);
}

/* Frames above the returning function's were left by a jump. Without a frame, it was entered untraced. */
static __attribute__((noinline)) void leave_slowly(struct thread *thread, uintptr_t function,
                                                   uintptr_t stack_pointer, bool is_tail_call)
{
    if (thread->unrecorded_depth > 0 && !thread->has_jumped) {
        thread->unrecorded_depth--;
        return;
    }
    if (thread->has_jumped)
        recover_from_jump(thread);
    uint32_t depth = DEPTH(thread);
    while (thread->has_jumped && depth > 0 && thread->frames[depth - 1].stack_pointer < stack_pointer)
        depth--;
    /* In a tail call the function's own frame is gone from the machine's stack already. */
    depth += is_tail_call && depth < DEPTH(thread);
    while (depth > 0 && thread->frames[depth - 1].function != function)
        depth--;
    if (depth > 0) {
        close_to(thread, depth - 1);
        thread->has_jumped = false;
    }
}

void __cyg_profile_func_exit(void *function, void *caller)
{
    struct thread *thread = threads_own;
    uint32_t depth = thread ? DEPTH(thread) : 0;
    if (depth == 0)
        return;
    const struct frame *frame = &thread->frames[depth - 1];
    if (__builtin_expect(
            frame->function != (uintptr_t)function || thread->unrecorded_depth || thread->has_jumped, 0)) {
        leave_slowly(thread, (uintptr_t)function, (uintptr_t)__builtin_dwarf_cfa(),
                     CALLER() == (uintptr_t)caller);
        return;
    }
    evt_symbol symbol = frame->symbol;
    atomic_signal_fence(memory_order_seq_cst);
    SET_DEPTH(thread, depth - 1);
    EVT(thread->cap, method_return, .method = symbol);
}

#define JUMP(name) \
    EVT_PUBLIC void name(jmp_buf target, int value) \
    { \
        if (threads_own) { \
            threads_own->has_jumped = true; \
            wait_abandon(threads_own); \
        } \
        REAL(name)(target, value); \
        __builtin_unreachable(); \
    }

JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)
