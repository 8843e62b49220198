"""Measuring, and reporting against targets. A benchmark is a function `run(bench)` in a bench_*.py file."""
import dataclasses
import json
import os
import pathlib
import shutil
import statistics
import subprocess
from collections.abc import Callable, Mapping, Sequence

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "release"
PEERS = ROOT / "tests" / "bench" / "peers"
EVTRACE = BUILD / "analyzer" / "evtrace"
MEASURE = BUILD / "tests" / "measure"

Words = Sequence[object]


@dataclasses.dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float


class Bench:
    """Commands run in `folder`, whose files last for the whole run so that benchmarks can share inputs."""

    def __init__(self, folder: pathlib.Path) -> None:
        self.folder = folder
        self.missed: list[str] = []

    def output(self, words: Words, env: Mapping[str, str] | None = None) -> str:
        return subprocess.run([str(word) for word in words], cwd=self.folder, check=True, text=True,
                              capture_output=True, env={**os.environ, **(env or {})}).stdout

    def cost(self, words: Words, repeats: int = 5, env: Mapping[str, str] | None = None,
             statuses: Sequence[int] = (0,)) -> Cost:
        """The least of each cost over some runs, with the output discarded."""
        costs = []
        for _ in range(repeats):
            status, wall_s, cpu_s, peak_kib = self.output([MEASURE, *words], env).split()
            if int(status) not in statuses:
                raise subprocess.CalledProcessError(int(status), [str(word) for word in words])
            costs.append(Cost(float(wall_s), float(cpu_s), int(peak_kib) / 1024))
        return Cost(min(c.wall_s for c in costs), min(c.cpu_s for c in costs), min(c.peak_mb for c in costs))

    def added_percent(self, plain: Words, traced: Words, pairs: int = 11) -> float:
        """The CPU time that tracing adds. Runs alternate, since machines drift by more than that."""
        costs = [[self.cost(words, repeats=1).cpu_s for words in (plain, traced)] for _ in range(pairs)]
        return 100 * (statistics.median(after / before for before, after in costs) - 1)

    def once(self, name: str, make: Callable[[pathlib.Path], object]) -> pathlib.Path:
        """The file of this name, made on first use."""
        path = self.folder / name
        if not path.exists():
            make(path)
        return path

    def haskell(self, name: str) -> pathlib.Path:
        flags = [] if name == "Count" else ["-threaded", "-eventlog", "-rtsopts"]
        return self.once(name, lambda path: self.output(
            ["ghc", "-O", *flags, "-outputdir", f"{name}.objects", "-o", path, PEERS / f"{name}.hs"]))

    def metrics(self, log: pathlib.Path) -> dict[str, float]:
        found: dict[str, float] = json.loads(self.output([EVTRACE, "stats", "--json", log]))["metrics"]
        return found

    def has(self, program: str) -> bool:
        if not shutil.which(program):
            print(f"  ({program} is not installed)")
        return shutil.which(program) is not None

    def report(self, what: str, value: float, unit: str, at_most: float | None = None,
               at_least: float | None = None) -> None:
        met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
        target = f"<= {at_most:g}" if at_most is not None else f">= {at_least:g}" if at_least is not None else ""
        verdict = "" if not target else "met" if met else "MISSED"
        print(f"  {what:<62}{value:>10.{0 if value >= 100 else 2}f} {unit:<10}{target:<9}{verdict}".rstrip(),
              flush=True)
        if not met:
            self.missed.append(what)
