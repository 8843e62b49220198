"""Call trees, against figures worked out by hand and by a simulation that steps through every nanosecond."""
import collections
import itertools
import json
import pathlib
import random
import re
import xml.etree.ElementTree

import pytest

from support import CORPUS, needs_corpus, run


def record(build, steps, log="run.evlog", **options):
    """Each step is (time, event, number or name, ...), perhaps with a dict for `cap` and `bytes`."""
    lines = []
    for time, event, *rest in steps:
        extra = rest.pop() if rest and isinstance(rest[-1], dict) else {}
        number = rest.pop(0) if rest and isinstance(rest[0], int) else extra.get("bytes", 0)
        lines.append(f"{time} {extra.get('cap', 0)} {event} {number} {' '.join((rest + ['-', '-'])[:2])}\n")
    return build.trace(build.program("vm_script"), "+trace=all", log=log, input="".join(lines), **options)


def nested(text):
    """'a( b( )b )a' as steps, 10 ns apart."""
    return [(10 * index + 10, "call" if word[-1] == "(" else "return", word.strip("()"))
            for index, word in enumerate(text.split())]


def as_events(steps):
    return [{"time_ns": time, "event": f"method_{event}", "method": name} for time, event, name in steps]


def flat(build, *words, keys=("calls", "self_ns", "total_ns"), table="methods", **options):
    return {row["name"]: tuple(row.get(key) for key in keys)
            for row in build.json("profile", *words, **options)[table]}


def tree(build, *words, keys=("calls", "self_ns"), **options):
    paths, path = {}, []
    for row in build.json("profile", "--view", "tree", *words, **options)["tree"]:
        path[row["depth"] - 1:] = [row["name"]]
        paths[";".join(path)] = tuple(row.get(key, 0) for key in keys)
    return paths


def test_recursion_counts_the_outermost_call_once(build):
    log = record(build, nested("main( f( f( f( )f )f )f odd( even( odd( )odd )even )odd )main"))
    assert flat(build, log) == {"main": (1, 30, 130), "f": (3, 50, 50), "odd": (2, 30, 50),
                                "even": (1, 20, 30)}
    assert flat(build, log, "--method", "odd", table="callers") == {"main": (1, 20, 50), "even": (1, 10, 0)}
    assert flat(build, log, "--method", "main", table="callees") == {"f": (1, 20, 50), "odd": (1, 20, 50)}
    assert list(tree(build, log, "--depth", "2")) == ["main", "main;f", "main;odd"]
    assert list(tree(build, log, "--top", "3")) == ["main", "main;f", "main;odd"]
    assert list(flat(build, log, "--sort", "calls", "--top", "2")) == ["f", "odd"]
    text = build.evtrace("profile", "--depth", "3", log).stdout
    assert re.search(r"23\.1% +20 ns +10 ns +30 ns +1 {6}even\n", text)


class Simulation:
    """Threads with fibers on two capabilities. It writes steps, and charges each nanosecond as it passes."""

    KEYS = ("calls", "self_ns", "wait_ns", "gc_ns", "suspended_ns", "objects", "bytes")

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.steps, self.charges, self.now = [], [], 1
        self.stacks = collections.defaultdict(list)
        self.fibers = dict.fromkeys((1, 2, 3), 0)
        self.running = [None, None]
        for _ in range(400):
            self.act(self.random.randrange(2))
            self.let_pass(self.random.choice((0, 1, 1, 4)))
        self.steps.append((self.now, "line", "end", {"cap": 3}))

    def let_pass(self, ns, collecting=False):
        for self.now in range(self.now, self.now + ns):
            for (thread, fiber), stack in self.stacks.items():
                part = "wait_ns" if thread not in self.running else "gc_ns" if collecting else "self_ns"
                for key in ({"self_ns", part} if fiber == self.fibers[thread] else {"suspended_ns"}):
                    if stack:
                        self.charges.append((self.now, thread, tuple(stack), key, 1))
        self.now += ns > 0

    def act(self, cap):
        def step(*words, **extra):
            self.steps.append((self.now, *words, {"cap": cap, **extra}))

        thread, roll = self.running[cap], self.random.random()
        if thread is None:
            self.let_pass(1)
            self.running[cap] = self.random.choice([one for one in self.fibers if one not in self.running])
            return step("run", self.running[cap])
        stack = self.stacks[thread, self.fibers[thread]]
        if roll < 0.36:
            stack.append(self.random.choice("abcde"))
            step("call", stack[-1])
            self.charges.append((self.now, thread, tuple(stack), "calls", 1))
        elif roll < 0.68 and stack:
            step("return", stack.pop())
        elif roll < 0.78 and stack:
            step("new", "String", bytes=40)
            self.charges += [(self.now, thread, tuple(stack), *cost)
                             for cost in (("objects", 1), ("bytes", 40))]
        elif roll < 0.86:
            self.fibers[thread] = self.random.randrange(3)
            step("fiber", self.fibers[thread])
        elif roll < 0.96:
            self.running[cap] = None
            step("sleep", thread)
        else:
            step("gc_begin")
            self.let_pass(3, collecting=True)
            step("gc_end")

    def chosen(self, begin=0, end=10**9, thread=None, without=None):
        for time, owner, stack, key, amount in self.charges:
            path = [name for name in stack if name != without]
            if begin <= time < end and thread in (None,
                                                  owner) and not (key == "calls" and stack[-1] == without):
                yield path, key, amount

    def tree(self, **choice):
        costs = collections.defaultdict(collections.Counter)
        for path, key, amount in self.chosen(**choice):
            costs[";".join(path) or ("(top level)" if key in ("objects", "bytes") else "")][key] += amount
        return {path: tuple(cost[key] for key in self.KEYS) for path, cost in costs.items() if path}

    def totals(self, **choice):
        return collections.Counter(name for path, key, _ in self.chosen(**choice) if key == "self_ns"
                                   for name in set(path))


@pytest.mark.parametrize("seed", range(6))
def test_profiles_equal_a_simulation(build, seed):
    simulation = Simulation(seed)
    log = record(build, simulation.steps)
    first, second = sorted(random.Random(seed).sample(range(2, simulation.now), 2))
    for words, choice in [([], {}), (["--thread", "2"], {"thread": 2}),
                          (["--exclude", "b"], {"without": "b"}),
                          (["--to", f"{first}ns"], {"end": first}),
                          (["--from", f"{first}ns", "--to", f"{second}ns"], {"begin": first, "end": second}),
                          (["--from", f"{second}ns"], {"begin": second})]:
        found = tree(build, log, *words, keys=Simulation.KEYS)
        assert {path: costs
                for path, costs in found.items() if any(costs)} == simulation.tree(**choice), words
        totals = flat(build, log, *words, keys=["total_ns"])
        assert {name: ns for name, (ns,) in totals.items() if ns} == simulation.totals(**choice), words

    whole = build.json("profile", log)
    assert sum(method["self_ns"] for method in whole["methods"]) == whole["total_ns"]
    assert flat(build, log, "--measure", "cpu", keys=["self_ns"]) == {
        method["name"]: (method["self_ns"] - method["wait_ns"] - method["gc_ns"],)
        for method in whole["methods"]}
    for parts in ([build.json("profile", log, "--by", "thread")],
                  [build.json("profile", log, "--by", "fiber")],
                  [build.json("profile", log, "--cap", cap) for cap in "01"]):
        assert summed(parts) == summed([whole])


def summed(profiles):
    sums = collections.Counter()
    for method in itertools.chain.from_iterable(profile["methods"] for profile in profiles):
        sums.update({(method["name"], key): method[key]
                     for key in ("calls", "self_ns", "total_ns", "objects")})
    return +sums


def test_merging_logs_is_associative_and_keeps_totals(build):
    """The runs lie apart in time, number their symbols differently, and end with calls open."""
    a, b, c = logs = [record(build, Simulation(seed).steps, f"{seed}.evlog") for seed in (10, 11, 12)]

    def merged(*groups):
        return summed([build.json("profile", *group) for group in groups])

    assert merged([a], [b], [c]) == merged([a, b], [c]) == merged([a], [b, c]) == merged([c, a, b])
    by_process = build.json("profile", "--by", "process", *logs)
    assert summed([by_process]) == merged(logs)
    assert len({method["group"] for method in by_process["methods"]}) == 3


def test_a_thousand_fibers_stay_apart(build):
    steps = []
    for event, name in [("call", "body{}"), ("call", "leaf"), ("return", "leaf"), ("return", "body{}")]:
        for fiber in range(1, 1001):
            steps += [(len(steps), "fiber", fiber), (len(steps) + 1, event, name.format(fiber))]
    log = record(build, steps)
    assert tree(build, log) == {f"body{fiber}{below}": (1, 4 if not below else 2)
                                for fiber in range(1, 1001) for below in ("", ";leaf")}
    rows = build.json("profile", "--by", "fiber", log)["methods"]
    assert [row["group"] for row in rows if row["name"] == "leaf"] == [f"cap 0, fiber {n}"
                                                                       for n in range(1, 1001)]


def test_every_report_finishes_on_a_stack_100000_deep(build):
    depth = 100_000
    names = ["ping", "pong"] * (depth // 2)
    steps = [("call", name) for name in names] + [("return", "stray")] * depth
    steps += [("return", name) for name in reversed(names)]
    log = record(build, [(time, *step) for time, step in enumerate(steps)])
    whole_ns = 3 * depth - 1
    assert flat(build, log, keys=["calls", "total_ns"]) == {"ping": (depth / 2, whole_ns),
                                                            "pong": (depth / 2, whole_ns - 2)}
    assert build.json("profile", "--view", "tree", log)["tree"][-1]["depth"] == depth
    for words in (["--view", "tree"], ["--method", "ping"], ["--base", log], ["--exclude", "pong"]):
        assert "ping" in build.evtrace("profile", log, *words).stdout
    folded = build.evtrace("export", "--format", "folded", log).stdout.splitlines()
    assert sum(int(line.split()[-1]) for line in folded) == whole_ns and "(deeper)" in folded[-1]
    for name in ("callgrind", "dot"):
        assert "pong" in build.evtrace("export", "--format", name, log).stdout


@pytest.mark.parametrize("text, paths, note", [
    ("a( )a )start b( )b )main c( )c", ["a", "b", "c"], "had no call.*: 2"),
    ("main( try( f( g( )try next( )next )main",
     ["main", "main;try", "main;try;f", "main;try;f;g", "main;next"], "had no return.*: 2"),
    ("main( f( )defaults g( )g )f )main", ["main", "main;f", "main;f;g"], "had no call.*: 1"),
], ids=["mid-stack", "longjmp", "return-without-call"])
def test_later_calls_have_the_right_parent(build, text, paths, note):
    log = record(build, nested(text))
    assert sorted(tree(build, log)) == sorted(paths)
    assert re.search(note, build.json("profile", log)["notes"][0])


def test_a_rescue_after_a_stack_overflow_unwinds_to_its_method(build):
    steps = [("call", "main"), ("call", "guard,App,app.rb,3")] + [("call", "dive")] * 10_000
    steps += [("raise", "SystemStackError", "dive,,app.rb,21"),
              ("rescue", "SystemStackError", "guard,App,app.rb,5"),
              ("call", "recover"), ("return", "recover"), ("c_call", "each"),
              ("block_call", "guard,App,app.rb,6"),
              ("rescue", "KeyError", "guard,App,app.rb,7"), ("call", "retry")]
    log = record(build, [(time, *step) for time, step in enumerate(steps)])
    assert list(flat(build, log, "--method", "recover", table="callers")) == ["App#guard"]
    assert "main;App#guard;each;block in App#guard;retry" in tree(build, log, "--depth", "5")
    found = build.json("profile", "--view", "exceptions", log)
    assert found["raised"] == [{"count": 1, "class": "SystemStackError", "method": "dive",
                                "position": "app.rb:21"}]
    assert [(row["class"], row["method"]) for row in found["rescued"]] == [
        ("KeyError", "block in App#guard"), ("SystemStackError", "App#guard")]


def test_a_slice_restates_its_stacks(build):
    simulation = Simulation(3)
    log = record(build, simulation.steps)
    middle = f"{simulation.now // 2}ns"
    build.evtrace("convert", "--from", middle, "-o", "slice.evlog", log)
    assert tree(build, "slice.evlog") == tree(build, log, "--from", middle)


def test_frames_end_at_a_gap(build):
    log = build.assemble(as_events(nested("main( f(")) + [{"time_ns": 30, "event": "gap", "until_ns": 500}] +
                         as_events([(500, "call", "g"), (510, "return", "g"), (520, "return", "main")]))
    assert tree(build, log, status=3) == {"main": (1, 10), "main;f": (1, 10), "g": (1, 10)}


def test_lines_and_allocations(build):
    log = record(build, [
        (0, "class_begin", "App"), (0, "call", "load,App,app.rb,1"), (0, "line", "load,App,app.rb,2"),
        (5, "new", "String", {"bytes": 40}), (10, "call", "parse,Json,json.rb,1"),
        (10, "line", "parse,Json,json.rb,8"), (20, "new", "Hash", "parse,Json,json.rb,9", {"bytes": 200}),
        (50, "return", "parse,Json,json.rb,1"), (53, "line", "load,App,app.rb,3"),
        (54, "line", "load,App,app.rb,2"),
        (55, "new", "String", {"bytes": 24}), (60, "return", "load,App,app.rb,1"), (60, "class_end", "App")])
    assert flat(build, log, "--view", "lines", table="lines", keys=["method", "calls", "self_ns"]) == {
        "json.rb:8": ("Json#parse", 1, 40), "app.rb:2": ("App#load", 2, 19), "app.rb:3": ("App#load", 1, 1)}
    found = build.json("profile", "--view", "allocations", log)
    assert [(row["class"], row["objects"], row["bytes"]) for row in found["classes"]] == [
        ("String", 2, 64), ("Hash", 1, 200)]
    assert [(row["method"], row["position"]) for row in found["allocations"]] == [
        ("App#load", "app.rb:2"), ("Json#parse", "json.rb:9")]
    by_bytes = flat(build, log, "--measure", "bytes", keys=["bytes", "total_bytes"])
    assert list(by_bytes.items()) == [("Json#parse", (200, 200)), ("App#load", (64, 264)),
                                      ("<class:App>", (0, 264))]
    assert build.evtrace("export", "-f", "folded", "--measure", "allocations", log).stdout == (
        "<class:App>;App#load 2\n<class:App>;App#load;Json#parse 1\n")


def test_static_functions_of_one_name_stay_apart(build):
    log = record(build, nested("init,,src/a.c,1( init,,src/b.c,1( )init,,src/b.c,1 )init,,src/a.c,1"))
    assert flat(build, log) == flat(build, log, "--method", "init") == {"init (a.c)": (1, 20, 30),
                                                                        "init (b.c)": (1, 10, 10)}


def test_two_profiles_are_compared_by_name(build):
    old = record(build, nested("main( gone( )gone f( )f )main"), "old.evlog")
    new = record(build, nested("main( f( )f f( )f f( new( )new )f )main"), "new.evlog")
    changes = flat(build, "--base", old, new, table="changes",
                   keys=["self_change_ns", "total_change_ns", "base_calls", "calls"])
    assert list(changes.items()) == [("f", (30, 40, 1, 3)), ("gone", (-10, -10, 1, 0)),
                                     ("main", (10, 40, 1, 1)),
                                     ("new", (10, 10, 0, 1))]
    assert re.search(r"-10 ns +10 ns +0 ns .* gone", build.evtrace("profile", "--base", old, new).stdout)


@pytest.mark.parametrize("command", ["profile", "info", "stats"])
def test_a_killed_program_shows_its_last_stacks(build, command):
    log = record(build,
                 [(1, "run", 1), (2, "call", "serve"), (3, "sleep", 1), (4, "run", 2), (5, "call", "main"),
                  (6, "call", "spin"), (7, "call", "spin"), (8, "line", "spin,,a.rb,4"), (9, "kill")],
                 status=-9)
    rows = build.json(command, log, status=3)["last_stacks"]
    assert [(row["thread"], row["name"], row.get("repeats"), row.get("position")) for row in rows] == [
        (2, "spin", 2, "a.rb:4"), (2, "main", None, None), (1, "serve", None, None)]
    assert "last_stacks" not in build.json(command, record(build, nested("main("), "whole.evlog"))


def test_time_samples_feed_the_same_views(build):
    centres = [("fib", "Main", "Main.hs:(3,1)-(5,20)"), ("main", "Main", "Main.hs:7:1-30"),
               ("GC", "GC", "<built-in>"), ("IDLE", "IDLE", "<built-in>")]
    events = [{"origin": "ghc"}, {"event": "time_profile_begin", "interval_ns": 500}]
    events += [{"event": "cost_centre", "centre": number, "label": label, "module": module,
                "location": location}
               for number, (label, module, location) in enumerate(centres, 1)]
    events += [{"time_ns": 500 * tick, "event": "time_sample", "tick": tick, "stack": stack}
               for tick, stack in enumerate([[1, 2], [1, 2], [2], [3], [4], []], 1)]
    log = build.assemble(events)
    assert flat(build, log, keys=["calls", "self_ns", "total_ns", "line"]) == {
        "MAIN": (None, 500, 3000, None), "Main.fib": (None, 1000, 1000, 3), "Main.main": (None, 500, 1500, 7),
        "GC": (None, 500, 500, None), "IDLE": (None, 500, 500, None)}
    assert build.evtrace("export", "-f", "folded", "--measure", "cpu", log).stdout == (
        "MAIN 500\nMAIN;Main.main 500\nMAIN;Main.main;Main.fib 1000\n")


@needs_corpus
def test_a_real_time_profile_has_every_sample(build):
    log = CORPUS / "public" / "time-prof.eventlog"
    events = build.events(log, status=None)
    interval_ns, = [event["interval_ns"] for event in events if event["event"] == "time_profile_begin"]
    names = {event["centre"]: f"{event['module']}.{event['label']}" for event in events if "centre" in event}
    tops = collections.Counter(names[event["stack"][0]] for event in events
                               if event["event"] == "time_sample" and event["stack"])
    (hottest, samples), = tops.most_common(1)
    assert next(iter(flat(build, log, keys=["self_ns"]).items())) == (hottest, (samples * interval_ns,))


def test_callgrind_annotate_finds_our_figures(build):
    log = record(build, Simulation(4).steps)
    window = ["--from", "200ns"]
    build.evtrace("export", "-o", "a.callgrind", *window, log)
    for inclusive, key in (("no", "self_ns"), ("yes", "total_ns")):
        done = run("callgrind_annotate", f"--inclusive={inclusive}", "--threshold=100", "--show-percs=no",
                   "a.callgrind")
        found = {name: (int(ns.replace(",", "")),)
                 for ns, name in re.findall(r"^ *([\d,]+) .*:(\w)$", done.stdout, re.M)}
        assert found == flat(build, log, *window, keys=[key]) and not done.stderr


def test_names_stay_text_in_every_output(build):
    names = ['a"];b[label="\\N', "x\n\x1b[2Jy", "&lt;`</script>", "漢;字 1", "", "(1) z", "nul\0",
             {"hex": "80"}]
    log = build.assemble(as_events([(index, "call", name) for index, name in enumerate(names)] +
                                   [(len(names), "return", names[0])]))
    assert sorted(json.dumps(row["name"]) for row in build.json("profile", log)["methods"]) == sorted(
        json.dumps(name) for name in names)
    assert not re.search("[\x00\x1b]", build.evtrace("profile", "--depth", "9", log).stdout)
    folded = build.evtrace("export", "-f", "folded", log).stdout.splitlines()
    assert [line.count(";") for line in folded] == list(range(len(names)))
    build.evtrace("export", "-o", "a.callgrind", log)
    assert ":(1) z" in run("callgrind_annotate", "--threshold=100", "a.callgrind").stdout
    build.evtrace("export", "-o", "a.dot", log)
    drawn = run("dot", "-Tsvg", "a.dot")
    texts = [node.text
             for node in xml.etree.ElementTree.fromstring(drawn.stdout).iter() if node.tag.endswith("text")]
    assert {'a"];b[label="\\\\N', "x\\n\\x1b[2Jy", "&lt;`</script>", "漢;字 1", "\\x80"} <= set(texts)
    assert texts.count("self 1 ns (12.5%)") == len(names) and not drawn.stderr


def test_a_large_graph_is_cut_to_what_graphviz_can_lay_out(build):
    log = build.assemble(as_events(nested(" ".join(["main(", *(f"f{n}( )f{n}" for n in range(500)),
                                                    ")main"]))))
    build.evtrace("export", "-o", "a.dot", log)
    assert "80 of 501 methods" in run("dot", "-Tsvg", "a.dot").stdout


@pytest.mark.parametrize("words, cause", [
    (["profile", "--measure", "cpu"], "needs the scheduler's events"),
    (["profile", "--measure", "bytes"], "no allocations"),
    (["profile", "--method", "g"], "no method is named 'g'"),
    (["profile", "--view", "lines", "--depth", "2"], "--depth belongs to the tree"),
    (["profile", "--view", "tree", "--method", "f"], "give one of them"),
    (["profile", "--base", "absent.evlog"], "absent.evlog"),
    (["export", "-f", "csv", "--exclude", "f"], "belong to folded"),
    (["export", "-o", "a.dot", "--exclude", "f"], "no calls"),
])
def test_what_cannot_be_answered_is_refused(build, words, cause):
    done = build.evtrace(*words, build.assemble(as_events(nested("f( )f"))), status=2)
    assert cause in done.stderr and not done.stdout and not pathlib.Path("a.dot").exists()


def test_a_log_without_calls_says_how_to_get_them(build):
    found = build.json("profile",
                       build.assemble([{"classes": "sched"}, {"event": "thread_run", "thread": 1}]))
    assert found["methods"] == [] and "+trace=default,call" in found["notes"][0]
