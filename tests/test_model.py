"""The model and the analyses on small logs, whose answers are worked out by hand or by a simulation."""
import collections
import random

import pytest

pytestmark = pytest.mark.portable

US = 1000


def at(us, event, cap=0, **fields):
    return {"time_ns": us * US, "cap": cap, "event": event, **fields}


def turn(begin, end, thread, reason="yield", cap=0, **fields):
    return [at(begin, "thread_run", cap, thread=thread),
            at(end, "thread_stop", cap, thread=thread, reason=reason, **fields)]


def by(rows, key):
    return {row.get(key): row for row in rows}


def test_a_threads_time_is_split_by_state(build):
    log = build.assemble([
        at(0, "thread_create", thread=1), at(0, "thread_label", thread=1, label="a"),
        *turn(10, 30, 1, "lock", object=5, holder=2), at(70, "thread_wakeup", thread=1),
        at(75, "gc_request_seq"), at(80, "gc_begin"), at(90, "gc_end"),
        *turn(100, 110, 1, "foreign"), *turn(150, 155, 1, "finished"), at(200, "user_marker", text="end")])
    answer = build.json("threads", log)
    row = answer["threads"][0]
    assert [row[f"{key}_ns"] // US for key in ("running", "runnable", "blocked", "foreign", "gc", "blocked_lock")] == [
        35, 30, 40, 40, 10, 40]
    assert answer["objects"] == [
        {"object": "5", "reason": "lock", "waits": 1, "waited_ns": 40 * US, "longest_ns": 40 * US, "holder": 2}]
    metrics = build.metrics(log)
    assert metrics["sched.wakeup_latency.max_ns"] == 20 * US
    assert (metrics["gc.sync.max_ns"], metrics["gc.pause.max_ns"], metrics["gc.collections"]) == (5 * US, 10 * US, 1)
    assert metrics["sched.parallelism"] == 35 / 200


def test_spans_follow_threads_that_swap_capabilities(build):
    log = build.assemble([
        at(0, "thread_run", 0, thread=1), at(0, "thread_run", 1, thread=2),
        at(10, "span_begin", 0, name="job"), at(20, "span_begin", 1, name="job"),
        at(30, "thread_stop", 0, thread=1, reason="yield"), at(35, "thread_stop", 1, thread=2, reason="yield"),
        at(40, "thread_run", 0, thread=2), at(60, "thread_run", 1, thread=1),
        at(70, "span_end", 0, name="job"), at(100, "span_end", 1, name="job")])
    slowest = by(build.json("spans", log)["slowest"], "thread")
    assert (slowest[1]["wall_ns"], slowest[1]["running_ns"]) == (90 * US, 60 * US)
    assert (slowest[2]["wall_ns"], slowest[2]["running_ns"]) == (50 * US, 45 * US)


def test_minimum_mutator_utilisation(build):
    pauses = [(1000, 1400), (1700, 1900), (30000, 30100)]
    log = build.assemble([event for begin, end in pauses for event in (at(begin, "gc_begin"), at(end, "gc_end"))])
    assert [row["utilisation"] for row in build.json("gc", log)["mmu"]] == [0.4, 0.94]


def test_bands_resolve_info_tables_and_cost_centres(build):
    log = build.assemble([
        at(1, "heap_sample_begin"), at(1, "heap_sample_label", bytes=100, label="0xabc"),
        at(1, "heap_sample_stack", bytes=50, stack=[2, 1]),
        at(2, "info_table", address="0xabc", name="go_info", module="Main", location="Main.hs:3"),
        at(2, "cost_centre", centre=1, label="main", module="Main"),
        at(2, "cost_centre", centre=2, label="fib", module="Main")])
    assert [row["name"] for row in build.json("heap", log)["bands"]] == [
        "go_info (Main Main.hs:3)", "Main.fib < Main.main"]


def simulate(seed, caps=3, threads=7, steps=600):
    """A random schedule, with each thread's running time as the simulation itself counted it."""
    rng = random.Random(seed)
    events = [at(0, "thread_create", thread=thread) for thread in range(1, threads + 1)]
    runnable, blocked, running, in_span = set(range(1, threads + 1)), set(), {}, set()
    running_us, allocated, now = collections.Counter(), 0, 0
    for _ in range(steps):
        step = rng.choice([0, 1, 5, 40])
        running_us.update({thread: step for thread in running.values()})
        now += step
        cap = rng.randrange(caps)
        if rng.random() < 0.05 and not running:
            allocated += rng.randrange(1000)
            events += [at(now, "gc_request_par"), at(now + 2, "gc_begin"),
                       at(now + 8, "heap_allocated", bytes=allocated),
                       at(now + 8, "gc_stats", copied=rng.randrange(100)), at(now + 9, "gc_end")]
            now += 9
        elif cap in running and rng.random() < 0.3:
            events.append(at(now, "span_end" if running[cap] in in_span else "span_begin", cap, name="job"))
            in_span ^= {running[cap]}
        elif cap in running:
            reason = rng.choice(["yield", "lock", "sleep"])
            (runnable if reason == "yield" else blocked).add(running[cap])
            events.append(at(now, "thread_stop", cap, thread=running.pop(cap), reason=reason))
        elif blocked and rng.random() < 0.5:
            thread = rng.choice(sorted(blocked))
            blocked.remove(thread)
            runnable.add(thread)
            now += 1
            running_us.update(running.values())
            events.append(at(now, "thread_wakeup", cap, thread=thread, on=cap))
        elif runnable:
            now += 1
            running_us.update(running.values())
            running[cap] = rng.choice(sorted(runnable))
            runnable.remove(running[cap])
            events.append(at(now, "thread_run", cap, thread=running[cap]))
    return [*events, at(now, "user_marker", text="end")], running_us, now


@pytest.mark.parametrize("seed", range(6))
def test_adjacent_windows_add_up_to_the_whole(build, seed):
    events, running_us, end = simulate(seed)
    log = build.assemble(events)
    first, second = sorted(random.Random(seed).sample(range(1, end), 2))
    windows = [["--to", f"{first}us"], ["--from", f"{first}us", "--to", f"{second}us"], ["--from", f"{second}us"]]

    def totals(window):
        sums = collections.Counter()
        metrics = build.metrics(*window, log)
        for name in ("events.total", "time.elapsed_ns", "sched.running_ns", "sched.switches", "sched.wakeups",
                     "gc.collections", "gc.pause.total_ns", "gc.allocated_bytes", "gc.copied_bytes"):
            sums[name] = metrics.get(name, 0)
        for command, key in (("threads", "thread"), ("spans", "name")):
            for row in build.json(command, *window, log)[command]:
                sums.update({(row[key], f"{state}_ns"): row[f"{state}_ns"]
                             for state in ("running", "runnable", "blocked", "gc")})
        return +sums

    whole = totals([])
    assert {thread: whole[thread, "running_ns"] // US for thread in running_us} == dict(running_us)
    assert sum(map(totals, windows), collections.Counter()) == whole


def test_markers_bound_a_window(build):
    log = build.assemble([at(0, "thread_run", thread=1), at(10, "user_marker", text="go"),
                          at(25, "user_marker", text="halt"), at(40, "thread_stop", thread=1, reason="finished")])
    assert build.metrics("--from", "go", "--to", "halt", log)["sched.running_ns"] == 15 * US
    assert "'nowhere'" in build.evtrace("stats", "--from", "nowhere", log, status=2).stderr


def test_a_label_that_comes_late_selects_the_whole_thread(build):
    log = build.assemble([*turn(0, 10, 1), *turn(10, 30, 2), at(30, "thread_label", thread=1, label="worker-1"),
                          *turn(30, 35, 1)])
    assert build.metrics("--thread", "worker-*", log)["sched.running_ns"] == 15 * US
    assert {event["thread"] for event in build.events("--thread", "worker-1", log)} == {1}


def test_finished_threads_are_counted_after_their_places_are_reused(build):
    events = [event for thread in range(1, 2001)
              for event in (at(3 * thread, "thread_create", thread=thread),
                            at(3 * thread, "thread_label", thread=thread, label="task"),
                            *turn(3 * thread + 1, 3 * thread + 3, thread, "finished"))]
    answer = build.json("threads", "--top", 3, build.assemble(events))
    assert len(answer["threads"]) == 3
    assert [(row["threads"], row["running_ns"], row["runnable_ns"]) for row in answer["labels"]] == [
        (2000, 4000 * US, 2000 * US)]


def test_a_process_counts_only_while_it_lives(build):
    short = build.assemble([at(0, "thread_run", thread=1), at(5, "span_begin", name="job"), at(10, "user_marker")],
                           name="short.jsonl")
    long = build.assemble(turn(0, 100, 1), name="long.jsonl")
    answer = build.json("stats", short, long)
    assert answer["metrics"]["sched.running_ns"] == 110 * US
    assert [cap["lifetime_ns"] for cap in answer["caps"]] == [10 * US, 100 * US]
    assert build.json("spans", short, long)["spans"][0]["total_ns"] == 5 * US


def test_allocation_is_absent_from_a_window_without_a_sample(build):
    log = build.assemble([at(10, "heap_allocated", bytes=100), at(50, "heap_allocated", bytes=300)])
    assert "gc.allocated_bytes" not in build.metrics("--from", "20us", "--to", "40us", log)
    assert build.metrics("--from", "20us", log)["gc.allocated_bytes"] == 200


@pytest.mark.parametrize("ids", [range(1, 9001), range(4096, 300 * 4096, 4096),
                                 range(0x7F00 << 32, 0x7F01 << 32, 1 << 23)])
def test_many_threads_keep_their_own_accounts(build, ids):
    rng = random.Random(len(ids))
    reasons = ["lock", "sleep", "channel", "join"]
    events, blocked, expected = [], {}, collections.defaultdict(collections.Counter)
    order = list(ids) + rng.choices(ids, k=len(ids)) + rng.choices(ids[:20], k=400) + list(ids)
    for step, thread in enumerate(order):
        if thread in blocked:
            since, reason = blocked[thread]
            expected[thread][f"blocked_{reason}_ns"] += (10 * step - since) * US
        length = rng.randrange(1, 10)
        reason = "finished" if step >= len(order) - len(ids) else rng.choice(reasons)
        events += turn(10 * step, 10 * step + length, thread, reason)
        blocked[thread] = (10 * step + length, reason)
        expected[thread].update(running_ns=length * US, runs=1)
    keys = ["running_ns", "runs", *(f"blocked_{reason}_ns" for reason in reasons)]
    rows = build.json("threads", "--top", 0, build.assemble(events))["threads"]
    assert len(rows) == len(ids)
    assert {row["thread"]: {key: row[key] for key in keys if key in row} for row in rows} == expected


def test_a_finished_thread_s_id_names_a_new_thread(build):
    log = build.assemble(event for begin, end, label in [(0, 10, "first"), (50, 51, "second")] for event in [
        at(begin, "thread_create", thread=1), at(begin, "thread_label", thread=1, label=label),
        *turn(begin, end, 1, "finished")])
    assert [(row["label"], row["running_ns"]) for row in build.json("threads", log)["threads"]] == [
        ("first", 10 * US), ("second", US)]
    assert build.json("why", "--thread", 1, "--rank", 2, log)["duration_ns"] == US
    build.evtrace("validate", log)


def test_a_collection_that_never_starts_is_diagnosed(build):
    log = build.assemble([at(0, "thread_run", 1, thread=2), *turn(0, 2000, 1, "heap_overflow"),
                          at(2000, "gc_request_par"), at(5_000_000, "user_message", 1, text="spinning")])
    finding, = build.json("diagnose", log)["findings"]
    assert (finding["kind"], finding["threads"]) == ("gc-sync-stall", ["thread 2"])
    metrics = build.metrics(log)
    assert (metrics["gc.sync.max_ns"], metrics["gc.pause.max_ns"], metrics["gc.collections"]) == (4_998_000 * US, 0, 0)
    assert "--cap 0,1 log.jsonl" in build.evtrace("diagnose", "--cap", "0,1", log).stdout


def test_a_pause_across_an_edge_counts_once_and_shows_on_both_sides(build):
    log = build.assemble([at(10, "gc_request_seq"), at(10, "gc_begin"), at(90, "gc_end"), *turn(90, 100, 1)])
    for edge, longest_us, count, row in [("--to", 70, 0, "10000,70000"), ("--from", 80, 1, "80000,10000")]:
        metrics = build.metrics(edge, "80us", log)
        assert (metrics["gc.pause.max_ns"], metrics["gc.collections"]) == (longest_us * US, count)
        _, line = build.evtrace("export", "--format", "csv", "--rows", "pauses", edge, "80us", log).stdout.split()
        assert line.startswith(row) and line.endswith(",0")


def test_a_name_that_is_not_text_meets_a_pattern(build):
    name = {"hex": b"work\xe2".hex()}
    log = build.assemble([at(0, "thread_label", thread=1, label=name), at(0, "thread_run", thread=1),
                          at(1, "span_begin", name=name), at(2, "span_end", name=name)])
    assert len(build.json("threads", "--thread", "*o*k?", log)["threads"]) == 1
    assert len(build.json("spans", "--name", "*o*k*", log)["spans"]) == 1
    assert build.json("spans", "--name", "*o*k", log)["spans"] == []


def test_a_span_that_is_restated_inside_a_window_is_one_span(build):
    log = build.assemble([at(0, "thread_run", thread=1), at(1, "span_begin", name="job"),
                          at(5, "thread_status", None, thread=1, state="running", on=0, restated=True),
                          at(5, "span_begin", None, name="job", restated=True), at(9, "span_end", name="job"),
                          at(10, "thread_stop", thread=1, reason="finished")])
    row, = build.json("spans", "--from", "2us", log)["spans"]
    assert (row["total_ns"], row.get("unfinished", 0)) == (7 * US, 0)


def test_each_process_has_a_heap_profile_of_its_own(build):
    logs = [build.assemble([at(0, "cost_centre", centre=1, label="f", module=module), at(us, "heap_sample_begin"),
                            at(us, "heap_sample_stack", bytes=size, stack=[1])], f"{module}.jsonl")
            for module, us, size in [("A", 1, 4000), ("B", 2, 1000)]]
    assert [(row["name"], row["mean_bytes"], row["last_bytes"]) for row in build.json("heap", *logs)["bands"]] == [
        ("process 0 A.f", 4000, 4000), ("process 1 B.f", 1000, 1000)]


def test_a_method_is_known_by_its_class(build):
    logs = [build.assemble([at(us, event, method={"name": "toLinkedList", "owner": owner})
                            for us, event in [(1, "method_call"), (2, "method_return")]], f"{owner}.jsonl")
            for owner in ("List", "Linked")]
    assert [build.json("profile", log)["methods"][0]["name"] for log in logs] == [
        "List#toLinkedList", "Linked#toLinkedList"]
    build.evtrace("diff", "--exact", "--base", logs[0], "--new", logs[1], status=1)
