"""validate: each invariant can fail, and what is normal does not."""
import random

import pytest

from story import story
from support import CORPUS, DATA, needs_corpus

START = "1 0 create 1; 2 0 create 2; 3 0 run 1;"
GHC_GC = "1 0 create 1; 2 0 gc_request_par; 3 0 gc_begin; 4 0 gc_end;"
MANY_FINISH = ";".join(f"5 0 run {id}; 5 0 stop {id} finished" for id in range(10, 1010))

# The invariant, the log, and the time of the offending event.
BAD = [
    ("one-capability", START + "4 1 run 1", 4),
    ("one-thread", START + "4 0 run 2", 4),
    ("runs-when-runnable", START + "4 0 stop 1 lock; 5 0 run 1", 5),
    ("runs-when-runnable", START + "4 0 stop 1 lock; 5 0 run 1; 6 0 wakeup 1", 5),
    ("runs-when-runnable", START + "4 0 stop 1 lock; 5 0 run 1; 500 1 wakeup 1", 5),
    ("finished-is-final", START + "4 0 stop 1 finished; 5 0 run 1", 5),
    ("finished-is-final", START + "4 0 stop 1 finished; 5 0 wakeup 1; 6 0 run 1", 6),
    ("finished-is-final", START + f"4 0 stop 1 finished; {MANY_FINISH}; 6 0 run 1", 6),
    ("created-once", START + "4 0 create 2", 4),
    ("stop-follows-run", START + "4 1 stop 2 yield", 4),
    ("stop-follows-run", START + "4 1 stop 1 yield", 4),
    ("world-is-stopped", "1 0 create 1; 2 0 gc_begin; 3 1 run 1; 4 1 stop 1 yield; 5 0 gc_end", 3),
    ("world-is-stopped", START + "4 1 gc_begin; 5 1 gc_end; 6 0 stop 1 yield", 5),
    ("world-is-stopped", START + "4 1 gc_request_par; 5 1 gc_begin; 6 0 stop 1 yield; 7 1 gc_end", 6),
    ("phases-pair", "1 0 gc_begin; 2 0 gc_begin; 3 0 gc_end", 2),
    ("phases-pair", "1 0 gc_begin; 2 0 gc_end; 3 0 gc_end", 3),
    ("phases-pair", "1 0 gc_begin; 2 0 gc_work", 2),
    ("phases-pair", "1 - gc_mark_end", 1),
    ("spans-pair", START + "4 0 span_end name=a", 4),
    ("spans-pair", START + "4 0 span_begin name=a; 5 0 stop 1 finished", 5),
    ("spans-pair", START + "4 0 span_begin name=a; 5 0 stop 1 yield", 5),
    ("calls-balance", START + "4 0 method_call method=a; 5 0 method_return method=b", 5),
    ("calls-balance", "3 0 method_call method=a; 4 0 c_call method=b; 5 0 method_return method=a", 5),
    ("sparks-conserved", "1 0 spark_create; 2 0 spark_run; 3 1 spark_steal", 3),
    ("sparks-conserved", "1 0 spark_counters created=9 converted=4; 2 1 spark_counters fizzled=4", 2),
    ("sparks-conserved", "1 0 spark_counters dud=2; 2 0 spark_counters dud=1", 2),
]


def outcomes(answer):
    return {check["name"]: check["outcome"] for check in answer["checks"] if check["outcome"] != "pass"}


@pytest.mark.parametrize("invariant, text, time", BAD, ids=[case[0] for case in BAD])
def test_a_bad_log_fails_its_invariant_alone(build, invariant, text, time):
    answer = build.json("validate", story(build, text), status=1)
    assert outcomes(answer) == {invariant: "fail"}
    check = next(check for check in answer["checks"] if check["name"] == invariant)
    assert check["time_ns"] == time * 1000
    assert [line.split()[1] for line in check["details"] if line[0] == ">"] == [f"{time / 1e6:.9f}"]


def test_every_invariant_has_a_bad_log(build):
    names = {check["name"] for check in build.json("validate", story(build, START))["checks"]}
    assert names == {case[0] for case in BAD}


@pytest.mark.parametrize("text", [
    START + "4 0 stop 1 foreign; 5 1 run 1",
    START + "4 0 stop 1 sleep; 5 0 runnable 1; 6 0 run 1",
    START + "4 0 stop 1 lock; 5 0 run 1; 5 1 wakeup 1",
    START + "4 1 wakeup 1; 5 0 stop 1 lock; 6 0 run 1",
    START + "4 0 stop 1 finished; 5 0 create 1; 6 0 run 1",
    START + "4 0 gc_begin; 5 0 gc_end; 6 0 stop 1 yield",
    START + "4 1 gc_begin; 5 0 stop 1 yield; 6 0 gc_begin; 7 0 gc_end; 8 0 run 1; 8 1 gc_end",
    "1 1 spark_steal; 1 0 spark_create",
    "1 0 spark_counters created=9 converted=4 remaining=1; 2 1 spark_counters fizzled=3 collected=1",
    START + "4 0 trace_classes classes=gc; 5 0 trace_classes classes=sched; 6 1 run 1; 7 0 run 2",
    "1 0 method_call method=a; 2 0 fiber_switch fiber=1; 3 0 method_call method=b;"
    "4 0 fiber_switch fiber=0; 5 0 method_return method=a",
])
def test_what_can_happen_passes(build, text):
    assert outcomes(build.json("validate", story(build, text))) == {}


@pytest.mark.parametrize("invariant, text, origin", [
    ("runs-when-runnable", START + "4 0 stop 1 mvar; 5 0 run 1", "ghc"),
    ("spans-pair", START + "4 0 user_message 'text=STOP a'", "ghc"),
    ("sparks-conserved", "1 0 spark_counters created=9 overflowed=1", "ghc"),
    ("spans-pair", START + "4 0 span_begin name=a; 5 0 stop 1 channel", "evtrace"),
    ("stop-follows-run", "1 0 stop 1 yield", "evtrace"),
    ("calls-balance", "1 0 method_return method=a", "evtrace"),
    ("calls-balance", "1 0 method_call method=a; 2 0 method_call method=b; 3 0 raise exception=E;"
                      "4 0 c_call method=c; 5 0 c_return method=c; 6 0 method_return method=a", "evtrace"),
])
def test_what_is_normal_is_a_note(build, invariant, text, origin):
    assert outcomes(build.json("validate", story(build, text, origin=origin))) == {invariant: "note"}


def test_ghc_may_log_a_follower_before_the_request(build):
    log = story(build, GHC_GC + "5 1 gc_begin; 6 0 gc_request_par; 7 0 gc_begin; 9 0 gc_end; 10 0 run 1;"
                                "11 1 gc_end", origin="ghc")
    assert outcomes(build.json("validate", log)) == {}
    assert build.metrics(log)["gc.pause.total_ns"] == 3000


def test_missing_events_excuse_only_what_they_could_explain(build):
    gap = START + "4 0 stop 1 lock; 5 0 gap until_ns=6000 events=3; 7 0 run 1;"
    assert outcomes(build.json("validate", story(build, gap), status=3)) == {"complete-log": "unsure"}
    answer = build.json("validate", story(build, gap + "8 1 run 1"), status=1)
    assert outcomes(answer)["one-capability"] == "fail"


def test_a_window_judges_its_own_events_by_what_came_before(build):
    log = story(build, START + "10 0 stop 1 finished; 20 0 run 1; 21 0 stop 1 yield; 30 0 cap_idle")
    build.evtrace("validate", "--to", "15us", log)
    build.evtrace("validate", "--from", "25us", log)
    build.evtrace("validate", "--from", "15us", log, status=1)


@pytest.mark.parametrize("seed", range(4))
def test_one_repeated_run_among_many_events_is_found_with_its_context(build, seed):
    log = build.trace(build.example("pingpong"), "-N2", "--rounds", "400", "--seed", seed)
    events = build.events(log)
    runs = [i for i, event in enumerate(events) if event["event"] == "thread_run"]
    at = random.Random(seed).choice(runs[9:-9])
    events.insert(at + 1, {**events[at], "cap": 5})
    check = build.json("validate", build.assemble(events), status=1)["checks"][0]
    around = [line[1:] for line in check["details"]]
    assert around == build.evtrace("show", "log.jsonl").stdout.split("\n")[at - 4:at + 5]


def test_whole_ghc_logs_pass_and_a_truncated_one_cannot(build):
    for name in ("healthy", "deadlock", "setcaps", "nursery-large"):
        build.evtrace("validate", DATA / "ghc" / f"{name}.eventlog")
    build.evtrace("validate", DATA / "ghc" / "killed-early.eventlog", status=3)


@needs_corpus
@pytest.mark.release_only
def test_the_corpus_passes(build):
    logs = sorted(CORPUS.glob("*/*.eventlog"))
    assert logs
    for log in logs:
        build.evtrace("validate", log, status=build.evtrace("stats", log, status=(0, 3)).returncode)
