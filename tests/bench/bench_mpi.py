"""what the MPI adapter costs, and reading the logs of many ranks"""
import os
import pathlib

from harness import BUILD, EVTRACE, Bench

MPIRUN = ["mpirun", "-np", "1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo",
          "--mca", "pml", "ob1", "--bind-to", "none", *(["--allow-run-as-root"] if os.geteuid() == 0 else [])]
EVENTS_PER_ROUND = 6


def time_adapter(bench: Bench) -> None:
    job = [*MPIRUN, BUILD / "rts" / "adapters" / "mpi" / "job", "cost"]
    plain_ns, traced_ns = (min(float(bench.output(words)) for _ in range(3))
                           for words in (job, [EVTRACE, "record", "-o", "job.evlog", "--", *job]))
    bench.report("a rank's message to itself, untraced", plain_ns, "ns")
    bench.report("  added by tracing its send and receive", traced_ns - plain_ns, "ns")


def time_reading(bench: Bench, ranks: int, rounds: int) -> None:
    bench.output([BUILD / "tests" / "ranks", ranks, rounds, "both", 2])
    logs: list[pathlib.Path] = sorted(bench.folder.glob("rank[0-9]*.evlog"))
    millions = ranks * rounds * EVENTS_PER_ROUND / 1e6
    cost = bench.cost([EVTRACE, "messages", *logs], repeats=2)
    bench.report(f"messages: {ranks} ranks, {millions:.0f} million events", millions / cost.wall_s, "M/s",
                 at_least=20)
    bench.report("  memory", cost.peak_mb, "MB", at_most=256)
    bench.report("  memory of why", bench.cost([EVTRACE, "why", *logs], repeats=1).peak_mb, "MB", at_most=256)
    convert_s = bench.cost([EVTRACE, "convert", "-o", "ranks.evlog", *logs], repeats=2).wall_s
    bench.report("  convert", millions / convert_s, "M/s", at_least=20)
    bench.report("  messages on the converted log", millions / bench.cost(
        [EVTRACE, "messages", "ranks.evlog"], repeats=2).wall_s, "M/s", at_least=20)
    for log in logs:
        log.unlink()


def run(bench: Bench) -> None:
    if bench.has("mpirun"):
        time_adapter(bench)
    time_reading(bench, 4, 1_000_000)
    time_reading(bench, 256, 20_000)
