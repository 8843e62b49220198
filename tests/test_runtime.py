"""The runtime and its examples: their answers, and that their logs tell what they did."""
import collections
import concurrent.futures
import hashlib
import pathlib
import re
import subprocess

import pytest

from support import ROOT, run


def job(seed, us):
    """What rts/examples/job.h computes, by the closed form."""
    multiplier = 6364136223846793005
    power = pow(multiplier, 800 * us, (multiplier - 1) << 64)
    return (power * seed + (power - 1) // (multiplier - 1)) % 2**64 >> 44


def jobs(count, us):
    return sum(job(seed, us) for seed in range(count))


def nodes(depth):
    return 2**depth - 1


ANSWERS = {
    "pingpong --rounds 300 --pairs 5": 1500,
    "sparks --index 27 --cutoff 8 -A32k": 196418,
    "tree --threads 3 --rounds 8 --depth 13 -A128k": 3 * 8 * nodes(13) + nodes(15),
    "server --requests 48 --render 50 -A512k": jobs(48, 50) + 48 * nodes(12),
    "workers --jobs 50": jobs(50, 100),
    "runtime_mix --steps 200": 8 * 200,
}
FAULT_ANSWERS = {
    "healthy": 3 * (jobs(4, 1000) + 4 * nodes(11)),
    "lock-convoy": 40 * jobs(3, 5) + 3 * jobs(40, 50),
    "gc-bound": 3 * 4 * nodes(14),
    "gc-sync-stall": job(0, 50000) + 2 * (jobs(4, 500) + 4 * nodes(14)),
    "load-imbalance": jobs(12, 1000) + 2 * job(0, 1000) + 14 * nodes(11),
    "spark-waste": jobs(8001, 1) - job(0, 1),
    "heap-growth": 3 * (jobs(4, 1000) + 4 * (nodes(12) + nodes(13))),
    "slow-spans": 3 * (jobs(4, 100) + 4 * nodes(11)),
}
# Slices end by the real clock, so this one never does.
NO_TIMERS = "--slice 1g"


def command(build, line):
    name, *words = line.split()
    return [build.program(name) if name == "runtime_mix" else build.example(name), *words]


def figures(output):
    return {name: int(value) for name, value in map(str.split, output.splitlines())}


def traced(build, line, **options):
    return build.trace(*command(build, line), **options)


def check_against_counters(build, line, answer):
    counters = figures(run(*command(build, line), "--counters", "+trace-out=run.evlog").stdout)
    assert counters.pop("answer") == answer
    metrics = build.metrics("run.evlog")
    assert {name: metrics.get(name) for name in counters} == counters
    build.evtrace("validate", "run.evlog")
    return counters


@pytest.mark.tsan
@pytest.mark.parametrize("options", ["-N1", "-N2", "-N4 --seed 7"])
@pytest.mark.parametrize("example", ANSWERS, ids=lambda line: line.split()[0])
def test_answers_are_right_and_stats_equals_the_counters(build, example, options):
    assert check_against_counters(build, f"{example} {options}", ANSWERS[example])["sched.switches"] > 0


@pytest.mark.tsan
@pytest.mark.parametrize("mode", FAULT_ANSWERS)
def test_faulty_programs_still_compute_and_count(build, mode):
    check_against_counters(build, f"faults {mode} --threads 3 --size 4", FAULT_ANSWERS[mode])


@pytest.mark.tsan
@pytest.mark.parametrize("mix", range(4))
def test_random_mixes_keep_the_heap_sound(build, mix):
    collector = "--sequential-gc" if mix == 3 else ""
    line = f"runtime_mix --steps 150 --mix {mix} -N{2 + mix} {collector} +trace +trace-debug=sanity"
    counters = check_against_counters(build, line, 8 * 150)
    assert counters["gc.collections"] > 0
    assert not (collector and counters["gc.parallel_collections"])


def test_the_counters_do_not_depend_on_tracing(build):
    words = command(build, "runtime_mix -N3 --seed 5 --steps 600 --counters")
    untraced = run(*words).stdout
    assert run(*words, "+trace-out=run.evlog").stdout == untraced
    assert all(figures(untraced).values()), "every counter is exercised"


@pytest.mark.tsan
def test_the_pthread_pool(build):
    done = run(build.example("pool"), 3, 40, "+trace-out=run.evlog")
    assert figures(done.stdout) == {"answer": jobs(41, 200) - job(0, 200)}
    metrics = build.metrics("run.evlog")
    assert [metrics[f"sched.{name}"] for name in ("threads", "threads_finished", "switches")] == [40] * 3
    build.evtrace("validate", "run.evlog")


def test_every_event_that_applies_is_emitted(build):
    seen = {event["event"] for line in ("runtime_mix -N3 --seed 1", "server --requests 12 --seed 1")
            for event in build.events(traced(build, line))}
    table = re.findall(r"^EVENT\(\d+, (\w+),", (ROOT / "format-spec" / "events.def").read_text(), re.M)
    wanted = {name for name in table if re.match("thread_|spark_|gc_|task_|user_|span_|cap_", name)}
    for_other_runtimes = "gc_(mark|sync|sweep)|cap_(dis|en)able|thread_assign"
    wanted -= {name for name in wanted if re.match(for_other_runtimes, name)}
    wanted |= {"runtime_version", "object_label", "heap_info", "heap_allocated", "heap_size", "response"}
    assert not wanted - seen


@pytest.mark.release_only
def test_the_collector_frees_memory(build):
    """400 MB are allocated where the kernel allows a quarter of that."""
    words = command(build, "tree -N2 --threads 2 --rounds 300 --counters")
    limited = 'ulimit -s 1024 && ulimit -d 100000 && exec "$@"'
    counters = figures(run("sh", "-c", limited, "sh", *words).stdout)
    assert counters["gc.allocated_bytes"] > 400e6
    assert counters["gc.max_heap_bytes"] < 32e6


def test_live_bytes_are_exact(build):
    """A major collection finds the lasting tree, and a part of one other. A node takes 24 bytes."""
    log = traced(build, "tree --threads 1 --depth 14 --rounds 30 -A64k")
    live = [event["bytes"] for event in build.events(log) if event["event"] == "heap_live"]
    assert len(live) > 2
    assert all(size % 24 == 0 and nodes(16) <= size // 24 <= nodes(16) + nodes(14) for size in live[1:])


def test_a_foreign_call_hands_its_capability_on(build):
    log = traced(build, "server -N1 --threads 4 --requests 24 --db 50000 --render 0 --seed 1")
    assert build.metrics(log)["time.elapsed_ns"] < 24 * 50e6 / 3


@pytest.mark.tsan
def test_a_deadlock_ends_with_its_cycle_in_the_log(build):
    done = run(*command(build, "faults deadlock --threads 3 --size 1 +trace-out=run.evlog"), status=1)
    assert "no thread can run" in done.stderr
    waits = {event["thread"]: event["holder"] for event in build.events("run.evlog")
             if event["event"] == "thread_status" and event["reason"] == "lock"}
    assert waits == {2: 3, 3: 4, 4: 2}


@pytest.mark.parametrize("example", ["pingpong --rounds 20", f"tree --rounds 3 --depth 12 -A64k {NO_TIMERS}",
                                     f"sparks --index 18 --cutoff 2 -A32k {NO_TIMERS}"])
def test_stderr_mode_and_show_give_the_same_lines(build, example):
    def comparable(text):
        lines = [re.sub(r"^(\[\d+\]| *[\d.]+) +", "", line) for line in text.splitlines()]
        return [re.sub(r"(process id|wall clock|tid=).*", r"\1", line) for line in lines]

    printed = comparable(run(*command(build, example), "+trace-stderr").stderr)
    shown = comparable(build.evtrace("show", traced(build, example)).stdout)
    assert "cap 0: thread 1 running" in printed
    assert printed == shown


@pytest.mark.parametrize("topic, message", [
    ("sched", r"run queue:( \d+)+"),
    ("gc", r"minor collection by \d: \d+ bytes copied, \d+ now old"),
    ("sanity", r"[1-9]\d* objects in \d+ blocks refer only to live objects"),
    ("sparks", r"kept \d+ of \d+ sparks"),
])
def test_debug_topics(build, topic, message):
    line = f"runtime_mix -N2 --seed 1 --steps 20 +trace-debug={topic}"
    printed = run(*command(build, line), "+trace-stderr").stderr
    logged = [event for event in build.events(traced(build, line)) if event["event"] == "debug_message"]
    assert {event["topic"] for event in logged} == {topic}
    assert any(re.fullmatch(message, event["text"]) for event in logged)
    assert re.findall(rf': {topic}: "(.*)"', printed) == [event["text"] for event in logged]
    assert ("thread 1 running" in printed) == (topic == "sched")


@pytest.mark.tsan
def test_stderr_lines_of_several_capabilities_stay_whole(build):
    words = command(build, "runtime_mix -N3 --steps 20 +trace-stderr +trace-debug=all")
    lines = run(*words).stderr.splitlines()
    assert len(lines) > 500
    assert all(re.match(r"\[\d+\] (cap \d|global): ", line) for line in lines)
    assert not any(re.search(r".\[\d+\] ", line) for line in lines)


def digest_of_run(build, seed, number):
    log = traced(build, f"runtime_mix -N3 --steps 60 --seed {seed}", log=f"{number}.evlog")
    return hashlib.sha256(build.evtrace("show", "--json", log, text=False).stdout).hexdigest()


@pytest.mark.release_only
def test_100_runs_with_one_seed_under_load_are_identical(build):
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda number: digest_of_run(build, 42, number), range(100)))) == 1


def test_each_seed_gives_another_interleaving(build):
    def order(seed):
        log = traced(build, f"runtime_mix -N2 --steps 30 --seed {seed}")
        return tuple((event["cap"], event["thread"]) for event in build.events(log)
                     if event["event"] == "thread_run")

    assert len({order(seed) for seed in range(5)}) == 5


@pytest.mark.tsan
def test_a_seed_gives_the_same_run_in_every_build(build):
    words = "-N3 --steps 60 --seed 9 --counters".split()
    release = ROOT / "build" / "release" / "tests" / "runtime_mix"
    logs = [build.trace(program, *words, log=log) for program, log in
            ((release, "release.evlog"), (build.program("runtime_mix"), "own.evlog"))]
    expected, found = ([event for event in build.events(log) if event["event"] != "program_args"]
                       for log in logs)
    assert found == expected


def test_virtual_capabilities_work_in_parallel(build):
    one, eight = (build.metrics(traced(build, f"workers -N{caps} --threads 16 --jobs 400 --seed 1"))
                  for caps in (1, 8))
    assert one["time.elapsed_ns"] > 6 * eight["time.elapsed_ns"]
    assert eight["sched.parallelism"] > 6


def runs_by_worker(build, plant, **options):
    events = build.events(traced(build, f"workers -N2 --seed 1 --plant {plant}", **options))
    runs = collections.Counter(event["thread"] for event in events if event["event"] == "thread_run")
    return sorted(runs[thread] for thread in range(2, 8)), events


def test_without_a_plant_workers_share_equally(build):
    runs, _ = runs_by_worker(build, "none")
    assert runs[-1] < 1.2 * runs[0]
    assert build.metrics("run.evlog")["sched.parallelism"] > 1.9


def test_planted_no_steal_leaves_a_capability_idle(build):
    _, events = runs_by_worker(build, "no-steal")
    assert {event["cap"] for event in events if event["event"] == "thread_run"} == {0}


def test_planted_unfair_queue_starves_workers(build):
    runs, _ = runs_by_worker(build, "unfair")
    assert runs[-1] > 20 * runs[0]


def test_planted_lost_wakeup_leaves_a_runnable_thread(build):
    _, events = runs_by_worker(build, "lost-wakeup", status=1)
    states = [event["state"] for event in events if event["event"] == "thread_status"]
    assert sorted(states) == ["blocked", "runnable"]


@pytest.mark.tsan
@pytest.mark.parametrize("plant, status", [("no-steal", 0), ("unfair", 0), ("lost-wakeup", (0, 1))])
def test_planted_faults_terminate_in_real_time_too(build, plant, status):
    run(*command(build, f"workers -N2 --jobs 50 --plant {plant}"), status=status)


@pytest.mark.tsan
def test_the_restater_runs_beside_the_program(build):
    check_against_counters(build, "pingpong -N2 --rounds 30000", 8 * 30000)


@pytest.mark.release_only
def test_windows_entered_at_checkpoints_add_up(build):
    log = traced(build, "pingpong -N2 --rounds 500000")
    whole = build.metrics(log)
    edges = [whole["time.elapsed_ns"] * percent // 100 for percent in (70, 85)]
    windows = [["--to", f"{edges[0]}ns"], ["--from", f"{edges[0]}ns", "--to", f"{edges[1]}ns"],
               ["--from", f"{edges[1]}ns"]]
    parts = [build.metrics(log, *window) for window in windows]
    for name in ("events.total", "time.elapsed_ns", "sched.switches", "sched.blocks", "sched.wakeups",
                 "sched.threads_finished"):
        assert sum(part[name] for part in parts) == whole[name], name
    # States are restated beside the program, so a capability that the kernel had put aside can be off by that delay.
    for name in ("sched.running_ns", "sched.idle_ns"):
        assert sum(part[name] for part in parts) == pytest.approx(whole[name], abs=whole["time.elapsed_ns"] / 20), name

    # A pipe is read from its start. The file is not: damage near its start goes unseen.
    data = bytearray(log.read_bytes())
    data[len(data) // 10] ^= 1
    damaged = pathlib.Path("damaged.evlog")
    damaged.write_bytes(data)
    build.evtrace("stats", damaged, status=3)
    with subprocess.Popen(["cat", log], stdout=subprocess.PIPE) as pipe:
        from_the_start = build.json("threads", "--sort", "id", "-", *windows[2], stdin=pipe.stdout)["threads"]
    entered = build.json("threads", "--sort", "id", damaged, *windows[2])["threads"]
    for key in ("thread", "label", "runs"):
        assert [row[key] for row in entered] == [row[key] for row in from_the_start]
    # The main thread has been waiting since long before the checkpoint, so only restating can tell.
    assert entered[0]["blocked_ns"] == pytest.approx(from_the_start[0]["blocked_ns"], rel=0.2)


@pytest.mark.parametrize("words, complaint", [
    ("pingpong -N0", "--caps takes a number from 1 to 64, not '0'"),
    ("pingpong -N65", "not '65'"),
    ("pingpong -A 4q", "not '4q'"),
    ("pingpong --rounds -1", "not '-1'"),
    ("pingpong --seed 99999999999999999999", "--seed takes a number"),
    ("pingpong --plant weeds", "no-steal, unfair, lost-wakeup"),
    ("pingpong --bogus", "--help lists the options"),
    ("pingpong 5", "unexpected argument '5'"),
    ("pingpong +trace=nonsense", "unknown class"),
    ("faults", "healthy, lock-convoy"),
    ("faults slow", "unknown mode 'slow'"),
    ("pool 0", "not a number from 1 to 256"),
])
def test_wrong_usage_is_explained(build, words, complaint):
    assert complaint in run(*command(build, words), status=2).stderr


def test_help(build):
    assert "--size N" in run(build.example("faults"), "--help").stdout
    assert "sanity" in run(build.example("faults"), "+trace-help").stdout


def test_a_program_may_take_capabilities_before_the_runtime(build):
    log = build.trace(build.program("runtime_mix"), "-N2", "--steps", 200, "--taken", 300)
    build.evtrace("validate", log)
    named = {event[key] for event in build.events(log) for key in ("cap", "on", "to", "capability", "victim")
             if event.get(key) is not None}
    assert named == {300, 301}
