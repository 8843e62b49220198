"""What the tracer's tests share: its test programs, and what `readback` says of their logs."""
import contextlib
import json
import pathlib
import random
import signal
import struct
import subprocess
import time

from support import ROOT, run

STATUS = 7
LOG = "run.evlog"
OUT = f"+trace-out={LOG}"
FOREVER = 1 << 60
TOUR = ROOT / "tests" / "programs" / "api_tour.c"


def play(build, *words, status=STATUS, **options):
    return run(build.program("lifecycle"), *words, status=status, **options)


def write(build, *words, status=STATUS, **options):
    return run(build.program("sequences"), *words, status=status, **options)


def readback(build, *logs):
    summary = json.loads(run(build.program("readback"), *logs).stdout)
    assert not any(writer["repeats"] for writer in summary["writers"])
    return summary


def problems(summary):
    return {problem["kind"] for problem in summary["problems"]}


def held(summary, writer=0):
    """The numbers of a writer's events, which must have no hole."""
    account = summary["writers"][writer]
    assert account["next"] - account["first"] == account["count"], summary
    return range(account["first"], account["next"])


def accounted(summary, writer):
    """The events of a writer of `sequences` that were either read or counted as lost on its capability."""
    lost = sum(problem["events"] for problem in summary["problems"] if problem["cap"] == writer)
    return summary["writers"][writer]["count"] + lost


def files(pattern="*"):
    return sorted(str(path) for path in pathlib.Path().glob(pattern))


@contextlib.contextmanager
def running(*words, **options):
    with subprocess.Popen([str(word) for word in words], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def acknowledged():
    return struct.unpack("Q56xQ56x", pathlib.Path("acks").read_bytes())


def kills(build, count, *flags, most_s=0.02):
    """Kills two busy writers at random moments. Yields how many events each had acknowledged."""
    moments = random.Random(count)
    for _ in range(count):
        for name in files():
            pathlib.Path(name).unlink()
        pathlib.Path("acks").write_bytes(bytes(128))
        with running(build.program("sequences"), FOREVER, "ack", OUT, *flags) as child:
            wait_until(lambda: all(acknowledged()))
            time.sleep(moments.uniform(0, most_s))
        assert child.returncode == -signal.SIGKILL
        yield acknowledged()


def compile_c(compiler, *words):
    assert not run(compiler, "-Wall", "-Wextra", "-Werror", "-pthread", *words, f"-I{ROOT}/rts/trace",
                   f"-I{ROOT}/format-spec").stderr


def linking(build):
    folder = build.folder / "rts" / "trace"
    return [f"-L{folder}", f"-Wl,-rpath,{folder}", "-levtrace"]
