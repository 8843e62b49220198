"""Tracing leaves a program's errno, signals and files as they were, and outlasts its jumps."""
import itertools
import os
import pathlib
import stat
import subprocess

import pytest

from recording import LOG, OUT, STATUS, files, held, play, problems, readback, running
from support import run


def mishap(build, *words, status=STATUS, **options):
    return run(build.program("mishaps"), *words, status=status, **options)


@pytest.mark.tsan
def test_contention_for_the_global_capability_keeps_errno(build):
    mishap(build, "errno", OUT)


@pytest.mark.parametrize("how", ["restart", "fork"])
def test_a_new_log_does_not_take_over_labels(build, how):
    mishap(build, "labels", how, OUT)
    text = build.evtrace("threads", *files(f"{LOG}.*")).stdout
    assert "present" in text and "former" not in text


def test_the_dump_signal_keeps_the_programs_settings(build):
    mishap(build, "dump-signal")
    assert files() == ["run.dump1.evlog", LOG]


@pytest.mark.parametrize("name", [LOG, "link"])
def test_an_empty_file_becomes_private(build, name):
    pathlib.Path(LOG).touch()
    os.chmod(LOG, 0o644)
    os.symlink(LOG, "link")
    play(build, "emit", 5, f"+trace-out={name}")
    assert stat.S_IMODE(os.stat(LOG).st_mode) == 0o600 and held(readback(build, LOG)) == range(5)


@pytest.mark.parametrize("suffix, flag, said", [
    ("buf", "+trace", "is another file"), ("next", "+trace-rotate=100K", ""), ("next", "+trace-ring=100K", ""),
    ("ring1", "+trace-ring=100K", "goes on growing")])
def test_other_files_beside_the_log_stay(build, suffix, flag, said):
    other = pathlib.Path(f"{LOG}.{suffix}")
    other.write_text("my notes, at some length")
    stderr = play(build, "emit", 500_000, OUT, flag).stderr
    assert said in stderr and bool(said) == bool(stderr)
    assert other.read_text() == "my notes, at some length" and files(f"{LOG}.*") == [other.name]
    summary = readback(build, *files("*.evlog"))
    assert held(summary).stop == 500_000 and not summary["problems"]


@pytest.mark.tsan
def test_dropping_never_waits_for_a_first_event_or_a_name(build):
    with running(build.program("mishaps"), "newcomers", "+trace-drop", "+trace-out=/dev/stdout",
                 stderr=subprocess.PIPE) as child:
        # A program that waited would first say that it has given up on the pipe.
        assert child.stderr.readline() == "through\n"
        pathlib.Path(LOG).write_bytes(child.stdout.buffer.read())
        assert child.wait() == STATUS
    text = build.evtrace("show", LOG, status=3).stdout
    assert text.count('marker "newcomer"') == 40 and "the last name" in text


@pytest.mark.parametrize("how", ["carry-on", "recover"])
def test_events_after_jumps_out_of_a_handler_are_kept(build, how):
    abandoned = int(mishap(build, "jumps", how, OUT).stdout)
    summary = readback(build, LOG)
    assert held(summary) == range(100_000) and summary["steps_back"] == 0
    assert summary["lost"] == abandoned and problems(summary) <= {"lost"}


def test_a_start_that_waits_for_a_reader_can_be_interrupted(build):
    os.mkfifo("fifo")
    assert not mishap(build, "interrupted", "start").stderr


def test_a_stop_that_waits_for_a_full_pipe_can_be_interrupted(build):
    unread, written = os.pipe()
    done = mishap(build, "interrupted", "stop", "+trace-drop", "+trace-out=/dev/stdout", stdout=written)
    os.close(unread)
    os.close(written)
    assert not done.stderr


@pytest.mark.parametrize("clock", ["real", "virtual"])
@pytest.mark.parametrize("count", [1000, 400_000])
def test_files_that_share_events_are_refused(build, count, clock):
    mishap(build, "dumps", f"{count} {clock}")
    spans = {log: held(readback(build, log)) for log in files()}
    sharing = [(a, b) for a, b in itertools.permutations(spans, 2) if set(spans[a]) & set(spans[b])]
    assert sharing
    for pair in sharing:
        said = build.evtrace("stats", *pair, status=2).stderr
        assert "shares events with" in said and all(log in said for log in pair)
    assert "given twice" in build.evtrace("stats", LOG, LOG, status=2).stderr


def test_rotated_files_under_a_callers_clock_share_no_events(build):
    mishap(build, "dumps", "100000 virtual rotate")
    assert len(files()) > 2 and held(readback(build, *files())) == range(150_000)
