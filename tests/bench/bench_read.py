"""reading a 240 MB GHC log and its conversion, beside ghc-events; and a window of a huge log"""
import pathlib

from harness import BUILD, EVTRACE, Bench

WINDOW_LOG_EVENTS = 500_000_000


def ping_log(bench: Bench, caps: int) -> pathlib.Path:
    return bench.once(f"ping{caps}.eventlog", lambda path: bench.output(
        [bench.haskell("Ping"), 300000, "+RTS", f"-N{caps}", "-l", f"-ol{path}"]))


def against_ghc_events(bench: Bench, caps: int) -> None:
    log = ping_log(bench, caps)
    converted = bench.once(f"ping{caps}.evlog", lambda path: bench.output([EVTRACE, "convert", log, "-o", path]))
    count = bench.cost([bench.haskell("Count"), log])
    show = bench.cost(["ghc-events", "show", log], repeats=1)
    for name, path in ((f"-N{caps}", log), (f"-N{caps} converted", converted)):
        for command, peer, title, target in (("stats", count, "Count.hs", 10), ("show", show, "ghc-events show", 20)):
            ours = bench.cost([EVTRACE, command, path], repeats=9)
            bench.report(f"{command}, {name}: speed over {title}", peer.wall_s / ours.wall_s, "x", at_least=target)
            bench.report(f"{command}, {name}: memory", ours.peak_mb, "MB", at_most=64)


def window(bench: Bench) -> None:
    log = bench.folder / "huge.evlog"
    bench.output([BUILD / "tests" / "shapes", "caps2", WINDOW_LOG_EVENTS, 5, f"+trace-out={log}"])
    elapsed_ns = bench.metrics(log)["time.elapsed_ns"]
    middle_ms = int(elapsed_ns / 2e6)
    for command in ("stats", "show", "timeline"):
        cost = bench.cost([EVTRACE, command, "--from", f"{middle_ms}ms", "--to", f"{middle_ms + 10}ms", log])
        bench.report(f"{command}: a 10 ms window of 500 million events", cost.wall_s * 1e3, "ms", at_most=100)
    log.unlink()


def run(bench: Bench) -> None:
    if bench.has("ghc") and bench.has("ghc-events"):
        for caps in (1, 2):
            against_ghc_events(bench, caps)
    window(bench)
