"""The lines of `show --json`, read back as a log."""
import pathlib
import random

import pytest

from support import CORPUS, corpus, needs_corpus


def reread(build, text, *words, **options):
    return build.evtrace("show", "--json", "-", *words, input=text, **options)


def test_hand_written_lines_are_easy(build):
    pathlib.Path("a.jsonl").write_bytes(
        b'\xef\xbb\xbf# two capabilities\r\n\r\n'
        b'  {"time_ns": "2us", "cap": 1, "event": "thread_run", "thread": 2}\r\n'
        b'{"time_ns": 1e3, "event": "thread_run", "thread": 1}\r\n'
        b'{"event": "span_begin", "name": "parse"}\r\n'
        b'{"time_ns": 3000, "event": "thread_stop", "thread": 1, "reason": "Lock", "object": "0x10"}\r\n'
        b'{"cap": null, "event": "hit", "key": "k", "share": 0.5, "delta": -2}')
    assert [line.split(None, 1)[1] for line in build.evtrace("show", "a.jsonl").stdout.splitlines()] == [
        "cap 0: thread 1 running", "cap 0: span parse began", "cap 1: thread 2 running",
        "cap 0: thread 1 stopped (blocked on a lock) object=16", 'global: hit key="k" share=0.5 delta=-2']
    assert [event["time_ns"] for event in build.events("a.jsonl")] == [1000, 1000, 2000, 3000, 3000]


@pytest.mark.parametrize("line, cause", [
    ('{"event":"thread_run","thraed":1}', "thread_run has no field 'thraed'; its fields are: thread"),
    ('{"event":"thread_stop","reason":"bored"}', "no reason 'bored'; choose from: none"),
    ('{"event":"thread_run","thread":-1}', "thread must be a whole number"),
    ('{"event":"thread_run","thread":18446744073709551616}', "thread must be a whole number"),
    ('{"event":"thread_run","thread":1,"thread":2}', "duplicate"),
    ('{"event":"thread_run"', "not one whole JSON object"),
    ('[1]', "one JSON object"),
    ('{"evnet":"thread_run"}', "no \"event\""),
    ('{"event":"a b"}', "letters, digits and underscores"),
    ('{"event":"gc_begin","cap":16384}', "limit of 16383"),
    ('{"event":"gc_begin","process":4096}', "more than 4096 processes"),
    ('{"event":"user_message","text":5}', "text takes a string"),
    ('{"event":"user_message","text":"%s"}' % ("x" * 65536), "at most 65535 bytes"),
    ('{"classes":"sched,cg"}', "no class 'cg'"),
    ('{"event":"thread_run","\\u001b[2J":1}', "\\x1b[2J"),
    (" " * (1 << 20), "limit of 1 MiB"),
], ids=range(16))
def test_an_error_names_the_line_and_the_cause(build, line, cause):
    done = reread(build, '# first\n{"event":"gc_begin"}\n' + line + "\n", status=2)
    assert "line 3: " in done.stderr and cause in done.stderr and not done.stdout


def test_facts_gaps_and_an_abrupt_end(build):
    log = build.assemble([{"classes": "sched,gc", "end_ns": 900, "abrupt": True},
                          {"time_ns": 100, "event": "gap", "until_ns": 200, "events": 7}])
    done = build.evtrace("show", log, status=3)
    assert "abruptly" in done.stderr and "missing" in done.stdout
    metrics = build.metrics(log, status=3)
    assert (metrics["events.lost"], metrics["time.elapsed_ns"], metrics["gc.collections"]) == (7, 900, 0)


def test_random_values_round_trip(build):
    rng = random.Random(1)
    texts = ["", "\0", "日本\n\"\\</script>\x1b", {"hex": "80ff00"}, "=1"]
    events = []
    for time_ns in range(500):
        number = rng.getrandbits(rng.choice([1, 31, 63, 64]))
        events.append({
            "time_ns":
            time_ns,
            "process":
            time_ns % 3,
            "cap":
            rng.choice([0, 9, None]),
            **rng.choice([{
                "event": "user_counter",
                "name": rng.choice(texts),
                "value": number - (1 << 63)}, {
                              "event": "heap_size",
                              "bytes": number}, {
                              "event": "program_args",
                              "args": [rng.choice(["", "a b", {
                                  "hex": "80"}]), "z"]}, {
                              "event": "user_message",
                              "text": rng.choice(texts),
                              "text.cut": True}, {
                              "event": "time_sample",
                              "on": 1,
                              "tick": 2,
                              "stack": [number % (1 << 32), 0]}, {
                              "event": "thread_wakeup",
                              "thread": time_ns,
                              "on": 1}, {
                              "event": "task_delete",
                              "task": hex(number)}, {
                              "event": "mine",
                              "a": number,
                              "b": rng.random(),
                              "c": rng.choice(texts)}])})
    assert build.events(build.assemble(events)) == events


@needs_corpus
def test_ghc_logs_round_trip(build):
    for log in [*CORPUS.glob("edge/[!h]*.eventlog"), *CORPUS.glob("public/*.eventlog")]:
        lines = build.evtrace("show", "--json", log, status=(0, 3)).stdout
        assert reread(build, lines).stdout == lines, log


@needs_corpus
def test_a_ghc_log_gives_the_same_statistics_as_text(build):
    log = corpus("nursery-small")
    assert build.metrics("-", input=build.evtrace("show", "--json", log).stdout) == build.metrics(log)
