"""convert, and export to GHC's format."""
import json
import os
import pathlib
import random
import re
import resource
import shutil
import subprocess

import pytest

import spec_reader
from support import CORPUS, DATA, needs_corpus, run

HEALTHY = DATA / "ghc" / "healthy.eventlog"


def convert(build, *words, name="out.evlog", **options):
    build.evtrace("convert", *words, "-o", name, **options)
    return pathlib.Path(name)


def same(build, command, left, right, status=0):
    outputs = [build.evtrace(*command.split(), *words, status=status).stdout for words in (left, right)]
    # A note may pick its example by the order in which names were met.
    assert outputs[0].split("Note:")[0] == outputs[1].split("Note:")[0], (command, left)


def varied(build, ending, log="run.evlog"):
    return build.trace(build.program("varied"), "+trace=all", ending, log=log)


@needs_corpus
@pytest.mark.release_only
def test_every_ghc_log_converts_with_nothing_lost_and_shrinks(build):
    for log in CORPUS.glob("*/*.eventlog"):
        status = build.evtrace("convert", log, "-o", "out.evlog", status=(0, 3)).returncode
        for command in ("show --json", "stats"):
            same(build, command, [log], ["out.evlog"], status)
        if log.stat().st_size > 250000:
            assert 2 * os.path.getsize("out.evlog") <= len(run("zstd", "-3", "-c", log,
                                                               text=False).stdout), log


@pytest.mark.parametrize("ending, status, told", [("stop", 0, ""), ("crash", 3, "ended abruptly"),
                                                  ("lose", 3, "lost 18")])
def test_a_conversion_stands_alone_and_says_how_the_run_went(build, ending, status, told):
    log = varied(build, ending)
    once = convert(build, log, status=status)
    twice = convert(build, once, name="twice.evlog", status=status)
    for command in ("show", "show --json", "stats", "spans", "profile"):
        same(build, command, [log], [twice], status)
    assert told in build.evtrace("stats", twice, status=status).stderr
    assert not list(pathlib.Path().glob("[ot]*.buf")) and once.stat().st_mode & 0o077 == 0


def test_no_window_of_a_truncated_source_is_vouched_for(build):
    pathlib.Path("cut.eventlog").write_bytes(HEALTHY.read_bytes()[:30000])
    done = build.evtrace("stats", "--to", "5ms", convert(build, "cut.eventlog", status=3), status=3)
    assert done.stderr.count("converted from a log that was truncated") == 1


@pytest.mark.tsan
def test_random_values_survive(build):
    rng = random.Random(2)
    events, level = [], 1 << 63
    for index in range(30000):
        level = (level + rng.randrange(-5, 9) * 4096) % (1 << 64)
        events.append({
            "time_ns":
            index * 1000 + rng.randrange(999),
            "process":
            index % 3,
            "cap":
            rng.randrange(90),
            **rng.choice([{
                "event": "mine",
                "level": level,
                "any": rng.getrandbits(rng.choice([3, 64])),
                "same": 7}, {
                              "event": "user_counter",
                              "name": f"c{rng.randrange(500)}",
                              "value": rng.randrange(-9, 9)}, {
                              "event": "thread_runnable",
                              "thread": rng.randrange(1, 1 << 40)}, {
                              "event": "user_message",
                              "text": "x" * rng.choice([0, 3, 3, 3, 65535 if index % 5 == 0 else 200])}])})
    log = convert(build, build.assemble(events))
    assert build.events(log) == spec_reader.Log(log).events == events
    assert sum(part.type == spec_reader.MARK for part in spec_reader.parts(log.read_bytes())) > 0


@pytest.mark.parametrize("processes, caps", [(1, 16384), (4096, 2)])
def test_the_most_capabilities_and_processes_survive(build, processes, caps):
    log = build.assemble({
        "time_ns": index,
        "process": index % processes,
        "cap": index // processes,
        "event": "heap_size",
        "bytes": index} for index in range(processes * caps))
    same(build, "show", [log], [convert(build, log)])


def test_merged_logs_keep_their_clock_and_their_endings(build):
    logs = [varied(build, "stop", "a.evlog"), varied(build, "crash", "b.evlog"), HEALTHY]
    merged = convert(build, *logs, status=3)
    for command in ("show --json", "stats", "threads", "profile"):
        same(build, command, logs, [merged], 3)
    assert "process 1 ended abruptly" in build.evtrace("info", merged, status=3).stderr


# What a slice cannot know, since it lies before its start.
BEYOND_A_SLICE = re.compile(r"time\.(init|exit|mutator|productivity)|gc\.sync|gc\.pause\.(?!total)")


def window_metrics(build, *words):
    return {name: value for name, value in build.metrics(*words).items() if not BEYOND_A_SLICE.match(name)}


@pytest.mark.parametrize("source", ["ghc", "server"])
def test_a_slice_reads_as_the_window_did(build, source):
    log = HEALTHY if source == "ghc" else build.trace(build.example("server"), "+trace", "-N2", "--seed", 1,
                                                      "--requests", 60)
    events = build.events(log)
    rng = random.Random(3)
    for _ in range(6):
        first, last = sorted(rng.sample(range(100, len(events) - 100), 2))
        window = [
            "--from", f"{events[first]['time_ns'] + 1}ns", "--to", f"{events[last]['time_ns'] + 2}ns", log]
        cut = convert(build, *window)
        assert window_metrics(build, cut) == window_metrics(build, *window), window
        for command in ("show", "spans", "threads"):
            same(build, command, window, [cut])
        build.evtrace("validate", cut)


def test_a_slice_keeps_labels_spans_stacks_and_facts(build):
    log = build.assemble([{
        "event": "program_args",
        "cap": None,
        "args": ["prog", "secret"]}, {
            "event": "thread_create",
            "thread": 1}, {
                "event": "thread_label",
                "thread": 1,
                "label": "main"}, {
                    "event": "thread_run",
                    "thread": 1}, {
                        "event": "span_begin",
                        "name": "outer"}, {
                            "event": "span_begin",
                            "cap": 1,
                            "name": "threadless"}, {
                                "event": "method_call",
                                "cap": 1,
                                "method": "loose"}, {
                                    "event": "method_call",
                                    "method": "root"}, {
                                        "event": "fiber_switch",
                                        "fiber": 5}, {
                                            "event": "block_call",
                                            "method": "inner"}, {
                                                "time_ns": 100,
                                                "event": "user_marker",
                                                "text": "here"}, {
                                                    "time_ns": 200,
                                                    "event": "block_return",
                                                    "method": "inner"}, {
                                                        "event": "fiber_switch",
                                                        "fiber": 0}, {
                                                            "time_ns": 250,
                                                            "event": "method_call",
                                                            "method": "leaf"}, {
                                                                "time_ns": 300,
                                                                "event": "method_return",
                                                                "method": "leaf"}, {
                                                                    "event": "span_end",
                                                                    "name": "outer"}, {
                                                                        "time_ns": 400,
                                                                        "event": "span_end",
                                                                        "cap": 1,
                                                                        "name": "threadless"}])
    cut = convert(build, "--from", "here", log)
    for command in ("spans --json", "threads --json", "profile --json"):
        same(build, command, ["--from", "here", log], [cut])
    assert "prog secret" in build.evtrace("info", cut).stdout
    assert "secret" not in build.evtrace("info", convert(build, "--scrub", "--from", "here", log)).stdout


@pytest.mark.release_only
def test_a_window_seeks_to_a_checkpoint_with_states(build):
    log = build.trace(build.program("shapes"), "+trace=all", "caps2", 6000000, 1)
    converted = convert(build, log)
    end_ns = build.metrics(converted)["time.elapsed_ns"]
    whole = converted.read_bytes()
    parts = list(spec_reader.parts(whole))
    last_ns = [
        int.from_bytes(part.head[:8], "little") for part in parts
        if part.type == spec_reader.MARK and part.head[8]][-1]
    window = ["--from", f"{last_ns + 10}ns", "--to", f"{(last_ns + end_ns) // 2}ns"]
    # Through a pipe it is read from the start. Damage near the start shows that the file is not.
    expected = json.loads(build.evtrace("stats", "--json", *window, "-", input=whole, text=False).stdout)
    at = parts[2].offset + 100
    converted.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1:])
    assert build.json("stats", *window, converted) == expected
    build.evtrace("stats", converted, status=3)


def test_scrubbing_leaves_no_trace(build):
    log = build.assemble([{
        "event": "program_args",
        "args": ["secret"]}, {
            "event": "program_env",
            "env": ["K=secret"]}, {
                "event": "program_invocation",
                "command": "run secret"}, {
                    "event": "gc_begin"}])
    unpacked = [
        b"".join(
            spec_reader.inflate(part.body)
            for part in spec_reader.parts(convert(build, *flags, log).read_bytes())
            if part.type == spec_reader.TABLE) for flags in ([], ["--scrub"])]
    assert [text.count(b"secret") for text in unpacked] == [3, 0]
    assert len(build.events("out.evlog")) == 4
    for name in ("ghc", "csv", "chrome"):
        assert b"secret" not in build.evtrace("export", "--format", name, log, text=False).stdout


@pytest.mark.parametrize("command", [["convert"], ["export", "--format", "ghc"]])
def test_no_input_is_replaced_and_no_half_output_is_left(build, command):
    log = varied(build, "crash")
    before = {path: path.read_bytes() for path in pathlib.Path().iterdir()}
    for output in (log, f"{log}.buf"):
        assert "also an input" in build.evtrace(*command, log, "-o", output, status=2).stderr
    build.evtrace(*command, "--from", "nowhere", log, "-o", "out", status=2)
    done = build.evtrace(*command, HEALTHY, "-o", "out", status=2,
                         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)))
    assert "File too large" in done.stderr
    assert {path: path.read_bytes() for path in pathlib.Path().iterdir()} == before


def test_a_live_log_is_not_replaced(build):
    with subprocess.Popen([build.program("heartbeat"), "+trace-out=live.evlog"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        assert "running program" in build.evtrace("convert", HEALTHY, "-o", "live.evlog", status=2).stderr
    build.evtrace("info", "live.evlog")


@needs_corpus
def test_ghc_to_ours_to_ghc_keeps_values(build):
    for log in [*CORPUS.glob("public/*.eventlog"), *CORPUS.glob("edge/*.eventlog"), HEALTHY]:
        build.evtrace("export", "--with-args", "--with-env", convert(build, log, status=(0, 3)), "-o",
                      "back.eventlog", status=(0, 3))
        before, after = (build.evtrace("show", each, status=(0, 3)).stdout for each in (log, "back.eventlog"))
        # GHC's format has no gaps, so they become messages.
        assert before == re.sub(r'runtime_message text="(events are missing.*)"', r"\1", after), log


@needs_corpus
def test_both_sizes_of_census_merge_and_export(build):
    logs = sorted(CORPUS.glob("public/nonmoving-gc-census*.eventlog"))
    build.evtrace("export", convert(build, *logs), "-o", "back.eventlog")
    found = [[(event["block"], event["active"], event["filled"], event["live"])
              for event in build.events("--event", "gc_census", *words)]
             for words in (logs, ["out.evlog"], ["back.eventlog"])]
    assert len(logs) == 2 and found[0] and found[0] == found[1] == found[2]


@pytest.mark.skipif(not shutil.which("ghc-events"), reason="needs ghc-events")
@pytest.mark.parametrize("example, words", [("server", ["--requests", 50]), ("sparks", []), ("tree", []),
                                            ("pingpong", ["--rounds", 100, "--seed", 1])])
def test_ghc_events_reads_our_export(build, example, words):
    log = build.trace(build.example(example), "+trace", "-N2", *words)
    events = build.events(log)
    build.evtrace("export", log, "-o", "whole.eventlog")
    listed = run("ghc-events", "show", "whole.eventlog").stdout.split("\nEvents:\n")[1]
    assert len(re.findall(r"^\d+: ", listed, re.M)) == len(events) and "nknown" not in listed
    for name in ("gc.collections", "gc.allocated_bytes", "sched.migrations"):
        assert build.metrics("whole.eventlog").get(name, 0) == build.metrics(log).get(name, 0)
    window = ["--from", f"{events[len(events) // 2]['time_ns']}ns", log]
    build.evtrace("export", *window, "-o", "window.eventlog")
    build.evtrace("export", convert(build, *window), "-o", "slice.eventlog")
    build.evtrace("export", log, HEALTHY, "-o", "merged.eventlog")
    for name in ("whole", "window", "slice", "merged"):
        assert run("ghc-events", "validate", "threads",
                   f"{name}.eventlog").stdout.startswith("Valid event log"), name


@pytest.mark.skipif(not shutil.which("ghc-events"), reason="needs ghc-events")
def test_what_ghc_lacks_becomes_a_message(build):
    log = varied(build, "stop")
    build.evtrace("export", log, "-o", "out.eventlog")
    listed = run("ghc-events", "show", "out.eventlog").stdout.split("\nEvents:\n")[1]
    assert len(re.findall(r"^\d+: ", listed, re.M)) == len(build.events(log))
    assert "START odd" in listed and "counter balance = -5" in listed and "call each" in listed
