"""The MPI adapter, under a real Open MPI that is kept to shared memory and loopback."""
import collections
import os
import pathlib

import pytest

from recording import compile_c, linking
from test_messages import early_receives

pytestmark = pytest.mark.release_only

MPIRUN = ["mpirun", "--oversubscribe", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo",
          "--mca", "pml", "ob1", "--mca", "mpi_yield_when_idle", "1", "--bind-to", "none",
          *(["--allow-run-as-root"] if os.geteuid() == 0 else [])]


@pytest.fixture
def job(build):
    return build.folder / "rts" / "adapters" / "mpi" / "job"


def record(build, ranks, *words):
    assert "next: evtrace messages" in build.evtrace("record", "--", *MPIRUN, "-np", ranks, *words).stderr
    logs = sorted(pathlib.Path().glob("*.evlog"))
    assert len(logs) == ranks
    return logs


@pytest.mark.parametrize("mode", [[], ["-a", "-z"]])
def test_netpipe_has_every_message_matched(build, mode):
    logs = record(build, 2, "NPopenmpi", "-n", 5, "-u", 100000, "-p", 0, *mode)
    events = build.events(*logs)
    sends = sum(event["event"] == "message_send" and not event["receivers"] for event in events)
    metrics = build.json("messages", *logs)["metrics"]
    assert metrics["messages.matched"] == sends > 500
    assert metrics["messages.unmatched"] == metrics["messages.early"] == early_receives(events) == 0


def test_every_kind_of_call(build, job):
    logs = record(build, 4, job, "tour")
    answer = build.json("messages", *logs)
    ring = (8 * 40 + 3 + 2, 4 * (8 * 40 * 41 // 2 + 3 + 2 + 3))
    assert {(row["from"], row["to"]): (row["messages"], row["bytes"]) for row in answer["traffic"]} == {
        **{(rank, (rank + 1) % 4): ring for rank in range(4)},
        **{(rank, rank ^ 2): (2, 44) for rank in range(4)}}
    assert answer["metrics"]["messages.unmatched"] == 0
    assert answer["metrics"]["messages.collective_receives"] == 4 + 4 + 3 + 1 + 1 + 3 + 4 + 4
    events = build.events(*logs)
    assert early_receives(events) == 0
    receives = [event for event in events if event["event"] == "message_receive" and not event["senders"]]
    assert all(event["overtaken"] == event["size"] // 4 - 1 for event in receives if event["tag"] == 0)
    ports = collections.Counter(event["port"] for event in receives if event["tag"] == 30)
    assert list(ports.values()) == [2, 2, 2, 2]
    kinds = collections.Counter(event["event"] for event in events)
    assert {kinds[kind] for kind in ("machine_begin", "machine_end", "process_begin", "process_end",
                                     "thread_assign")} == {4}
    assert sum(event["event"] == "span_begin" and event["name"] == "MPI_Scan" for event in events) == 4
    build.evtrace("validate", *logs)


def test_threads_that_share_a_rank(build, job):
    logs = record(build, 2, job, "threads")
    metrics = build.json("messages", *logs)["metrics"]
    assert (metrics["messages.matched"], metrics["messages.unmatched"]) == (2 * 3 * 40, 0)
    assert sum(event["event"] == "thread_assign" for event in build.events(*logs)) == 2 * 4
    build.evtrace("validate", *logs)


@pytest.mark.parametrize("scene", ["ring", "allreduce"])
def test_a_slow_rank_is_named(build, job, scene):
    logs = record(build, 4, job, scene)
    assert build.json("messages", *logs)["slow_machine"] == 2
    assert "rank 2" in build.json("why", *logs)["path"][0]["thread"]


def test_the_programs_restater_stays_beside_the_adapters(build):
    pathlib.Path("own.c").write_text("""
        #include <evtrace.h>
        #include <mpi.h>
        static _Atomic int calls;
        static void restate(evt_cap *cap, void *data) { (void)cap, (void)data, calls++; }
        static int is_called(evt_cap *cap)
        {
            for (int before = calls, i = 0; calls < before + 2; i++) {
                if (i == 100000000)
                    return 0;
                evt_counter(cap, 0, i);
            }
            return 1;
        }
        int main(int argc, char **argv)
        {
            evt_set_restater(restate, 0);
            MPI_Init(&argc, &argv);
            int during = is_called(evt_cap_self());
            MPI_Finalize();
            return !during || !is_called(evt_cap_self());
        }
        """)
    compile_c("mpicc", "own.c", "-o", "own", *linking(build))
    record(build, 1, "./own")
