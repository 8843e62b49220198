"""Our figures for real GHC runs, against what the runtime or the program itself reported."""
import pathlib
import re

import pytest

from support import CORPUS, DATA, corpus, needs_corpus

# The fork child's report counts its parent's collections, and these others lack the GC class.
UNCOMPARABLE = {"forkproc-child", "convoy-nogc", "server-useronly", "precise"}
REPORTS = [path for folder in (DATA / "ghc", CORPUS / "runs") for path in sorted(folder.glob("*.rts-s.txt"))
           if path.stat().st_size and path.name.split(".")[0] not in UNCOMPARABLE]


def figure(pattern, report):
    found = re.search(pattern, report)
    return [float(group.replace(",", "")) for group in found.groups()] if found else None


def seconds(ns, decimals):
    """The runtime rounds what it prints, and its clock readings are within microseconds of the log's."""
    return pytest.approx(ns / 1e9, abs=0.5 * 10 ** -decimals + 6e-6)


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: f"{path.parent.name}/{path.name.split('.')[0]}")
def test_stats_equal_the_runtimes_report(build, path):
    report = path.read_text()
    answer = build.json("stats", str(path).replace(".rts-s.txt", ".eventlog"))
    ours = answer["metrics"]
    assert figure(r"([\d,]+) bytes allocated in the heap", report) == [ours["gc.allocated_bytes"]]
    assert figure(r"([\d,]+) bytes copied during GC", report) == [ours["gc.copied_bytes"]]
    assert figure(r"([\d,]+) bytes maximum residency \((\d+) sample", report) == [
        ours["gc.max_live_bytes"], ours["gc.live_samples"]]
    assert figure(r"([\d,]+) bytes maximum slop", report) == [ours["gc.max_slop_bytes"]]
    assert len(answer["generations"]) == len(re.findall(r"Gen +\d+ +\d+ colls", report))
    for row in answer["generations"]:
        pattern = rf"Gen +{row['generation']} +(\d+) colls, +(\d+) par +\S+ +(\S+)s +(\S+)s +(\S+)s"
        assert figure(pattern, report) == [row["collections"], row["parallel"], seconds(row["pause_total_ns"], 3),
                                           seconds(row["pause_mean_ns"], 4), seconds(row["pause_max_ns"], 4)]
    assert figure(r"GC +time +\S+ +\( *(\S+)s", report) == [seconds(ours["gc.pause.total_ns"], 3)]
    assert figure(r"Total +time +\S+ +\( *(\S+)s", report) == [seconds(ours["time.elapsed_ns"], 3)]
    balance = figure(r"work balance: (\S+)%", report)
    assert balance == ([pytest.approx(100 * ours["gc.work_balance"], abs=0.0051)] if balance else None)
    assert bool(balance) == ("gc.work_balance" in ours)
    sparks = figure(r"SPARKS: (\d+) \((\d+) converted, (\d+) overflowed, (\d+) dud, (\d+) GC'd, (\d+) fizzled", report)
    fates = ("total", "converted", "overflowed", "dud", "collected", "fizzled")
    assert sparks is None or sparks == [ours[f"spark.{fate}"] for fate in fates]


@needs_corpus
def test_times_match_the_machine_readable_report(build):
    theirs = dict(re.findall(r'\("(\w+)", "(\S+)"\)', (CORPUS / "runs" / "precise.rts-s.txt").read_text()))
    ours = build.metrics(corpus("precise"))
    for metric, key, slack_s in [("time.elapsed_ns", "total", 5e-6), ("gc.pause.total_ns", "GC", 1e-6),
                                 ("time.init_ns", "init", 5e-6), ("time.exit_ns", "exit", 2e-4),
                                 ("time.mutator_ns", "mut", 2e-4)]:
        assert ours[metric] / 1e9 == pytest.approx(float(theirs[f"{key}_wall_seconds"]), abs=slack_s), metric


@needs_corpus
def test_a_class_that_was_off_gives_no_metric(build):
    assert not [name for name in build.metrics(corpus("convoy-nogc")) if name.startswith("gc.")]
    assert not {"sched.parallelism", "sched.migrations"} & set(build.metrics(corpus("convoy-nosched")))


@needs_corpus
@pytest.mark.parametrize("name", ["gcsync", "gcsync-qg"])
def test_gc_names_the_thread_that_was_slow_to_stop(build, name):
    spins = re.findall(r"dur_ns=(\d+)", (CORPUS / "runs" / f"{name}.stdout.txt").read_text())
    worst = build.json("gc", corpus(name))["longest_syncs"]
    assert [row["last_label"] for row in worst[:5]] == ["spinner"] * 5
    assert [row["sync_ns"] for row in worst[:5]] == pytest.approx(sorted(map(int, spins), reverse=True), abs=500_000)
    assert worst[5]["sync_ns"] < 20_000_000


@needs_corpus
@pytest.mark.parametrize("name", ["server", "server-n4"])
def test_spans_agree_with_the_programs_own_clock(build, name):
    theirs = dict(re.findall(r"request (\d+) dur_ns=(\d+)", (CORPUS / "runs" / f"{name}.stdout.txt").read_text()))
    ours = build.json("spans", "--name", "request", "--slowest", 200, corpus(name))["slowest"]
    errors = sorted(abs(row["wall_ns"] - int(theirs.pop(re.match(r"req-(\d+)", row["label"])[1]))) for row in ours)
    assert not theirs and errors[60] < 2_000 and errors[-1] < 1_000_000


@needs_corpus
def test_heap_bands_equal_the_hp_file(build):
    peaks = {}
    for band, size in re.findall(r"^(.+)\t(\d+)$", (CORPUS / "runs" / "leak.hp").read_text(), re.M):
        peaks[band] = max(peaks.get(band, 0), int(size))
    assert {row["name"]: row["peak_bytes"] for row in build.json("heap", "--top", 0, corpus("leak"))["bands"]} == peaks


@pytest.mark.parametrize("path", [*sorted((DATA / "ghc").glob("*.eventlog")), *sorted(CORPUS.glob("*/*.eventlog"))],
                         ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_log_gives_consistent_answers(build, path):
    answer = build.json("stats", path, status=(0, 3))
    for cap in answer["caps"]:
        assert sum(cap.get(f"{state}_ns", 0) for state in ("running", "gc", "idle", "unknown")) == cap["lifetime_ns"]
        assert 0 <= cap.get("use", 0) <= 1
    assert all(0 <= answer["metrics"].get(name, 0) <= 1 for name in ("gc.share", "time.productivity"))
    for command in (["info"], ["timeline", "--by", "thread"], ["threads"], ["gc"], ["spans"], ["heap"]):
        assert build.evtrace(*command, path, status=0 if answer["complete"] else 3).stdout


def test_a_capability_whose_events_end_first_invents_no_pause(build):
    log = DATA / "ghc" / "healthy.eventlog"
    whole, content = build.metrics(log), log.read_bytes()
    for size in range(len(content) // 2, len(content) - 2000, len(content) // 97):
        pathlib.Path("cut.eventlog").write_bytes(content[:size])
        metrics = build.metrics("cut.eventlog", status=3)
        for name in ("gc.pause.max_ns", "gc.pause.total_ns", "sched.running_ns"):
            assert metrics[name] <= whole[name], (name, size)
