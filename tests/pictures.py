"""What the tests of plot, report and export share."""
import json
import random

from support import ROOT, run

AWKWARD = ["nul\0byte", {"hex": "6280ff"}, "日本語", "new\nline", 'say "hi"', "it's", "back\\", "`touch ran`",
           "\"; system('touch ran'); \"", "'.system('touch ran').'", "\n!touch ran\n", "@macro $x", "100%s%n",
           "x^2_{y}", "\x1b[2J", "</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "<!--",
           "]]>", "\uffff", "&amp;", "=1+1", " +1", "-1", "@SUM(A1)", "\t=1", "a;=1+1", "🚀", ""]


def browse(*steps):
    """What the steps of browser/drive.js return."""
    outcome = json.loads(run("node", ROOT / "tests" / "browser" / "drive.js", json.dumps(steps)).stdout)
    assert outcome["errors"] == [] and outcome["requests"] == []
    return outcome["results"]


def awkward_log(build):
    """Each text is a thread's label and a span's name, and also a marker, a message, a counter or a band."""
    events = [{"time_ns": 0, "event": "program_args", "args": ["prog", "--password=hunter2"]},
              {"event": "program_env", "env": ["TOKEN=sesame"]}]
    for thread, text in enumerate(AWKWARD, 1):
        start = thread * 1000
        events += [{"time_ns": start, "event": "thread_create", "thread": thread},
                   {"event": "thread_label", "thread": thread, "label": text},
                   {"event": "thread_run", "thread": thread},
                   {"event": "span_begin", "name": text},
                   {"event": "method_call", "method": text},
                   {"event": "user_marker" if thread % 2 else "user_message", "text": text},
                   {"event": "user_counter", "name": text, "value": -thread},
                   {"event": "heap_sample_begin"},
                   {"event": "heap_sample_label", "bytes": 100, "label": text},
                   {"time_ns": start + 500, "event": "method_return", "method": text},
                   {"event": "span_end", "name": text},
                   {"event": "thread_stop", "thread": thread, "reason": "finished"}]
    return build.assemble(events)


def relay(turns, seed, stalls=()):
    """Two threads on two capabilities wake each other, with a collection now and then. At the turns in
    `stalls`, the second holds one up for a long time."""
    chance = random.Random(seed)
    now = 0
    allocated = 0

    def at(cap, event, **fields):
        nonlocal now
        now += chance.randrange(4) and chance.randrange(900)
        return {"time_ns": now, "cap": cap, "event": event, **fields}

    for cap, label in enumerate(["ping", "pong"]):
        yield at(cap, "thread_create", thread=cap + 1)
        yield at(cap, "thread_label", thread=cap + 1, label=label)
    for turn in range(turns):
        yield at(0, "thread_run", thread=1)
        yield at(0, "span_begin", name="serve")
        yield at(0, "thread_wakeup", thread=2, on=1, by=1)
        yield at(1, "thread_run", thread=2)
        yield at(0, "span_end", name="serve")
        yield at(0, "thread_stop", thread=1, reason="channel")
        collects = turn in stalls or chance.random() < 0.05
        if collects:
            yield at(0, "gc_request_par")
            now += 3000 * turns if turn in stalls else 0
        yield at(1, "thread_wakeup", thread=1, on=0, by=2)
        yield at(1, "thread_stop", thread=2, reason="channel")
        if collects:
            allocated += chance.randrange(10**6)
            yield at(0, "gc_begin")
            yield at(0, "heap_allocated", bytes=allocated)
            yield at(0, "gc_end")
            yield at(0, "gc_stats", copied=100, threads=1)
