"""what the Ruby adapter costs on markdown.rb, beside ruby-prof"""
from harness import EVTRACE, PEERS, Bench

SCRIPT = PEERS / "markdown.rb"
# The profile is not printed, so that only recording is timed.
PROFILED = f"require 'ruby-prof'; RubyProf.start; load '{SCRIPT}'; RubyProf.stop"


def run(bench: Bench) -> None:
    if not bench.has("ruby"):
        return
    ruby = ["ruby", SCRIPT]
    record = [EVTRACE, "record", "-o", "ruby.evlog"]
    bench.report("default tracing: CPU added", bench.added_percent(ruby, [*record, *ruby]), "%", at_most=2)
    bench.report("  without the gc class, whose hook slows Ruby's allocator",
                 bench.added_percent(ruby, [*record, "+trace=default,-gc", *ruby]), "%")
    plain_s = bench.cost(ruby, repeats=3).cpu_s
    ours_s = bench.cost([*record, "+trace=default,call", *ruby], repeats=3).cpu_s - plain_s
    bench.report("call tracing: CPU added", 100 * ours_s / plain_s, "%")
    if bench.has("ruby-prof"):
        theirs_s = bench.cost(["ruby", "-e", PROFILED], repeats=2).cpu_s - plain_s
        bench.report("  ruby-prof", 100 * theirs_s / plain_s, "%")
        bench.report("  as a share of ruby-prof's", ours_s / theirs_s, "x", at_most=0.25)
