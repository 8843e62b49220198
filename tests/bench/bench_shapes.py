"""every reading command on logs of several shapes: its rate, its start-up, and how it scales"""
import pathlib
import random

from harness import BUILD, EVTRACE, ROOT, Bench

EVENTS = 20_000_000
SHAPES = ["caps2", "caps64", "churn", "million", "gc", "spans", "calls", "text"]
FOLDS = [["info"], ["stats"], ["timeline"], ["timeline", "--by", "thread"], ["threads"], ["gc"], ["spans"], ["heap"],
         ["profile"], ["messages"], ["diagnose"], ["why"], ["validate"], ["check", "-e", "events.lost == 0"],
         ["report", "-o", "out.html"], ["convert", "-o", "out.evlog"]]
PER_EVENT = [["show"], ["show", "--json"], ["export", "--format", "csv"], ["export", "--format", "chrome"]]
ANSWERED = (0, 1, 3)


def make(bench: Bench, shape: str, events: int) -> pathlib.Path:
    """A new seed each time, so that nothing can be tuned to these logs."""
    log = bench.folder / f"{shape}.evlog"
    bench.output([BUILD / "tests" / "shapes", shape, events, random.getrandbits(32), "+trace=all", f"+trace-out={log}"])
    return log


def title(command: list[str]) -> str:
    return " ".join(word for word in command[:3] if not word.startswith(("-o", "-e", "out.", "events.", "--format")))


def rates(bench: Bench) -> None:
    table: dict[str, dict[str, float]] = {}
    for shape in SHAPES:
        log = make(bench, shape, EVENTS // 4 if shape == "text" else EVENTS)
        events = bench.metrics(log)["events.total"]
        for command in FOLDS + PER_EVENT:
            cost = bench.cost([EVTRACE, *command, log], repeats=2, statuses=ANSWERED)
            table.setdefault(title(command), {})[shape] = events / cost.wall_s / 1e6
        log.unlink()
    print(f"  {'million events a second':<26}" + "".join(f"{shape:>9}" for shape in SHAPES))
    for name, row in table.items():
        print(f"  {name:<26}" + "".join(f"{rate:>9.0f}" for rate in row.values()))
    for command in FOLDS + PER_EVENT:
        row = table[title(command)]
        worst = min(row, key=lambda shape: row[shape] * (2 if shape == "text" and command in FOLDS else 1))
        target = 10 if worst == "text" or command in PER_EVENT else 20
        bench.report(f"{title(command)}: worst shape, {worst}", row[worst], "M/s", at_least=target)


def start_up(bench: Bench) -> None:
    small = ROOT / "tests" / "data" / "ghc" / "healthy.eventlog"
    ms = {title(command): 1e3 * bench.cost([EVTRACE, *command, small], repeats=10, statuses=ANSWERED).wall_s
          for command in FOLDS + PER_EVENT}
    slowest = max(ms, key=lambda name: ms[name])
    bench.report(f"a small log: slowest command, {slowest}", ms[slowest], "ms", at_most=10)


def scaling(bench: Bench) -> None:
    costs = []
    for events in (EVENTS // 2, 5 * EVENTS):
        log = make(bench, "spans", events)
        costs.append({title(command): bench.cost([EVTRACE, *command, log], repeats=2, statuses=ANSWERED)
                      for command in FOLDS + PER_EVENT})
        log.unlink()
    time = {name: costs[1][name].wall_s / costs[0][name].wall_s for name in costs[0]}
    memory = {name: costs[1][name].peak_mb / costs[0][name].peak_mb for name in costs[0]}
    for what, ratios, target in (("time", time, 11), ("memory", memory, 1.5)):
        worst = max(ratios, key=ratios.__getitem__)
        bench.report(f"ten times the events: most growth in {what}, {worst}", ratios[worst], "x", at_most=target)


def run(bench: Bench) -> None:
    rates(bench)
    start_up(bench)
    scaling(bench)
