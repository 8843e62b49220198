/* Stacks, and switching between them with no system call. The sanitizers are told of each switch. */
#ifndef CONTEXT_H
#define CONTEXT_H

#include <stddef.h>

struct context {
    void *registers; /* while it is not running */
    const void *stack;
    size_t stack_size;
    void *tsan_fiber;
    void (*entry)(struct context *context); /* never returns */
    void *argument;
    struct context *next_spare;
};

struct context *context_create(void (*entry)(struct context *context), void *argument);
void context_destroy(struct context *context);
/* Makes `context` stand for the calling OS thread's own stack. */
void context_adopt(struct context *context);
struct context *context_current(void);
/* Returns when something switches back, perhaps on another OS thread. */
void context_switch(struct context *to);

#endif
