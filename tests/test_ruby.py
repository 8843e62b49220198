"""The Ruby adapter, on Debian's Ruby and, where micromamba is present, on conda-forge's current one."""
import collections
import json
import os
import pathlib
import re
import shutil
import signal
import textwrap

import pytest

from support import ROOT, run

pytestmark = pytest.mark.release_only

PEERS = ROOT / "tests" / "bench" / "peers"
RELEASE = ROOT / "build" / "release"
ADAPTER = RELEASE / "rts" / "adapters" / "ruby"
CALLS = "+trace=default,call"
# More Rubies to test, as paths separated by colons.
OTHERS = [path for path in os.environ.get("EVTRACE_TEST_RUBIES", "").split(":") if path]


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation that was moved, to a path with a space in it."""
    folder = tmp_path_factory.mktemp("installed")
    run("meson", "install", "--no-rebuild", "-C", RELEASE, "--destdir", folder / "stage")
    return next((folder / "stage").rglob("bin/evtrace")).parent.parent.rename(folder / "my tools")


def current_ruby():
    folder = ROOT / "build" / "ruby-current"
    if not (folder / "bin" / "ruby").exists():
        if not shutil.which("micromamba"):
            pytest.skip("micromamba is not on the PATH")
        run("micromamba", "create", "-y", "-p", folder, "-c", "conda-forge", "ruby", timeout=900)
    return folder / "bin" / "ruby"


def install_gem(command, gem, prefix, home):
    link = home.parent / "prefix"
    link.symlink_to(prefix)
    run(command, pathlib.Path(command).with_name("gem"), "install", "--local", "--no-document",
        "--install-dir", home, gem, "--", f"--with-evtrace-dir={link}")


class Ruby:
    def __init__(self, command, env):
        self.command = command
        self.env = env
        self.version = tuple(map(int, run(command, "-e", "print RUBY_VERSION").stdout.split(".")))

    def record(self, build, script, *flags, env=None, valid=True, **options):
        pathlib.Path("app.rb").write_text(textwrap.dedent(script))
        done = build.evtrace("record", "-o", "run.evlog", *flags, "--", self.command, "app.rb",
                             env={**self.env, **(env or {})}, **options)
        if valid:
            build.evtrace("validate", "run.evlog")
        return done

    def run(self, script, **options):
        """With the library at hand, and no recorder."""
        library = [] if self.env else ["-I", ADAPTER]
        return run(self.command, *library, "-e", textwrap.dedent(script), env=self.env, **options)


@pytest.fixture(scope="session", params=["system", "current", *OTHERS])
def ruby(request, tmp_path_factory):
    if not (ADAPTER / "evtrace_ext.so").exists():
        pytest.skip("the Ruby adapter was not built")
    if request.param == "system":
        return Ruby(shutil.which("ruby"), {})
    command = current_ruby() if request.param == "current" else request.param
    home = tmp_path_factory.mktemp("gems") / "home"
    install_gem(command, ADAPTER / "evtrace.gem", request.getfixturevalue("prefix"), home)
    return Ruby(command, {"GEM_PATH": f"{home}:"})


def methods(build, *words, **options):
    profile = build.json("profile", "run.evlog", *words, **options)
    return {method["name"]: method for method in profile["methods"]}


def stacks(build, log="run.evlog", **options):
    folded = build.evtrace("export", "--format", "folded", log, **options).stdout
    return [line.rsplit(" ", 1)[0].split(";") for line in folded.splitlines()]


def labels(build, log="run.evlog"):
    return {event["label"]: event["thread"] for event in build.events(log) if "label" in event}


def test_call_counts_equal_tracepoints(build, ruby):
    """Both watch the same run, since caches make a second one differ."""
    source = (PEERS / "markdown.rb").read_text().replace("6.times", "1.times").replace("1..60", "1..4")
    pathlib.Path("work.rb").write_text(source)
    done = ruby.record(build, """
        require 'json'
        require 'rdoc/rdoc'
        seen = Hash.new(0)
        trace = TracePoint.new(:call, :c_call) { |event| seen[[event.defined_class, event.method_id]] += 1 }
        trace.enable
        Evtrace.mark 'from'
        load './work.rb'
        Evtrace.mark 'to'
        trace.disable
        Evtrace.stop
        modules = ObjectSpace.each_object(Module).select(&:name).to_h { [_1.singleton_class, "#{_1.name}."] }
        counts = Hash.new(0)
        seen.each do |(owner, name), count|
          start = modules[owner] || (owner.name && "#{owner.name}#") || '?'
          counts[start == '?' ? '?' : "#{start}#{name}"] += count unless start == 'Evtrace.'
        end
        puts counts.to_json
        """, CALLS)
    expected = json.loads(done.stdout)
    expected.pop("TracePoint#disable")
    found = collections.Counter()
    for name, method in methods(build, "--from", "from", "--to", "to").items():
        if method["calls"] and not name.startswith(("block in ", "<")):
            found["?" if name.startswith(("#<", "(anonymous)")) else name] += method["calls"]
    assert sum(expected.values()) > 100_000
    assert dict(found) == expected


def test_collections_equal_gc_count_and_threads_are_named(build, ruby):
    done = ruby.record(build, f"""
        load '{PEERS / "threads.rb"}'
        Workload.run(4)
        GC.disable
        puts GC.count, GC.stat(:major_gc_count)
        """)
    metrics = build.metrics("run.evlog")
    assert [metrics["gc.collections"], metrics["gc.major_collections"]] == list(map(int, done.stdout.split()))
    assert 0 < metrics["gc.max_live_bytes"] <= metrics["gc.max_heap_bytes"]
    assert set(labels(build)) == {"main", "heartbeat", "rdoc", "erb", "psych"}
    events = build.events("run.evlog")
    raised = collections.Counter(event["exception"] for event in events if event["event"] == "raise")
    assert raised["Psych::SyntaxError"] == 4 and raised["StopIteration"] >= 16
    assert len({event["fiber"] for event in events if event["event"] == "fiber_switch"}) == 16 + 1
    assert [event["version"] for event in events if event["event"] == "runtime_version"] == \
        ["Ruby " + ".".join(map(str, ruby.version))]


@pytest.mark.parametrize("many_to_many", ["0", "1"])
def test_a_wait_for_the_gvl_lies_within_the_scripts_own_figure(build, ruby, many_to_many):
    if ruby.version < (3, 2):
        pytest.skip("this Ruby does not report the GVL")
    done = ruby.record(build, """
        now = -> { Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) }
        stop = false
        hogs = Array.new(2) { Thread.new { Array.new(100) until stop } }
        beat = Thread.new { Array.new(2) { start = now.(); Thread.pass; now.() - start }.max }
        beat.name = 'heartbeat'
        puts beat.value
        stop = true
        hogs.each(&:join)
        """, env={"RUBY_MN_THREADS": many_to_many})
    heartbeat = labels(build)["heartbeat"]
    waits, since = [], None
    for event in build.events("run.evlog"):
        if event.get("thread") != heartbeat:
            continue
        if event["event"] == "thread_wakeup" or event.get("reason") == "yield":
            since = event["time_ns"]
        elif event["event"] == "thread_run" and since:
            waits.append(event["time_ns"] - since)
    # A busy thread keeps the GVL for a whole time slice, which is 10 ms at the least.
    assert 5e6 < max(waits) and min(waits) < int(done.stdout)
    worst = build.metrics("run.evlog", "--thread", "heartbeat")["sched.runqueue_wait.max_ns"]
    assert worst >= max(waits)


def test_a_killed_program_gives_its_profile_and_last_stacks(build, ruby):
    done = ruby.record(build, """
        def step = 1
        def idle = sleep
        def doomed = Process.kill(:KILL, $$)
        def outer = doomed
        Thread.pass until (other ||= Thread.new { idle }).status == 'sleep'
        other.name = 'idler'
        1000.times { step }
        outer
        """, CALLS, status=-signal.SIGKILL, valid=False)
    assert "next: evtrace profile run.evlog" in done.stderr
    assert methods(build, status=3)["Object#step"]["calls"] == 1000
    text = build.evtrace("profile", "run.evlog", status=3).stdout
    for words in (("idler", "Kernel#sleep", "Object#idle"), ("main", "Process.kill", "Object#doomed")):
        assert re.search(".*".join(words), text[:text.index("%self")], re.S)


def test_calls_get_the_right_parent_after_every_kind_of_unwinding(build, ruby):
    ruby.record(build, """
        def probe = nil
        def deep = deep
        def overflow = (begin; deep; rescue SystemStackError; end; probe)
        def fail_inside = [1].each { Integer('x') }
        def exception = (begin; fail_inside; rescue ArgumentError; end; probe)
        def thrown = (catch(:out) { [1].each { throw :out } }; probe)
        def bad_default(a = raise) = a
        def defaulted = (begin; bad_default; rescue RuntimeError; end; probe)
        def abandoned = (Fiber.new { [1].each { Fiber.yield } }.resume; probe)
        Object.define_method(:defined) { probe }
        overflow; exception; thrown; defaulted; abandoned; defined
        Thread.new { sleep }.tap { |thread| Thread.pass until thread.stop? }.kill.join
        """, CALLS)
    found = {tuple(stack[:-1]) for stack in stacks(build) if stack[-1] == "Object#probe"}
    assert found == {("Object#overflow",), ("Object#exception",), ("Object#thrown",), ("Object#defaulted",),
                     ("Object#abandoned",), ("Object#defined", "block in Object#defined")}
    assert build.metrics("run.evlog")["sched.threads_finished"] == 1


def test_names_and_fibers_survive_compaction(build, ruby):
    ruby.record(build, """
        CLASSES = Array.new(50) do |i|
          Array.new(200) { Object.new }
          Object.const_set("C#{i}", Class.new { class_eval "def m#{i} = Fiber.yield" })
        end
        fibers = CLASSES.each_with_index.map { |c, i| Fiber.new { loop { c.new.send("m#{i}") } } }
        4.times do
          fibers.each(&:resume)
          Array.new(3) { Thread.new { 100.times { Class.new { def m = 1 }.new.m } } }.each(&:join)
          GC.verify_compaction_references(toward: :empty)
        end
        """, "+trace=default,call,line,alloc")
    found = methods(build)
    assert [found[f"C{i}#m{i}"]["calls"] for i in range(50)] == [4] * 50
    assert found["(anonymous)#m"]["calls"] == 1200
    events = build.events("run.evlog")
    assert len({event["fiber"] for event in events if event["event"] == "fiber_switch"}) == 50 + 1
    made = collections.Counter(event["type"] for event in events if event["event"] == "object_create")
    assert made["C7"] == 4 and made["Fiber"] >= 50
    assert any(event["event"] == "line" for event in events)


def test_a_fork_writes_its_own_log_and_a_spawn_writes_none(build, ruby):
    ruby.record(build, """
        def parent = 1
        def child = 2
        Thread.new { sleep }.name = 'left behind'
        system 'true'
        Evtrace.span('both') do
          pid = fork
          next Process.wait(pid) if pid
          3.times { child }
          GC.start
          Thread.new { Thread.current.name = 'new' }.join
        end
        parent
        """, CALLS)
    [log] = pathlib.Path().glob("run.evlog.*")
    build.evtrace("validate", log)
    assert "Object#child" not in methods(build) and set(labels(build, log)) == {"main", "new"}
    assert {m["name"]: m["calls"] for m in build.json("profile", log)["methods"]}["Object#child"] == 3
    assert 1 <= build.metrics(log)["gc.collections"] <= 2


def test_exec_finishes_the_log_and_a_failed_one_starts_another(build, ruby):
    done = ruby.record(build, """
        begin; exec 'no-such-program'; rescue Errno::ENOENT; Evtrace.mark 'survived'; end
        Kernel.exec({ 'WORD' => 'passed' }, RbConfig.ruby, '-we', 'print ENV["WORD"]', in: :close)
        """, CALLS)
    logs = re.findall(r"wrote (.*)", done.stderr)
    assert done.stdout == "passed" and len(logs) == 3 and "warning" not in done.stderr
    for log in logs:
        build.evtrace("validate", log)
    assert "survived" in build.evtrace("show", logs[1]).stdout


def test_ractors_neither_crash_nor_silence_the_hooks(build, ruby):
    done = ruby.record(build, """
        def after = 1
        ractors = Array.new(3) do
          Ractor.new { Evtrace.mark('inside'); Array.new(50_000) { 'x' * 50 }.size + Thread.new { 1 }.value }
        end
        puts ractors.sum { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
        ractors = nil
        sleep 0.05
        3.times { GC.start }
        5.times { after }
        GC.disable
        puts GC.count
        """, "+trace=default,call,alloc")
    total, count = map(int, done.stdout.split())
    assert total == 150_003 and methods(build)["Object#after"]["calls"] == 5
    assert build.metrics("run.evlog")["gc.collections"] == count
    assert sum(event["event"] == "user_marker" for event in build.events("run.evlog")) == 3


def test_many_threads_keep_their_own_stacks_on_shared_native_threads(build, ruby):
    ruby.record(build, """
        def leaf = Thread.pass
        20.times { |i| eval "def root#{i} = 25.times { leaf; sleep 0.0001 }" }
        Array.new(20) { |i| Thread.new { send("root#{i}") }.tap { _1.name = "t#{i}" } }.each(&:join)
        """, CALLS, env={"RUBY_MN_THREADS": "1"})
    found = methods(build, "--thread", "t7")
    assert found["Object#leaf"]["calls"] == 25
    assert [name for name in found if name.startswith("Object#root")] == ["Object#root7"]


def test_the_api(build, ruby):
    done = ruby.run("""
        require 'evtrace'
        def seen = 1
        def unseen = 2
        p [Evtrace.tracing?, Evtrace.span(:idle) { 5 }, Evtrace.mark('nowhere'), Evtrace.stop, Evtrace.pause]
        begin; Evtrace.start('+trace=nonsense'); rescue ArgumentError; puts 'refused'; end
        queue = Queue.new
        older = Thread.new { queue.pop; seen }.tap { _1.name = 'older' }
        p [Evtrace.start('+trace=default,call', '+trace-out=my run.evlog'), Evtrace.start, Evtrace.tracing?]
        Evtrace.span('outer') { Evtrace.span(:inner) { seen; raise 'x' } rescue Evtrace.mark('caught') }
        Evtrace.pause
        unseen
        Thread.new { unseen }.join
        Evtrace.resume
        queue << 1
        older.join
        puts File.basename(Evtrace.stop)
        Evtrace.start('+trace-out=again.evlog')
        Evtrace.mark(:again)
        """)
    assert done.stdout.splitlines() == ["[false, 5, nil, nil, false]", "refused", "[true, false, true]",
                                        "my run.evlog"]
    os.rename("my run.evlog", "run.evlog")
    build.evtrace("validate", "run.evlog")
    found = methods(build)
    assert found["Object#seen"]["calls"] == 2
    assert not [name for name in found if "unseen" in name or "Evtrace" in name]
    assert [(event["event"], event.get("name") or event["text"]) for event in build.events("run.evlog")
            if event["event"].startswith(("span", "user"))] == [
        ("span_begin", "outer"), ("span_begin", "inner"), ("span_end", "inner"), ("user_marker", "caught"),
        ("span_end", "outer")]
    assert set(labels(build)) == {"main", "older"}
    assert "again" in build.evtrace("show", "again.evlog").stdout


def test_a_slow_span_dumps_the_ring(build, ruby):
    ruby.record(build, "Evtrace.span('slow') { sleep 0.05 }", "+trace-ring=1M", "+trace-dump-span=1ms")
    assert "span slow took" in build.evtrace("show", "run.dump1.evlog").stdout


@pytest.mark.parametrize("classes", ["default", "user"])
def test_a_span_that_ends_in_a_pause_is_closed(build, ruby, classes):
    ruby.record(build, """
        Evtrace.span('first') { Evtrace.pause }
        Evtrace.span('unseen') { Evtrace.mark 'unseen' }
        Evtrace.resume
        Evtrace.span('second') { 1 }
        """, f"+trace={classes}")
    assert [(event["event"], event["name"]) for event in build.events("run.evlog") if "name" in event] == [
        (kind, name) for name in ("first", "second") for kind in ("span_begin", "span_end")]
    assert "unseen" not in build.evtrace("show", "run.evlog").stdout


def test_a_forks_threads_do_not_get_the_parents_names(build, ruby):
    ruby.record(build, """
        Thread.new { Thread.current.name = 'of the parent' }.join
        Process.wait fork { Thread.new { 1 }.join }
        """)
    assert "of the parent" not in build.evtrace("threads", *pathlib.Path().glob("run.evlog.*")).stdout


def test_the_signatures_cover_the_api(build, ruby):
    declared = re.findall(r"def self\.([\w?]+):", (ROOT / "rts/adapters/ruby/sig/evtrace.rbs").read_text())
    defined = ruby.run("require 'evtrace'; puts Evtrace.singleton_methods").stdout.split()
    assert sorted(defined) == sorted(declared)


def test_require_works_under_record_and_the_program_is_unchanged(build, ruby):
    done = ruby.record(build, """
        require 'evtrace'
        p Evtrace.tracing?, ARGV, $stdin.read
        at_exit { Evtrace.mark 'late' }
        begin; Thread.current.name = "a\\0"; rescue ArgumentError; puts 'refused'; end
        exit 7
        """, status=7, input="text")
    assert done.stdout.splitlines() == ["true", "[]", '"text"', "refused"]
    assert "late" in build.evtrace("show", "run.evlog").stdout


def test_another_ruby_without_the_gem_runs_and_is_told_why(build):
    done = build.evtrace("record", "--", current_ruby(), "-e", "print 1")
    assert done.stdout == "1" and "gem install " in done.stderr and "no log" in done.stderr


def test_an_installation_finds_its_adapters_under_any_prefix(build, prefix):
    pathlib.Path("script").write_text("#!/usr/bin/env ruby\nEvtrace.mark 'here'\n")
    os.chmod("script", 0o755)
    pigz = "head -c 1000000 /dev/zero | pigz -p 2 >/dev/null"
    run(prefix / "bin" / "evtrace", "record", "-o", "run.evlog", "--",
        "sh", "-c", f"./script; {pigz}; ./script")
    logs = sorted(pathlib.Path().glob("run.evlog*"))
    runtimes = [event["version"].split()[0] for log in logs for event in build.events(log)
                if event["event"] == "runtime_version"]
    assert runtimes[0] == "Ruby" and sorted(runtimes) == ["Ruby", "Ruby", "pthreads"]


def test_the_gem_builds_and_installs(build, prefix, tmp_path):
    run("gem", "build", "-C", ROOT / "rts" / "adapters" / "ruby", "evtrace.gemspec",
        "-o", tmp_path / "made.gem")
    install_gem(shutil.which("ruby"), tmp_path / "made.gem", prefix, tmp_path / "home")
    run("ruby", "-revtrace", "-e", "Evtrace.mark 'from the gem'",
        env={"GEM_PATH": str(tmp_path / "home"), "EVTRACE": "+trace-out=run.evlog"})
    assert "from the gem" in build.evtrace("show", "run.evlog").stdout


def test_waits_are_not_running(build, ruby):
    ruby.record(build, """
        require "evtrace"
        Evtrace.span("sleep") { sleep 0.05 }
        Evtrace.span("select") { IO.select([], [], [], 0.05) }
        lock = Mutex.new
        Evtrace.span("condition") { lock.synchronize { ConditionVariable.new.wait(lock, 0.05) } }
        """, CALLS)
    answer = build.json("spans", "run.evlog")
    assert [row["blocked_ns"] > 25e6 for row in answer["spans"]] == [True] * 3
    for command in (["stats"], ["threads"], ["spans"], ["profile", "--measure", "cpu"]):
        notes = build.json(*command, "run.evlog").get("notes", [])
        assert any("does not report the GVL" in note for note in notes) == (ruby.version < (3, 2))
