#include "context.h"

#include "machine.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    STACK_SIZE = 256 * 1024,
    GUARD_SIZE = 64 * 1024 /* whole pages on any processor */
};

/* Boost.Context's switch has C linkage, but only a C++ header. */
struct transfer {
    void *registers;
    void *data;
};
struct transfer jump_fcontext(void *registers, void *data);
void *make_fcontext(void *stack_top, size_t size, void (*start)(struct transfer));

/* Each is NULL unless its sanitizer is linked in. */
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber
#define WEAK __attribute__((weak))
WEAK void *__tsan_get_current_fiber(void);
WEAK void *__tsan_create_fiber(unsigned flags);
WEAK void __tsan_destroy_fiber(void *fiber);
WEAK void __tsan_switch_to_fiber(void *fiber, unsigned flags);

/* Never used after a jump in the same function: the compiler may keep the old OS thread's address for it. */
static _Thread_local struct context *current;

static void arrive(struct transfer transfer, void *fake_stack)
{
    struct context *from = transfer.data;
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(fake_stack, &from->stack, &from->stack_size);
    from->registers = transfer.registers;
}

static void start(struct transfer transfer)
{
    arrive(transfer, NULL);
    current->entry(current);
}

struct context *context_create(void (*entry)(struct context *context), void *argument)
{
    char *guard = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED || mprotect(guard, GUARD_SIZE, PROT_NONE) != 0)
        machine_fail("no room for another thread's stack (see vm.max_map_count)");
    char *stack = guard + GUARD_SIZE;
    struct context *context = machine_allocate(sizeof *context);
    *context = (struct context){ .registers = make_fcontext(stack + STACK_SIZE, STACK_SIZE, start),
                                 .stack = stack,
                                 .stack_size = STACK_SIZE,
                                 .tsan_fiber = __tsan_create_fiber ? __tsan_create_fiber(0) : NULL,
                                 .entry = entry,
                                 .argument = argument };
    return context;
}

void context_destroy(struct context *context)
{
    if (__tsan_destroy_fiber)
        __tsan_destroy_fiber(context->tsan_fiber);
    ASAN_UNPOISON_MEMORY_REGION(context->stack, STACK_SIZE);
    munmap((char *)context->stack - GUARD_SIZE, GUARD_SIZE + STACK_SIZE);
    free(context);
}

void context_adopt(struct context *context)
{
    *context = (struct context){ .tsan_fiber = __tsan_get_current_fiber ? __tsan_get_current_fiber() : NULL };
    current = context;
}

__attribute__((noinline)) struct context *context_current(void)
{
    return current;
}

__attribute__((noinline)) void context_switch(struct context *to)
{
    struct context *from = current;
    void *fake_stack = NULL;
    current = to;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&fake_stack, to->stack, to->stack_size);
    if (__tsan_switch_to_fiber)
        __tsan_switch_to_fiber(to->tsan_fiber, 0);
    struct transfer transfer = jump_fcontext(to->registers, from);
    arrive(transfer, fake_stack);
}
