"""`profile` beside `uftrace report`, on the same program's calls."""
import json
import pathlib

from harness import EVTRACE, PEERS, Bench

CALLS = 5_000_000


def record(bench: Bench, program: pathlib.Path, calls: int) -> str:
    log = f"calls-{calls}.evlog"
    bench.output([EVTRACE, "record", "-o", log, "+trace=default,call", "--", program, calls])
    return log


def run(bench: Bench) -> None:
    program = bench.once("calls", lambda path: bench.output(
        ["cc", "-O2", "-g", "-finstrument-functions", "-o", path, PEERS / "calls.c"]))
    log = record(bench, program, CALLS)
    methods = json.loads(bench.output([EVTRACE, "profile", "--json", log]))["methods"]
    calls = {method["name"]: method["calls"] for method in methods}
    ours = bench.cost([EVTRACE, "profile", log])
    bench.report("profile", 2 * sum(calls.values()) / ours.wall_s / 1e6, "M events/s", at_least=20)
    bench.report("its peak memory", ours.peak_mb, "MB")
    longer = bench.cost([EVTRACE, "profile", record(bench, program, 10 * CALLS)], repeats=1)
    bench.report("memory for ten times the calls in the same tree", longer.peak_mb / ours.peak_mb, "x",
                 at_most=1.2)
    if not bench.has("uftrace"):
        return
    bench.output(["uftrace", "record", "--no-libcall", "--no-event", "-d", "calls.uftrace", program, CALLS])
    report = ["uftrace", "report", "-d", "calls.uftrace", "-f", "call"]
    rows = [line.split() for line in bench.output(report).splitlines()[2:]]
    bench.report("functions whose number of calls differs from uftrace's",
                 len(set(calls.items()) ^ {(row[-1], int(row[0])) for row in rows}), "", at_most=0)
    theirs = bench.cost(report, repeats=3)
    bench.report("speed against uftrace report", theirs.wall_s / ours.wall_s, "x", at_least=4)
    bench.report("the same by CPU time", theirs.cpu_s / ours.cpu_s, "x")
