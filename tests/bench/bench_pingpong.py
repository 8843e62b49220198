"""What tracing adds to a real scheduler that does nothing but switch, beside GHC's eventlog on the same program."""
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
    for caps in (1, 2):
        ours = added_ns(bench, [PINGPONG, f"-N{caps}", "--rounds", ROUNDS], ["+trace-out=ping.evlog"], "ping.evlog")
        size = (bench.folder / "ping.evlog").stat().st_size / events_in(bench, "ping.evlog")
        bench.report(f"ping-pong -N{caps}: added CPU", ours, "ns/event")
        bench.report(f"ping-pong -N{caps}: log size", size, "B/event", at_most=1)
        if not bench.has("ghc"):
            continue
        theirs = added_ns(bench, [bench.haskell("Ping"), ROUNDS, "+RTS", f"-N{caps}"], ["-l", "-olpingpong.eventlog"],
                          "pingpong.eventlog")
        (bench.folder / "pingpong.eventlog").unlink()
        bench.report(f"ping-pong -N{caps}: GHC's added CPU", theirs, "ns/event")
        bench.report(f"ping-pong -N{caps}: GHC's added CPU over ours", theirs / ours, "x", at_least=3)
