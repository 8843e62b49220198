"""diff's false alarms and misses on fresh runs, and how fast the gates read"""
import collections
import dataclasses
import itertools
import json
import pathlib
import random
import subprocess
from collections.abc import Callable, Sequence

from harness import BUILD, EVTRACE, Bench, Words

RUNS_A_SIDE = 5
SAME_BATCHES = 15
MORE_BATCHES = 7
COMPARISONS = 100
EVENTS = 20_000_000


@dataclasses.dataclass(frozen=True)
class Program:
    name: str
    work: int
    command: Callable[[int, str], Words]  # from an amount of work and a log's name


def programs(bench: Bench) -> list[Program]:
    examples = BUILD / "rts" / "examples"
    found = [
        Program("tree", 20,
                lambda work, log: [examples / "tree", "-N2", "--rounds", work, f"+trace-out={log}"]),
        Program("pingpong", 5000,
                lambda work, log: [examples / "pingpong", "-N2", "--rounds", work, f"+trace-out={log}"]),
        # Its jobs grow longer and nothing else changes, so only time can show it.
        Program("workers", 200,
                lambda work, log: [examples / "workers", "-N2", "--job", work, f"+trace-out={log}"]),
    ]
    if bench.has("ghc"):
        ledger = bench.haskell("Ledger")
        found.append(Program("Ledger.hs", 3000,
                             lambda work, log: [ledger, work, "+RTS", "-N2", "-l", f"-ol{log}"]))
    return found


def batch(bench: Bench, program: Program, work: int, name: str) -> pathlib.Path:
    """Runs made one after another, as a CI job makes them, so that the load drifts between batches."""
    logs = [f"run{index}.log" for index in range(RUNS_A_SIDE)]
    for log in logs:
        bench.output(program.command(work, log))
    bench.output([EVTRACE, "diff", "--save", name, *logs])
    for log in logs:
        (bench.folder / log).unlink()
    return bench.folder / name


def verdicts(comparisons: Sequence[Sequence[str | pathlib.Path]]) -> collections.Counter[str]:
    answers = (subprocess.run([EVTRACE, "diff", "--json", *words], capture_output=True).stdout
               for words in random.sample(comparisons, COMPARISONS))
    return collections.Counter(json.loads(answer)["verdict"] for answer in answers)


def alternated_verdicts(bench: Bench, program: Program) -> collections.Counter[str]:
    """Each comparison deals ten consecutive runs to the two sides in turn, so both see the same drift."""
    width = 2 * RUNS_A_SIDE
    logs = [bench.folder / f"run{index}.log" for index in range(COMPARISONS + width - 1)]
    for log in logs:
        bench.output(program.command(program.work, log.name))
    found = verdicts([["--base", *logs[first:first + width:2], "--new", *logs[first + 1:first + width:2]]
                      for first in range(COMPARISONS)])
    for log in logs:
        log.unlink()
    return found


def accuracy(bench: Bench, program: Program) -> None:
    """Each comparison is a different pair of batches. Pairs share batches, so they are not independent."""
    plan = [False] * SAME_BATCHES + [True] * MORE_BATCHES
    random.shuffle(plan)
    batches: dict[bool, list[pathlib.Path]] = {False: [], True: []}
    for index, has_more in enumerate(plan):
        work = program.work * 6 // 5 if has_more else program.work
        batches[has_more].append(batch(bench, program, work, f"{program.name}.{index}.json"))
    same = verdicts([(old, new) for old in batches[False] for new in batches[False] if old != new])
    more = verdicts(list(itertools.product(batches[False], batches[True])))
    bench.report(f"{program.name}, unchanged: regressions", same["regression"], "of 100", at_most=1)
    bench.report(f"{program.name}, unchanged: too noisy to say", same["too-noisy"], "of 100")
    bench.report(f"{program.name}, unchanged, runs alternated: regressions",
                 alternated_verdicts(bench, program)["regression"], "of 100", at_most=1)
    bench.report(f"{program.name}, 20% more work: regressions", more["regression"], "of 100", at_least=95)


def speed(bench: Bench) -> None:
    for shape in ("caps2", "caps64", "million"):
        log = bench.folder / "gate.evlog"
        bench.output([BUILD / "tests" / "shapes", shape, EVENTS, random.getrandbits(32), f"+trace-out={log}"])
        events = bench.metrics(log)["events.total"]
        commands: dict[str, Words] = {
            "validate": ["validate", log],
            "check": ["check", "-e", "sched.fairness > 0", "-e", "sched.idle_while_queued_share < 1", log],
            "diff": ["diff", log, log],
            "diff --exact": ["diff", "--exact", log, log],
        }
        for name, words in commands.items():
            cost = bench.cost([EVTRACE, *words], repeats=2, statuses=(0, 1))
            rate = events * words.count(log) / cost.wall_s / 1e6
            bench.report(f"{name}: {shape}", rate, "M/s", at_least=20)
        log.unlink()


def run(bench: Bench) -> None:
    for program in programs(bench):
        accuracy(bench, program)
    speed(bench)
