"""The preloaded adapter, on programs of our own and of Debian's."""
import collections
import os
import pathlib
import platform
import random
import shutil
import signal
import textwrap

import pytest

from support import ROOT, run

pytestmark = pytest.mark.release_only

SOURCES = ROOT / "tests" / "native"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def compile_text(name, text, *flags, compiler="cc"):
    pathlib.Path(name).write_text(textwrap.dedent(text))
    program = pathlib.Path(name).with_suffix("").resolve()
    run(compiler, "-D_GNU_SOURCE", "-g", name, "-o", program, *flags)
    return program


@pytest.fixture(scope="module")
def waits(tmp_path_factory):
    program = tmp_path_factory.mktemp("native") / "waits"
    run("cc", "-D_GNU_SOURCE", "-O2", "-g", SOURCES / "waits.c", "-o", program)
    return program


def record(build, *words, **options):
    done = build.evtrace("record", "-o", "run.evlog", *words, timeout=120, **options)
    if done.returncode == 0:
        build.evtrace("validate", "run.evlog")
    return done


def waits_of(events, label):
    """Each wait of a thread, as its site, reason, object, holder and waker."""
    threads = {event["thread"]: event["label"] for event in events if event["event"] == "thread_label"}
    objects = {event["object"]: event["label"] for event in events if event["event"] == "object_label"}
    found = []
    for event in (event for event in events if threads.get(event.get("thread")) == label):
        if event["event"] == "thread_site":
            found.append([event["site"]])
        elif event["event"] == "thread_stop" and event["reason"] != "finished":
            found[-1] += [event["reason"], objects.get(event.get("object")), threads.get(event.get("holder"))]
        elif event["event"] == "thread_wakeup":
            found[-1].append(threads.get(event.get("by")))
    return found


def calls_of(build):
    return {method["name"]: method["calls"] for method in build.json("profile", "run.evlog")["methods"]}


def test_each_wait_has_its_site_object_holder_and_waker(build, waits):
    record(build, waits, "kinds")
    events = build.events("run.evlog")
    assert waits_of(events, "waiter") == [
        ["wait_for_everything", "lock", "accounts", "main", "main"],
        ["wait_for_everything", "condition", "ready", None, "main"],
        ["wait_for_everything", "lock", "table", "main", "main"],
        ["wait_for_everything", "condition", "tokens", None, "main"],
        ["wait_for_everything", "sleep", None, None, None]]
    assert waits_of(events, "main")[-1] == ["join", "join", None, "waiter", "waiter"]
    assert build.metrics("run.evlog")["sched.threads"] == 2


def test_a_long_wait_follows_the_mutex_to_its_new_holder(build, waits):
    record(build, waits, "handover")
    events = build.events("run.evlog")
    locks = {name: [wait[3:] for wait in waits_of(events, name) if wait[1] == "lock"]
             for name in ("first", "second")}
    winner, loser = sorted(locks, key=lambda name: len(locks[name]))
    assert locks[winner] == [["main", "main"]] and locks[loser] == [["main", "main"], [winner, winner]]


def test_a_killed_deadlock_is_diagnosed_without_the_program(build, waits):
    shutil.copy(waits, "copy")
    done = record(build, "./copy", "deadlock", status=-signal.SIGKILL)
    os.remove("copy")
    assert "next: evtrace diagnose run.evlog" in done.stderr
    finding = build.json("diagnose", "run.evlog", status=3)["findings"][0]
    assert finding["kind"] == "deadlock" and sorted(finding["threads"]) == ["auditor", "teller"]
    text = build.evtrace("diagnose", "run.evlog", status=3).stdout
    assert all(word in text for word in ("transfer", "audit", "accounts", "journal"))


@pytest.mark.parametrize("scene", ["cancel", "errors", "main-leaves-first"])
def test_behaviour_is_unchanged(build, waits, scene):
    run(waits, scene)
    record(build, waits, scene)
    metrics = build.metrics("run.evlog")
    assert metrics["sched.threads_finished"] == metrics["sched.threads"] > 1


def test_short_threads_reuse_capabilities_and_releasers_are_known(build, waits):
    record(build, waits, "churn")
    events = build.events("run.evlog")
    assert max(event["cap"] or 0 for event in events) <= 8
    assert sum(event["event"] == "thread_create" for event in events) == 321
    joins = [wait for wait in waits_of(events, "main") if wait[1] == "join"]
    assert len(joins) == 320 and sum(wait[3] == "counter" for wait in joins) > 300


def test_a_fork_has_its_own_log(build, waits):
    record(build, waits, "forks")
    [child] = pathlib.Path().glob("run.evlog.*")
    build.evtrace("validate", child)
    assert "child's" in build.evtrace("threads", child).stdout
    assert "parent's" not in build.evtrace("threads", child).stdout
    assert "child's" not in build.evtrace("threads", "run.evlog").stdout


@needs("g++")
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_sites_look_past_the_standard_library(build, level):
    program = compile_text("app.cpp", """
        #include <chrono>
        #include <condition_variable>
        #include <mutex>
        #include <thread>
        namespace bank {
        std::mutex lock;
        std::condition_variable never;
        __attribute__((noinline)) void settle()
        {
            std::unique_lock<std::mutex> held(lock);
            never.wait_for(held, std::chrono::milliseconds(1));
        }
        }
        int main() { std::thread(bank::settle).join(); }
        """, level, compiler="g++")
    record(build, program)
    events = build.events("run.evlog")
    assert {event["site"] for event in events if "site" in event} == {"bank::settle()", "main"}
    assert [event["label"] for event in events if event["event"] == "object_label"] == ["bank::never"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has the older condition variables")
def test_old_condition_variables_keep_their_own_functions(build):
    program = compile_text("old.c", """
        #include <pthread.h>
        __asm__(".symver pthread_cond_init, pthread_cond_init@GLIBC_2.2.5");
        __asm__(".symver pthread_cond_signal, pthread_cond_signal@GLIBC_2.2.5");
        int main(void)
        {
            pthread_cond_t condition;
            pthread_cond_init(&condition, 0);
            pthread_cond_signal(&condition);
            return *(void **)&condition == 0; /* only the old function allocates the real one */
        }
        """)
    record(build, program)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has the older condition variables")
def test_a_dlsym_that_prefers_old_versions_does_no_harm(build):
    program = compile_text("oldest.c", """
        #include <dlfcn.h>
        #include <pthread.h>
        static int calls;
        /* As before glibc 2.36. */
        void *dlsym(void *handle, const char *name)
        {
            void *libc = dlopen("libc.so.6", RTLD_LAZY);
            void *(*real)(void *, const char *) = dlvsym(libc, "dlsym", "GLIBC_2.2.5");
            void *oldest = dlvsym(libc, name, "GLIBC_2.2.5");
            calls++;
            return oldest ? oldest : real(libc, name);
        }
        int main(void)
        {
            pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
            pthread_cond_signal(&condition);
            pthread_cond_broadcast(&condition);
            return !calls || *(void **)&condition; /* the old functions allocate the real one */
        }
        """, "-rdynamic")
    record(build, program)


def test_an_allocator_that_locks_and_small_stacks_do_no_harm(build):
    program = compile_text("alloc.c", """
        #include <limits.h>
        #include <pthread.h>
        #include <sched.h>
        #include <stdlib.h>
        void *__libc_malloc(size_t);
        static pthread_mutex_t heap = PTHREAD_MUTEX_INITIALIZER;
        void *malloc(size_t size)
        {
            pthread_mutex_lock(&heap);
            void *block = __libc_malloc(size);
            if (size == 77)
                sched_yield();
            pthread_mutex_unlock(&heap);
            return block;
        }
        static void *work(void *data)
        {
            for (int i = 0; i < 50; i++)
                free(malloc(77));
            return data;
        }
        int main(void)
        {
            pthread_attr_t small;
            pthread_attr_init(&small);
            pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
            pthread_t threads[4];
            for (int i = 0; i < 4; i++)
                if (pthread_create(&threads[i], &small, work, 0))
                    return 1;
            for (int i = 0; i < 4; i++)
                pthread_join(threads[i], 0);
        }
        """)
    record(build, program)
    assert build.metrics("run.evlog")["sched.threads_finished"] == 5


@pytest.mark.parametrize("compiler, flags", [("cc", ["-pie", "-fPIE"]), ("cc", ["-no-pie"]),
                                             pytest.param("clang", [], marks=needs("clang"))])
def test_instrumented_calls_are_counted(build, compiler, flags):
    run(compiler, "-O2", "-g", "-finstrument-functions", *flags, SOURCES / "fib.c", "-o", "fib")
    assert record(build, "./fib", "20").stdout == "6765\n"
    assert calls_of(build) == {"fib": 21891, "main": 1}
    fib = build.json("profile", "run.evlog", "--sort", "name")["methods"][0]
    assert (pathlib.Path(fib["file"]).name, fib["line"]) in (("fib.c", 5), ("fib.c", 6))
    record(build, "+trace=sched", "./fib", "5")
    assert "method_call" not in {event["event"] for event in build.events("run.evlog")}


def test_a_stripped_program_is_named_only_by_its_own_debug_file(build):
    for name, level in (("fib", "-O2"), ("stale", "-O0")):
        run("cc", level, "-g", "-finstrument-functions", SOURCES / "fib.c", "-o", name)
        run("objcopy", "--only-keep-debug", name, f"{name}.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=fib.debug", "fib")
    record(build, "./fib", "3")
    assert calls_of(build) == {"fib": 5, "main": 1}
    os.replace("stale.debug", "fib.debug")
    record(build, "./fib", "3")
    assert [name[:6] for name in calls_of(build)] == ["fib+0x"] * 2


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_calls_keep_their_parents_across_jumps_signals_and_libraries(build, level):
    for name in ("first", "other"):
        compile_text(f"{name}.c", f"""
            static __attribute__((noinline)) void {name}_inner(void) {{ __asm__(""); }}
            __attribute__((constructor)) static void {name}_setup(void) {{ __asm__(""); }}
            void plugin_run(void) {{ {name}_inner(); }}
            """, "-shared", "-fPIC", "-finstrument-functions")
    run("cc", level, "-finstrument-functions", SOURCES / "calls.c", "-o", "calls")
    record(build, "./calls", "./first", "./other")
    stacks, seen = collections.defaultdict(list), set()
    for event in build.events("run.evlog"):
        if event["event"] == "method_call":
            stacks[event["cap"]].append(event["method"])
            seen.add(" ".join(stacks[event["cap"]]))
        elif event["event"] == "method_return":
            assert stacks[event["cap"]].pop() == event["method"]
    assert not any(stacks.values())
    assert {stack for stack in seen if stack.endswith(("probe", "inner", "setup"))} == {
        "main jump_then_call probe", "main probe", "main on_signal probe", "exiting probe",
        "main first_setup", "main plugin_run first_inner", "main other_setup", "main plugin_run other_inner"}


@needs("pigz")
def test_pigz_gives_the_same_output(build):
    data = random.Random(1).randbytes(1 << 20) * 3
    done = record(build, "pigz", "-n", "-p", "3", input=data, text=False)
    assert done.stdout == run("pigz", "-n", "-p", "3", input=data, text=False).stdout
    reasons = {event["reason"] for event in build.events("run.evlog") if event["event"] == "thread_stop"}
    assert {"condition", "join", "finished"} <= reasons
    assert build.metrics("run.evlog")["sched.threads"] == 5


@needs("guile")
def test_guiles_collections_equal_its_own_count(build):
    done = record(build, "guile", "--no-auto-compile", "-c", """
        (use-modules (ice-9 threads))
        (define (churn) (do ((i 0 (1+ i))) ((= i 2000)) (make-vector 2000 i)))
        (for-each join-thread (list (call-with-new-thread churn) (call-with-new-thread churn)))
        (gc)
        (gc-disable)
        (display (assq-ref (gc-stats) 'gc-times))""")
    metrics = build.metrics("run.evlog")
    assert metrics["gc.collections"] == int(done.stdout) > 5
    assert metrics["gc.allocated_bytes"] > 2 * 2000 * 2000 * 8


def test_calls_after_jumps_out_of_a_signal_handler_are_counted(build):
    program = compile_text("jumps.c", """
        #include <setjmp.h>
        #include <signal.h>
        #include <sys/time.h>
        static sigjmp_buf target;
        static volatile int jumps;
        __attribute__((no_instrument_function)) static void jump(int number) { siglongjmp(target, number); }
        void busy(void) {}
        void after(void) {}
        int main(void)
        {
            busy();
            signal(SIGALRM, jump);
            sigsetjmp(target, 1);
            if (jumps++ < 100)
                for (setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 300 }, 0);;)
                    busy();
            for (int i = 0; i < 1000; i++)
                after();
        }
        """, "-finstrument-functions")
    build.evtrace("record", "-o", "run.evlog", program)
    methods = build.json("profile", "run.evlog", status=3)["methods"]
    assert {method["name"]: method["calls"] for method in methods}["after"] == 1000
    assert 0 < build.metrics("run.evlog", status=3)["events.lost"] <= 100


def test_fortified_polls_are_waits(build):
    program = compile_text("polls.c", """
        #include <poll.h>
        int main(int count, char **words)
        {
            struct pollfd none[2] = { { -1 }, { -1 } };
            return poll(none, count, 1) + ppoll(none, count, &(struct timespec){ 0, 1 }, 0);
        }
        """, "-O2", "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=2")
    assert b"__poll_chk" in program.read_bytes() and b"__ppoll_chk" in program.read_bytes()
    record(build, program)
    assert [wait[1] for wait in waits_of(build.events("run.evlog"), "main")] == ["io", "io"]


def test_a_sleep_in_a_signal_handler_allocates_nothing(build):
    program = compile_text("handler.c", """
        #include <signal.h>
        #include <stdlib.h>
        #include <unistd.h>
        void *__libc_calloc(size_t, size_t);
        static volatile int is_handling;
        void *calloc(size_t count, size_t size)
        {
            if (is_handling)
                _exit(1);
            return __libc_calloc(count, size);
        }
        static void nap(int number) { is_handling = 1; usleep(1); is_handling = 0; }
        int main(int count, char **words)
        {
            signal(SIGUSR1, nap);
            return count > 1 ? system(words[1]) : raise(SIGUSR1); /* as a launcher, it starts without a log */
        }
        """)
    build.evtrace("record", program)


@pytest.mark.parametrize("deed, logs", [("usleep(1)", 0), ("pthread_create(&thread, 0, rest, 0)", 1)])
def test_a_fork_from_a_small_stack_does_no_harm(build, deed, logs):
    program = compile_text("small.c", """
        #include <limits.h>
        #include <pthread.h>
        #include <sys/wait.h>
        #include <unistd.h>
        static pthread_t thread;
        static int status = 1;
        static void *rest(void *data) { return data; }
        static void *work(void *data)
        {
            if (fork() == 0)
                _exit(DEED);
            wait(&status);
            return data;
        }
        int main(void)
        {
            pthread_attr_t small;
            pthread_attr_init(&small);
            pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
            return pthread_create(&thread, &small, work, 0) || pthread_join(thread, 0) || status;
        }
        """, f"-DDEED={deed}")
    record(build, program)
    assert len(list(pathlib.Path().glob("run.evlog.*[0-9]"))) == logs
