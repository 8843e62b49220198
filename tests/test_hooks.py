"""Hooks beside a log and under load, and the USDT probes. tests/unit/test_hooks.c tests each call."""
import json
import pathlib
import re

import pytest

from support import ROOT, run

INCLUDES = [f"-I{ROOT}/rts/trace", f"-I{ROOT}/format-spec"]
TOUR = ROOT / "tests" / "programs" / "hook_tour.c"


def library(build):
    return build.folder / "rts" / "trace" / "libevtrace.so"


def probes_of(path):
    """Each site as (name, semaphore, arguments)."""
    return re.findall(r"Provider: evtrace\n +Name: (\w+)\n.*Semaphore: (\w+)\n +Arguments: (.*)",
                      run("readelf", "-n", path).stdout)


def under_gdb(program, formats, *words):
    """What is printed while gdb reports each probe of `formats` with its format."""
    script = ["set breakpoint pending on", "break main", "run", "delete"]
    for probe, form in formats.items():
        arguments = "".join(f", {'(char *)' if kind == 's' else '(long)'}$_probe_arg{index}"
                            for index, kind in enumerate(re.findall(r"%l?(\w)", form)))
        script += [f"break -probe-stap evtrace:{probe}", "commands", "silent",
                   f'printf "@{probe} {form}\\n"{arguments}', "continue", "end"]
    pathlib.Path("script.gdb").write_text("\n".join(script + ["continue", ""]))
    return run("gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x", "script.gdb", "--args",
               program, *words).stdout.splitlines()


@pytest.mark.tsan
@pytest.mark.parametrize("events, flags",
                         [(10_000_000, []), (1_000_000, ["+trace=call", "+trace-out=a.evlog"])],
                         ids=["alone", "recorded"])
def test_hooks_come_and_go_while_threads_emit(build, events, flags):
    tally = json.loads(run(build.program("hook_storm"), events, 1, *flags).stdout)
    assert tally["left"] == tally["gate"] == 0
    assert tally["steady_calls"] == events
    assert tally["released"] == tally["added"] > events / 10_000
    assert tally["calls"] > 0
    if flags:
        assert [method["calls"] for method in build.json("profile", "a.evlog")["methods"]] == [events / 2]


@pytest.mark.tsan
def test_a_green_threads_hook_follows_it(build):
    assert run(build.program("green_hooks"), "-N2").stdout.split() == ["200"] * 8


def test_hooks_and_the_log_see_the_same_events(build):
    hooked = ["hook add", "hook times"]
    assert run(build.program("hook_tour")).stdout.splitlines() == ["listeners 0 0 0", *hooked]
    done = run(build.program("hook_tour"), "+trace=all", "+trace-out=a.evlog")
    assert done.stdout.splitlines() == ["listeners 1 1 0", *hooked]
    events = [(event["event"], event.get("method")) for event in build.events("a.evlog")
              if "method" in event or "thread" in event]
    assert events == [("method_call", "each"), ("method_call", "add"), ("method_return", "add"),
                      ("thread_create", None), ("thread_create", None),
                      ("method_call", "times"), ("method_return", "times")]


@pytest.mark.release_only
@pytest.mark.parametrize("compiler",
                         [["cc"], ["c++", "-xc++", "-std=c++20"], ["clang++", "-xc++", "-std=c++20"]],
                         ids=lambda words: words[0])
def test_the_header_serves_cpp_and_compiles_out(build, compiler):
    words = [*compiler, "-Wall", "-Wextra", "-Werror", *INCLUDES, TOUR]
    run(*words, "-DEVTRACE_DISABLE", "-o", "off")
    assert run("./off", "+trace").stdout == "listeners 0 0 0\n"
    run(*words, "-xnone", library(build), f"-Wl,-rpath,{library(build).parent}", "-o", "on")
    assert run("./on").stdout == "listeners 0 0 0\nhook add\nhook times\n"


def test_every_event_has_one_probe_as_the_provider_describes_it(build):
    table = re.findall(r"^EVENT\((\d+), (\w+),", (ROOT / "format-spec" / "events.def").read_text(), re.M)
    sites = probes_of(library(build))
    names = ["application"] + [name for number, name in table if int(number) < 125]
    assert sorted(name for name, _, _ in sites) == sorted(names)
    assert len({semaphore for _, semaphore, _ in sites}) == len(names)
    provider = library(build).with_name("evtrace.d")
    described = re.findall(r"probe (\w+)\((.*)\);", provider.read_text())
    assert ({name: len(parameters.split(",")) for name, parameters in described} ==
            {name: len(arguments.split()) for name, _, arguments in sites})
    run("dtrace", "-h", "-s", provider, "-o", "provider.h", env={"PATH": "/usr/bin:/bin"})
    assert "EVTRACE_METHOD_CALL_ENABLED" in pathlib.Path("provider.h").read_text()


@pytest.mark.release_only
@pytest.mark.parametrize("linking", ["shared", "static"])
def test_a_probe_inlined_at_three_sites_fires_without_a_log(build, linking):
    program = build.program("hook_tour")
    if linking == "static":
        program = "./static"
        run("cc", "-O2", *INCLUDES, TOUR, library(build).with_suffix(".a"), "-lzstd", "-lcbor", "-lxxhash",
            "-pthread", "-o", program)
    lines = under_gdb(program, {
        "method_call": "%ld %s %s %s %ld %s %ld %ld", "raise": "%ld %s %s %s %ld %s",
        "user_message": "%s %ld", "user_counter": "%s %ld", "application": "%s %s"})
    assert "listeners 1 0 1" in lines
    assert [line for line in lines if line.startswith("@")] == [
        "@method_call 1 Set each set.rb 12 each 1 16", "@method_call 2 Set add set.rb 30 add 2 16",
        "@method_call 3 Integer times numeric.rb 7 times 3 16", "@raise 0 Hash fetch hash.rb 9 KeyError",
        "@user_message ready 0", "@user_counter debt -3", "@application cache miss"]
    assert not list(pathlib.Path().glob("*.evlog"))


@pytest.mark.release_only
def test_gdb_sees_in_an_untraced_example_what_its_log_would_hold(build):
    words = ["-N2", "--seed=1", "--pairs=2", "--rounds=3"]
    lines = under_gdb(build.example("pingpong"), {"thread_run": "%ld %ld", "thread_label": "%ld %s"}, *words)
    assert not list(pathlib.Path().glob("*.evlog"))
    events = build.events(build.trace(build.example("pingpong"), *words))
    logged = [f"@{event['event']} {event['thread']} {event.get('label', event['cap'])}" for event in events
              if event["event"] in ("thread_run", "thread_label")]
    assert len(logged) > 10
    assert sorted(line for line in lines if line.startswith("@")) == sorted(logged)


@pytest.mark.slow
@pytest.mark.release_only
def test_a_build_without_probes_has_none_but_keeps_its_hooks(build):
    run("meson", "setup", "plain", ROOT, "-Dprobes=disabled", "-Dwerror=true", "--buildtype=plain",
        "-Druby=disabled", "-Dmpi=disabled")
    run("ninja", "-C", "plain", "rts/trace/libevtrace.a")
    run("cc", *INCLUDES, TOUR, "plain/rts/trace/libevtrace.a", "-lzstd", "-lcbor", "-lxxhash", "-pthread",
        "-o", "tour")
    assert not probes_of("tour")
    assert "hook add" in run("./tour").stdout
