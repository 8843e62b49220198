/* Records a little of everything on a clock of its own, in several blocks. Its first argument says how it
 * ends: "stop", "crash", or "lose", which stops after a file size limit has cost it some events. */
#include <evtrace.h>

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static uint64_t next_ns(void *now_ns)
{
    return __atomic_add_fetch((uint64_t *)now_ns, 1009, __ATOMIC_RELAXED);
}

static void play_round(evt_cap *cap, uint64_t thread, const evt_type *request)
{
    evt_symbol method = evt_intern("each", "Array", "array.rb", 12);
    evt_symbol span = evt_name(thread % 2 ? "odd" : "even");
    EVT(cap, thread_create, .thread = thread);
    EVT(cap, thread_label, .thread = thread, .label = { "w\303\266rker\n", 8 });
    EVT(cap, thread_run, .thread = thread);
    EVT(cap, span_begin, .name = span);
    EVT(cap, method_call, .method = method);
    evt_counter(cap, evt_name("balance"), 3 - (int64_t)thread);
    evt_emit_declared(cap, request,
                      (evt_value[]){ { .u = thread << 60 }, { .f = 0.25 }, { .text = { "/\200", 2 } } });
    EVT(cap, thread_stop, .thread = thread, .reason = EVT_STOP_LOCK, .object = UINT64_C(0x7f0000001000),
        .holder = 1);
    EVT(cap, gc_request_seq, );
    EVT(cap, gc_begin, );
    EVT(cap, gc_stats, .generation = thread % 2, .copied = 4096 * thread, .threads = 1);
    EVT(cap, heap_allocated, .bytes = 100000 * thread);
    EVT(cap, gc_end, );
    EVT(cap, thread_wakeup, .thread = thread, .on = evt_cap_number(cap));
    EVT(cap, thread_run, .thread = thread);
    EVT(cap, method_return, .method = method);
    EVT(cap, span_end, .name = span);
    EVT(cap, thread_stop, .thread = thread, .reason = EVT_STOP_FINISHED);
}

/* 0 lifts the limit. */
static void limit_file_size(rlim_t size)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = size ? size : limit.rlim_max;
    setrlimit(RLIMIT_FSIZE, &limit);
}

int main(int argc, char **argv)
{
    static uint64_t now_ns;
    evt_set_clock(next_ns, &now_ns);
    if (evt_start(&argc, argv) != 0 || argc != 2)
        return 2;
    evt_cap *caps[] = { evt_cap_open(), evt_cap_open() };
    const evt_type *request = evt_declare("request", "id:count share:float path:text");
    for (uint64_t thread = 1; thread <= 8; thread++) {
        bool loses = thread == 5 && strcmp(argv[1], "lose") == 0;
        if (loses)
            limit_file_size(1);
        play_round(caps[thread % 2], thread, request);
        __atomic_add_fetch(&now_ns, 100000, __ATOMIC_RELAXED);
        if (thread < 7)
            evt_flush();
        if (loses)
            limit_file_size(0);
    }
    evt_marker(evt_cap_global(), "done");
    if (strcmp(argv[1], "crash") == 0)
        _exit(0);
    return 0;
}
