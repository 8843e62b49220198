"""convert and export of a 240 MB GHC log, and a window of a converted log"""
from bench_read import ping_log
from harness import BUILD, EVTRACE, Bench

LONG_LOG_EVENTS = 100_000_000


def ghc_logs(bench: Bench) -> None:
    for caps in (1, 2):
        log = ping_log(bench, caps)
        events = bench.metrics(log)["events.total"]
        for title, words in (("convert", ["convert", "-o",
                                          "out.evlog"]), ("export", ["export", "-o", "out.eventlog"])):
            cost = bench.cost([EVTRACE, *words, log], repeats=3)
            bench.report(f"{title}, -N{caps}: speed", events / cost.wall_s / 1e6, "M events/s", at_least=20)
            bench.report(f"{title}, -N{caps}: memory", cost.peak_mb, "MB", at_most=64)
        bench.output(["zstd", "-3", "-qf", log, "-o", "out.zst"])
        ours, theirs = ((bench.folder / name).stat().st_size for name in ("out.evlog", "out.zst"))
        bench.report(f"convert, -N{caps}: size over zstd -3", ours / theirs, "x", at_most=0.5)
    (bench.folder / "out.eventlog").unlink()


def window(bench: Bench) -> None:
    bench.output([BUILD / "tests" / "shapes", "caps2", LONG_LOG_EVENTS, 5, "+trace-out=long.evlog"])
    bench.output([EVTRACE, "convert", "long.evlog", "-o", "out.evlog"])
    middle_ms = int(bench.metrics(bench.folder / "out.evlog")["time.elapsed_ns"] / 2e6)
    cost = bench.cost([
        EVTRACE, "stats", "--from", f"{middle_ms}ms", "--to", f"{middle_ms + 10}ms", "out.evlog"])
    bench.report("stats: a 10 ms window of 100 million converted events", cost.wall_s * 1e3, "ms",
                 at_most=100)
    (bench.folder / "long.evlog").unlink()


def run(bench: Bench) -> None:
    if bench.has("ghc"):
        ghc_logs(bench)
    window(bench)
