/* What the runtime needs from below: OS threads, waiting, time and memory. The machine is the real one, or
 * under --seed a virtual one. That runs other threads inside wait() and charge(), so no mutex may be held
 * across either, save the one given to wait(). */
#ifndef MACHINE_H
#define MACHINE_H

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdbool.h>
#include <stdint.h>

#define NEVER UINT64_MAX

struct machine {
    /* `function` starts with a current context. */
    void (*spawn)(void (*function)(void *data), void *data);
    /* Returns when every spawned thread has. */
    void (*join_all)(void);
    /* May return early, as pthread_cond_wait() may. */
    void (*wait)(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns);
    void (*notify_all)(pthread_cond_t *condition);
    void (*block)(uint64_t ns);
    uint64_t (*now_ns)(void);
    void (*charge)(uint64_t ns); /* NULL where time passes by itself */
};

extern struct machine machine;

/* Replaces the real machine, and the tracer's clock. */
void machine_make_virtual(uint64_t seed);

/* Zeroed, and aligned to a cache line. Running out of memory ends the program. */
void *machine_allocate(size_t size);
_Noreturn void machine_fail(const char *why);

static inline void machine_charge(uint64_t ns)
{
    if (machine.charge)
        machine.charge(ns);
}

/* A processor may read its cycle counter ahead of a lock that it waits for. This comes before an event that
 * must be later than one on another capability. */
static inline void machine_order_clock(void)
{
#if defined(__x86_64__)
    __builtin_ia32_lfence();
#elif defined(__aarch64__)
    __asm__ volatile("isb" ::: "memory");
#endif
}

#endif
