"""Crashes, loss and outputs that fail: no event goes missing uncounted, and the program never suffers."""
import json
import os
import pathlib
import resource
import signal
import subprocess

import pytest

from recording import (LOG, OUT, STATUS, accounted, acknowledged, files, held, kills, play, problems,
                       readback, running,
                       wait_until, write)
from support import run


@pytest.mark.tsan
def test_two_writers_at_full_speed_read_back_exactly(build):
    count = {"release": 50_000_000, "asan": 2_000_000, "tsan": 500_000}[build.kind]
    write(build, count, OUT)
    summary = readback(build, LOG)
    assert files() == [LOG]
    os.unlink(LOG)
    assert held(summary, 0) == held(summary, 1) == range(count)
    assert not summary["problems"] and summary["steps_back"] == 0


def test_kills_at_random_moments_lose_and_repeat_nothing(build):
    for acks in kills(build, 200 if build.kind == "release" else 10):
        summary = readback(build, LOG)
        assert problems(summary) == {"abrupt"}
        for writer, count in enumerate(acks):
            assert held(summary, writer) in (range(count), range(count + 1))


@pytest.mark.parametrize("how, status", [("kill", -signal.SIGKILL), ("segv", -signal.SIGSEGV),
                                         ("abort", -signal.SIGABRT), ("_exit", STATUS), ("exec", STATUS)])
def test_sudden_end_keeps_events_names_and_start_up_records(build, how, status):
    play(build, "die", how, OUT, status=status,
         preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))
    assert held(readback(build, LOG)) == range(1000)
    events = {event["event"]: event for event in build.events(LOG, status=3)}
    assert events["thread_label"]["label"] == "doomed"
    assert {"program_args", "process_id", "wall_clock"} <= events.keys()
    assert "ended abruptly" in build.evtrace("stats", LOG, status=3).stderr


def test_block_half_written_at_the_kill_is_read_from_the_buffers(build):
    with running(build.program("lifecycle"), "idle", 0, OUT) as child:
        child.stdout.readline()
        wait_until(lambda: held(readback(build, LOG)) == range(1000))
    whole = pathlib.Path(LOG).read_bytes()
    last_block = max(at for at in range(len(whole)) if whole[at:at + 4] == b"\xe7EVP" and whole[at + 8] == 2)
    for written in (0, 3, 30, 81):
        pathlib.Path(LOG).write_bytes(whole[:last_block + written])
        assert held(readback(build, LOG)) == range(1000)


def test_many_capabilities_survive_a_crash(build):
    play(build, "crowd", OUT, status=-signal.SIGKILL)
    markers = [event for event in build.events(LOG, status=3) if event["event"] == "user_marker"]
    assert sorted(event["cap"] for event in markers) == list(range(200))
    assert problems(readback(build, LOG)) == {"abrupt"}


def test_idle_program_shows_its_last_event(build):
    with running(build.program("lifecycle"), "idle", 400, OUT) as child:
        child.stdout.readline()
        wait_until(lambda: held(readback(build, LOG)) == range(1000))
        assert problems(readback(build, LOG)) == {"running"}


def assert_all_counted(summary, count):
    assert summary["lost"] > 0
    for writer in (0, 1):
        # A stall is an event of the capability too, and may be among those lost.
        assert count <= accounted(summary, writer) <= count + count // 4000


def on_small_disk(size, *words):
    """Runs a program in a file system that only it sees, and copies out what it leaves there."""
    os.mkdir("disk")
    mount = f"mount -t tmpfs -o size={size} small disk"
    if run("unshare", "-rm", "sh", "-c", mount, status=None).returncode != 0:
        pytest.skip("a file system cannot be mounted here")
    return run("unshare", "-rm", "sh", "-c", mount + ' && cd disk && "$@"; status=$?; cp * ..; exit $status',
               "sh",
               *words, status=None)


@pytest.mark.parametrize("size", ["64k", "600k", "3m"])
def test_full_disk(build, size):
    done = on_small_disk(size, build.program("sequences"), 2_000_000, OUT)
    assert done.returncode == STATUS
    assert done.stderr.count("evtrace:") == 1 and "No space left" in done.stderr
    summary = readback(build, LOG)
    assert problems(summary) == {"lost"}
    assert_all_counted(summary, 2_000_000)
    assert build.metrics(LOG, status=3)["events.lost"] == summary["lost"]


def test_full_disk_and_then_a_crash(build):
    on_small_disk("3m", build.program("sequences"), 2_000_000, "crash", OUT)
    summary = readback(build, LOG)
    assert problems(summary) == {"lost", "abrupt"}
    assert_all_counted(summary, 2_000_000)


def limited_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("size", [10_000, 100_000, 1_000_000])
def test_file_size_limit(build, size):
    done = write(build, 1_000_000, OUT, preexec_fn=limited_to(size))
    assert done.stderr.count("\n") == 1 and "File too large" in done.stderr
    summary = readback(build, LOG)
    assert problems(summary) == {"lost"}
    assert summary["buffers"] == ("file" if size == 1_000_000 else "anonymous")
    assert_all_counted(summary, 1_000_000)


@pytest.mark.parametrize("out, limit, cause", [("/dev/full", resource.RLIM_INFINITY, "No space left"),
                                               ("absent/x.evlog", resource.RLIM_INFINITY, "No such file"),
                                               (LOG, 0, "File too large")])
def test_output_that_takes_nothing(build, out, limit, cause):
    done = write(build, 100_000, f"+trace-out={out}", preexec_fn=limited_to(limit))
    assert done.stderr.count("\n") == 1 and cause in done.stderr
    assert not files()


def test_unwritable_folder(build):
    os.mkdir("closed", 0o555)
    without_override = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    done = run(*without_override, build.program("sequences"), 1000, "+trace", cwd="closed", status=STATUS)
    assert done.stderr.count("\n") == 1 and "Permission denied" in done.stderr


def test_closed_pipe(build):
    with subprocess.Popen([build.program("sequences"), "2000000", "+trace-out=/dev/stdout"],
                          stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as child:
        pathlib.Path(LOG).write_bytes(child.stdout.read(300_000))
        child.stdout.close()
        message = child.stderr.read().decode()
    assert child.returncode == STATUS
    assert message.count("\n") == 1 and "Broken pipe" in message
    summary = readback(build, LOG)
    assert problems(summary) == {"truncated"} and len(held(summary, 0)) + len(held(summary, 1)) > 0


def test_closed_stderr_pipe(build):
    unread, written = os.pipe()
    os.close(unread)
    write(build, 1000, "+trace-stderr", stderr=written)
    os.close(written)


def test_fifo(build):
    os.mkfifo("fifo")
    with running(build.program("sequences"), 500_000, "+trace-out=fifo") as child:
        summary = readback(build, "fifo")
        assert child.wait() == STATUS
    assert held(summary, 0) == held(summary, 1) == range(500_000)
    assert not summary["problems"] and summary["buffers"] == "anonymous" and files() == ["fifo"]


@pytest.mark.tsan
def test_dropping_counts_exactly_on_each_capability(build):
    count = 500_000 if build.kind == "tsan" else 3_000_000
    pathlib.Path("acks").write_bytes(bytes(128))
    with running(build.program("sequences"), count, "ack", "+trace-drop", "+trace-out=/dev/stdout") as child:
        wait_until(lambda: min(acknowledged()) == count)
        summary = json.loads(run(build.program("readback"), "-", stdin=child.stdout).stdout)
        assert child.wait() == STATUS
    assert accounted(summary, 0) == accounted(summary, 1) == count
    assert summary["lost"] > 0 or build.kind == "tsan"


@pytest.mark.release_only
@pytest.mark.parametrize("flags", [[], ["+trace-rotate=200K"]])
def test_dropping_counts_exactly_after_a_kill(build, flags):
    lost = 0
    # Three threads on one processor leave the flusher behind.
    processors = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(processors)})
    try:
        for acks in kills(build, 15, "+trace-drop", *flags, most_s=0.1):
            summary = readback(build, *files("*.evlog"))
            lost += summary["lost"]
            for writer, count in enumerate(acks):
                in_flight = accounted(summary, writer) - count
                assert in_flight in (0, 1)
    finally:
        os.sched_setaffinity(0, processors)
    assert lost > 0
