"""Runs the benchmarks named, or all. Exits 1 when a target is missed."""
import importlib
import pathlib
import sys
import tempfile

from harness import BUILD, Bench


def main() -> int:
    known = sorted(path.stem.removeprefix("bench_") for path in pathlib.Path(__file__).parent.glob("bench_*.py"))
    if not set(sys.argv[1:]) <= set(known):
        print("the benchmarks are:", *known, file=sys.stderr)
        return 2
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        bench = Bench(pathlib.Path(folder))
        for name in sys.argv[1:] or known:
            module = importlib.import_module(f"bench_{name}")
            print(f"\n{name}: {module.__doc__}", flush=True)
            module.run(bench)
    print("\nMissed: " + "; ".join(bench.missed) if bench.missed else "\nEvery target was met.")
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
