"""the CPU time that recording adds, with compressing and writing counted"""
import os
import shutil
import subprocess
import time

from harness import BUILD, PEERS, Bench

RECORD_COST = BUILD / "tests" / "record_cost"
EVENTS = 30_000_000
OUT = "+trace-out=cost.evlog"
GHC_EVENTS = 10_000_000
LTTNG_EVENTS = 5_000_000

LTTNG_PROVIDER = """
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER peer
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "./provider.h"
#if !defined(PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define PROVIDER_H
#include <lttng/tracepoint.h>
LTTNG_UST_TRACEPOINT_EVENT(peer, run, LTTNG_UST_TP_ARGS(uint32_t, thread),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint32_t, thread, thread)))
#endif
#include <lttng/tracepoint-event.h>
"""
LTTNG_PROGRAM = f"""
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "provider.h"
int main(void)
{{
    for (uint32_t i = 0; i < {LTTNG_EVENTS}; i++)
        lttng_ust_tracepoint(peer, run, i % 16);
}}
"""


def least_ns(bench: Bench, mode: str, *flags: str, threads: int = 1, count: int = EVENTS) -> float:
    words = [str(word) for word in (RECORD_COST, mode, threads, count, *flags)]
    return min(float(subprocess.check_output(words, cwd=bench.folder,
                                             stderr=subprocess.DEVNULL)) for _ in range(5))


def ghc_ns(bench: Bench) -> float:
    user = bench.haskell("User")
    return (bench.cost([user, "+RTS", "-l"], 3).cpu_s - bench.cost([user], 3).cpu_s) * 1e9 / GHC_EVENTS


def go_ns(bench: Bench) -> float:
    bench.output(["go", "build", "-o", "ping_go", PEERS / "ping.go"])
    added_s = bench.cost(["./ping_go", "go.trace"], 3).cpu_s - bench.cost(["./ping_go"], 3).cpu_s
    # This lists each event as it lies in the file, on a line that starts with its name.
    with subprocess.Popen(["go", "tool", "trace", "-d=wire", "go.trace"], cwd=bench.folder,
                          stdout=subprocess.PIPE) as listing:
        return added_s * 1e9 / sum(line[:1].isupper() for line in listing.stdout or ())


def lttng_ns(bench: Bench) -> float | None:
    """The caller's cost alone: the daemon's work is not counted. None when the daemon is not ours."""
    (bench.folder / "provider.h").write_text(LTTNG_PROVIDER)
    (bench.folder / "lttng_cost.c").write_text(LTTNG_PROGRAM)
    bench.output(["cc", "-O2", "-I.", "lttng_cost.c", "-o", "lttng_cost", "-llttng-ust", "-ldl"])
    env = {"LTTNG_HOME": str(bench.folder)}
    untraced_s = bench.cost(["./lttng_cost"], 3, env).cpu_s
    with subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"], env={**os.environ, **env}) as daemon:
        try:
            time.sleep(1)
            if daemon.poll() is not None:
                print("  (another LTTng session daemon is running, and is left alone)")
                return None
            for words in (["create", "peer", f"--output={bench.folder}/lttng"],
                          ["enable-event", "-u", "peer:run"],
                          ["start"]):
                bench.output(["lttng", "--no-sessiond", *words], env)
            traced_s = bench.cost(["./lttng_cost"], 3, env).cpu_s
            bench.output(["lttng", "--no-sessiond", "destroy", "peer"], env)
        finally:
            daemon.terminate()
    shutil.rmtree(bench.folder / "lttng")
    return (traced_s - untraced_s) * 1e9 / LTTNG_EVENTS


def compare(bench: Bench, peer: str, peer_ns: float | None, ours: str, our_ns: float,
            at_most: float | None) -> None:
    if peer_ns is not None:
        bench.report(peer, peer_ns, "ns/event")
        bench.report(f"  our {ours} beside it", our_ns / peer_ns, "x", at_most=at_most)


def run(bench: Bench) -> None:
    sched_ns = {}
    for threads in (1, 2):
        clock_ns = least_ns(bench, "clock", threads=threads)
        sched_ns[threads] = least_ns(bench, "sched", OUT, threads=threads)
        bench.report(f"one clock read, {threads} at a time", clock_ns, "ns")
        bench.report(f"scheduler event, {threads} at a time", sched_ns[threads], "ns")
        bench.report(f"scheduler event beside the clock read, {threads} at a time",
                     sched_ns[threads] / clock_ns, "x",
                     at_most=1.35)
    bench.report("scheduler event, a thousand threads in random order", least_ns(bench, "random", OUT), "ns")
    bench.report("disabled event", least_ns(bench, "sched", count=10 * EVENTS), "ns", at_most=0.5)
    message_ns = least_ns(bench, "message", OUT)
    bench.report("message", message_ns, "ns")
    bench.report("begin or end of a span", least_ns(bench, "span", OUT), "ns")
    bench.report("declared event with two fields", least_ns(bench, "declared", OUT), "ns")
    for flag in ("+trace-ring=4M", "+trace-rotate=1M,2", "+trace-clock=monotonic"):
        bench.report(f"scheduler event with {flag}", least_ns(bench, "sched", OUT, flag), "ns")
    bench.report("line of +trace-stderr, to /dev/null",
                 least_ns(bench, "sched", "+trace-stderr", count=300_000), "ns")
    start_s = bench.cost([RECORD_COST, "sched", 1, 3, OUT], 20).wall_s
    bench.report("start and stop", (start_s - bench.cost([RECORD_COST, "sched", 1, 3], 20).wall_s) * 1e3,
                 "ms",
                 at_most=3)

    if bench.has("ghc"):
        compare(bench, "GHC's traceEvent#", ghc_ns(bench), "message", message_ns, None)
    if bench.has("lttng-sessiond"):
        compare(bench, "LTTng-UST, caller only", lttng_ns(bench), "scheduler event", sched_ns[1], 0.25)
    if bench.has("go"):
        compare(bench, "Go's runtime/trace", go_ns(bench), "scheduler event", sched_ns[1], 0.25)
