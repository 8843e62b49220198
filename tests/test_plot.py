"""plot: its files, what they show, and text that must stay text."""
import pathlib
import re
import xml.etree.ElementTree as ElementTree

import pytest

from pictures import awkward_log, relay
from support import DATA, run

KINDS = ["timeline", "threads", "gc", "heap", "queue", "latency", "sparks", "counters"]
GCSYNC = DATA / "ghc" / "gcsync.eventlog"


def texts(build, *words, **options):
    done = build.evtrace("plot", *words, "-o", "out.svg", **options)
    assert "warning" not in done.stderr.lower()
    return ["".join(text.itertext()).strip() for text in ElementTree.parse("out.svg").iterfind(".//{*}text")]


def layers(build, *words):
    """The points of each layer, by its chart's title and its own name."""
    build.evtrace("plot", *words, "-o", "out.svg", "--script", "out.gp")
    found = {}
    for chart in pathlib.Path("out.gp").read_text().split("set margins")[1:]:
        title = re.search(r'set label "(.*?)"', chart)[1]
        for index, name in re.findall(r'\$layer(\d+) with .* title "(.*)"', chart):
            rows = re.search(rf"\$layer{index} << END\n(.*?)END", chart, re.DOTALL)[1]
            found[title, name] = [tuple(map(float, row.split())) for row in rows.splitlines() if row]
    return found


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_a_real_an_empty_and_an_awkward_log(build, kind):
    assert "gcsync.eventlog" in texts(build, kind, GCSYNC)
    empty = DATA / "ghc" / "killed-early.eventlog"
    assert "killed-early.eventlog (incomplete)" in texts(build, kind, empty, status=3)
    texts(build, kind, awkward_log(build), "--title", "`touch ran`")
    assert not pathlib.Path("ran").exists()


def test_text_is_drawn_as_it_is(build):
    drawn = texts(build, "threads", awkward_log(build))
    for text in ["`touch ran`", "\"; system('touch ran'); \"", "@macro $x", "100%s%n", "x^2_{y}",
                 "日本語", "&amp;", r"new\nline", r"b\x80\xff", r"\x1b[2J", "back\\\\",
                 "</script><script>alert(1)</script>"]:
        assert text in drawn


@pytest.mark.parametrize("name, magic", [("out.PNG", b"\x89PNG"), ("out.pdf", b"%PDF")])
def test_formats_and_the_kept_script(build, name, magic):
    build.evtrace("plot", "threads", awkward_log(build), "-o", name, "--script", "out.gp")
    assert pathlib.Path(name).read_bytes().startswith(magic)
    assert run("gnuplot", "out.gp", text=False).stdout.startswith(magic)
    assert not pathlib.Path("ran").exists()


def test_the_stalls_of_gcsync_fill_most_of_the_width(build):
    metrics = build.metrics(GCSYNC)
    points = layers(build, "timeline", GCSYNC)["Longest stall at each moment", "GC sync"]
    assert max(y for _, y in points) == pytest.approx(metrics["gc.sync.max_ns"])
    tall = [right[0] - left[0] for left, right in zip(points, points[1:]) if left[1] == right[1] > 50e6]
    assert len(tall) == 5 and sum(tall) == pytest.approx(metrics["gc.sync.total_ns"], rel=0.05)


def test_a_stall_far_narrower_than_a_pixel_keeps_its_height(build):
    hour = 3600 * 10**9
    log = build.assemble([{"time_ns": 1, "event": "thread_run", "thread": 1},
                          {"time_ns": hour, "event": "gc_begin"}, {"time_ns": hour + 5000, "event": "gc_end"},
                          {"time_ns": 2 * hour, "event": "thread_stop", "thread": 1, "reason": "io"},
                          {"time_ns": 2 * hour + 7000, "event": "thread_run", "thread": 1},
                          {"time_ns": 3 * hour, "event": "thread_stop", "thread": 1, "reason": "finished"}])
    found = layers(build, "timeline", log)
    for name, at, length in ("GC pause", hour, 5000), ("nothing running", 2 * hour, 7000):
        x, y = max(found["Longest stall at each moment", name], key=lambda point: point[1])
        assert y == length and x == pytest.approx(at, rel=0.01)


def test_data_is_reduced_to_the_width(build):
    found = layers(build, "timeline", "--width", 700, build.assemble(relay(5000, 1)))
    assert 100 < len(found["Activity", "running"]) <= 2 * 700


def test_queues_and_counters_keep_their_extremes(build):
    second = 10**9
    burst = [{"time_ns": second, "event": "thread_create", "thread": thread} for thread in range(1, 8)]
    for thread, value in enumerate([3, -40, 90, 5, 5, 5, 6], 1):
        burst += [{"time_ns": second + 100 * thread, "event": "thread_run", "thread": thread},
                  {"event": "user_counter", "name": "depth", "value": value},
                  {"event": "thread_stop", "thread": thread, "reason": "finished"}]
    log = build.assemble([*burst, {"time_ns": 2 * second, "event": "user_marker", "text": "end"}])
    peaks = layers(build, "queue", log)["Run-queue length, over all capabilities", "peak"]
    assert max(y for _, y in peaks) == 7
    assert [y for _, y in layers(build, "counters", log)["Counter: depth", ""]] == [-40, 90, 6, 6]


def test_compare(build):
    base, new = (build.assemble(relay(turns, 1), f"{turns}.jsonl") for turns in (100, 200))
    assert "context switches: 200 to 400" in texts(build, "compare", "--base", base, base, "--new", new)


def test_refusals(build):
    def refusal(*words, **options):
        return build.evtrace("plot", *words, status=2, **options).stderr

    assert "gnuplot-nox" in refusal("gc", GCSYNC, "-o", "out.svg", env={"PATH": "/nowhere"})
    assert ".svg, .png or .pdf" in refusal("gc", GCSYNC, "-o", "out.gif")
    assert "timeline, threads" in refusal(GCSYNC, "-o", "out.svg")
    assert "--base" in refusal("compare", GCSYNC, "-o", "out.svg")
    assert "cannot write" in refusal("gc", GCSYNC, "-o", "no/out.svg")
    assert not list(pathlib.Path().iterdir())
