"""every reading command on logs of several shapes: its rate, its start-up, and how it scales"""
import pathlib
import random

from harness import BUILD, EVTRACE, ROOT, Bench, Cost

EVENTS = 20_000_000
SHAPES = ["caps2", "caps64", "churn", "million", "gc", "spans", "calls", "text"]
# GHC has no event for a call, and its spans are messages.
GHC_SHAPES = [shape for shape in SHAPES if shape != "calls"]
TEXT_HEAVY = {("ours", "text"), ("GHC's", "text"), ("GHC's", "spans")}

# The log comes last. It is also put in place of LOG.
FOLDS = {
    **{name: name.split() for name in (
        "info", "stats", "timeline", "timeline --by thread", "threads", "gc", "spans", "heap", "profile", "messages",
        "diagnose", "why", "validate")},
    "check": ["check", "-e", "events.lost == 0"],
    "diff": ["diff", "--base", "LOG", "--new"],
    "plot timeline": ["plot", "timeline", "-o", "out.svg"],
    "plot threads": ["plot", "threads", "-o", "out.svg"],
    "report": ["report", "-o", "out.html"],
    "convert": ["convert", "-o", "out.evlog"]}
PER_EVENT = {
    "show": ["show"],
    "show --json": ["show", "--json"],
    **{f"export {form}": ["export", "--format", form] for form in ("csv", "chrome", "ghc")}}
COMMANDS = FOLDS | PER_EVENT
ANSWERED = (0, 1, 3)


def make(bench: Bench, shape: str, events: int) -> pathlib.Path:
    """A new seed each time, so that nothing can be tuned to these logs."""
    log = bench.folder / f"{shape}.evlog"
    bench.output([BUILD / "tests" / "shapes", shape, events, random.getrandbits(32), "+trace=all", f"+trace-out={log}"])
    return log


def cost_of(bench: Bench, name: str, log: pathlib.Path, repeats: int = 2) -> Cost:
    words = [log if word == "LOG" else word for word in COMMANDS[name]]
    return bench.cost([EVTRACE, *words, log], repeats=repeats, statuses=ANSWERED)


def rates_on(bench: Bench, log: pathlib.Path) -> dict[str, float]:
    millions = bench.metrics(log)["events.total"] / 1e6
    return {name: millions * (1 + words.count("LOG")) / cost_of(bench, name, log).wall_s
            for name, words in COMMANDS.items()}


def rates(bench: Bench) -> None:
    columns: dict[tuple[str, str], dict[str, float]] = {}
    for shape in SHAPES:
        log = make(bench, shape, EVENTS // 4 if shape == "text" else EVENTS)
        columns["ours", shape] = rates_on(bench, log)
        if shape in GHC_SHAPES:
            bench.output([EVTRACE, "export", "-o", "shape.eventlog", log])
            columns["GHC's", shape] = rates_on(bench, bench.folder / "shape.eventlog")
            (bench.folder / "shape.eventlog").unlink()
        log.unlink()
    for form, shapes in (("ours", SHAPES), ("GHC's", GHC_SHAPES)):
        print(f"  {'M events/s, ' + form:<26}" + "".join(f"{shape:>9}" for shape in shapes))
        for name in COMMANDS:
            print(f"  {name:<26}" + "".join(f"{columns[form, shape][name]:>9.0f}" for shape in shapes))
    for name in COMMANDS:
        targets = {column: 10 if column in TEXT_HEAVY or name in PER_EVENT else 20 for column in columns}
        margins = {column: columns[column][name] / targets[column] for column in columns}
        worst = min(margins, key=margins.__getitem__)
        bench.report(f"{name}: worst shape, {worst[1]}, {worst[0]}", columns[worst][name], "M/s",
                     at_least=targets[worst])


def start_up(bench: Bench) -> None:
    small = ROOT / "tests" / "data" / "ghc" / "healthy.eventlog"
    ms = {name: 1e3 * cost_of(bench, name, small, 10).wall_s for name in COMMANDS if not name.startswith("plot")}
    slowest = max(ms, key=ms.__getitem__)
    bench.report(f"a small log: slowest command, {slowest}", ms[slowest], "ms", at_most=10)


def scaling(bench: Bench) -> None:
    costs = []
    for events in (EVENTS // 2, 5 * EVENTS):
        log = make(bench, "spans", events)
        costs.append({name: cost_of(bench, name, log) for name in COMMANDS})
        log.unlink()
    time = {name: costs[1][name].wall_s / costs[0][name].wall_s for name in COMMANDS}
    memory = {name: costs[1][name].peak_mb / costs[0][name].peak_mb for name in COMMANDS}
    for what, ratios, target in (("time", time, 11), ("memory", memory, 1.5)):
        worst = max(ratios, key=ratios.__getitem__)
        bench.report(f"ten times the events: most growth in {what}, {worst}", ratios[worst], "x", at_most=target)


def run(bench: Bench) -> None:
    rates(bench)
    start_up(bench)
    scaling(bench)
