"""why: critical paths through small exact logs, and the sums that must hold on any log."""
import random

import pytest

from story import story
from support import DATA, corpus, needs_corpus

US = 1000


def parts(answer):
    return {row["part"]: row["time_ns"] / US for row in answer["parts"]}


def path(answer):
    return {(row.get("thread"), row.get("span"), row["part"]): row["time_ns"] / US for row in answer["path"]}


def check_sums(answer):
    assert sum(row["time_ns"] for row in answer["parts"]) == answer["duration_ns"]
    assert sum(row["time_ns"] for row in answer["path"]) == answer["duration_ns"]
    assert all(row["time_ns"] > 0 for row in answer["path"])


# The client waits for the server, which waits for a lock that the logger holds through a foreign call.
CHAIN = """0 0 label 1 label=client; 0 0 label 2 label=server; 0 0 label 3 label=logger
    0 0 object_label object=9 label=replies
    0 0 run 1; 0 1 run 2; 0 2 run 3; 0 2 span_begin name=flush; 5 2 stop 3 foreign
    8 1 stop 2 lock object=7 holder=3; 10 0 span_begin name=call; 20 0 stop 1 channel object=9
    100 2 run 3; 102 2 span_end name=flush; 105 2 wakeup 2 on=1; 106 2 stop 3 finished
    110 1 run 2; 150 1 wakeup 1 on=0; 151 1 stop 2 finished
    153 0 run 1; 160 0 span_end name=call; 170 0 stop 1 finished"""


def test_a_span_through_two_threads(build):
    answer = build.json("why", "--span", "call", story(build, CHAIN))
    assert parts(answer) == {"channel": 130, "running": 17, "runnable": 3}
    assert [(row["thread"], row["object"]) for row in answer["waited_for"]] == [("server", "replies")]
    assert path(answer) == {
        ("logger", "flush", "foreign"): 80, ("logger", "flush", "running"): 2, ("logger", None, "running"): 3,
        ("server", None, "runnable"): 5, ("server", None, "running"): 40,
        ("client", "call", "running"): 17, ("client", "call", "runnable"): 3}
    assert [step["thread"] for step in answer["steps"]] == ["client", "logger", "logger", "server", "client"]


def test_a_thread_and_a_window(build):
    log = story(build, CHAIN)
    assert parts(build.json("why", "--thread", "server", log)) == {"lock": 97, "running": 49, "runnable": 5}
    cut = build.json("why", "--thread", "client", "--from", "50us", "--to", "155us", log)
    assert cut["cut"] and path(cut)["logger", "flush", "foreign"] == 50
    check_sums(cut)


def test_work_and_span_of_a_fork_and_join(build):
    answer = build.json("why", story(build, """0 0 create 1; 0 0 run 1
        10 0 create 2; 10 0 create 3
        10 0 stop 1 join; 10 0 run 2; 40 0 stop 2 finished; 40 0 run 3; 90 0 wakeup 1 on=0
        90 0 stop 3 finished; 90 0 run 1; 100 0 stop 1 finished"""))
    assert (answer["work_ns"], answer["span_ns"], answer["shortest_ns"]) == (100 * US, 70 * US, 70 * US)
    assert answer["best_speedup"] == pytest.approx(100 / 70, rel=1e-4)
    assert parts(answer) == {"running": 70, "runnable": 30}


def test_collections_and_who_held_them_up(build):
    answer = build.json("why", "--thread", 1, story(build, """0 0 run 1; 0 1 run 2; 10 0 stop 1 heap_overflow
        10 0 gc_request_par; 70 1 stop 2 yield; 70 0 gc_begin; 90 0 gc_end; 92 0 run 1
        100 0 stop 1 finished"""))
    assert parts(answer) == {"gc_sync": 60, "gc": 20, "running": 18, "runnable": 2}
    assert [(row["thread_id"], row["time_ns"]) for row in answer["waited_for"]] == [(2, 60 * US)]


def test_ranks_and_refusals(build):
    log = story(build, "0 0 run 1;" + "".join(
        f"{100 * i} 0 span_begin name=job; {100 * i + us} 0 span_end name=job;"
        for i, us in enumerate([20, 50, 30])))
    assert [build.json("why", "--span", "job", "--rank", rank, log)["duration_ns"] / US
            for rank in (1, 2, 3)] == [50, 30, 20]
    for words, complaint in [(["--span", "job", "--rank", 4], "only 3"), (["--span", "jab"], "no span named"),
                             (["--thread", "nobody"], "no thread"), (["--rank", 2], "needs --span"),
                             (["--cap", 0], "crosses capabilities"), (["--top", 0], "--top")]:
        done = build.evtrace("why", *words, log, status=2)
        assert complaint in done.stderr and not done.stdout


@needs_corpus
@pytest.mark.parametrize("name", ["server", "server-n4"])
def test_the_slowest_request(build, name):
    answer = build.json("why", "--span", "request", corpus(name))
    assert (answer["path"][0]["span"], answer["path"][0]["part"]) == ("db", "foreign")
    check_sums(answer)
    timed = corpus(name).with_suffix(".stdout.txt").read_text().split()
    slowest_ns = max(int(word.removeprefix("dur_ns=")) for word in timed if word.startswith("dur_ns="))
    assert answer["duration_ns"] == pytest.approx(slowest_ns, rel=0.01)


@needs_corpus
def test_without_the_scheduler(build):
    answer = build.json("why", "--span", "request", corpus("server-useronly"))
    assert list(parts(answer)) == ["unknown"] and "sched" in answer["notes"][0]


def test_speed_up_of_real_programs(build):
    assert 1.8 < build.json("why", DATA / "ghc" / "healthy.eventlog")["best_speedup"] < 2.1
    assert build.json("why", DATA / "diagnose" / "cache.eventlog.zst")["best_speedup"] < 1.2


def test_a_trail_that_needs_the_temporary_file(build, tmp_path):
    log = build.trace(build.example("faults"), "lock-convoy", "--size", 400, "--seed", 1)
    spool = tmp_path / "spool"
    complaint = build.evtrace("why", log, env={"TMPDIR": str(spool)}, status=2).stderr
    assert "temporary file" in complaint and str(spool) in complaint
    spool.mkdir()
    with log.open("rb") as piped:
        answer = build.json("why", "-", stdin=piped, env={"TMPDIR": str(spool)})
    check_sums(answer)
    assert answer["crossings"] > 15000 and parts(answer)["running"] * US > 0.9 * answer["duration_ns"]
    assert not list(spool.iterdir())


def test_a_path_through_more_threads_than_are_tallied(build):
    events, now = [], 0
    for thread in range(1, 20001):
        events.append({"time_ns": now, "event": "thread_run", "thread": thread})
        now += 5000 * US if thread == 19000 else thread % 7 + 1
        events += [{"time_ns": now, "event": "thread_create", "thread": thread + 1},
                   {"event": "thread_stop", "thread": thread, "reason": "finished"}]
    answer = build.json("why", build.assemble(events))
    check_sums(answer)
    assert (answer["path"][0]["thread_id"], answer["path"][0]["time_ns"]) == (19000, 5000 * US)


@pytest.mark.parametrize("seed", range(4))
def test_parts_agree_with_the_threads_table(build, seed):
    rng = random.Random(seed)
    mode = ["stages", "journal", "hoard", "pages"][seed]
    log = build.trace(build.program("troubles"), mode, "--threads", rng.randint(3, 6),
                      "-N", rng.randint(1, 4), "--seed", seed)
    window = ["--from", f"{rng.randint(1, 3000)}us", "--to", f"{rng.randint(9000, 20000)}us"]
    for words in ([], window):
        check_sums(build.json("why", log, *words))
        for row in build.json("threads", log, *words)["threads"]:
            answer = build.json("why", "--thread", row["thread"], log, *words)
            check_sums(answer)
            own = {part["part"]: part["time_ns"] for part in answer["parts"]}
            for activity in ("running", "gc", "foreign"):
                assert own.get(activity, 0) == row.get(f"{activity}_ns", 0)


def test_an_unexplained_wait_is_unavoidable(build):
    log = story(build, "0 0 run 1; 10 0 stop 1 blocked; 90 0 wakeup 1 on=0; 90 0 run 1; 100 0 stop 1 finished")
    assert build.json("why", log)["shortest_ns"] == 100 * US


def test_a_span_that_is_open_at_the_end(build):
    events = """0 0 run 1; 0 1 run 2; 1 0 span_begin name=request; 2 1 span_begin name=request
        7 1 span_end name=request; 501 1 stop 2 finished"""
    killed = story(build, events, abrupt=True)
    answer = build.json("why", "--span", "request", killed, status=3)
    assert (answer["thread_id"], answer["cut"], answer["duration_ns"]) == (1, True, 500 * US)
    assert [row.get("state") for row in build.json("spans", killed, status=3)["slowest"]] == ["unfinished", None]
    whole = story(build, events)
    answer = build.json("why", "--span", "request", whole)
    assert answer["thread_id"] == 2 and "at least 500 us" in answer["notes"][0]
    assert len(build.json("spans", whole)["slowest"]) == 1


def test_jobs_without_a_creator_wait_for_the_one_before(build):
    answer = build.json("why", story(build, """0 - create 1; 0 - create 2; 0 - create 3; 0 0 run 1; 0 1 run 2
        40 0 stop 1 finished; 40 0 run 3; 60 1 stop 2 finished; 100 0 stop 3 finished"""))
    assert path(answer) == {("thread 1", None, "running"): 40, ("thread 3", None, "running"): 60}
    assert "3 threads have no creator" in answer["notes"][0]
