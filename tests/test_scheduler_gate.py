"""Our own gate: the runtime's scheduler, on the virtual clock, against golden logs and rules.

After a deliberate change to the scheduler, read the divergence and then renew the golden logs:

    EVTRACE_RENEW_GOLDEN=1 ./dev quick tests/test_scheduler_gate.py
"""
import concurrent.futures
import os

import pytest

from support import ROOT

GOLDEN = ROOT / "tests" / "golden"
SCENARIOS = {
    "shared": ["workers", "-N2", "--jobs", "60"],
    "alone": ["workers", "-N1", "--jobs", "60"],
    "server": ["server", "-N2", "--requests", "12", "-A", "256k"],
}


def record(build, scenario, *more, seed=1, log="run.evlog", status=0):
    program, *words = SCENARIOS[scenario]
    return build.trace(build.example(program), *words, "--seed", seed, *more, log=log, status=status)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_schedule_is_the_golden_one(build, scenario):
    log = record(build, scenario)
    if os.environ.get("EVTRACE_RENEW_GOLDEN"):
        build.evtrace("diff", "--exact", "--save", GOLDEN / f"{scenario}.jsonl", log)
    done = build.evtrace("diff", "--exact", GOLDEN / f"{scenario}.jsonl", log, status=None)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_other_interleavings_keep_the_invariants_and_the_rules(build, scenario):
    for seed in range(1, 13):
        log = record(build, scenario, seed=seed)
        for gate in (["validate"], ["check", "--rules", GOLDEN / f"{scenario}.rules"]):
            done = build.evtrace(*gate, log, status=None)
            assert done.returncode == 0, f"with --seed {seed}:\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("scenario, fault, metric, words", [
    ("shared", "no-steal", "sched.idle_while_queued_share", "not stolen or shared: cap 1 idled"),
    ("shared", "unfair", "sched.starvation.max_ns", "(worker) starved in the queue"),
    ("alone", "unfair", "sched.fairness", "unfair turns"),
    ("shared", "lost-wakeup", "sched.left_runnable", "never ran, as after a lost wake-up"),
])
def test_a_planted_fault_fails_the_gate_and_is_named(build, scenario, fault, metric, words):
    log = record(build, scenario, "--plant", fault, status=None)
    checks = build.json("check", "--rules", GOLDEN / f"{scenario}.rules", log, status=1)["checks"]
    first = next(check for check in checks if check["outcome"] == "fail")
    assert first["name"].startswith(metric)
    assert words in first["details"][0]
    assert "differs" in build.evtrace("diff", "--exact", GOLDEN / f"{scenario}.jsonl", log, status=1).stdout


@pytest.mark.release_only
def test_a_hundred_runs_that_crowd_the_machine_are_identical(build):
    def one(index):
        return record(build, "server", "--requests", "200", seed=7, log=f"{index}.evlog")

    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        logs = list(pool.map(one, range(100)))
    checks = build.json("diff", "--exact", "--base", logs[0], "--new", *logs[1:])["checks"]
    assert [check["outcome"] for check in checks] == ["pass"] * 99
    other = record(build, "server", "--requests", "200", seed=8)
    build.evtrace("diff", "--exact", "--untimed", logs[0], other, status=1)
