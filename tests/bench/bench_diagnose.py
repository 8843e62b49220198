"""diagnose beside stats, and the memory of diagnose and why on 100 million events"""
from bench_shapes import make
from harness import EVTRACE, Bench

SHAPES = ["caps2", "caps64", "churn", "million", "gc", "spans"]
EVENTS = 10_000_000
HUGE = 100_000_000
WHY_BOUND_MB = 32


def beside_stats(bench: Bench) -> None:
    for shape in SHAPES:
        log = make(bench, shape, EVENTS)
        stats, diagnose = (bench.cost([EVTRACE, name, log], repeats=3) for name in ("stats", "diagnose"))
        bench.report(f"diagnose over stats, {shape}", diagnose.wall_s / stats.wall_s, "x", at_most=2)
        log.unlink()


def memory(bench: Bench) -> None:
    """Threads come and go in this shape, so the critical path visits millions of them."""
    small = make(bench, "churn", EVENTS)
    before = bench.cost([EVTRACE, "diagnose", small], repeats=1)
    small.unlink()
    for shape in ("churn", "spans"):
        log = make(bench, shape, HUGE)
        if shape == "churn":
            after = bench.cost([EVTRACE, "diagnose", log], repeats=1)
            bench.report("diagnose: memory with ten times the events", after.peak_mb / before.peak_mb, "x",
                         at_most=1.25)
        why = bench.cost([EVTRACE, "why", log], repeats=1)
        bench.report(f"why on 100 million events, {shape}: memory", why.peak_mb, "MB", at_most=WHY_BOUND_MB)
        bench.report(f"why on 100 million events, {shape}: rate", HUGE / why.wall_s / 1e6, "M/s", at_least=20)
        log.unlink()


def run(bench: Bench) -> None:
    beside_stats(bench)
    memory(bench)
