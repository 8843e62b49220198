/* Calls that do not simply return, calls in a loaded library, and calls on threads and in a signal handler.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>

#define FUNCTION static __attribute__((noinline))

static jmp_buf target;
static volatile int calls;

FUNCTION void probe(void)
{
    calls++;
}

FUNCTION void dive(int depth)
{
    if (depth == 0)
        longjmp(target, 1);
    if (depth > 0)
        dive(depth - 1);
}

FUNCTION void jump_then_call(void)
{
    if (!setjmp(target))
        dive(3);
    probe();
}

FUNCTION void jump_then_return(void)
{
    if (!setjmp(target))
        dive(3);
}

FUNCTION void on_signal(int number)
{
    (void)number;
    probe();
}

FUNCTION void *exiting(void *data)
{
    probe();
    pthread_exit(data);
}

int main(int argc, char **argv)
{
    jump_then_call();
    jump_then_return();
    probe();
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    pthread_t thread = 0;
    pthread_create(&thread, NULL, exiting, NULL);
    pthread_join(thread, NULL);
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        if (!library)
            return 1;
        ((void (*)(void))dlsym(library, "plugin_run"))();
        dlclose(library);
    }
    return 0;
}
