/* Call stacks, one for each thread and fiber. They are tracked only once an analysis asks, from its start():
 *
 *     state->stacks = stacks_watch(model, &my_stack_watcher, state);
 *
 * Calls on a lane where no thread is known to run belong to its stand-in. Stacks follow every thread, also
 * before the window and outside --cap and --thread: `counts` tells a watcher whether the event is selected.
 *
 * Returns need not pair with calls. One whose method is further down closes the frames above it, and one
 * whose method is not on the stack changes nothing. A rescue closes the frames above the method of its
 * position. A restated stack is taken when ours lacks its root, and a gap empties the stacks of its lane.
 */
#ifndef MODEL_STACKS_H
#define MODEL_STACKS_H

#include "model/sites.h"

enum {
    STACKS_MAX_WATCHERS = 4
};

struct frame {
    const struct site *method;
    uint64_t position; /* the symbol of its latest `line` event, or 0 */
    uint32_t symbol;   /* of its call, without the process's number */
    uint8_t role;      /* enum site_role */
    bool is_restated;
};

struct stack {
    const struct thread *thread;
    uint64_t fiber;       /* 0 is the thread's own */
    struct frame *frames; /* outermost first */
    size_t depth;
    uint64_t position; /* of the latest `line` event outside any frame */
    bool is_current;   /* false while its thread is on another fiber */
    bool is_partial;   /* it may lack outer frames: reading began mid-run, or events were lost */
    void *data[STACKS_MAX_WATCHERS]; /* each watcher's own, by its slot; NULL at first */

    /* The rest is stacks.c's own. */
    size_t capacity;
    size_t indexed; /* the frames below this are counted in `open` */
    GHashTable *open;
    uint64_t known_ns;
};

enum frame_end {
    FRAME_RETURNED,
    FRAME_UNWOUND, /* with no return of its own: model->event returns from, or rescues in, an outer frame */
    FRAME_CUT      /* its thread, the window or the log ended, events were lost, or the stack was restated */
};

/* Every member is optional. */
struct stack_watcher {
    /* The top frame is new. A restated one never counts. */
    void (*on_call)(void *state, const struct model *model, struct stack *stack, bool counts);
    /* The top frame is about to go. */
    void (*on_leave)(void *state, const struct model *model, struct stack *stack, enum frame_end end);
    /* A return from a method that is not on the stack. */
    void (*on_stray_return)(void *state, const struct model *model, struct stack *stack,
                            const struct site *method, bool counts);
    /* A line, raise, rescue or object_create, which is model->event. A rescue has unwound the stack; a
     * line is not yet the top frame's position. */
    void (*on_note)(void *state, const struct model *model, struct stack *stack, bool counts);
    /* A thread is about to change fibers. */
    void (*on_switch)(void *state, const struct model *model, struct stack *from, struct stack *to);
    /* The stack, now empty, is about to be freed. */
    void (*on_stack_end)(void *state, const struct model *model, struct stack *stack);
};

struct stacks;

/* `watcher` may be NULL, for an analysis that only looks. Stacks end between on_end and finish. */
struct stacks *stacks_watch(struct model *model, const struct stack_watcher *watcher, void *state);
/* The index in stack.data of the watcher that was added last. */
size_t stacks_last_slot(const struct stacks *stacks);
struct sites *stacks_sites(const struct stacks *stacks);

/* The stack that a thread or a stand-in is on; NULL if it has had none. */
struct stack *stacks_current(const struct stacks *stacks, const struct thread *thread);

/* Its other stacks that have frames, by fiber; or NULL. */
GHashTable *stacks_suspended(const struct stacks *stacks, const struct thread *thread);

static inline const struct frame *stack_top(const struct stack *stack)
{
    return stack->depth > 0 ? &stack->frames[stack->depth - 1] : NULL;
}

#endif
