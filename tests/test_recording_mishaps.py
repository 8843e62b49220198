"""Tracing leaves a program's errno, signals and files as they were, and outlasts its jumps."""
import json
import os
import pathlib
import select
import signal
import stat

import pytest

from recording import (LOG, OUT, STATUS, files, held, play, problems, readback, running, wait_until)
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
