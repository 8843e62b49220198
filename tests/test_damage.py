"""Reading logs that are damaged, newer than the reader, past a limit, or whose clocks disagree."""
import gzip
import itertools
import json
import re
import struct

import pytest
import zstandard

import spec_reader
from spec_reader import BLOCK, HEADER, TABLE
from spec_writer import (GC_BEGIN, GC_END, MESSAGE, PREAMBLE, RUN, STOP, block, end, header, mark, part, save,
                         varint)
from support import DATA, run

GHC_LOG = DATA / "ghc" / "throwto-2caps-9.0.2.eventlog"


@pytest.fixture
def recorded(build):
    return build.trace(build.program("varied"), "+trace=all", "stop")


@pytest.fixture(params=["recorded", "converted"])
def log(request, build, recorded):
    if request.param == "converted":
        build.evtrace("convert", recorded, "-o", "converted.evlog")
    return recorded.with_name("converted.evlog") if request.param == "converted" else recorded


def damage(build, mode, log):
    return [int(count) for count in run(build.program("damage"), mode, log).stdout.split()]


def test_cut_at_every_byte(build, log):
    lossy, refused = damage(build, "cuts", log)
    second_header = list(spec_reader.parts(log.read_bytes()))[1]
    assert lossy > 500 and refused == second_header.offset


def test_a_thousand_flipped_bits(build, log):
    lossy, refused = damage(build, "flips", log)
    assert lossy > 100 and refused == 0


def test_a_ghc_log_cut_and_flipped(build):
    assert damage(build, "cuts", GHC_LOG)[0] > 1000
    damage(build, "survive", GHC_LOG)


def test_a_cut_gives_back_all_whole_blocks(build, recorded):
    whole = recorded.read_bytes()
    for each in list(spec_reader.parts(whole))[2::3]:
        cut = save(whole[:each.offset + 30])
        assert len(build.events(cut, status=3)) == len(spec_reader.Log(cut).events)


def test_damage_costs_one_block_and_names_its_offset(build, recorded):
    whole = recorded.read_bytes()
    total = len(build.events(recorded))
    for each in [each for each in spec_reader.parts(whole) if each.type == BLOCK and each.body][:8]:
        head = spec_reader.Head(*spec_reader.HEAD.unpack(each.head))
        slots = spec_reader.little(spec_reader.inflate(each.body), head.slots)
        held = sum(slot < 0x8000 for slot in slots) if head.role == spec_reader.EVENTS else 0
        for at in (each.offset + 30, each.offset + 85):
            done = build.evtrace("show", "--json", save(whole[:at], bytes([whole[at] ^ 4]), whole[at + 1:]),
                                 status=3)
            assert f"offset {each.offset}" in done.stderr
            assert done.stdout.count("\n") == total - held


FIRST = block([(100, RUN, 1), (200, STOP, 1, 3)])
LAST = block([(900, MESSAGE, b"last")], cap=2)


@pytest.mark.parametrize("field, size", [("slots", 4), ("data_size", 4), ("process", 2), ("cap", 2),
                                         ("role", 2), ("last_ns", 8), ("rate", 8), ("position", 8),
                                         ("lost", 8)])
def test_a_head_field_at_its_extremes(build, field, size):
    for value in (0, 1, (1 << 8 * size) - 1):
        middle = block([(300, MESSAGE, b"one"), (400, MESSAGE, b"two")], **{
            "cap": 1,
            "stream": 1,
            field: value})
        done = build.evtrace("show", "--json", save(header(), FIRST, middle, LAST, end(1000)), status=(0, 3))
        events = [json.loads(line) for line in done.stdout.splitlines()]
        texts = [event.get("text") for event in events]
        assert texts[:2] == [None, None] and texts[-1] == "last" and texts[2:-1] in ([], ["one"], [
            "one", "two"])
        assert done.returncode == 3 or len(events) == 5 or field == "role"


@pytest.mark.parametrize("size", [0, 1, (4 << 20) + 1, 0xFFFFFFFF])
def test_a_body_size_at_its_extremes(build, size):
    middle = block([(300, MESSAGE, b"one")], cap=1)
    log = save(header(), FIRST, part(BLOCK, middle[24:80], middle[80:], stated_size=size), LAST, end(1000))
    done = build.evtrace("show", "--json", log, status=3)
    assert f"offset {len(header() + FIRST)}" in done.stderr and done.stdout.count("\n") == 3


@pytest.mark.parametrize("stated", [0, 1, 2 * 65536, (1 << 64) - 1])
def test_a_text_size_at_its_extremes(build, stated):
    data = varint(MESSAGE) + varint(stated) + b"x" * 65536
    head = spec_reader.HEAD.pack(0, 1, 1, 0, 1, len(data), 0, 0, 300, 300, 1 << 32)
    log = save(header(), FIRST, part(BLOCK, head, zstandard.compress(bytes(2) + data)), LAST, end(1000))
    assert [event["text"] for event in build.events(log, status=3) if event.get("text")] == ["last"]


@pytest.mark.parametrize("start, cause", [
    (header([[1, "e", "user", [[f"f{i}", "count"] for i in range(33)]]]), "32 fields"),
    (header([[8192, "e", "user", []]]), "8192 types"),
    (header([[1, "e" * 64, "user", []]]), "malformed"),
    (header(processes=[{}] * 4097), "4096 processes"),
    (header(padding=bytes(4 << 20)), "limit of 4 MiB"),
    (PREAMBLE + part(HEADER, body=zstandard.compress(b"\xa1\x61x" + b"\x9b" + b"\xff" * 8)), "malformed"),
    (PREAMBLE + part(HEADER, body=zstandard.compress(b"\xa1\x61x" + b"\x81" * 1000000)), "malformed"),
    (PREAMBLE + part(HEADER, stated_size=1 << 20) * 100000, "header is cut short or damaged"),
    (b"\x89EVLOG\r\n\x02\x00\xfd\xff" + header()[12:], "version 2"),
    (gzip.compress(header()), "only zstd"),
    (zstandard.compress(bytes(1 << 26)), "not an evtrace log"),
    (b"\xff\xfe{\0", "UTF-16"),
    (b"", "empty"),
], ids=range(13))
def test_what_cannot_be_read_is_refused_with_its_cause(build, start, cause):
    assert cause in build.evtrace("show", save(start), status=2).stderr


@pytest.mark.release_only
@pytest.mark.parametrize("kind", [BLOCK, TABLE])
def test_a_block_past_the_limits_is_refused_before_allocating(build, kind):
    bomb = zstandard.compress(bytes(1 << 26))
    heads = [spec_reader.HEAD.pack(0, 1, 1, 0, slots, size, 0, 0, 300, 300, 0)
             for slots, size in [(1 << 31, 0), (0, 1 << 31), (8, 8)]]
    log = save(header(), FIRST, *(part(kind, head, bomb) for head in heads), LAST, end(1000))
    done = run("sh", "-c", 'ulimit -v 60000; exec "$0" show --json "$1"', build.command, log, status=3)
    assert done.stdout.count("\n") == 3 and "memory" not in done.stderr


def test_what_a_newer_writer_may_add(build):
    types = [[RUN, "thread_run", "sched", [["thread", "thread", "more"], ["weight", "ratio"]], {"more": 1}],
             [200, "lock_spin", "locks", [["spins", "count"], ["where", "text16"]]]]
    log = save(header(types, processes=[{
        "host": ["a", 1.5]}], future={"a": [1, None]}), part(99, b"head", b"body"),
               block([(100, RUN, 7, 5), (200, 200, 3, b"here")], appended=b"more"), end(1000))
    assert build.events(log) == [{
        "time_ns": 100,
        "cap": 0,
        "event": "thread_run",
        "thread": 7,
        "weight": 5}, {
            "time_ns": 200,
            "cap": 0,
            "event": "lock_spin",
            "spins": 3,
            "where": "here"}]
    assert "thread 7 running weight=5" in build.evtrace("show", log).stdout
    assert build.metrics(log)["sched.parallelism"] == pytest.approx(0.9)


@pytest.mark.parametrize("back_ns, first_cap", itertools.product([0, 5000], [0, 1]))
def test_a_run_follows_its_stop_when_clocks_disagree(build, back_ns, first_cap):
    blocks = [block([(1000, RUN, 1), (20000, STOP, 1, 3)], cap=0),
              block([(20000 - back_ns, RUN, 1), (30000, STOP, 1, 5)], cap=1)]
    log = save(header(), blocks[first_cap], blocks[1 - first_cap], end(30000))
    assert [(event["time_ns"], event["cap"], event["event"])
            for event in build.events(log)] == [(1000, 0, "thread_run"), (20000, 0, "thread_stop"),
                                                (20000, 1, "thread_run"), (30000, 1, "thread_stop")]
    assert build.metrics(log)["sched.runqueue_wait.max_ns"] == 0
    build.evtrace("validate", log)


def test_a_log_of_one_tick_divides_by_nothing(build):
    log = save(header(), block([(0, RUN, 1), (0, STOP, 1, 5), (0, GC_BEGIN), (0, GC_END)]), end(0))
    for command in ("stats", "threads", "gc", "timeline"):
        assert not re.search(r"\b(nan|inf)\b", build.evtrace(command, log).stdout, re.I)


@pytest.mark.parametrize("harm", ["flipped", "absent"])
def test_a_lost_block_held_the_end_of_a_collection(build, harm):
    middle = block([(1100, GC_END), (9000, GC_BEGIN)], position=3)
    log = save(header(), block([(100, GC_BEGIN), (150, GC_END), (1000, GC_BEGIN)]), mark(1050),
               middle[:-1] + b"?" if harm == "flipped" else b"", block([(9100, GC_END)], position=5),
               end(10000))
    assert "events are missing until" in build.evtrace("show", log, status=3).stdout
    assert build.metrics(log, status=3)["gc.pause.max_ns"] == 50
    build.evtrace("check", "-e", "gc.pause.max_ns < 1s", log, status=(1, 3))


def test_damage_in_a_ghc_block_shows_as_a_gap(build):
    whole = GHC_LOG.read_bytes()
    ends = [event for event in build.events(GHC_LOG) if event["event"] == "gc_end" and event["cap"] == 0]
    at = whole.index(struct.pack(">HQ", 10, ends[0]["time_ns"]))
    done = build.evtrace("show", save(whole[:at], b"\x7f", whole[at + 1:]), status=3)
    assert f"offset {at}" in done.stderr and "cap 0: events are missing" in done.stdout


def test_a_window_after_the_last_mark_of_a_cut_log_is_incomplete(build):
    log = save(header(), FIRST, mark(500000), block([(600000, RUN, 2), (630000, STOP, 2, 3)], cap=1))
    build.evtrace("stats", "--to", "400us", log)
    build.evtrace("stats", "--to", "620us", log, status=3)


def test_pipes_and_zstd(build, log):
    for path in (log, GHC_LOG):
        plain = path.read_bytes()
        expected = build.evtrace("show", path, text=False).stdout
        two_frames = zstandard.compress(plain[:1000]) + zstandard.compress(plain[1000:])
        assert build.evtrace("show", save(two_frames, name="log.zst"), text=False).stdout == expected
        for piped in (plain, two_frames):
            assert build.evtrace("show", "-", input=piped, text=False).stdout == expected


def test_a_bad_zstd_checksum_is_reported(build):
    packed = zstandard.ZstdCompressor(write_checksum=True).compress(GHC_LOG.read_bytes() * 20)
    for bad in (packed[:-1] + bytes([packed[-1] ^ 1]), packed[:-2]):
        assert re.search("compression is damaged|does not decompress",
                         build.evtrace("info", save(bad), status=(2, 3)).stderr)
