"""Pairing, clock alignment and `messages`, on logs whose truth is known."""
import collections
import json
import pathlib
import random

import pytest

from story import story
from support import CORPUS, needs_corpus, run

US = 1000
EDEN_CONNECT = 0x56


def job(build, ranks, rounds, shape, slow=2):
    run(build.program("ranks"), ranks, rounds, shape, slow)
    return sorted(pathlib.Path().glob("rank*.evlog"))


def machines(build, *texts):
    return [story(build, f"0 0 machine_begin machine={number}; {text}", f"m{number}.jsonl")
            for number, text in enumerate(texts)]


def early_receives(events):
    """Counts the receives that are shown before their sends, without the analyzer's own pairing."""
    machine, sent, early = {}, collections.Counter(), 0
    for event in events:
        if event["event"] == "machine_begin":
            machine[event["process"]] = event["machine"]
        elif event["event"] in ("message_send", "message_receive"):
            own = machine[event["process"]]
            ends = (event.get("from_machine", own), event.get("to_machine", own))
            is_collective = event.get("senders") or event.get("receivers")
            key = (event["tag"], event.get("port"), None if is_collective else ends)
            if event["event"] == "message_send":
                sent[key] += 1
            elif event.get("senders"):
                early += sent[key] < event["senders"]
            else:
                sent[key] -= 1
                early += sent[key] < 0
    assert sent
    return early


@pytest.mark.parametrize("shape", ["ring", "both", "barrier"])
def test_four_ranks_with_offset_and_drift(build, shape):
    logs = job(build, 4, 3000, shape)
    apart = [{**event, "process": number} for number, log in enumerate(logs) for event in build.events(log)]
    assert early_receives(sorted(apart, key=lambda event: event["time_ns"])) > 1000
    assert early_receives(build.events(*logs)) == 0
    build.evtrace("convert", *logs, "-o", "all.evlog")
    assert early_receives(build.events("all.evlog")) == 0
    for answer in (build.json("messages", *logs), build.json("messages", "all.evlog")):
        assert answer["slow_machine"] == 2
        assert answer["metrics"]["messages.matched"] == {"ring": 12000, "both": 24000, "barrier": 0}[shape]
        assert answer["metrics"]["messages.early"] == 0
        assert [(row["from"], row["to"], row["tag"], row["fate"]) for row in answer["unmatched"]] == [
            (0, 1, 99, "never received")]
    why = build.json("why", *logs)
    assert sum(row["time_ns"] for row in why["path"]) == why["duration_ns"]
    assert "rank 2" in why["path"][0]["thread"] and why["path"][0]["time_ns"] > 0.7 * why["duration_ns"]


@pytest.mark.parametrize("ranks, slow", [(9, 2), (24, 2), (40, 31), (100, 50)])
def test_barriers_alone_align_many_ranks(build, ranks, slow):
    logs = job(build, ranks, 24000 // ranks, "barrier", slow)
    assert early_receives(build.events(*logs)) == 0
    assert build.json("messages", *logs).get("slow_machine") == slow


def test_aligned_latencies_are_near_the_true_ones(build):
    answer = build.json("messages", *job(build, 4, 3000, "both", slow=9))
    assert "slow_machine" not in answer
    assert all(2 * US < row["mean_latency_ns"] < 6 * US for row in answer["traffic"] if row["messages"])


@pytest.mark.parametrize("seed", range(12))
def test_any_steady_clocks_are_reconciled(build, seed):
    rng = random.Random(seed)
    count = rng.choice([3, 3, 5, 9])
    clocks = [(rng.uniform(0, 5e6), 1 + rng.uniform(-1e-3, 1e-3)) for _ in range(count)]
    posts = [[] for _ in clocks]
    links = [rng.sample(range(count), 2) for _ in range(3 * count)]
    for number in range(600):
        source, target = rng.choice(links)
        sent = rng.uniform(0, 1e7)
        posts[source].append((sent, f"message_send to_machine={target} tag={number}"))
        if number:
            posts[target].append((sent + 1 + rng.expovariate(1 / 50),
                                  f"message_receive from_machine={source} tag={number}"))
    logs = machines(build, *(";".join(f"{offset + rate * time} 0 {text}" for time, text in sorted(own))
                             for own, (offset, rate) in zip(posts, clocks)))
    assert early_receives(build.events(*logs)) == 0
    assert [(row["tag"], row["fate"]) for row in build.json("messages", *logs)["unmatched"]] == [
        (0, "never received")]


WAITS = ("""0 0 label 1 label=asker; 0 0 run 1; 10 0 stop 1 message
            72 0 message_receive from_machine=1 tag=5 size=20 overtaken=1; 73 0 run 1
            80 0 message_receive from_machine=1 tag=5 size=10; 90 0 message_receive from_machine=7
            100 0 stop 1 finished""",
         """0 0 label 1 label=teller; 0 0 run 1; 5 0 message_send to_machine=0 tag=5 size=10
            70 0 message_send to_machine=0 tag=5 size=20; 75 0 stop 1 finished""")


def test_exact_figures_where_clocks_agree(build):
    logs = machines(build, *WAITS)
    answer = build.json("messages", *logs)
    assert answer["traffic"][0] == {"from": 1, "to": 0, "messages": 2, "bytes": 30, "mean_latency_ns": 38500,
                                    "max_latency_ns": 75 * US, "late_sender_ns": 60 * US, "unmatched": 0}
    assert [row["fate"] for row in answer["unmatched"]] == ["no log of the sender"]
    assert "Machine 1 holds the others up" in build.evtrace("messages", *logs).stdout
    assert build.json("messages", "--from", "75us", *logs)["metrics"]["messages.latency.total_ns"] == 75 * US
    why = build.json("why", "--thread", "asker", *logs)
    assert "teller" in why["waited_for"][0]["thread"]
    assert "teller" in why["path"][0]["thread"] and why["path"][0]["time_ns"] == 60 * US


def test_a_gate_on_unmatched_messages(build):
    logs = machines(build, *WAITS)
    build.evtrace("check", "-e", "messages.matched == 2", *logs)
    build.evtrace("check", "-e", "messages.unmatched == 0", *logs, status=1)


def test_the_report_has_an_arrow_for_each_message(build):
    page = build.evtrace("report", "-o", "-", *machines(build, *WAITS)).stdout
    arrows, _ = json.JSONDecoder().raw_decode(page[page.index('"arrows":') + len('"arrows":'):].lstrip())
    assert [(arrow["from"], arrow["to"], arrow["begin"], arrow["end"]) for arrow in arrows] == [
        ("c1.0", "c0.0", 70 * US, 72 * US), ("c1.0", "c0.0", 5 * US, 80 * US)]


def test_a_clock_that_jumps_is_reported(build):
    rounds = [(0, 0), (1000, 0), (2000, 500), (3000, 0), (4000, 0)]
    logs = machines(
        build, ";".join(f"{at} 0 message_send to_machine=1; {at + 3} 0 message_receive from_machine=1"
                        for at, _ in rounds),
        ";".join(f"{at + jump + 1} 0 message_receive; {at + jump + 2} 0 message_send" for at, jump in rounds))
    done = build.evtrace("messages", "--json", *logs)
    assert "no steady clocks" in done.stderr and json.loads(done.stdout)["metrics"]["messages.early"] > 0


def test_logs_of_two_runs_are_refused(build):
    logs = [story(build, "0 0 machine_begin machine=0; 1 0 message_send to_machine=1", name) for name in "ab"]
    assert "both machine 0" in build.evtrace("messages", *logs, status=2).stderr


@needs_corpus
def test_an_eden_machine(build):
    log = CORPUS / "public" / "mdlLogMPI1.eventlog"
    kinds = collections.Counter(event["event"] for event in build.events(log)
                                if event.get("tag") != EDEN_CONNECT)
    answer = build.json("messages", "--top", 0, log)
    assert answer["metrics"]["messages.matched"] == 1
    assert [(row["sent"], row["received"]) for row in answer["machines"]] == [
        (kinds["message_send"], kinds["message_receive"])]
    assert {row["fate"] for row in answer["unmatched"]} == {"no log of the receiver", "no log of the sender"}


def test_eden_s_scheduler_receives_for_its_threads(build):
    texts = ("""0 - machine_begin machine=1; 1 0 run 4; 2 0 stop 4 black_hole; 3 0 inbox_begin
                51 0 message_receive from_machine=2 tag=87 size=9; 53 0 inbox_end; 54 0 run 4""",
             "0 - machine_begin machine=2; 40 - message_send to_machine=1 tag=87 to_process=3 port=6")
    logs = [story(build, text, f"eden{i}.jsonl", origin="ghc") for i, text in enumerate(texts)]
    row, = build.json("messages", *logs)["traffic"]
    assert (row["from"], row["to"], row["bytes"], row["late_sender_ns"]) == (2, 1, 9, 38 * US)


@pytest.mark.release_only
def test_256_ranks_in_256_mb(build):
    logs = job(build, 256, 3000, "both", slow=77)
    # A child of this process would inherit its peak memory.
    done = run("time", "--format=%M", build.command, "messages", "--json", *logs)
    answer = json.loads(done.stdout)
    assert int(done.stderr) * 1024 < 256e6
    assert answer["metrics"]["messages.matched"] == 256 * 3000 * 2
    assert answer["metrics"]["messages.early"] == 0 and answer["slow_machine"] == 77


def test_extra_passes_do_not_run_out_of_files(build):
    logs = job(build, 80, 50, "both")
    words = [build.command, "messages", "--json", "--thread", "rank 7*", *logs]
    assert run("sh", "-c", 'ulimit -Sn 150 && exec "$@"', "sh", *words).stdout == run(*words).stdout
    done = run("sh", "-c", 'ulimit -n 150 && exec "$@"', "sh", *words, status=2)
    assert "Too many open files" in done.stderr and not done.stdout
