"""what the preloaded adapter costs, beside uftrace"""
import pathlib
import random
import re
import shutil

from harness import EVTRACE, ROOT, Bench

FIB = ROOT / "tests" / "native" / "fib.c"
FIB_CALLS = 7_049_155


def write_text(path: pathlib.Path) -> None:
    generator = random.Random(1)
    words = [generator.randbytes(generator.randint(1, 5)).hex() for _ in range(5000)]
    path.write_text(" ".join(generator.choices(words, k=1_000_000)) * 6)


def time_calls(bench: Bench) -> None:
    # So that the compiler keeps every call in all three programs.
    flags = ["-O2", "-fno-optimize-sibling-calls", "-fno-inline", FIB]
    bench.output(["cc", *flags, "-o", "fib-plain"])
    bench.output(["cc", *flags, "-finstrument-functions", "-o", "fib-instrumented"])
    bench.output(["cc", *flags, "-pg", "-o", "fib-profiled"])
    plain_s = bench.cost(["./fib-plain"]).cpu_s
    ours_s = bench.cost([EVTRACE, "record", "-o", "fib.evlog", "./fib-instrumented"], 9).cpu_s - plain_s
    bench.report("fib(32): CPU added per event", ours_s / (2 * FIB_CALLS) * 1e9, "ns")
    if not bench.has("uftrace"):
        return
    theirs_s = bench.cost(["uftrace", "record", "-d", "uftrace.data", "./fib-profiled"], 3).cpu_s - plain_s
    bench.report("  uftrace", theirs_s / (2 * FIB_CALLS) * 1e9, "ns")
    bench.report("  as a share of uftrace's", ours_s / theirs_s, "x", at_most=0.25)
    reports = [bench.output([EVTRACE, "profile", "fib.evlog"]),
               bench.output(["uftrace", "report", "-d", "uftrace.data"])]
    counts = [re.findall(r"([\d,]+) +fib$", report, re.M)[0].replace(",", "") for report in reports]
    difference = abs(int(counts[0]) - int(counts[1]))
    bench.report("  difference from its count of calls", difference, "calls", at_most=0)
    for folder in bench.folder.glob("uftrace.data*"):
        shutil.rmtree(folder)


def run(bench: Bench) -> None:
    time_calls(bench)
    if bench.has("pigz"):
        pigz = ["pigz", "-c", bench.once("words.txt", write_text)]
        added = bench.added_percent(pigz, [EVTRACE, "record", "-o", "pigz.evlog", *pigz])
        bench.report("pigz: CPU added", added, "%", at_most=2)
