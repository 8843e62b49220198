"""What commands say when a figure is unknown, a name repeats, or a request would do harm."""
import pathlib
import shlex

import pytest

from story import story

TWINS = "0 0 label 1 label=odd; 0 0 label 2 label=odd; 0 0 run 1; 5 0 stop 1 yield; 5 0 run 2; 9 0 stop 2 yield"


def test_only_a_log_replaces_a_log(build):
    log = story(build, TWINS)
    for _ in range(2):
        build.evtrace("convert", "-o", "x.evlog", log)
        build.evtrace("export", "--format", "ghc", "-o", "x.eventlog", log)
    for target in map(pathlib.Path, ["x.evlog", "x.eventlog"]):
        before = target.read_bytes()
        for command in (["report"], ["export", "--format", "csv"]):
            assert "is a log" in build.evtrace(*command, "-o", target, log, status=2).stderr
        assert target.read_bytes() == before
    assert "-prof" in build.evtrace("export", "--format", "folded", "x.eventlog", status=2).stderr


def test_lanes_of_one_label_show_ids(build):
    text = build.evtrace("timeline", "--thread", "odd", story(build, TWINS)).stdout
    assert "odd (1)" in text and "odd (2)" in text


def test_unknown_amounts_are_not_zero(build):
    log = story(build, """0 0 run 1; 1 0 method_call method=work; 2 0 object_create type=Point
        3 0 method_return method=work""")
    text = build.evtrace("profile", "--view", "allocations", log).stdout
    assert "Point" in text and "0 B" not in text
    text = build.evtrace("profile", "--view", "lines", log).stdout
    assert "no line events" in text and " 0 ns" not in text


@pytest.mark.release_only
def test_record_blames_the_place_of_a_bad_flag(build):
    typed = build.evtrace("record", "+trace=cal", "--", "true", env={"EVTRACE": "+trace=gc"}, status=2).stderr
    assert "'cal'" in typed and "$EVTRACE" not in typed
    assert "$EVTRACE" in build.evtrace("record", "--", "true", env={"EVTRACE": "+trace=cal"}, status=2).stderr


@pytest.mark.release_only
def test_record_quotes_the_next_command(build):
    name = "it's a\\b.evlog"
    said = build.evtrace("record", "-o", name, "--", "true").stderr
    assert shlex.split(said.splitlines()[-1])[-1] == name


def test_slow_spans_say_that_they_give_a_mean(build):
    events, now = [], 0
    for job in range(1, 44):
        length = 60000 + job if job > 40 else 1000
        events.append(f"""{now} 0 label {job} label={"odd" if job % 2 else "even"}; {now} 0 run {job}
            {now} 0 span_begin name=request; {now + length} 0 span_end name=request
            {now + length} 0 stop {job} finished""")
        now += length
    text = " ".join(build.evtrace("diagnose", story(build, "\n".join(events))).stdout.split())
    assert "took 60.0 ms on average" in text
