"""The written format: its tables, a reader made from it alone, and the frozen samples."""
import json
import pathlib
import re
import runpy
import shutil

import pytest
import zstandard

import spec_reader
from support import DATA, ROOT

FOLDER = ROOT / "format-spec"
SAMPLES = FOLDER / "samples" / "v1"


def test_the_tables_are_current():
    tables = runpy.run_path(str(FOLDER / "tables.py"))
    assert tables["current"]() == (FOLDER / "FORMAT.md").read_text(), "run: python3 format-spec/tables.py"
    assert len(tables["events"]().splitlines()) - 2 == len(
        re.findall(r"^EVENT\(", (FOLDER / "events.def").read_text(), re.M))


def by_lane(events):
    return sorted(events, key=lambda event: (event.get("process", 0), str(event["cap"])))


def agree(build, log, status=0):
    independent = spec_reader.Log(log)
    events = build.events(log, status=status)
    assert events and by_lane(independent.events) == by_lane(events)
    assert independent.lost == build.metrics(log, status=status)["events.lost"]


@pytest.mark.parametrize("ending, status", [("stop", 0), ("crash", 3), ("lose", 3)])
def test_an_independent_reader_agrees(build, ending, status):
    log = build.trace(build.program("varied"), "+trace=all", ending)
    agree(build, log, status)
    build.evtrace("convert", log, DATA / "ghc" / "healthy.eventlog", "-o", "merged.evlog", status=status)
    agree(build, "merged.evlog", status)


def test_it_agrees_on_the_machine_s_clock(build):
    agree(build, build.trace(build.example("server"), "+trace", "-N1", "--requests", 50))


@pytest.mark.parametrize("name, status, told",
                         [("recorded", 0, "^$"), ("cycles", 0, "^$"), ("converted", 0, "^$"),
                          ("slice", 0, "^$"),
                          ("crashed", 3, "ended abruptly.*every event up to then was recovered"),
                          ("loss", 3, "lost 18 events of cap 1"),
                          ("merged", 3, "process 0 ended abruptly.*\n.*lost 18 events of cap 1")])
def test_a_frozen_sample_opens_whole(build, name, status, told):
    log = shutil.copy(SAMPLES / f"{name}.evlog", ".")
    for packed in SAMPLES.glob(f"{name}.evlog.buf.zst"):
        pathlib.Path(packed.stem).write_bytes(zstandard.decompress(packed.read_bytes()))
    expected = (SAMPLES / f"{name}.jsonl").read_text()
    done = build.evtrace("show", "--json", log, status=status)
    assert done.stdout == expected and re.search(told, done.stderr) and "damage" not in done.stderr
    assert by_lane(spec_reader.Log(log).events) == by_lane(map(json.loads, expected.splitlines()))
