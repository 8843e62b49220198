"""What an empty hook adds to an event, with and without a log."""
from harness import BUILD, Bench


def run(bench: Bench) -> None:
    cases: dict[str, list[str]] = {"without a log": [],
                                   "while recording": ["+trace=call", "+trace-out=hooks.evlog"]}
    for what, flags in cases.items():
        output = bench.output([BUILD / "tests" / "hook_cost", 200_000_000, *flags])
        plain, of_process, of_thread, after = (float(word) for word in output.split())
        bench.report(f"an event {what}, with no hook", plain, "ns")
        bench.report("  added by one empty hook", of_process - plain, "ns", at_most=5)
        bench.report("  added by one empty hook for the thread", of_thread - plain, "ns", at_most=5)
        bench.report("  still added once they are removed", after - plain, "ns", at_most=0.5)
