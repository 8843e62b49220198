"""Reading a log while its program runs."""
import contextlib
import json
import subprocess

import pytest

PIPES = {"stdout": subprocess.PIPE, "text": True}


@contextlib.contextmanager
def following(build, *words):
    traced = [build.program("heartbeat"), "+trace-out=live.evlog"]
    with subprocess.Popen(traced, stdin=subprocess.PIPE, **PIPES) as program:
        assert program.stdout.readline() == "started\n"
        with subprocess.Popen([build.command, *words, "--follow", "live.evlog"], **PIPES) as follower:
            try:
                yield program, follower
            finally:
                program.kill()


@pytest.mark.tsan
@pytest.mark.parametrize("is_killed", [False, True])
def test_live_output_equals_offline_output(build, is_killed):
    with following(build, "show") as (program, follower):
        lines = [follower.stdout.readline() for _ in range(600)]
        assert program.poll() is None
        program.kill() if is_killed else program.stdin.close()
        lines += follower.stdout.readlines()
        assert follower.wait() == (3 if is_killed else 0)
    assert "".join(lines) == build.evtrace("show", "live.evlog", status=follower.returncode).stdout


def test_stats_grow_while_the_program_runs(build):
    with following(build, "stats", "--json") as (program, follower):
        first, second = (json.loads(follower.stdout.readline()) for _ in range(2))
        assert not first["complete"] and first["metrics"]["events.total"] < second["metrics"]["events.total"]
        program.stdin.close()
        assert json.loads(follower.stdout.readlines()[-1]) == build.json("stats", "live.evlog")
