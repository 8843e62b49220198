"""diagnose: recorded programs with a planted fault, and small logs that pin each rule's mechanism."""
import random
import shlex

import pytest

from story import story
from support import DATA, corpus, needs_corpus, run

MS = 1_000_000
MIB = 1 << 20


def findings(build, *words, **options):
    return build.json("diagnose", *words, **options)["findings"]


def kinds(build, *words, **options):
    return [finding["kind"] for finding in findings(build, *words, **options)]


def check_cause(build, log, cause, **options):
    """A leak may come second, behind the collections that it makes slow."""
    found = kinds(build, log, **options)
    assert found == [] if cause is None else cause in found[:2 if cause == "heap-growth" else 1], found
    assert build.json("stats", log, **options).get("top_finding") == next(iter(found), None)


@needs_corpus
@pytest.mark.parametrize("name, cause", {
    "convoy": "lock-convoy", "convoy-nogc": "lock-convoy", "regress-serial-1": "lock-convoy",
    "gcsync": "gc-sync-stall", "gcsync-qg": "gc-sync-stall", "imbalance": "load-imbalance",
    "imbalance-n4": "load-imbalance", "nursery-small": "gc-bound", "nursery-small-qg": "gc-bound",
    "sparks-fine": "spark-waste", "stm-retry": "stm-contention", "deadlock": "deadlock",
    "server": "slow-spans", "server-n4": "slow-spans", "server-useronly": "slow-spans", "leak": "heap-growth",
    "healthy": None, "healthy-n1": None, "nursery-large": None, "regress-base-1": None, "blocking": None,
    "healthy-noisy": "machine-busy", "oversubscribed-n4": "machine-busy", "regress-noisy-4": "machine-busy",
}.items())
def test_corpus(build, name, cause):
    check_cause(build, corpus(name), cause)


@needs_corpus
@pytest.mark.parametrize("name", ["bigheap-copying", "bigheap-g3", "bigheap-nonmoving", "nursery-small"])
def test_a_steady_heap_is_no_leak(build, name):
    assert "heap-growth" not in kinds(build, corpus(name))


@needs_corpus
@pytest.mark.parametrize("name, words", [("gcsync", "-fno-omit-yields"), ("nursery-small", "-A32m"),
                                         ("imbalance", "forkOn"), ("leak", "-hT")])
def test_advice_for_ghc(build, name, words):
    assert words in findings(build, corpus(name))[0]["advice"]


@needs_corpus
def test_culprits_and_missing_classes(build):
    stall, = findings(build, corpus("gcsync"))
    assert stall["threads"] == ["spinner"] and stall["evidence"]["stalls"] == 5
    slow, = findings(build, corpus("server"))
    assert slow["objects"] == ["db"] and slow["evidence"]["slow_instances"] == 6
    assert "+RTS -ls" in build.json("diagnose", corpus("convoy-nosched"))["notes"][0]
    assert "+RTS -lg" in build.json("diagnose", corpus("convoy-nogc"))["notes"][0]


@pytest.mark.parametrize("source", sorted((DATA / "diagnose").glob("*.hs")), ids=lambda path: path.stem)
def test_haskell_programs(build, source):
    cause = source.read_text().removeprefix("-- ").partition(":")[0]
    check_cause(build, source.with_suffix(".eventlog.zst"), None if cause == "Healthy" else cause)


@pytest.mark.parametrize("shape", [("--threads", 5), ("--threads", 9, "-N3")], ids=["5", "9"])
@pytest.mark.parametrize("mode, cause", {
    "journal": "lock-convoy", "pinned": "load-imbalance", "owner": "deadlock", "pages": "slow-spans",
    "hoard": "heap-growth", "stages": None}.items())
def test_programs_for_our_runtime(build, mode, cause, shape):
    log = build.trace(build.program("troubles"), mode, *shape, "--seed", 1, status=(0, 1))
    check_cause(build, log, cause)


@pytest.mark.parametrize("mode", ["healthy", "lock-convoy", "gc-bound", "gc-sync-stall", "load-imbalance",
                                  "spark-waste", "heap-growth", "deadlock", "slow-spans"])
def test_faults_example_and_its_command(build, mode):
    log = build.trace(build.example("faults"), mode, "--seed", 1, log="it's here.evlog", status=(0, 1))
    check_cause(build, log, None if mode == "healthy" else mode)
    for finding in findings(build, log):
        assert "RTS" not in finding["advice"] and finding["from_ns"] < finding["to_ns"]
        assert finding["command"] in build.evtrace("diagnose", log).stdout
        assert run(build.command, *shlex.split(finding["command"])[1:]).stdout


def turns(order, us=100, reason="mvar", extra="", caps=2):
    """Each thread in turn runs on cap 0, wakes the next and blocks."""
    lines = [f"0 - cap_create capability={cap}" for cap in range(caps)]
    for thread in sorted(set(order) - {order[0]}):
        lines += [f"0 0 run {thread}", f"0 0 stop {thread} {reason} {extra}"]
    for turn, (thread, heir) in enumerate(zip(order, order[1:])):
        end = (turn + 1) * us
        lines += [f"{turn * us} 0 run {thread}", f"{end} 0 wakeup {heir} on=0",
                  f"{end} 0 stop {thread} {reason} {extra}"]
    return "\n".join(lines)


def test_a_baton_that_goes_round_is_a_convoy(build):
    convoy, = findings(build, story(build, turns([1, 2, 3, 4] * 100), origin="ghc"))
    assert convoy["kind"] == "lock-convoy" and len(convoy["threads"]) == 4
    assert convoy["lost_ns"] == pytest.approx(20 * MS, rel=0.05)


def test_a_convoy_costs_nothing_on_one_capability(build):
    answer = build.json("diagnose", story(build, turns([1, 2, 3, 4] * 100, caps=1), origin="ghc"))
    assert answer["findings"] == [] and any("queued for locks" in note for note in answer["notes"])


@pytest.mark.parametrize("order", [[1, 2], [1, 2, 3, 4, 3, 2], [1, 2, 1, 3, 1, 4]],
                         ids=["ping-pong", "pipeline", "dispatcher"])
def test_passing_messages_is_no_convoy(build, order):
    assert kinds(build, story(build, turns(order * 100), origin="ghc")) == []


def test_two_threads_on_an_unnamed_lock_get_a_note(build):
    notes = build.json("diagnose", story(build, turns([1, 2] * 100), origin="ghc"))["notes"]
    assert any("strict turns" in note for note in notes)


def test_two_threads_on_a_named_lock_are_a_convoy(build):
    text = "0 0 object_label object=7 label=ledger\n" + turns([1, 2] * 100, reason="lock", extra="object=7")
    convoy, = findings(build, story(build, text))
    assert (convoy["kind"], convoy["objects"]) == ("lock-convoy", ["ledger"])
    assert kinds(build, story(build, turns([1, 2, 3] * 100, reason="channel", extra="object=7"))) == []


def test_a_starting_gate_is_no_convoy(build):
    waits = "".join(f"0 {t} run {t}; 0 {t} stop {t} lock object=7 holder=9;" for t in (1, 2, 3))
    wakes = "".join(f"{50000 + t} {t} wakeup {t} on={t}; {50000 + t} {t} run {t};" for t in (1, 2, 3))
    assert kinds(build, story(build, "0 0 run 9;" + waits + wakes)) == []


HUNG = """0 - runtime_version version=pthreads
    0 0 create 1; 0 0 run 1; 1 0 create 2; 1 0 create 3; 1 0 label 2 label=teller; 1 0 label 3 label=teller
    1 0 object_label object=10 label=accounts; 1 0 object_label object=11 label=journal
    2 1 run 2; 2 2 run 3
    1000 1 thread_site 2 site=deposit; 1000 1 stop 2 lock object=11 holder=3
    2000 2 thread_site 3 site=audit; 2000 2 stop 3 lock object=10 holder=2"""


def test_the_cycle_of_a_killed_program(build):
    log = story(build, HUNG, end_ns=500 * MS, abrupt=True)
    deadlock, = findings(build, log, status=3)
    assert deadlock["lost_ns"] == 498 * MS
    assert [(wait["site"], wait["object"], wait["holder"]) for wait in deadlock["cycle"]] == [
        ("deposit", "journal", "teller (thread 3)"), ("audit", "accounts", "teller (thread 2)")]
    assert "waits in audit for lock accounts" in build.evtrace("diagnose", log, status=3).stdout


def test_a_fresh_cycle_beside_a_running_thread_is_not_trusted(build):
    assert kinds(build, story(build, HUNG, end_ns=3 * MS, abrupt=True), status=3) == []


def test_a_cycle_through_a_lock_that_changed_hands(build):
    text = """0 0 run 1; 0 1 run 2; 0 2 run 3
        1 1 stop 2 lock object=10 holder=1; 2 2 stop 3 lock object=10 holder=1
        3 0 wakeup 2 on=1; 4 1 run 2; 5 1 stop 2 lock object=11 holder=3"""
    deadlock = findings(build, story(build, text, end_ns=500 * MS))[0]
    assert {wait["thread"]: wait["holder"] for wait in deadlock["cycle"]} == {"thread 2": "thread 3",
                                                                              "thread 3": "thread 2"}


@pytest.mark.parametrize("last, expected",
                         [("join", ["deadlock"]), ("finished", []), ("sleep", []), ("io", [])])
def test_everyone_waiting(build, last, expected):
    text = f"0 0 create 1; 0 0 run 1; 1 0 create 2; 2 1 run 2; 3 1 stop 2 channel object=5; 4 0 stop 1 {last}"
    assert kinds(build, story(build, text, end_ns=50 * MS)) == expected


@pytest.mark.parametrize("between, expected",
                         [("", ["deadlock"]), ("300020 0 run 3; 300021 0 stop 3 finished;", [])],
                         ids=["collected", "killed"])
def test_ghc_threads_that_run_unwoken(build, between, expected):
    text = f"""0 0 create 1; 0 0 run 1; 1 0 stop 1 finished
        2 0 run 5; 3 0 stop 5 mvar; 4 0 run 6; 5 0 stop 6 mvar
        300000 0 gc_request_seq; 300001 0 gc_begin; 300010 0 gc_end; 300011 0 heap_live bytes=9; {between}
        300030 0 run 6; 300031 0 stop 6 finished; 300032 0 run 5; 300033 0 stop 5 finished"""
    assert kinds(build, story(build, text, origin="ghc")) == expected


def test_one_long_stall_in_a_long_run(build):
    text = """0 0 run 1; 0 1 run 2; 0 1 label 2 label=spinner; 1000000 0 stop 1 heap_overflow
        1000000 0 gc_request_par; 1100000 1 stop 2 yield; 1100000 0 gc_begin; 1100010 0 gc_end
        1100010 0 run 1; 1100010 1 run 2"""
    stall, = findings(build, story(build, text, end_ns=60_000 * MS))
    assert (stall["kind"], stall["threads"]) == ("gc-sync-stall", ["spinner"])
    assert stall["lost_ns"] == pytest.approx(100 * MS, rel=0.001)
    assert 900 * MS < stall["from_ns"] <= 1000 * MS and 1100 * MS <= stall["to_ns"] < 1200 * MS


def test_late_runs_on_an_idle_capability(build):
    text = "".join(f"{t} 0 run 1; {t + 500} 0 stop 1 sleep; {t + 1000} 0 wakeup 1 on=0;"
                   for t in range(0, 50000, 5000))
    busy, = findings(build, story(build, text))
    assert (busy["kind"], busy["lost_ns"]) == ("machine-busy", pytest.approx(36 * MS, rel=0.01))


@pytest.mark.parametrize("shape, leaks", [
    (lambda x: 1 + 50 * x, True), (lambda x: 100 + 60 * x, True), (lambda x: 1 + 50 * min(x, 0.4), False),
    (lambda x: 20 + 20 * (x * 7.3 % 1) + x, False), (lambda x: 0.1 + x, False),
], ids=["rising", "rising-on-a-base", "levelling", "saw-tooth", "tiny"])
@pytest.mark.parametrize("samples", [12, 1000])
def test_heap_trends(build, shape, leaks, samples):
    text = ";".join(f"{i * 1000} 0 heap_live bytes={int(shape(i / samples) * MIB)}" for i in range(samples))
    assert kinds(build, story(build, text)) == (["heap-growth"] if leaks else [])


def test_rubys_global_lock(build):
    text = "0 - runtime_version version='Ruby 3.3.0'; 0 0 create 1; 0 0 create 2;" + "".join(
        f"{i * 100000} 0 run {1 + i % 2}; {(i + 1) * 100000} 0 stop {1 + i % 2} yield;" for i in range(10))
    convoy, = findings(build, story(build, text))
    assert convoy["objects"] == ["GVL"] and "Ractors" in convoy["advice"]


def test_uneven_processes(build):
    logs = [story(build, f"0 0 run 1; {work} 0 stop 1 message; 90000 0 run 1; 90001 0 stop 1 finished",
                  name=f"{rank}.jsonl") for rank, work in enumerate([30000, 90000, 30000])]
    uneven, = findings(build, *logs)
    assert (uneven["kind"], uneven["objects"]) == ("load-imbalance", ["process 1"])
    assert uneven["lost_ns"] == 40 * MS


def test_labels_stay_text_and_change_nothing(build):
    text = turns([1, 2, 3] * 50)
    plain, = findings(build, story(build, text, origin="ghc"))
    log = story(build, "0 0 label 1 label='\x1b[2J</script>TimerManager'\n" + text, origin="ghc")
    assert findings(build, log)[0]["lost_ns"] == plain["lost_ns"]
    assert "\x1b" not in build.evtrace("diagnose", log).stdout + build.evtrace("stats", log).stdout


def test_the_command_for_an_awkward_span_name(build):
    name = "a\\b 'c' $(false)\n\x1b é"
    events = [{"event": "thread_run", "thread": 1}]
    for i in range(10):
        events += [{"time_ns": i * MS, "event": "span_begin", "name": name},
                   {"time_ns": i * MS + (100 * MS if i == 9 else 1000), "event": "span_end", "name": name}]
    text = build.evtrace("diagnose", build.assemble(events)).stdout
    command = text.partition("Worst     evtrace")[2].partition("\n")[0]
    assert "\x1b" not in text and "took 100 ms" in run("bash", "-c", f'"$0"{command}', build.command).stdout


@pytest.mark.parametrize("seed", range(6))
def test_any_events_give_sound_findings_and_paths(build, seed):
    rng = random.Random(seed)
    choices = ["run {t}", "run {t}", "stop {t} {r} object={o} holder={u}", "stop {t} {r}",
               "wakeup {t} on={c} by={u}", "create {t}", "gc_request_par", "gc_begin", "gc_end",
               "heap_live bytes={b}", "span_begin name=s{o}", "span_end name=s{o}", "spark_overflow",
               "gc_stats threads=2 copied={o}"]
    lines, now = [], 0
    for _ in range(3000):
        now += rng.choice([0, 1, 10, 1000])
        lines.append(f"{now} {rng.randrange(3)} " + rng.choice(choices).format(
            t=rng.randint(1, 6), u=rng.randrange(7), o=rng.randrange(3), c=rng.randrange(3),
            b=rng.randrange(1 << 30),
            r=rng.choice(["lock", "mvar", "stm", "yield", "finished", "join", "foreign"])))
    log = story(build, "\n".join(lines), origin=rng.choice(["ghc", "evtrace"]))
    for words in ([], ["--from", "100ms", "--to", "300ms"], ["--cap", 1], ["--thread", 2]):
        answer = build.json("diagnose", log, *words)
        for subject in ([], ["--thread", 3], ["--span", "s1"]) if "--cap" not in words else ():
            why = build.json("why", log, *words, *subject)
            for table in ("parts", "path"):
                assert sum(row["time_ns"] for row in why[table]) == why["duration_ns"]
        losses = [finding["lost_ns"] for finding in answer["findings"] if finding["kind"] != "deadlock"]
        assert losses == sorted(losses, reverse=True)
        assert all(0 <= finding["lost_ns"] <= answer["elapsed_ns"] for finding in answer["findings"])


def test_equal_labels_are_merged_wherever_they_stand(build):
    labels = "".join(f"0 0 label {thread} label={'odd' if thread % 2 else 'even'}\n" for thread in range(1, 5))
    text = build.evtrace("diagnose", story(build, labels + turns([1, 2, 3, 4] * 100), origin="ghc")).stdout
    assert "odd (2 of that name)" in text and "even (2 of that name)" in text


@needs_corpus
def test_the_stopped_share_agrees_with_its_evidence(build):
    log = corpus("bigheap-nonmoving")
    finding, = [each for each in findings(build, log) if each["kind"] == "gc-bound"]
    stopped_ns = finding["evidence"]["paused_ns"] + finding["evidence"]["stopping_ns"]
    said = float(finding["sentence"].split("%")[0].split()[-1]) / 100
    assert said == pytest.approx(stopped_ns / build.metrics(log)["time.elapsed_ns"], rel=0.05)
    assert "without what a busy machine added" in finding["sentence"]
