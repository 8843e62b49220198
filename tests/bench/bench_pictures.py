"""plot and report beside stats, the page's size and start-up, and the speed of exports"""
import json
import pathlib
import random

from harness import BUILD, EVTRACE, ROOT, Bench

EVENTS = 100_000_000
EXPORTED_EVENTS = 10_000_000
KINDS = ["timeline", "threads", "gc", "heap", "queue", "latency", "sparks", "counters"]


def make(bench: Bench, shape: str, events: int) -> pathlib.Path:
    log = bench.folder / "pictures.evlog"
    bench.output([BUILD / "tests" / "shapes", shape, events, random.getrandbits(32), f"+trace-out={log}"])
    return log


def drawing(bench: Bench, shape: str, kinds: list[str]) -> None:
    log = make(bench, shape, EVENTS)
    stats_s = bench.cost([EVTRACE, "stats", log], repeats=2).wall_s
    for kind in kinds:
        cost = bench.cost([EVTRACE, "plot", kind, "-o", "plot.png", log], repeats=1)
        bench.report(f"plot {kind}, {shape}: time beside stats", cost.wall_s / stats_s, "x", at_most=3)
    cost = bench.cost([EVTRACE, "report", "-o", "report.html", log], repeats=2)
    bench.report(f"report, {shape}: time beside stats", cost.wall_s / stats_s, "x", at_most=3)
    size = (bench.folder / "report.html").stat().st_size
    bench.report(f"report, {shape}: size", size / 1e6, "MB", at_most=10)
    steps = [["open", "report.html"], ["press", "+"], ["msSinceOpening"]] * 2
    outcome = bench.output(["node", ROOT / "tests" / "browser" / "drive.js", json.dumps(steps)])
    times_ms = json.loads(outcome)["results"]
    bench.report(f"report, {shape}: until drawn and zoomed once", min(times_ms) / 1e3, "s", at_most=2)
    log.unlink()


def exporting(bench: Bench) -> None:
    """An export meets its target with either 10 million events or 300 MB a second."""
    log = make(bench, "caps2", EXPORTED_EVENTS)
    events = bench.metrics(log)["events.total"]
    for name in ("csv", "chrome"):
        words = [EVTRACE, "export", "--format", name, log]
        wall_s = bench.cost(words, repeats=2).wall_s
        size = int(bench.output(["sh", "-c", '"$@" | wc -c', "sh", *words]))
        is_fast = events / wall_s >= 10e6
        bench.report(f"export {name}", events / wall_s / 1e6, "M/s", at_least=10 if is_fast else None)
        bench.report(f"export {name}: output", size / wall_s / 1e6, "MB/s", at_least=None if is_fast else 300)
    log.unlink()


def run(bench: Bench) -> None:
    drawing(bench, "caps2", KINDS)
    drawing(bench, "caps64", KINDS[:2])
    exporting(bench)
