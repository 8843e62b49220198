"""check: the rule language, scopes, the scheduler's properties, and the forms of a verdict."""
import pathlib
import random
import xml.etree.ElementTree as xml

import pytest

from story import story
from support import DATA

HEALTHY = DATA / "ghc" / "healthy.eventlog"
SERVER = """
0 0 create 1; 0 0 label 1 'label=web 1'; 0 0 create 2; 0 0 label 2 label=db; 0 1 cap_create capability=1
0 0 run 1; 100 0 span_begin name=request; 300 0 span_end name=request; 400 0 user_marker text=warm
500 0 span_begin name=request; 600 0 stop 1 yield
600 0 run 2; 650 0 span_begin name=query; 700 0 span_end name=query; 900 0 stop 2 finished
900 0 run 1; 1000 0 span_end name=request; 1000 0 stop 1 finished
"""


def values(build, log, *rules, **options):
    words = [word for rule in rules for word in ("-e", rule)]
    answer = build.json("check", *words, log, status=(0, 1), **options)
    return [check.get("value") for check in answer["checks"]]


@pytest.mark.parametrize("rule, status", [
    ("time.elapsed_ns == 1ms", 0), ("time.elapsed_ns<1ms", 1), ("time.elapsed_ns <= 1000 us", 0),
    ("time.elapsed_ns > 0.001s", 1), ("TIME.Elapsed_ns ≥ 1e6", 0), ("time.elapsed_ns != 1000000", 1),
    ("sched.utilisation = 50%", 0), ("sched.utilisation < 0.5", 1), ("sched.parallelism >= 1.6", 1),
    ("gc.collections < 5", 1), ("gc.collections >= 0", 1),
    ("span.max_ns == 500us in span request", 0), ("span.max_ns < 1s in span nothing", 1),
    ("span.count >= 2", 1), ("span.count >= 2 in span 'req*'", 0),
    ("span.runnable_ns == 300us span request", 0),
    ("span.count == 1 in span request from warm", 0), ("span.count == 1 in thread db", 0),
    ('sched.running_ns == 700us in thread "web 1"', 0), ("sched.running_ns >= 0 in thread nobody", 1),
    ("thread.running_ns <= 700us", 0), ("thread.running_ns < 700us", 1),
    ("sched.running_ns == 100us in thread web* from 500 us to 0.8ms", 0),
    ("events.total >= 0 from 5s", 1), ("events.total >= 0 from cold", 1), ("events.total >= 0 to cold", 1),
])
def test_a_rule(build, rule, status):
    build.evtrace("check", "-e", rule, story(build, SERVER), status=status)


def test_sizes_take_units(build):
    allocated = build.metrics(HEALTHY)["gc.allocated_bytes"]
    build.evtrace("check", "-e", f"gc.allocated_bytes < {allocated // 2**20 + 1} MiB",
                  "-e", f"gc.allocated_bytes >= {allocated // 2**20}MB",
                  "-e", "gc.allocation_rate > 1KiB/s", HEALTHY)


@pytest.mark.parametrize("rule, words", [
    ("gc.sync.mx_ns < 1ms", "did you mean 'gc.sync.max_ns'"), ("gc.sync.max < 1ms", "'gc.sync.max_ns'"),
    ("parallelism > 1", "did you mean 'sched.parallelism'"), ("zzzzzzzz > 1", "check --list"),
    ("gc.sync.max_ns < 1MB", "takes a time"), ("gc.copied_bytes < 1ms", "takes a size"),
    ("gc.collections < 1ms", "plain number"), ("gc.collections < nan", "plain number"),
    ("gc.collections <", "plain number"), ("gc.collections 5", "needs one of"),
    ("< 5", "begins with a metric"),
    ("gc.share < 5", "did you mean 5%"), ("sched.parallelism > 1,6", "ambiguous"),
    ("gc.collections < 1 000", "not '000'"), ("gc.collections < 1 from 5", "needs a unit"),
    ("gc.collections < 1 from 2s to 1s", "later"), ("gc.collections < 1 in thread 'a", "not closed"),
    ("gc.collections < 1 in thread a in thread b", "twice"), ("gc.collections < 1 in span a", "span.gc_ns"),
    ("# nothing", "needs a rule"),
])
def test_a_bad_rule_says_what_is_wrong(build, rule, words):
    assert words in build.evtrace("check", "-e", rule, HEALTHY, status=2).stderr


def test_a_rule_file_reads_the_same_however_it_was_saved(build):
    log = story(build, SERVER)
    clean = "time.elapsed_ns < 2ms\nspan.count == 3 in span request\n"
    odd = ("\ufeff# it's\r\n\r\n\tTime.elapsed_ns<2\u00a0ms# why\r \n"
           "  span.count  ==\t3   IN  Span 'request'  ")
    answers = []
    for text in (clean, odd):
        pathlib.Path("gate.rules").write_bytes(text.encode())
        answers.append(build.json("check", "--rules", "gate.rules", log, status=1))
    assert answers[0] == answers[1]
    for content, words in ((clean.encode("utf-16"), "not UTF-8"), (b"# empty\n", "holds no rule"),
                           (b"\r\n\r\ngc.colections < 1", "gate.rules:3: ")):
        pathlib.Path("gate.rules").write_bytes(content)
        assert words in build.evtrace("check", "--rules", "gate.rules", log, status=2).stderr


def test_a_log_with_loss_never_passes(build):
    log = story(build, SERVER + "1100 0 gap until_ns=1200000 events=2")
    answer = build.json("check", "-e", "sched.switches < 10", log, status=3)
    assert not answer["complete"] and {check["outcome"] for check in answer["checks"]} == {"unsure"}
    build.evtrace("check", "-e", "events.lost == 0", log, status=1)


def test_every_metric_of_stats_is_listed_and_has_the_same_value(build):
    metrics = build.metrics(HEALTHY)
    assert set(metrics) <= {row["metric"] for row in build.json("check", "--list")["metrics"]}
    assert values(build, HEALTHY, *(f"{name} >= 0" for name in metrics)) == list(metrics.values())


def test_windows_on_standard_input_agree_with_stats(build):
    chance = random.Random(1)
    windows = [[f"{us}us" for us in sorted(chance.sample(range(1, 50000), 2))] for _ in range(8)]
    with HEALTHY.open("rb") as log:
        found = values(build, "-", *(f"sched.running_ns > 0 from {a} to {b}" for a, b in windows), stdin=log)
    assert found == [build.metrics("--from", a, "--to", b, HEALTHY)["sched.running_ns"] for a, b in windows]
    build.evtrace("check", "--from", "1ms", "-e", "events.lost == 0 to 5ms", HEALTHY, status=2)


def test_starvation_leaves_out_pauses_and_counts_a_thread_that_never_ran(build):
    log = story(build, "0 0 create 1; 10 0 create 2; 20 0 run 1; 50 0 stop 1 yield; 50 0 gc_begin;"
                       "80 0 gc_end; 80 0 run 1; 110 0 stop 1 lock")
    assert values(build, log, "sched.starvation.max_ns < 1", "sched.left_runnable < 1",
                  "sched.left_blocked < 1") == [70000, 1, 1]


def test_fairness_is_jains_index_within_a_label(build):
    log = story(build, "0 0 create 1; 0 0 label 1 label=w-1; 0 0 create 2; 0 0 label 2 label=w-2;"
                       "0 0 create 3; 0 0 label 3 label=other;"
                       "0 0 run 1; 75 0 stop 1 yield; 75 0 run 2; 100 0 stop 2 yield")
    found = values(build, log, "sched.fairness > 0", "sched.fairness > 0 in thread *",
                   "sched.fairness > 0 in thread other")
    assert found == [pytest.approx(1 / (2 * 0.625)), pytest.approx(1 / (3 * 0.625)), None]


@pytest.mark.parametrize("seed", range(5))
def test_idle_while_queued_agrees_with_a_plain_replay(build, seed):
    chance = random.Random(seed)
    queues, running, blocked = [[], [], []], [None] * 3, list(range(1, 6))
    lines = [f"0 {cap} cap_idle" for cap in range(3)]
    wasted = 0
    for time in range(400):
        idle = any(not running[cap] and not queues[cap] for cap in range(3))
        spare = any(len(queues[cap]) + bool(running[cap]) > 1 for cap in range(3))
        wasted += idle and spare
        cap, other, roll = chance.randrange(3), chance.randrange(3), chance.random()
        if roll < 0.25 and blocked:
            queues[other].append(blocked.pop())
            lines.append(f"{time} {cap} wakeup {queues[other][-1]} on={other}")
        elif roll < 0.4 and queues[other]:
            queues[cap].append(queues[other].pop())
            lines.append(f"{time} {cap} migrate {queues[cap][-1]} to={cap}")
        elif running[cap]:
            (blocked if roll < 0.8 else queues[cap]).append(running[cap])
            lines.append(f"{time} {cap} stop {running[cap]} {'lock' if roll < 0.8 else 'yield'}")
            running[cap] = None
        elif queues[other]:
            running[cap] = queues[other].pop(0)
            lines.append(f"{time} {cap} run {running[cap]}")
    log = story(build, ";".join(lines + ["399 0 user_marker text=end"]))
    assert wasted > 0
    assert values(build, log, "sched.idle_while_queued_ns < 1") == [wasted * 1000]


def test_a_hostile_label_stays_text_in_every_form(build):
    label = "</failure>]]>\x1b[2J|[x](y) @all\n# `\uffff"
    log = build.assemble([{"time_ns": 1, "event": "thread_run", "thread": 1},
                          {"event": "thread_label", "thread": 1, "label": label},
                          {"time_ns": 9, "event": "thread_stop", "thread": 1}])
    words = ["check", "-e", "thread.running_ns < 1", "-e", "events.lost == 0", log]
    assert label in build.json(*words, status=1)["checks"][0]["message"]
    text = build.evtrace(*words, "-o", "out.xml", status=1).stdout
    assert text.startswith("Failed: 1 of 2 rules") and "\x1b" not in text
    suite = xml.parse("out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert "</failure>]]>" in suite.find("testcase/failure").get("message")
    markdown = build.evtrace(*words, "--format", "markdown", status=1).stdout
    assert "**FAIL**" in markdown
    assert not [markup for markup in ("</", "\x1b", "[x]", "@all", "\n# ") if markup in markdown]
    build.evtrace(*words, "-o", log, status=2)
