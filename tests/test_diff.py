"""diff: its verdicts on made-up runs and on real ones, baselines, and --exact."""
import json
import pathlib
import random
import xml.etree.ElementTree as xml

import pytest

from story import story
from support import DATA, corpus, needs_corpus

HEALTHY = DATA / "ghc" / "healthy.eventlog"
USUAL = {"time.elapsed_ns": 1e9, "sched.running_ns": 1.8e9, "sched.parallelism": 1.8,
         "gc.allocated_bytes": 1e9, "gc.collections": 500, "sched.blocks": 1000, "sched.switches": 3000,
         "sched.steady_running_ns": 1.7e9, "gc.max_heap_bytes": 3 << 20,
         "machine.stall_share": 0.01, "machine.spike_share": 0.01}
SLOWER = {"time.elapsed_ns": 1.3, "sched.running_ns": 1.3, "sched.steady_running_ns": 1.3}


def made_up(name, factors=None, runs=5, noise=0.01, chance=None):
    """A baseline whose metrics are the usual ones times `factors`, and times some noise."""
    chance = chance or random.Random(name)
    metrics = {metric: [value * (factors or {}).get(metric, 1) * chance.lognormvariate(0, noise)
                        for _ in range(runs)]
               for metric, value in USUAL.items()}
    pathlib.Path(name).write_text(json.dumps({"evtrace_baseline": 1, "runs": runs, "metrics": metrics}))
    return name


def diff(build, base, new, *more, status=None):
    return build.json("diff", "--base", *base, "--new", *new, *more, status=status)


@pytest.mark.parametrize("factors, runs, verdict, lead", [
    ({}, 5, "no-change", None),
    ({}, 1, "no-change", None),
    ({"gc.allocated_bytes": 1.02}, 5, "no-change", None),
    ({"gc.allocated_bytes": 1.2, **SLOWER}, 5, "regression", "gc.allocated_bytes"),
    ({"gc.allocated_bytes": 1.2}, 1, "regression", "gc.allocated_bytes"),
    ({"gc.allocated_bytes": 0.8}, 5, "improvement", "gc.allocated_bytes"),
    (SLOWER, 5, "regression", "sched.running_ns"),
    (SLOWER, 1, "too-noisy", "sched.running_ns"),
    ({**SLOWER, "machine.stall_share": 40}, 5, "too-noisy", "sched.running_ns"),
    ({**SLOWER, "machine.spike_share": 40}, 5, "too-noisy", "sched.running_ns"),
    ({"sched.blocks": 1.2, "machine.stall_share": 40}, 5, "regression", "sched.blocks"),
    ({"sched.parallelism": 0.5, "time.elapsed_ns": 2}, 5, "regression", "sched.parallelism"),
    ({"sched.parallelism": 0.7, "sched.running_ns": 0.5, "time.elapsed_ns": 0.7}, 5, "improvement", None),
    ({"sched.steady_running_ns": 1.3}, 5, "no-change", None),
    ({"gc.max_heap_bytes": 1.4}, 5, "no-change", None),
    ({"gc.max_heap_bytes": 3}, 5, "regression", "gc.max_heap_bytes"),
    ({"gc.max_heap_bytes": 3, "machine.stall_share": 40}, 5, "too-noisy", "gc.max_heap_bytes"),
])
def test_a_verdict(build, factors, runs, verdict, lead):
    answer = diff(build, [made_up("base", runs=runs)], [made_up("new", factors, runs)],
                  status={"regression": 1, "too-noisy": 3}.get(verdict, 0))
    assert answer["verdict"] == verdict
    assert not lead or (lead in answer["summary"] and answer["changes"][0]["metric"] == lead)


def test_steady_time_shows_more_work_when_both_sides_are_interrupted(build):
    busy = [{"machine.spike_share": 60, "sched.running_ns": 1 + i / 4} for i in range(5)]
    sides = [[made_up(f"{side}{i}", {**busy[i], "sched.steady_running_ns": work}, 1) for i in range(5)]
             for side, work in (("base", 1), ("new", 1.2))]
    answer = diff(build, *sides, status=1)
    assert answer["changes"][0]["metric"] == "sched.steady_running_ns"


@pytest.mark.release_only
def test_noise_alone_is_seldom_a_regression_and_never_reassuring(build):
    chance = random.Random(0)
    pairs = ([[made_up(side, noise=0.5, chance=chance)] for side in ("base", "new")] for _ in range(300))
    verdicts = [diff(build, *pair)["verdict"] for pair in pairs]
    assert verdicts.count("regression") <= 6
    assert verdicts.count("too-noisy") > 200


def test_options_choose_what_is_judged(build):
    sides = [made_up("base", noise=0)], [made_up("new", {"gc.allocated_bytes": 1.04}, noise=0)]
    diff(build, *sides, status=0)
    diff(build, *sides, "--threshold", "2%", status=1)
    diff(build, *sides, "--threshold", "2%", "--ignore", "gc.*", status=0)
    diff(build, *sides, "--threshold", "2%", "--metric", "sched.blocks", status=0)
    assert {row["metric"] for row in diff(build, *sides, "--all")["changes"]} == set(USUAL)
    for words, message in ((["--metric", "gc.colections"], "did you mean 'gc.collections'"),
                           (["--metric", "spark.dud"], "neither side"),
                           (["--ignore", "*"], "no metric is left"),
                           (["--threshold", "5"], "percentage"), (["--untimed"], "does not go with"),
                           (["--exact"], "golden log")):
        assert message in build.evtrace("diff", "base", "new", *words, status=2).stderr


def test_it_says_in_which_thread_and_span(build):
    def side(name, slow_us):
        return [story(build, f"""0 0 run 1; 0 0 label 1 label=steady; 50000 0 stop 1 finished; 50000 0 run 2
            50000 0 label 2 label=slow; 50000 0 span_begin name=parse; {slow_us + i} 0 span_end name=parse
            {slow_us + i} 0 stop 2 finished""", f"{name}{i}.jsonl") for i in range(3)]

    base, new = side("base", 150000), side("new", 250000)
    answer = diff(build, base, new, status=1)
    assert [(row["label"], row["metric"]) for row in answer["threads"]] == [("slow", "thread.running_ns")]
    assert [(row["span"], round(row["ratio"], 2)) for row in answer["spans"]] == [("parse", 2)]
    text = build.evtrace("diff", "--base", *base, "--new", *new, "--format", "markdown", status=1).stdout
    assert "| slow | thread.running_ns | 100 ms | 200 ms | +100.0% |" in text
    build.evtrace("diff", "--base", *base, "--new", *new, "-o", "out.xml", status=1)
    assert xml.parse("out.xml").find(".//failure/..").get("name") == "sched.running_ns"


def test_a_lost_metric_or_an_incomplete_log_never_passes(build):
    whole = story(build, "0 0 run 1; 5 0 heap_allocated bytes=9; 9 0 stop 1", "whole.jsonl")
    lacking = story(build, "0 0 run 1; 9 0 stop 1")
    assert "only one side" in diff(build, [whole], [lacking], status=3)["summary"]
    killed = DATA / "ghc" / "killed-early.eventlog"
    assert diff(build, [HEALTHY], [killed], status=3)["verdict"] == "incomplete"
    build.evtrace("diff", "--save", "saved.json", killed, status=2)
    assert not pathlib.Path("saved.json").exists()


def test_a_baseline_stands_for_its_logs_however_it_was_saved(build):
    new = [DATA / "ghc" / "setcaps.eventlog"]
    build.evtrace("diff", "--base", HEALTHY, HEALTHY, "--save", "saved.json")
    saved = pathlib.Path("saved.json")
    assert saved.stat().st_size < 10000
    expected = build.evtrace("diff", "--base", HEALTHY, HEALTHY, "--new", *new, status=None).stdout
    original = saved.read_text()
    for text in (original, "\ufeff" + original.replace("\n", "\r\n"),
                 json.dumps(json.loads(original), sort_keys=True)):
        saved.write_bytes(text.encode())
        assert build.evtrace("diff", saved, *new, status=None).stdout == expected
    assert "was saved with no --from" in build.evtrace("diff", "--to", "1s", saved, *new, status=2).stderr
    for text, message in ((original[:400], "saved.json:"), (original.replace(": 1,", ": 2,", 1), "version"),
                          (original.replace("[", '["x", ', 1), "list"),
                          (original.replace("[", "[-", 1), "number")):
        saved.write_text(text)
        assert message in build.evtrace("diff", saved, *new, status=2).stderr


@needs_corpus
@pytest.mark.parametrize("kind, status, lead", [
    ("same", 0, "No change"), ("gc", 1, "gc.allocated_bytes"), ("serial", 1, "sched.parallelism"),
    ("noisy", 3, "Too noisy"),
])
def test_the_corpus(build, kind, status, lead):
    base, new = ([corpus(f"regress-{side}-{i}") for i in range(1, 6)] for side in ("base", kind))
    assert lead in diff(build, base, new, status=status)["summary"]
    for old_log, new_log in zip(base, new):
        diff(build, [old_log], [new_log], status=status)


GOLDEN = "1 0 create 1; 2 0 run 1; 3 0 span_begin name=a; 4 0 user_message text=hi; 5 0 stop 1 lock object=3"


def exact(build, text, *more, golden=GOLDEN, status):
    return build.json("diff", "--exact", story(build, golden, "golden.jsonl"), story(build, text), *more,
                      status=status)["checks"][0]


@pytest.mark.parametrize("old, new, number", [
    ("2 0 run", "2.001 0 run", 2), ("2 0 run", "2 1 run", 2), ("name=a", "name=b", 3), ("=hi", "=ho", 4),
    ("user_message", "user_marker", 4), ("lock", "sleep", 5), ("object=3", "object=4", 5),
    ("; 5 0 stop 1 lock object=3", "", 5), ("object=3", "object=3; 6 0 cap_idle", 6),
])
def test_exact_shows_the_first_divergence(build, old, new, number):
    check = exact(build, GOLDEN.replace(old, new), status=1)
    assert check["value"] == number
    assert [line[0] for line in check["details"]].count(" ") == number - 1


def test_exact_ignores_what_differs_between_identical_runs(build):
    exact(build, "0 - process_id pid=7; 0 - wall_clock seconds=9; 0 0 trace_stall wait_ns=5;" + GOLDEN,
          status=0)
    exact(build, "1 0 run 1; 1 0 stop 1 object=0x7f0000001000",
          golden="1 0 run 1; 1 0 stop 1 object=0x7f5500002000", status=0)
    exact(build, GOLDEN.replace("5 0", "9 0"), "--untimed", status=0)
    tied = "1 0 run 1; 1 1 run 2; 1 0 stop 1; 2 1 stop 2"
    exact(build, "1 1 run 2; 1 0 run 1; 1 0 stop 1; 2 1 stop 2", golden=tied, status=0)
    exact(build, "1 1 run 2; 1 0 run 1; 1 0 stop 1 lock; 2 1 stop 2", golden=tied, status=1)
    assert exact(build, "1 1 run 2; 1 0 run 1; 1 0 stop 1; 3 1 stop 2", golden=tied, status=1)["value"] == 4


def test_exact_is_unsure_where_events_are_missing(build):
    exact(build, GOLDEN.replace("4 0 user_message text=hi", "4 0 gap until_ns=4500 events=1"), status=3)


def test_a_saved_golden_log_matches_its_source_and_holds_no_arguments(build):
    build.evtrace("diff", "--exact", "--save", "golden.jsonl", HEALTHY)
    assert "program_args" not in pathlib.Path("golden.jsonl").read_text()
    build.evtrace("diff", "--exact", "golden.jsonl", HEALTHY)


def test_an_unproven_gain_is_not_called_no_change(build):
    faster = dict.fromkeys(SLOWER, 0.55)
    answer = diff(build, [made_up("base", runs=1)], [made_up("new", faster, 1)], status=0)
    assert answer["summary"].startswith("No confirmed change")
    assert {row["metric"]: row["verdict"] for row in answer["changes"]}["time.elapsed_ns"] == "unconfirmed"
