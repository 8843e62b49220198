/* Whether and when this process is traced. */
#include "adapter.h"
#include "places.h"

#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    START_STACK_SIZE = 1 << 20
};

extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));
extern struct real __start_reals[] __attribute__((visibility("hidden")));
extern struct real __stop_reals[] __attribute__((visibility("hidden")));
extern void ruby_init(void) __attribute__((weak));
extern void __asan_init(void) __attribute__((weak));
extern void __tsan_init(void) __attribute__((weak));

_Atomic enum process_state process_state;

bool process_owns_code(uintptr_t address)
{
    return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)__etext;
}

/* Before glibc 2.36, dlsym() gives a symbol's oldest version. For these that has another layout (native.map).
 */
static void *in_present_layout(const char *name, void *found)
{
#ifdef __x86_64__
    if (strncmp(name, "pthread_cond_", 13) == 0 && strcmp(name, "pthread_cond_clockwait") != 0 &&
        found == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5"))
        return dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
#endif
    (void)name;
    return found;
}

void *process_find_real(struct real *real)
{
    void *address = in_present_layout(real->name, dlsym(RTLD_NEXT, real->name));
    real->address = address;
    return address;
}

/* Every copy of libevtrace, static ones too, carries an ELF note. */
static int has_another_tracer(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    (void)data;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE && !process_owns_code(start) &&
            memmem((const void *)start, segment->p_memsz, EVT_NOTE_NAME, sizeof EVT_NOTE_NAME))
            return 1;
    }
    return 0;
}

/* The Ruby adapter will see to it. A program that only embeds Ruby is ours. */
static bool is_ruby(void)
{
    char path[4096] = "";
    const char *options = getenv("RUBYOPT");
    return ruby_init && options && strstr(options, "evtrace_record") &&
           readlink("/proc/self/exe", path, sizeof path - 1) > 0 && strncmp(basename(path), "ruby", 4) == 0;
}

static void reset_in_child(void)
{
    threads_reset_in_child();
    places_reset_in_child();
    if (process_state != PROCESS_PASSED_OVER)
        process_state = PROCESS_DORMANT;
}

/* True when `variable` holds our parent's pid: record's way to address its own child alone. */
static bool is_addressed(const char *variable)
{
    const char *pid = getenv(variable);
    return pid && strtol(pid, NULL, 10) == getppid();
}

/* Runs after libevtrace's constructors. Other libraries' may have run, and what they did goes unrecorded. */
__attribute__((constructor)) static void examine(void)
{
    int saved_errno = errno;
    for (struct real *real = __start_reals; real < __stop_reals; real++)
        process_find_real(real);
    bool is_ours = !__asan_init && !__tsan_init && getenv("EVTRACE") && !getauxval(AT_SECURE) && !is_ruby() &&
                   !dl_iterate_phdr(has_another_tracer, NULL);
    if (is_ours) {
        threads_prepare();
        pthread_atfork(NULL, NULL, reset_in_child);
    }
    process_state = is_ours ? PROCESS_DORMANT : PROCESS_PASSED_OVER;
    if (is_addressed("EVTRACE_RECORD_EAGER") || boehm_is_present())
        process_wake(false);
    if (process_state == PROCESS_AWAKE && boehm_is_present())
        boehm_watch();
    errno = saved_errno;
}

static void start_log(void)
{
    /* In a forked child the tracer is still on, and opens the child's log when asked for it. */
    if (evt_classes() == 0)
        evt_start(NULL, NULL);
    evt_log_path();
    if (evt_classes() == 0)
        return;
    places_start();
    evt_set_restater(threads_restate, NULL);
    EVT(evt_cap_global(), runtime_version, .version = evt_string("pthreads"));
}

/* Starting takes more stack than a thread need have, and a forked child runs on that of the thread that
 * forked. */
static bool start_log_on_own_stack(void)
{
    static ucontext_t caller;
    static ucontext_t starter;
    void *stack =
        mmap(NULL, START_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return false;
    getcontext(&starter);
    starter.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = START_STACK_SIZE };
    starter.uc_link = &caller;
    makecontext(&starter, start_log, 0);
    swapcontext(&caller, &starter);
    munmap(stack, START_STACK_SIZE);
    return evt_classes() != 0;
}

/* Building with -finstrument-functions is asking for calls, unless the flags choose classes. */
static void turn_calls_on(void)
{
    static atomic_flag is_done;
    if (atomic_flag_test_and_set(&is_done))
        return;
    const char *flags = getenv("EVTRACE");
    if (flags && !strstr(flags, "+trace="))
        evt_set_classes(evt_classes() | EVT_CLASS_CALL);
}

bool process_wake(bool for_calls)
{
    enum process_state dormant = PROCESS_DORMANT;
    if (process_state == dormant &&
        atomic_compare_exchange_strong(&process_state, &dormant, PROCESS_WAKING)) {
        int saved_errno = errno;
        int cancel_state = 0;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        process_state = start_log_on_own_stack() ? PROCESS_AWAKE : PROCESS_PASSED_OVER;
        threads_self();
        pthread_setcancelstate(cancel_state, NULL);
        errno = saved_errno;
    }
    if (process_state != PROCESS_AWAKE)
        return false;
    if (for_calls)
        turn_calls_on();
    return true;
}

void process_pass_over(void)
{
    process_state = PROCESS_PASSED_OVER;
}
