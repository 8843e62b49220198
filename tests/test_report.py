"""The report, used in a browser."""
import json
import pathlib
import random
import re
import shlex

import pytest

from pictures import awkward_log, browse, relay
from support import DATA


def report(build, *words, page="report.html", **options):
    build.evtrace("report", "-o", page, *words, **options)
    return page


def data_of(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', pathlib.Path(page).read_text())[1])


def assert_matches(figures, metrics):
    assert len(figures) >= 10
    # With no collection in a range, `stats` has no longest one.
    assert figures == pytest.approx({key: metrics.get(key, 0) for key in figures}, rel=1e-11)


def assert_range_matches_stats(build, page):
    program, command, *words = shlex.split(page["command"])
    assert (program, command) == ("evtrace", "stats")
    assert_matches(page["range"], build.metrics(*words))


def length(page):
    return page["shown"][1] - page["shown"][0]


def random_drags(seed, count):
    chance = random.Random(seed)
    for _ in range(count):
        start = chance.uniform(0.16, 0.9)
        yield from (["drag", start, chance.uniform(start + 0.02, 0.98)], ["read"])


@pytest.mark.release_only
def test_zooming_measuring_and_following_a_finding(build):
    log = DATA / "ghc" / "gcsync.eventlog"
    whole, wheeled, keyed, panned, dragged, ranged, found, to_end, *ranges = browse(
        ["open", report(build, log)], ["read"], ["wheel", 0.5, -480], ["read"], ["press", "+"], ["read"],
        ["press", "ArrowRight"], ["read"], ["drag", 0.3, 0.6, "Shift"], ["read"],
        ["drag", 0.3, 0.6], ["read"], ["click", ".finding h3"], ["read"],
        ["press", "0"], ["drag", 0.7, 0.999], ["read"], *random_drags(1, 4))
    assert_matches(whole["summary"], build.metrics(log))
    assert "every event" in whole["level"]
    assert length(wheeled) == pytest.approx(length(whole) / 4)
    assert length(keyed) == pytest.approx(length(whole) / 8)
    assert panned["shown"][0] > keyed["shown"][0] and dragged["shown"][0] < panned["shown"][0]
    finding = build.json("diagnose", log)["findings"][0]
    assert finding["sentence"] in whole["findings"]
    assert found["shown"][0] <= finding["from_ns"] < finding["to_ns"] <= found["shown"][1]
    assert length(found) < 1.3 * (finding["to_ns"] - finding["from_ns"])
    assert "--to" not in to_end["command"]
    for page in (ranged, found, to_end, *ranges):
        assert_range_matches_stats(build, page)


@pytest.mark.release_only
def test_a_large_log_keeps_averages_and_the_events_of_its_findings(build):
    build.evtrace("convert", "-o", "large.evlog", build.assemble(relay(25_000, 2, stalls=(9_000, 20_000))))
    whole, found, close, *ranges, picked = browse(
        ["open", report(build, "large.evlog")], ["read"], ["click", ".finding h3"], ["read"],
        ["drag", 0.3, 0.6], ["read"], ["press", "0"], *random_drags(2, 4), ["pick", "pong", 0.5], ["read"])
    assert "evtrace report -o window.html --from 0s large.evlog" in whole["level"]
    assert_matches(whole["summary"], build.metrics("large.evlog"))
    assert "every event" in found["level"]
    for page in (found, close, *ranges):
        assert_range_matches_stats(build, page)
    assert re.search(r"Who woke pong.*24,999\s+ping", picked["thread"], re.DOTALL)


@pytest.mark.release_only
def test_threads_search_tables_and_themes(build):
    page = report(build, build.assemble(relay(50, 3)))
    light, picked, followed, searched, stepped, rising, falling, dark = browse(
        ["open", page], ["read"], ["pick", "pong", 0.6], ["read"], ["click", "#thread td button"], ["read"],
        ["search", "SERVE began"], ["read"], ["press", "Enter"], ["read"],
        ["click", "#tables th >> text=label"], ["read"], ["click", "#tables th >> text=label"], ["read"],
        ["open", page, "dark"], ["read"])
    assert re.search(r"Who woke pong.*Last, at .*: ping.*49\s+ping", picked["thread"], re.DOTALL)
    assert picked["tooltip"].startswith("pong\n")
    assert re.search(r"Who woke ping.*50\s+pong", followed["thread"], re.DOTALL)
    assert "events: 50" in searched["hits"]
    assert stepped["hits"].startswith("1 of 50") and length(stepped) < length(light)
    assert "ping" in rising["firstRow"] and "pong" in falling["firstRow"]
    assert light["paper"] == "rgb(255, 255, 255)" != dark["paper"]


@pytest.mark.release_only
def test_awkward_empty_and_several_logs(build):
    awkward = report(build, awkward_log(build), "--title", "</title><script>alert(1)</script>")
    empty = report(build, DATA / "ghc" / "killed-early.eventlog", page="empty.html", status=3)
    logs = [build.assemble(relay(50, seed), f"{seed}.jsonl") for seed in (4, 5)]
    hostile, nothing, several = browse(
        ["open", awkward], ["click", "#flame button >> text=</script>"], ["drag", 0.2, 0.9], ["read"],
        ["open", empty], ["drag", 0.2, 0.9], ["read"],
        ["open", report(build, *logs, page="several.html")], ["drag", 0.3, 0.7], ["read"])
    assert "img" not in hostile["elements"]
    for text in ("</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>",
                 "日本語", r"b\x80\xff", "&amp;"):
        assert text in hostile["tables"]
    assert "</script>" in hostile["flame"] and "<img" not in hostile["flame"]
    assert "incomplete" in nothing["problems"]
    assert_range_matches_stats(build, several)


def test_a_small_log_keeps_every_event(build):
    log = DATA / "ghc" / "deadlock.eventlog"
    (detail,) = data_of(report(build, log))["details"]
    lines = [line.split(None, 1)[1] for line in build.evtrace("show", log).stdout.splitlines()]
    assert [detail["texts"][index] for index in detail["events"][1::2]] == [
        line for line in lines if ": arguments " not in line and ": environment " not in line]


def test_a_large_log_from_a_file_or_a_pipe(build):
    log = build.assemble(relay(25_000, 6, stalls=(4_000, 9_000)))
    data = data_of(report(build, log))
    assert data["steps"] and data["findings"]
    for finding in data["findings"]:
        assert any(detail["from"] <= finding["from"] < detail["to"] for detail in data["details"])
    piped = data_of(report(build, "-", input=log.read_text()))
    assert piped["steps"] == data["steps"] and piped["details"] == []


def test_arguments_and_environment_only_when_asked(build):
    log = awkward_log(build)
    for options, shown in ([], []), (["--with-args"], ["hunter2"]), (["--with-env"], ["sesame"]):
        text = pathlib.Path(report(build, log, *options)).read_text()
        assert [secret for secret in ("hunter2", "sesame") if secret in text] == shown


def test_refusals(build):
    log = build.assemble(relay(5, 7))
    assert "-o" in build.evtrace("report", log, status=2).stderr
    assert "also an input" in build.evtrace("report", "-o", log, log, status=2).stderr
    build.evtrace("report", "-o", "late.html", "--from", "9s", log, status=2)
    assert not list(pathlib.Path().glob("late*"))


@pytest.mark.release_only
def test_a_range_of_averages_that_ends_inside_a_collection(build):
    events = list(relay(25_000, 2))
    busy_ns = max(event.get("time_ns", 0) for event in events)
    events += [{"time_ns": busy_ns * times, "cap": 9, "event": event}
               for times, event in [(1, "gc_request_seq"), (2, "gc_begin"), (4, "gc_end")]]
    build.evtrace("convert", "-o", "large.evlog", build.assemble(events))
    stopping, paused = browse(["open", report(build, "large.evlog")], ["drag", 0.1, 0.4], ["read"],
                              ["press", "0"], ["drag", 0.1, 0.8], ["read"])
    assert stopping["range"]["gc.sync.max_ns"] > busy_ns / 10 and paused["range"]["gc.pause.max_ns"] > busy_ns / 10
    for page in (stopping, paused):
        assert "every event" not in page["level"]
        assert_range_matches_stats(build, page)
