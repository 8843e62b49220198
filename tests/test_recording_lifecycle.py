"""Signals, fork, exec, exit, threads and descriptors; and which file each run writes."""
import os
import pathlib
import select
import shutil
import signal
import stat

import pytest

from recording import (LOG, OUT, STATUS, TOUR, compile_c, files, held, linking, play, readback, running,
                       wait_until)
from support import run


@pytest.mark.parametrize("flags", [[], ["+trace-clock=monotonic"], ["+trace-rotate=1M"]])
def test_signal_handlers_emit_inside_other_events(build, flags):
    own, handled = map(int, play(build, "signals", OUT, *flags).stdout.split())
    summary = readback(build, *files())
    assert held(summary) == range(own) and summary["writers"][2]["count"] == handled
    assert not summary["problems"]


@pytest.mark.tsan
@pytest.mark.parametrize("flags", [[], ["+trace-rotate=100K"]])
def test_fork_while_flushing(build, flags):
    beside = int(play(build, "forks", OUT, *flags).stdout)
    parent = readback(build, *files("*.evlog"))
    assert (held(parent, 0), held(parent, 1), parent["problems"]) == (range(100_000), range(beside), [])
    children = [readback(build, log) for log in files(f"{LOG}.*")]
    assert sorted(held(child).start for child in children) == list(range(10_000, 100_001, 10_000))
    assert all(len(held(child)) == 3000 and not held(child,
                                                     1) and not child["problems"] for child in children)


@pytest.mark.parametrize("how", ["exec", "exec stopped", "child", "child stopped", "orphan", "exec clean",
                                 "exec stopped clean", "child clean", "child stopped clean"])
def test_same_flags_again_never_replace_a_log_of_the_run(build, how):
    play(build, "again", how, OUT)
    assert held(readback(build, LOG)) == range(1000)
    (second,) = set(files()) - {LOG, f"{LOG}.buf"}
    assert second.startswith(f"{LOG}.") and held(readback(build, second)) == range(10)


@pytest.mark.tsan
@pytest.mark.parametrize("flags", ["+trace", OUT])
def test_start_stop_start_beside_a_writer(build, flags):
    logs = play(build, "restart", flags.replace("+", "\\+")).stdout.split()[:-1]
    assert len(set(logs)) == len(files()) == 20
    for number, log in enumerate(logs):
        summary = readback(build, log)
        assert held(summary) == range(1100 * number + 100, 1100 * (number + 1)) and not summary["problems"]
        held(summary, 1)
    assert "sleeper" in build.evtrace("threads", logs[-1]).stdout


@pytest.mark.tsan
def test_exit_with_a_live_writer(build):
    play(build, "exit", OUT)
    summary = readback(build, LOG)
    assert held(summary) == range(1010) and held(summary, 1).start == 0
    assert not summary["problems"] and files() == [LOG]


@pytest.mark.release_only
def test_main_leaves_by_pthread_exit(build):
    play(build, "leave", OUT, status=0)
    summary = readback(build, LOG)
    assert held(summary) == range(1010) and not summary["problems"]


@pytest.mark.parametrize("flags", [[], ["+trace-rotate=100K"]])
def test_program_takes_every_descriptor_and_leaves_the_folder(build, flags):
    play(build, "descriptors", OUT, *flags)
    summary = readback(build, *files("run*"))
    assert held(summary) == range(1_001_000) and not summary["problems"]
    assert os.path.getsize("mine") == 0


@pytest.mark.release_only
def test_short_os_threads_reuse_one_capability(build):
    few_kb, many_kb = (int(play(build, "os-threads", count, OUT).stdout) for count in (1000, 100_000))
    summary = readback(build, LOG)
    assert held(summary) == range(100_000) and summary["writers"][0]["cap"] == 0
    assert many_kb < few_kb + 4096


@pytest.mark.release_only
def test_memory_is_flat_over_green_threads(build):
    # The buffers and the cache of labels are at most 12 MB.
    few_kb, many_kb = (int(play(build, "green-threads", count, OUT).stdout) for count in (10, 10_000_000))
    assert many_kb < few_kb + 16384
    assert not readback(build, LOG)["problems"]
    os.unlink(LOG)


def test_default_name_is_private_and_never_replaces(build):
    script = 'echo mine >lifecycle.$$.evlog; exec "$0" emit 5 +trace'
    run("sh", "-c", script, build.program("lifecycle"), status=STATUS)
    numbered, taken = files()
    assert pathlib.Path(taken).read_text() == "mine\n" and numbered == taken.replace(".evlog", ".1.evlog")
    assert stat.S_IMODE(os.stat(numbered).st_mode) == 0o600


def test_explicit_name_replaces_a_dead_run_with_its_buffers(build):
    play(build, "die", "kill", OUT, status=-signal.SIGKILL)
    assert not play(build, "emit", 5, OUT).stderr
    assert files() == [LOG] and held(readback(build, LOG)) == range(5)


def test_explicit_name_spares_a_file_that_is_no_log(build):
    pathlib.Path(LOG).write_text("notes")
    assert "is not a log" in play(build, "emit", 5, OUT).stderr
    assert pathlib.Path(LOG).read_text() == "notes" and held(readback(build, *files(f"{LOG}.*"))) == range(5)


def test_live_log_is_never_truncated(build):
    with running(build.program("lifecycle"), "idle", 0, OUT) as first:
        first.stdout.readline()
        assert "being written" in play(build, "emit", 5, OUT).stderr
        first.stdin.close()
        assert first.wait() == STATUS
    assert [held(readback(build, log)) for log in files()] == [range(1000), range(5)]


def test_pid_and_folder_in_the_name(build):
    os.mkdir("logs")
    with running(build.program("lifecycle"), "emit", 5, "+trace-out=a%p-100%%.evlog") as first, \
            running(build.program("lifecycle"), "emit", 5, "+trace-out=logs") as second:
        assert first.wait() == second.wait() == STATUS
    assert files("**/*.evlog") == [f"a{first.pid}-100%.evlog", f"logs/lifecycle.{second.pid}.evlog"]


def test_children_of_a_program_that_writes_to_a_pipe_use_the_folder(build):
    play(build, "forks", "+trace-out=/dev/stdout", text=False)
    assert len(files("lifecycle.*.evlog")) == 10


def test_monotonic_clock_is_named_in_the_header(build):
    play(build, "emit", 100_000, OUT, "+trace-clock=monotonic")
    summary = readback(build, LOG)
    assert (summary["clock"], held(summary), summary["steps_back"]) == ("monotonic", range(100_000), 0)


def test_program_held_up_by_its_stderr_can_be_interrupted(build):
    unread, written = os.pipe()
    with running(build.program("lifecycle"), "emit", 1 << 40, "+trace-stderr", stderr=written) as child:
        wait_until(lambda: not select.select([], [written], [], 0)[1])
        child.terminate()
        assert child.wait(60) == -signal.SIGTERM
    os.close(unread)
    os.close(written)


@pytest.mark.release_only
def test_set_uid_program_ignores_flags(build):
    if os.geteuid() != 0 or os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("a set-uid program cannot be made here")
    compile_c("cc", TOUR, "-o", "tour", *linking(build))
    shutil.chown("tour", group=65534)
    os.chmod("tour", 0o2755)
    done = run("./tour", "+trace", "+trace-bad", env={"EVTRACE": OUT})
    assert (done.stdout, files()) == ("+trace\n+trace-bad\n", ["tour"])
