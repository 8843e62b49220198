"""What all commands share: options, inputs, exit statuses and the terminal."""
import json
import os
import pty
import shutil
import subprocess
import unicodedata

import pytest

from support import DATA

HEALTHY = DATA / "ghc" / "healthy.eventlog"
LOOKS = ["info", "show", "stats", "timeline", "threads", "gc", "spans", "heap"]
AWKWARD = "a\0b\n\x1b[31m\"q\\`</script>=日本\u202e"


def width(line):
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in line)


def on_terminal(build, *words, env=None):
    ours, theirs = pty.openpty()
    child = subprocess.Popen([build.command, *words], stdout=theirs, env={**os.environ, "TERM": "xterm", **(env or {})})
    os.close(theirs)
    output = b""
    try:
        while chunk := os.read(ours, 4096):
            output += chunk
    except OSError:
        pass
    os.close(ours)
    assert child.wait() == 0
    return output


@pytest.mark.parametrize("words, cause", [
    (["stat"], "did you mean 'stats'"), (["stats", "--form", "1s"], "did you mean --from"),
    (["stats", "--from"], "needs a value"), (["stats", "--from", "5", HEALTHY], "needs a unit"),
    (["stats", "--from", "2s", "--to", "1s", HEALTHY], "later than"),
    (["stats", "--from", "1h", HEALTHY], "log ends at"),
    (["stats", "--cap", "9", HEALTHY], "no such capability"), (["stats", "--cap", "x", HEALTHY], "capability numbers"),
    (["stats", "--thread", "nobody", HEALTHY], "no thread"), (["stats", "absent.evlog"], "No such file"),
    (["stats", "."], "directory"), (["stats", "/dev/null"], "empty"), (["stats", __file__], "not an evtrace log"),
    (["stats"], "no log was given"), (["show", "-e", "thread_runn", HEALTHY], "did you mean thread_run"),
    (["show", "--class", "gcs", HEALTHY], "no class"), (["show", "--grep", "(", HEALTHY], "--grep"),
    (["threads", "--sort", "size", HEALTHY], "running|runnable"), ([HEALTHY], "a command comes first"),
])
def test_wrong_usage_names_its_cause(build, words, cause):
    assert cause in build.evtrace(*words, status=2).stderr


def test_the_newest_log_is_the_default(build):
    for name, age in (("old.eventlog", 100), ("new.eventlog", 200)):
        os.utime(shutil.copy(HEALTHY, name), (age, age))
    assert "new.eventlog" in build.evtrace("stats").stderr


def test_show_filters(build):
    events = build.events(HEALTHY)
    assert build.events("-e", "gc_b*,gc_end", "--cap", 1, HEALTHY) == [
        event for event in events if event["event"] in ("gc_begin", "gc_end") and event["cap"] == 1]
    assert {event["event"] for event in build.events("--class", "thread", HEALTHY)} == {"thread_create", "thread_label"}
    assert build.events("--grep", r"stopped \(finished", HEALTHY) == [
        event for event in events if event.get("reason") == "finished"]
    assert build.events("--from", "10ms", "--to", "20ms", HEALTHY) == [
        event for event in events if 10e6 <= event["time_ns"] < 20e6]


def test_show_is_quiet_when_its_reader_leaves(build):
    child = subprocess.Popen([build.command, "show", HEALTHY], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert child.stdout.readline()
    child.stdout.close()
    assert child.stderr.read() == b""
    child.wait()


def test_a_full_output_is_an_error(build):
    with open("/dev/full", "w") as full:
        for command in ("show", "stats"):
            assert "cannot write" in build.evtrace(command, HEALTHY, stdout=full, status=2).stderr


def test_two_logs_share_a_timeline(build):
    other = DATA / "ghc" / "deadlock.eventlog"
    events = build.events(HEALTHY, other)
    assert len(events) == len(build.events(HEALTHY)) + len(build.events(other))
    assert [event["time_ns"] for event in events] == sorted(event["time_ns"] for event in events)
    both, one, two = build.metrics(HEALTHY, other), build.metrics(HEALTHY), build.metrics(other)
    for name in ("sched.running_ns", "gc.collections", "gc.allocated_bytes", "sched.caps"):
        assert both[name] == one[name] + two[name]


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("command", LOOKS)
def test_text_from_a_log_stays_text(build, command, locale):
    log = build.assemble([
        {"time_ns": 0, "event": "program_args", "args": [AWKWARD[2:]]}, {"event": "thread_run", "thread": 1},
        {"event": "thread_label", "thread": 1, "label": AWKWARD}, {"event": "user_marker", "text": AWKWARD},
        {"event": "user_message", "text": {"hex": "80ff"}}, {"event": "user_message", "text": ""},
        {"event": "span_begin", "name": AWKWARD}, {"event": "heap_sample_label", "bytes": 1, "label": AWKWARD},
        {"time_ns": 900, "event": "span_end", "name": AWKWARD}])
    words = [command, *(["--by", "thread"] if command == "timeline" else []), log]
    text = build.evtrace(*words, env={"LC_ALL": locale}, text=False).stdout.decode()
    assert not {"\0", "\x1b", "\u202e"} & set(text)
    as_json = build.evtrace(*words, "--json").stdout
    assert "</" not in as_json and all(json.loads(line) for line in as_json.splitlines())
    if command in ("show", "threads", "spans"):
        assert AWKWARD in json.dumps([json.loads(line) for line in as_json.splitlines()], ensure_ascii=False).replace(
            json.dumps(AWKWARD, ensure_ascii=False)[1:-1], AWKWARD)


@pytest.mark.parametrize("columns", [40, 80, 200])
@pytest.mark.parametrize("lanes", ["cap", "thread"])
def test_the_timeline_fits_the_terminal(build, columns, lanes):
    lines = build.evtrace("timeline", "--by", lanes, HEALTHY, env={"COLUMNS": str(columns)}).stdout.splitlines()
    assert max(map(width, lines)) == columns


def test_the_timelines_columns_add_up_to_the_statistics(build):
    lanes = build.json("timeline", "--width", 50, HEALTHY)["lanes"]
    for lane, cap in zip(lanes, build.json("stats", HEALTHY)["caps"], strict=True):
        assert sum(lane["running_ns"]) == pytest.approx(cap["running_ns"], abs=50)
        assert sum(lane["gc_ns"]) == pytest.approx(cap["gc_ns"], abs=50)


def test_colour_only_on_a_terminal(build):
    assert "\x1b" not in build.evtrace("timeline", HEALTHY).stdout
    assert b"\x1b[" in on_terminal(build, "timeline", HEALTHY)
    assert b"\x1b" not in on_terminal(build, "timeline", HEALTHY, env={"NO_COLOR": "1"})
    assert build.evtrace("timeline", HEALTHY, env={"LC_ALL": "C"}).stdout.isascii()


@pytest.mark.parametrize("command", LOOKS)
def test_an_incomplete_log_exits_3(build, command):
    with open("cut.eventlog", "wb") as cut:
        cut.write(HEALTHY.read_bytes()[:30000])
    assert "end marker" in build.evtrace(command, "cut.eventlog", status=3).stderr
