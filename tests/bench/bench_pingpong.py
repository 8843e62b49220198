"""What tracing adds to a scheduler that does nothing but switch, beside GHC's eventlog."""
import json

from harness import BUILD, EVTRACE, Bench, Words

ROUNDS = 300000
PINGPONG = BUILD / "rts" / "examples" / "pingpong"


def events_in(bench: Bench, log: str) -> int:
    return int(json.loads(bench.output([EVTRACE, "stats", "--json", log]))["metrics"]["events.total"])


def added_ns(bench: Bench, program: Words, tracing: Words, log: str) -> float:
    """Process CPU for each event. The two kinds of run alternate, so that a slow spell meets both."""
    pairs = [(bench.cost(program, 1).cpu_s, bench.cost([*program, *tracing], 1).cpu_s) for _ in range(7)]
    plain_s, traced_s = (min(costs) for costs in zip(*pairs))
    return float(traced_s - plain_s) * 1e9 / events_in(bench, log)


def run(bench: Bench) -> None:
    # GHC on one capability is the yardstick for both. On two, even its untraced cost varies twofold.
    theirs = None
    if bench.has("ghc"):
        theirs = added_ns(bench, [bench.haskell("Ping"), ROUNDS, "+RTS", "-N1"],
                          ["-l", "-olpingpong.eventlog"], "pingpong.eventlog")
        (bench.folder / "pingpong.eventlog").unlink()
        bench.report("GHC -N1: added CPU", theirs, "ns/event")
    for caps in (1, 2):
        log = "pingpong.evlog"
        ours = added_ns(bench, [PINGPONG, f"-N{caps}", "--rounds", ROUNDS], [f"+trace-out={log}"], log)
        bench.report(f"evtrace -N{caps}: added CPU", ours, "ns/event")
        if theirs is not None:
            bench.report(f"evtrace -N{caps}: GHC's over ours", theirs / ours, "x", at_least=3)
        size = (bench.folder / log).stat().st_size / events_in(bench, log)
        bench.report(f"evtrace -N{caps}: log size", size, "B/event", at_most=1)
