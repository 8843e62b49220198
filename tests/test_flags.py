"""The +trace flags, debug mode, and the public header."""
import pathlib
import re
import shutil

import pytest

from recording import LOG, OUT, TOUR, compile_c, files, linking
from support import ROOT, run

START_UP = {"program_args", "process_id", "wall_clock"}
USER = {"span_begin", "span_end", "user_message", "user_marker", "user_counter", "hit"}
SCHED = {"thread_run", "thread_stop"}
THREAD = {"thread_create", "thread_label"}
GC = {"gc_begin", "gc_end"}


def tour(build, *words, **options):
    return run(build.program("api_tour"), *words, **options)


def recorded(build, *words, **options):
    tour(build, OUT, *words, **options)
    return [event for event in build.events(LOG) if event["event"] not in START_UP]


def sentences(text):
    """Lines without their times and thread ids, and without those that tell one run from another."""
    lines = (re.sub(r"^ *([\d.]+ +)?(\[\d+\] )?", "", line) for line in text.splitlines())
    return [line for line in lines if not re.search("process id|wall clock|arguments", line)]


@pytest.mark.parametrize("flags, kinds", [
    ("", USER | SCHED | THREAD | GC),
    ("+trace=sched,gc", SCHED | GC),
    ("+trace=-user", SCHED | THREAD | GC),
    ("+trace=SCHED +trace=user", SCHED | USER),
    ("+trace=all,-user,-gc", SCHED | THREAD | {"method_call"}),
    ("+trace-debug=sanity", {"debug_message"}),
    ("+trace-debug=sched", SCHED | THREAD),
    ("+trace=gc +trace-debug=all", SCHED | THREAD | GC | {"debug_message"}),
])
def test_classes(build, flags, kinds):
    assert {event["event"] for event in recorded(build, *flags.split())} == kinds


def test_without_flags_nothing_happens(build):
    done = tour(build, "+tracer", "a", "--", "+trace")
    assert (done.stdout.split(), done.stderr, files()) == (["+tracer", "a", "--", "+trace"], "", [])


def test_flags_leave_the_arguments_and_follow_the_environment(build):
    done = tour(build, "a", "+trace=-gc", "b", "--", "+trace-bad",
                env={"EVTRACE": " +trace-out=my\\ log\r\n+trace"})
    assert done.stdout.split() == ["a", "b", "--", "+trace-bad"]
    assert {event["event"] for event in build.events("my log")} == START_UP | USER | SCHED | THREAD


@pytest.mark.parametrize("flags, said", [
    ("+trace-ou=x", "'+trace-ou=x': the flags are +trace[=CLASSES] +trace-out=FILE"),
    ("+trace=shed", "unknown class 'shed'; the classes are sched"),
    ("+trace=gc,", "unknown class ''"),
    ("+trace-out", "needs a value"),
    ("+trace-out=" + "x" * 5000, "too long"),
    ("+trace-drop=1", "takes no value"),
    ("+trace-debug=x", "the debug classes are sched, gc, sanity"),
    ("+trace-ring=1", "at least 16K"),
    ("+trace-ring=-1M", "a size is"),
    ("+trace-ring=99999999999999999999G", "a size is"),
    ("+trace-rotate=1M,0", "files to keep"),
    ("+trace-ring=1M +trace-rotate=1M", "only one of"),
    ("+trace-dump-signal", "needs +trace-ring"),
    ("+trace-ring=1M +trace-dump-signal=KILL", "the signals are"),
    ("+trace-ring=1M +trace-dump-span=5", "ns, us, ms or s"),
    ("+trace=gc +trace-ring=1M +trace-dump-span=5s", "needs the class user"),
    ("+trace-clock=sun", "the clocks are"),
], ids=lambda value: value[:24])
def test_bad_flags(build, flags, said):
    assert said in tour(build, *flags.split(), status=2).stderr
    assert said in tour(build, env={"EVTRACE": flags}, status=2).stderr
    assert not files()


@pytest.mark.parametrize("flags", ["+trace-ring=1.5M +trace-dump-span=1.5s", "+trace-rotate=0.5GiB,3"])
def test_amounts_may_have_fractions(build, flags):
    assert recorded(build, *flags.split())


def test_help_and_the_manual_list_the_same_flags(build):
    text = tour(build, "+trace-help").stdout
    assert "checks of the heap" in text and "insn" in text and not files()
    manual = (ROOT / "docs" / "flags.md").read_text()
    assert set(re.findall(r"\+trace[-a-z]*", text)) == set(re.findall(r"\+trace[-a-z]*", manual))


def test_classes_switch_while_running(build):
    events = recorded(build, "switch")
    assert [event.get("text", event["event"]) for event in events] == ["first", "trace_classes", "gc_begin",
                                                                       "trace_classes", "last"]
    assert events[1]["classes"] == "gc"


def test_fields_arrive(build):
    events = {event["event"]: event for event in recorded(build)}
    assert (events["hit"]["delta"], events["hit"]["share"], events["hit"]["path"]) == (-7, 0.25, "/index")
    assert events["user_counter"]["value"] == -3
    assert events["gc_begin"]["time_ns"] == events["thread_stop"]["time_ns"]


def test_faulty_declarations_are_named_and_emit_nothing(build):
    said = tour(build, "declare", OUT).stderr
    assert re.findall("cannot declare event '(.*?)'", said) == ["once", "thread_run", "untyped", "reserved",
                                                                "twice"]
    assert {event["event"] for event in build.events(LOG)} == START_UP | {"empty"}


def test_messages_are_whole_up_to_the_limit_and_marked_beyond(build):
    messages = [event for event in recorded(build, "sizes") if event["event"] == "user_message"]
    sent = [limit + step for limit in (1, 64, 4096, 65535, 98240, 131072) for step in (-1, 0, 1)]
    sent += [size for step in range(64) for size in (65535, 32605 + step, 40)]
    assert [event["text"] for event in messages] == ["x" * min(size, 65535) for size in sent]
    assert [len(event) > 4 for event in messages] == [size > 65535 for size in sent]


def test_stderr_mode_prints_what_show_does(build):
    flags = ["+trace=all", "+trace-debug=sanity"]
    printed = tour(build, *flags, "+trace-stderr").stderr
    assert not files() and re.search(r"^\[\d+\] cap 0: thread 7 stopped \(yielding\)$", printed, re.M)
    assert 'global: sanity: "heap of 7 objects"\n' in printed and 'cap 0: sanity: "[1][2][3]"\n' in printed
    tour(build, *flags, OUT)
    assert sentences(printed) == sentences(build.evtrace("show", LOG).stdout)


@pytest.mark.tsan
def test_lines_never_interleave(build):
    lines = tour(build, "chatter", "+trace", "+trace-debug=sanity", "+trace-stderr",
                 "+trace-time").stderr.splitlines()
    shape = r' *([\d.]+)  \[\d+\] cap \d: (message "(x{10}|x{9000})"|sanity: "\[0\]\[1\]\[2\]")'
    times = [float(re.fullmatch(shape, line)[1]) for line in lines[3:]]
    assert len(times) == 2400 and times == sorted(times)


@pytest.mark.release_only
@pytest.mark.parametrize("compiler, standard",
                         [("gcc", "gnu11"), ("clang", "c11"), ("g++", "c++11"), ("g++", "c++20"),
                          ("clang++", "c++11"), ("clang++", "c++20")])
def test_header_compiles_in_and_out(build, compiler, standard):
    source = ["-O1", f"-std={standard}", "-x", "c++" if "+" in standard else "c", TOUR]
    compile_c(compiler, *source, "-o", "traced", *linking(build))
    assert sentences(run("./traced", "+trace-stderr").stderr) == sentences(tour(build,
                                                                                "+trace-stderr").stderr)
    compile_c(compiler, *source, "-o", "bare", "-DEVTRACE_DISABLE")
    assert run("./bare", "+trace").stdout == "+trace\n" and files() == ["bare", "traced"]


@pytest.mark.release_only
@pytest.mark.parametrize("header", ["evtrace_hooks.h", "evlog.h"])
def test_headers_keep_the_programs_macros(build, header):
    pathlib.Path("own.c").write_text(f"#include <{header}>\nint sum = EVENT + FIELD;\n")
    compile_c("cc", "-fsyntax-only", "-DEVENT=1", "-DFIELD=2", f"-I{ROOT}/eventlog", "own.c")


@pytest.mark.release_only
def test_program_of_another_layout_emits_out_of_line(build):
    for folder in ("rts/trace", "format-spec"):
        for path in (*(ROOT / folder).glob("evtrace*.h"), *(ROOT / folder).glob("*.def")):
            shutil.copy(path, ".")
    header = pathlib.Path("evtrace_chunk.h")
    other = header.read_text().replace("EVT_LAYOUT = 1", "EVT_LAYOUT = 2").replace("reserved[4]",
                                                                                   "reserved[68]")
    assert "= 2" in other and "[68]" in other
    header.write_text(other)
    compile_c("cc", "-O2", "-I.", TOUR, "-o", "other", *linking(build))
    run("./other", "+trace-out=other.evlog")
    tour(build, OUT)
    assert sentences(build.evtrace("show", "other.evlog").stdout) == sentences(build.evtrace("show",
                                                                                             LOG).stdout)


@pytest.mark.release_only
def test_programs_of_the_embedding_guide(build):
    smallest, pool = re.findall(r"```c\n(.*?)```", (ROOT / "docs" / "embedding.md").read_text(), re.S)
    for name, source in (("smallest", smallest), ("pool", pool)):
        pathlib.Path(f"{name}.c").write_text(source)
        compile_c("cc", f"{name}.c", "-o", name, *linking(build))
        build.evtrace("validate", build.trace(f"./{name}", log=f"{name}.evlog"))
    assert [event["event"] for event in build.events("smallest.evlog")][3:] == [
        "thread_create", "thread_run", "user_message", "thread_stop"]
    assert "collatz" in build.evtrace("spans", "pool.evlog").stdout
