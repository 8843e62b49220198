"""The order in which the events of many capabilities are read."""
import random

import pytest

import spec_writer
from spec_writer import MESSAGE, RUN, STOP


def save(streams, eras):
    """Each stream is a list of records. A block holds one stream's part of one era."""
    pieces = [spec_writer.header()]
    written = [0] * len(streams)
    for begin_ns, end_ns in zip(eras, eras[1:]):
        for cap, stream in enumerate(streams):
            records = [record for record in stream if begin_ns <= record[0] < end_ns]
            if records:
                pieces.append(spec_writer.block(records, cap=cap, position=written[cap]))
                written[cap] += len(records)
        pieces.append(spec_writer.mark(end_ns))
    return spec_writer.save(*pieces, spec_writer.end(eras[-1]))


@pytest.mark.parametrize("caps", [2, 3, 4, 7, 64, 300])
def test_events_come_by_time_and_ties_by_capability(build, caps):
    rng = random.Random(caps)
    eras = [0, 1 << 30, 1 << 31, 1 << 50, 1 << 51]
    streams = [[(0, MESSAGE, b"first")] for _ in range(caps)]
    for begin_ns in eras[:-1]:
        for cap, stream in enumerate(streams):
            now_ns = begin_ns
            for _ in range(rng.choice([0, 1, 6000 // caps, 12000 // caps])):
                now_ns += rng.choice([0, 0, 1, 7, 50])
                stream.append((now_ns, MESSAGE, b"%d" % len(stream) + b"." * rng.choice([0, 20, 70, 300])))
    expected = sorted(((time_ns, cap, text.decode()) for cap, stream in enumerate(streams)
                       for time_ns, _, text in stream), key=lambda event: event[:2])
    assert [(event["time_ns"], event["cap"], event["text"]) for event in build.events(save(streams, eras))] == expected


@pytest.mark.parametrize("caps", [2, 5, 40])
def test_a_run_follows_its_stop_on_a_clock_that_is_ahead(build, caps):
    rng = random.Random(caps)
    streams = [[] for _ in range(caps)]
    cap = 0
    streams[cap].append((0, RUN, 1))
    for turn in range(200):
        start_ns = 1000 + turn * 1000
        stopper, cap = cap, rng.choice([other for other in range(caps) if other != cap])
        streams[stopper].append((start_ns + 30, STOP, 1, 2))
        streams[cap].append((start_ns + rng.choice([0, 29, 30, 31]), RUN, 1))
        for stream in streams:
            stream += sorted((start_ns + rng.randrange(100, 900), MESSAGE, b"") for _ in range(8))
    events = build.events(save(streams, [0, 1 << 20]))
    assert len(events) == sum(map(len, streams))
    assert [event["time_ns"] for event in events] == sorted(event["time_ns"] for event in events)
    assert [event["event"] for event in events if "thread" in event][1:] == ["thread_stop", "thread_run"] * 200
