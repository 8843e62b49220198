"""The exports chrome and csv."""
import collections
import csv
import io
import json
import pathlib
import random
import re

import pytest

from pictures import AWKWARD, awkward_log, browse, relay
from support import DATA

SERVER = DATA / "ghc" / "server.eventlog"


def chrome(build, *words):
    return json.loads(build.evtrace("export", "--format", "chrome", *words).stdout)["traceEvents"]


def rows(build, *words):
    return list(csv.DictReader(io.StringIO(build.evtrace("export", "--format", "csv", *words).stdout)))


def tangle(seed):
    """Spans of one thread that begin and end in any order."""
    chance = random.Random(seed)
    yield {"time_ns": 0, "event": "thread_run", "thread": 1}
    opened = []
    for step in range(1, 400):
        begins = step < 350 and (not opened or chance.random() < 0.5)
        if begins:
            opened.append(f"span {step}")
        if opened:
            name = opened[-1] if begins else opened.pop(chance.choice([-1, chance.randrange(len(opened))]))
            yield {"time_ns": step * 1001, "event": "span_begin" if begins else "span_end", "name": name}


def spans_in_speedscope(exported):
    counts, totals = collections.Counter(), collections.Counter()
    for profile in exported["profiles"]:
        for event in profile["events"] if profile["name"].startswith("spans") else []:
            name = exported["shared"]["frames"][event["frame"]]["name"].removesuffix(' {"cut":true}')
            counts[name] += event["type"] == "O"
            totals[name] += 1000 * event["at"] * (1 if event["type"] == "C" else -1)
    return counts, totals


@pytest.mark.release_only
def test_speedscope_reads_the_same_spans(build):
    logs = [SERVER, build.assemble(tangle(1))]
    for index, log in enumerate(logs):
        build.evtrace("export", "-o", f"{index}.json", log)
    for log, exported in zip(logs, browse(["speedscope", "0.json"], ["speedscope", "1.json"]), strict=True):
        spans = [span for span in build.json("spans", "--top", 0, log)["spans"] if span["total_ns"]]
        counts, totals = spans_in_speedscope(exported)
        assert counts == {span["name"]: span["count"] + span["unfinished"] for span in spans}
        assert dict(totals) == pytest.approx({span["name"]: span["total_ns"] for span in spans}, abs=1)


@pytest.mark.parametrize("seed", range(3))
def test_slices_nest_on_named_tracks(build, seed):
    records = chrome(build, SERVER if seed == 0 else build.assemble(tangle(seed)))
    named = {(record["pid"], record["tid"]) for record in records if record["name"] == "thread_name"}
    tracks = collections.defaultdict(list)
    for record in records:
        if record["ph"] == "X":
            begin = round(record["ts"] * 1000)
            tracks[record["pid"], record["tid"]].append((begin, -begin - round(record["dur"] * 1000)))
    assert tracks and set(tracks) <= named
    for slices in tracks.values():
        ends = []
        for begin, negated_end in sorted(slices):
            ends = [end for end in ends if end > begin]
            assert all(-negated_end <= end for end in ends)
            ends.append(-negated_end)


def test_flows_join_the_waker_to_the_run_and_counters_keep_their_values(build):
    log = build.assemble([{"time_ns": 1000, "cap": 1, "event": "thread_run", "thread": 2},
                          {"time_ns": 2000, "cap": 1, "event": "thread_stop", "thread": 2, "reason": "lock"},
                          {"time_ns": 3000, "event": "thread_run", "thread": 1},
                          {"time_ns": 4001, "event": "thread_wakeup", "thread": 2, "on": 1},
                          {"event": "user_counter", "name": "depth", "value": -3},
                          {"time_ns": 5020, "cap": 1, "event": "thread_run", "thread": 2},
                          {"time_ns": 6000, "event": "heap_size", "bytes": 4096}])
    records = chrome(build, log)
    names = {(each["pid"], each["tid"]): each["args"]["name"]
             for each in records if each["name"] == "thread_name"}
    flows = [(each["ph"], each["id"], each["ts"], names[each["pid"], each["tid"]])
             for each in records if "id" in each]
    assert flows == [("s", 1, 4.001, "cap 0"), ("f", 1, 5.02, "cap 1")]
    assert {each["name"]: each["args"]["value"] for each in records if each["ph"] == "C"} == {
        "depth": -3, "heap bytes": 4096}


def test_chrome_keeps_awkward_text(build):
    spans = [record["name"] for record in chrome(build, awkward_log(build)) if record.get("cat") == "span"]
    assert spans == [text if isinstance(text, str) else r"b\x80\xff" for text in AWKWARD]


@pytest.mark.parametrize("kind", ["events", "spans", "states"])
def test_no_cell_is_a_formula(build, kind):
    text = build.evtrace("export", "--format", "csv", "--rows", kind, awkward_log(build)).stdout
    assert not re.search(r"[\0-\t\v-\x1f]", text) and "\"'=1+1\"" in text and "日本語" in text
    table = list(csv.reader(io.StringIO(text), strict=True))
    assert len(table) == text.count("\n") and len({len(row) for row in table}) == 1
    cells = [cell for row in table for cell in row] + re.split(r"[;\n]", text)
    assert all(re.fullmatch(r"-\d+", cell) for cell in cells if re.match(r'[ "]*[-=+@]', cell))


def test_csv_agrees_with_the_other_commands(build):
    log = build.assemble(relay(200, 1))
    metrics = build.metrics(log)
    assert [(int(row["time_ns"]), row["event"]) for row in rows(build, log)] == [
        (event["time_ns"], event["event"]) for event in build.events(log)]

    def total(kind, **wanted):
        found = rows(build, "--rows", kind, log)
        return sum(int(row["duration_ns"]) for row in found if wanted.items() <= row.items())

    assert total("pauses") == metrics["gc.pause.total_ns"]
    assert total("states", state="running") == metrics["sched.running_ns"]
    assert total("spans", span="serve", label="ping") == build.json("spans", log)["spans"][0]["total_ns"]


@pytest.mark.parametrize("name", ["out.json", "out.csv"])
def test_arguments_and_environment_only_when_asked(build, name):
    log = awkward_log(build)
    for options, shown in ([], []), (["--with-args"], ["hunter2"]), (["--with-env"], ["sesame"]):
        build.evtrace("export", "-o", name, log, *options)
        text = pathlib.Path(name).read_text()
        assert [secret for secret in ("hunter2", "sesame") if secret in text] == shown


def test_refusals(build):
    assert "chrome" in build.evtrace("export", SERVER, status=2).stderr
    assert "no format" in build.evtrace("export", "--format", "xml", SERVER, status=2).stderr
    assert "--rows" in build.evtrace("export", "-f", "chrome", "--rows", "spans", SERVER, status=2).stderr
    assert "cannot write" in build.evtrace("export", "-f", "csv", "-o", "/dev/full", SERVER, status=2).stderr
