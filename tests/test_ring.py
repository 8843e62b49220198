"""The flight recorder and rotation."""
import json
import os
import pathlib
import signal
import subprocess
import time

import pytest

from recording import (LOG, OUT, STATUS, accounted, files, held, kills, play, problems, readback, running,
                       wait_until, write)
from support import run


def count_for(build, release):
    return release // {"release": 1, "asan": 10, "tsan": 40}[build.kind]


def test_ring_keeps_the_latest_events_in_one_file_of_its_size(build):
    play(build, "emit", 5_000_000, OUT, "+trace-ring=1M")
    summary = readback(build, LOG)
    assert 0 < held(summary).start < held(summary).stop == 5_000_000 and not summary["problems"]
    assert files() == [LOG] and 0.375 < os.path.getsize(LOG) / 2**20 < 1.25


def test_ring_that_never_wraps_holds_everything(build):
    play(build, "emit", 1000, OUT, "+trace-ring=1M")
    assert files() == [LOG] and held(readback(build, LOG)) == range(1000)


@pytest.mark.tsan
def test_dumps_of_a_wrapped_ring_while_writers_run(build):
    count = count_for(build, 40_000_000)
    dumps = [line.split() for line in write(build, count, "dump", OUT, "+trace-ring=16K").stdout.splitlines()]
    assert [os.path.basename(dump[0]) for dump in dumps] == [f"run.dump{n}.evlog" for n in range(1, 6)]
    for path, *acknowledged in dumps:
        summary = readback(build, path)
        assert summary["dumps"] >= 1 and not summary["problems"]
        for writer, before in enumerate(acknowledged):
            assert not held(summary, writer) or held(summary, writer).stop >= int(before)
        assert os.path.getsize(path) < 2 << 20
    assert len(files()) == 6


def test_ring_survives_kills_under_its_ordinary_name(build):
    wrapped = 0
    for acks in kills(build, 60 if build.kind == "release" else 5, "+trace-ring=64K", most_s=0.03):
        summary = readback(build, LOG)
        assert problems(summary) == {"abrupt"}
        assert any(held(summary, writer) for writer in (0, 1))
        for writer, count in enumerate(acks):
            assert not held(summary, writer) or held(summary, writer).stop - count in (0, 1)
            wrapped += held(summary, writer).start > 0
    assert wrapped or build.kind != "release"


def test_crashed_ring_reads_its_earlier_files_and_gives_way_to_the_next_run(build):
    write(build, 2_000_000, "slow", "crash", OUT, "+trace-ring=1M", status=-signal.SIGKILL)
    whole = held(readback(build, LOG))
    os.mkdir("aside")
    for name in (LOG, f"{LOG}.buf"):
        os.link(name, f"aside/{name}")
    assert whole.stop == 2_000_000 and whole.start < held(readback(build, f"{LOG}.ring0")).stop
    assert len(whole) > 2 * len(held(readback(build, f"aside/{LOG}")))
    assert build.metrics(LOG, status=3)["events.total"] >= len(whole)
    play(build, "emit", 1, OUT)
    assert files("run*") == [LOG]


def causes(build, log):
    return [event["cause"] for event in build.events(log) if event["event"] == "trace_dump"]


@pytest.mark.tsan
def test_slow_span_dumps(build):
    play(build, "slow-span", OUT, "+trace-ring=256K", "+trace-dump-span=400ms")
    (cause,) = causes(build, *files("*dump*"))
    assert cause.startswith("span stuck took ") and int(cause.split()[3]) > 400e6
    assert "span stuck ended" in build.evtrace("show", "run.dump1.evlog").stdout


def test_signal_dumps_only_when_asked_and_reaches_the_program_too(build):
    assert play(build, "usr1", OUT, "+trace-ring=256K").stdout == "mine\n" and files() == [LOG]
    pathlib.Path("run.dump1.evlog").write_text("an earlier dump")
    assert play(build, "usr1", OUT, "+trace-ring=256K", "+trace-dump-signal=SIGUSR1").stdout == "mine\n"
    assert causes(build,
                  "run.dump2.evlog") == ["signal"] and 499_999 in held(readback(build, "run.dump2.evlog"))


def test_idle_ring_stops_growing_and_dumps_on_usr2(build):
    with running(build.program("lifecycle"), "idle", 0, OUT, "+trace-ring=16K",
                 "+trace-dump-signal") as child:
        child.stdout.readline()
        wait_until(lambda: held(readback(build, LOG)) and time.time() - os.path.getmtime(LOG) > 0.6)
        child.send_signal(signal.SIGUSR2)
        wait_until(lambda: files("*dump*"))
        assert held(readback(build, "run.dump1.evlog")) == range(1000) and child.poll() is None


@pytest.mark.release_only
def test_joined_ring_counts_the_losses_of_all_its_files(build):
    one = {min(os.sched_getaffinity(0))}
    # Three threads on one processor leave the flusher behind.
    write(build, 10_000_000, OUT, "+trace-ring=1M", "+trace-drop",
          preexec_fn=lambda: os.sched_setaffinity(0, one))
    summary = readback(build, LOG)
    assert problems(summary) == {"lost"}
    for writer in (0, 1):
        account = summary["writers"][writer]
        assert account["count"] == 0 or 10_000_000 - account["first"] <= accounted(summary,
                                                                                   writer) <= 10_000_000


@pytest.mark.tsan
def test_rotation_with_one_slow_writer(build):
    count = count_for(build, 10_000_000)
    write(build, count, "slow", OUT, "+trace-rotate=200K")
    parts = [*files("run.part*"), LOG]
    assert len(parts) > 2 and sorted(parts) == files()
    together = readback(build, *reversed(parts))
    assert (held(together), together["processes"], together["problems"]) == (range(count), 1, [])
    alone = [readback(build, part) for part in parts]
    assert not any(summary["problems"] for summary in alone) and together["steps_back"] == 0
    for writer in (0, 1):
        assert sum(len(held(summary, writer)) for summary in alone) == len(held(together, writer))
    assert all(100 << 10 < os.path.getsize(part) < 400 << 10 for part in parts[:-1])


def test_each_file_of_a_runtime_is_valid_alone(build):
    run(build.example("pingpong"), "-N2", "--rounds", count_for(build, 100_000), OUT, "+trace-rotate=32K")
    assert len(files()) > 2
    build.evtrace("validate", *files())
    for part in files():
        build.evtrace("validate", part)


def test_slow_request_of_a_runtime_is_dumped(build):
    run(build.example("server"), "-N2", "--requests", 50, "--db", 3000, OUT, "+trace-ring=64K",
        "+trace-dump-span=2ms")
    assert causes(build, "run.dump1.evlog")[0].startswith("span ")
    build.evtrace("validate", "run.dump1.evlog")


def test_later_file_tells_the_process(build):
    play(build, "emit", 500_000, OUT, "+trace-rotate=100K")
    assert "emit 500000" in build.evtrace("info", "run.part000002.evlog").stdout


def test_rotation_keeps_the_latest_files(build):
    play(build, "emit", 3_000_000, OUT, "+trace-rotate=100K")
    play(build, "emit", 2_000_000, OUT, "+trace-rotate=100K,3")
    summary = readback(build, *files())
    assert len(files()) == 3 and held(summary).stop == 2_000_000 and not summary["problems"]


def test_missing_middle_file_is_reported(build):
    play(build, "emit", 1_000_000, OUT, "+trace-rotate=100K")
    assert build.json("stats", *files())["complete"]
    os.unlink("run.part000002.evlog")
    assert "next file is missing" in build.evtrace("stats", *files(), status=3).stderr


def test_rotation_survives_kills(build):
    for acks in kills(build, 60 if build.kind == "release" else 5, "+trace-rotate=16K"):
        summary = readback(build, *files("*.evlog"))
        assert "abrupt" in problems(summary)
        for writer, count in enumerate(acks):
            assert held(summary, writer) in (range(count), range(count + 1))


def test_following_goes_on_across_files(build):
    with running(build.program("sequences"), 1_000_000, "gated", OUT, "+trace-rotate=200K") as child:
        child.stdout.readline()
        with running(build.program("readback"), "--follow", LOG, stderr=subprocess.PIPE) as follower:
            follower.stderr.readline()
            child.stdin.close()
            summary = json.loads(follower.stdout.read())
        assert child.wait() == STATUS
    assert held(summary, 0) == held(summary, 1) == range(1_000_000) and not summary["problems"]


def test_ring_into_a_pipe_says_that_it_is_none(build):
    done = run(build.program("lifecycle"), "emit", 10, "+trace-out=/dev/stdout", "+trace-ring=1M",
               status=STATUS)
    assert "is not a file" in done.stderr
