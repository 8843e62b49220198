"""`evtrace record` as a wrapper: what it passes on, what it refuses, and which logs it names."""
import os
import pathlib
import random
import re
import shutil
import signal
import subprocess
import sys

import pytest

from support import ROOT, run

pytestmark = pytest.mark.release_only

THREADED = [sys.executable, "-c", "import threading; threading.Thread().start()"]
OWN_TRACER = """
#include <evtrace.h>
#include <pthread.h>
static void *work(void *data) { EVT(evt_cap_self(), thread_create, .thread = 77); return data; }
int main(int argc, char **argv)
{
    pthread_t thread;
    if (evt_start(&argc, argv) || pthread_create(&thread, 0, work, 0))
        return 1;
    return pthread_join(thread, 0);
}
"""


def named_logs(done):
    return re.findall(r"^evtrace: wrote (.*)$", done.stderr, re.M)


def test_input_output_arguments_and_status_pass_through(build):
    words = ["+trace", "--json", "-o", "", "--", "a b"]
    done = build.evtrace("record", "--", "sh", "-c", 'cat; printf "[%s]" "$@"; echo oops >&2; exit 42',
                         "sh", *words, input="in\n", status=42)
    assert done.stdout == "in\n" + "".join(f"[{word}]" for word in words)
    assert done.stderr.startswith("oops\nevtrace: no log: ") and not os.listdir()


def test_a_plain_program_gets_a_log_and_a_command_that_works(build):
    done = build.evtrace("record", "sleep", "0.01")
    [log] = named_logs(done)
    assert os.listdir() == [log] and re.fullmatch(r"sleep\.\d+\.evlog", log)
    assert done.stderr.endswith(f"evtrace: next: evtrace stats {log}\n")
    assert "sleep" in build.evtrace("stats", log).stdout


def test_any_name_for_the_log_survives_the_flags_and_the_shell(build):
    generator = random.Random(9)
    folder = pathlib.Path("100%p of \\it")
    folder.mkdir()
    for _ in range(8):
        name = "".join(generator.choices("ab '\"\\$-+=,;é", k=6)) + ".evlog"
        done = build.evtrace("record", "-o", name, "--", "true", cwd=folder)
        assert (folder / name).exists()
        command = done.stderr.splitlines()[-1].removeprefix("evtrace: next: ")
        if "\\" not in name:  # messages escape a backslash
            run("sh", "-c", command, cwd=folder, env={"PATH": f"{build.command.parent}:{os.environ['PATH']}"})


def test_siblings_never_replace_each_others_log(build):
    pathlib.Path("below").mkdir()
    done = build.evtrace("record", "-o", "run.evlog", "--",
                         "sh", "-c", '"$@"; cd below; "$@"; "$@"', "sh", *THREADED)
    logs = named_logs(done)
    assert logs[0] == "run.evlog" and sorted(os.listdir()) == ["below", *sorted(logs)] and len(logs) == 3
    build.evtrace("validate", *logs)


def start(build, script):
    process = subprocess.Popen([build.command, "record", "--", sys.executable, "-uc", script], text=True,
                               stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True)
    assert process.stdout.readline() == "ready\n"
    return process


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_exactly_once(build, send):
    """Real-time signals queue, so a copy would be seen."""
    process = start(build, """if 1:
        import signal
        wanted = {signal.SIGRTMIN, signal.SIGRTMIN + 1}
        signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
        print("ready")
        while signal.sigwait(wanted) == signal.SIGRTMIN:
            print("got")""")
    send(process.pid, signal.SIGRTMIN)
    os.kill(process.pid, signal.SIGRTMIN + 1)
    assert process.communicate(timeout=60)[0] == "got\n" and process.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_killing_the_recorder_kills_the_program(build, number, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    process = start(build, "import time; print('ready'); time.sleep(600)")
    process.send_signal(number)
    process.communicate(timeout=60)  # the pipes close only when the program has gone
    assert process.returncode == -number


def test_the_program_inherits_signal_settings(build):
    show = ["grep", "^Sig[BI]", "/proc/self/status"]
    for wrapper in ([], ["env", "--ignore-signal=CHLD,INT,PIPE", "--block-signal=USR1"]):
        traced = run(*wrapper, build.command, "record", "+trace-out=x", *show)
        assert traced.stdout == run(*wrapper, *show).stdout


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "needs a program"),
    (["+trace=nonsense", "--", "touch", "ran"], 2, "unknown class 'nonsense'"),
    (["-o", "missing/run.evlog", "--", "touch", "ran"], 2, "cannot write a log in missing"),
    (["--", "no-such-program"], 127, "cannot run no-such-program: No such file"),
    (["--", "/dev/null"], 126, "Permission denied"),
])
def test_refusals_name_the_cause(build, words, status, message):
    assert message in build.evtrace("record", *words, status=status).stderr
    assert not os.listdir()


def test_programs_that_cannot_be_traced(build):
    pathlib.Path("p.c").write_text("int main(void) { return 0; }")
    run("cc", "-static", "p.c", "-o", "static")
    assert "statically linked" in build.evtrace("record", "./static", status=2).stderr
    pathlib.Path("script").write_text(f"#!{pathlib.Path('static').resolve()}\n")
    assert "statically linked" in build.evtrace("record", "./script", status=2).stderr
    shutil.copy(build.command, "alone")
    assert "without its native adapter" in run("./alone", "record", "true", status=2).stderr
    if os.getuid() == 0:
        shutil.copy(shutil.which("true"), "privileged")
        os.chown("privileged", 65534, 65534)
        os.chmod("privileged", 0o4755)
        assert "set-uid" in build.evtrace("record", "./privileged", status=2).stderr


def test_a_descendant_with_a_sanitizer_still_runs(build):
    pathlib.Path("p.c").write_text("#include <unistd.h>\nint main(void) { return usleep(1) + 5; }")
    run("cc", "-fsanitize=address", "p.c", "-o", "checked")
    build.evtrace("record", "sh", "-c", "./checked", status=5)
    assert "sanitizer" in build.evtrace("record", "./checked", status=2).stderr


def test_damaged_executables_are_examined_safely(build):
    whole = pathlib.Path(shutil.which("true")).read_bytes()
    generator = random.Random(3)
    for _ in range(30):
        damaged = bytearray(whole[:generator.choice([3, 70, 900, len(whole)])])
        for _ in range(8):
            damaged[generator.randrange(min(len(damaged), 700))] = generator.choice([0, 1, 255])
        pathlib.Path("damaged").write_bytes(damaged)  # not executable, so it never runs
        build.evtrace("record", "./damaged", status=(2, 126))


@pytest.mark.parametrize("linking", ["shared", "static"])
@pytest.mark.parametrize("launcher", [[], ["sh", "-c", '"$0"; true']])
def test_a_program_with_its_own_tracer_is_not_traced_twice(build, linking, launcher):
    pathlib.Path("own.c").write_text(OWN_TRACER)
    library = build.folder / "rts" / "trace"
    link = [f"-L{library}", "-levtrace", f"-Wl,-rpath,{library}"] if linking == "shared" else \
        [library / "libevtrace.a", "-lzstd", "-lcbor", "-lxxhash", "-Wl,--gc-sections", "-s"]
    run("cc", "own.c", "-o", "own", f"-I{ROOT / 'rts/trace'}", f"-I{ROOT / 'format-spec'}", *link)
    [log] = named_logs(build.evtrace("record", "--", *launcher, "./own"))
    assert [event["thread"] for event in build.events(log) if "thread" in event] == [77]


def test_a_rotated_log_is_named_with_its_parts(build):
    run("cc", "-O2", "-finstrument-functions", ROOT / "tests" / "native" / "fib.c", "-o", "fib")
    done = build.evtrace("record", "-o", "run.evlog", "+trace-rotate=1M", "--", "./fib", "34")
    assert list(pathlib.Path().glob("run.part*")) and done.stderr.endswith(" run.part* run.evlog\n")


@pytest.mark.skipif(not shutil.which("ghc"), reason="GHC is not installed")
def test_a_ghc_program_writes_its_own_eventlog(build):
    pathlib.Path("Main.hs").write_text('import Debug.Trace\nmain = traceEventIO "hello" >> print 1\n')
    run("ghc", "-v0", "-eventlog", "Main.hs", "-o", "with")
    [log] = named_logs(build.evtrace("record", "--", "sh", "-c", "./with; true"))
    assert log.endswith(".eventlog") and "hello" in build.evtrace("show", log).stdout
    for _ in range(2):
        assert named_logs(build.evtrace("record", "-o", "a b", "./with")) == ["'a b'"]
    assert pathlib.Path("a b").read_bytes().startswith(b"hdrb")
    build.evtrace("record", "-o", "a b", "./no-such-program", status=127)
    assert pathlib.Path("a b").read_bytes().startswith(b"hdrb")
    # From 9.4 the support is always there.
    run("ghc", "-v0", "Main.hs", "-o", "without")
    done = build.evtrace("record", "./without")
    assert done.stdout == "1\n" and ("without GHC's -eventlog" in done.stderr or named_logs(done))
