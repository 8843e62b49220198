"""The product as a user gets it: from a tarball or a git URL, installed, or as a subproject."""
import json
import os
import pathlib
import re
import shutil
import textwrap

import pytest

from support import ROOT, run
from test_mpi import MPIRUN

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")]

PROGRAM = """
    #include <evtrace.h>

    int lock_take, gates, block_pack; /* names that the library uses inside */

    int main(int argc, char **argv)
    {
        if (evt_start(&argc, argv) != 0)
            return 2;
        evt_cap *cap = evt_cap_self();
        EVT(cap, thread_create, .thread = 7);
        EVT(cap, thread_run, .thread = 7);
        evt_message(cap, "ready", 5);
        EVT(cap, thread_stop, .thread = 7, .reason = EVT_STOP_YIELD);
        evt_stop();
    }
"""
READER = """
    #include <evlog.h>
    #include <stdio.h>

    int main(int argc, char **argv)
    {
        char error[EVLOG_ERROR_SIZE];
        evlog_reader *reader = evlog_open((const char *const *)argv + 1, (size_t)argc - 1, NULL, error);
        for (const evlog_event *event; (event = evlog_next(reader));)
            if (event->kind == EVT_KIND_thread_run)
                printf("%d\\n", (int)EVLOG_FIELDS(event, thread_run)->thread);
        evlog_close(reader);
    }
"""


def write(name, text):
    pathlib.Path(name).write_text(textwrap.dedent(text))


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone") / "evtrace"
    run("git", "clone", "-q", ROOT.as_uri(), folder)
    return folder


@pytest.fixture(scope="module")
def prefix(clone, tmp_path_factory):
    """Installs from a tarball, and removes the sources."""
    folder = tmp_path_factory.mktemp("install")
    run("meson", "setup", folder / "dist", clone)
    run("meson", "dist", "--no-tests", "-C", folder / "dist")
    run("tar", "xf", next((folder / "dist" / "meson-dist").glob("*.tar.xz")), "-C", folder)
    sources = next(folder.glob("evtrace-*"))
    run("meson", "setup", folder / "build", sources, f"--prefix={folder / 'usr'}", "--libdir=lib")
    run("meson", "install", "-C", folder / "build", timeout=1200)
    for spent in (sources, folder / "build", folder / "dist"):
        shutil.rmtree(spent)
    return folder / "usr"


@pytest.fixture
def installed(prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{prefix / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(prefix / "lib" / "pkgconfig"))
    return prefix


def assert_traces(program, evtrace="evtrace"):
    run(program, "+trace", "+trace-out=run.evlog")
    events = [json.loads(line) for line in run(evtrace, "show", "--json", "--cap", 0, "run.evlog").stdout.splitlines()]
    assert [event["event"] for event in events] == ["thread_create", "thread_run", "user_message", "thread_stop"]


@pytest.mark.parametrize("compiler, suffix", [("cc", "c"), ("c++", "cpp")])
def test_programs_build_through_pkg_config(installed, compiler, suffix):
    for name, text, package in (("program", PROGRAM, "evtrace"), ("reader", READER, "evlog")):
        write(f"{name}.{suffix}", text)
        flags = run("pkg-config", "--cflags", "--libs", package).stdout.split()
        run(compiler, "-O2", "-Wall", "-Wextra", "-Werror", f"{name}.{suffix}", "-o", name, *flags,
            f"-Wl,-rpath,{installed / 'lib'}")
    assert_traces("./program")
    assert run("./reader", "run.evlog").stdout == "7\n"


def test_the_static_libraries_link_beside_each_other(installed):
    write("program.c", PROGRAM)
    flags = run("pkg-config", "--cflags", "--libs", "--static", "evtrace", "evlog").stdout.split()
    flags = [f"-l:lib{flag[2:]}.a" if flag in ("-levtrace", "-levlog") else flag for flag in flags]
    run("cc", "program.c", "-Wl,--undefined=evlog_open", "-o", "program", *flags)
    assert_traces("./program")


@pytest.mark.parametrize("library, public", [("libevtrace", "evt_"), ("libevlog", "evlog_")])
def test_libraries_export_only_public_names(installed, library, public):
    headers = "".join(path.read_text() for path in (installed / "include" / "evtrace").iterdir())
    for options in (["-D", installed / "lib" / f"{library}.so"], ["-g", installed / "lib" / f"{library}.a"]):
        names = re.findall(r"^\w+ [A-Z] (\S+)$", run("nm", "--defined-only", *options).stdout, re.M)
        names = [name for name in names if name != "_.stapsdt.base"]
        assert names and [name for name in names if not name.startswith(public) or name not in headers] == []


def test_the_tracer_needs_only_its_three_libraries(installed):
    needed = re.findall(r"NEEDED.*\[(?:lib)?(\w+)", run("readelf", "-d", installed / "lib" / "libevtrace.so").stdout)
    assert set(needed) - {"ld"} == {"c", "zstd", "cbor", "xxhash"}


def test_cmake_finds_it(installed):
    write("program.c", PROGRAM)
    write("CMakeLists.txt", """
        cmake_minimum_required(VERSION 3.16)
        project(program C)
        find_package(PkgConfig REQUIRED)
        pkg_check_modules(EVTRACE REQUIRED IMPORTED_TARGET evtrace)
        add_executable(program program.c)
        target_link_libraries(program PkgConfig::EVTRACE)
    """)
    run("cmake", "-B", "out")
    run("cmake", "--build", "out")
    assert_traces("out/program")


def test_it_is_a_meson_subproject(clone, prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("subprojects")
    write("subprojects/evtrace.wrap", f"[wrap-git]\nurl = {clone.as_uri()}\nrevision = head\n")
    write("program.c", PROGRAM)
    write("meson.build", """
        project('program', 'c')
        executable('program', 'program.c', dependencies: dependency('evtrace'))
    """)
    run("meson", "setup", "out", "--force-fallback-for=evtrace")
    run("ninja", "-C", "out", "program")
    assert_traces("out/program", prefix / "bin" / "evtrace")


@pytest.mark.parametrize("program, runtime", [
    (["pigz", "-p2", "-c", "/bin/sh"], "pthreads"), (["ruby", "-e", "GC.start"], "Ruby"),
])
def test_record_finds_its_adapters(installed, program, runtime):
    run("evtrace", "record", "-o", "run.evlog", "--", *program, text=False)
    assert runtime in run("evtrace", "info", "run.evlog").stdout


def test_record_finds_the_mpi_adapter(installed):
    run("evtrace", "record", "-o", "run.evlog", "--", *MPIRUN, "-np", 2, "NPopenmpi", "-n", 2, "-u", 8)
    assert "Open MPI" in run("evtrace", "info", "run.evlog").stdout


def test_the_manual_and_completions_know_every_command(installed):
    commands = re.findall(r"^  ([a-z]+)  ", run("evtrace", "--help").stdout, re.M)
    manual = run("man", "--warnings", "-l", installed / "share" / "man" / "man1" / "evtrace.1", env={"MANWIDTH": "200"})
    assert len(commands) == 20 and manual.stderr == ""
    assert all(f"evtrace {command} [OPTIONS]" in manual.stdout for command in commands)

    def complete(*words):
        script = 'source "$0"; COMP_WORDS=(evtrace "$@"); COMP_CWORD=$#; _evtrace; echo "${COMPREPLY[@]}"'
        completions = installed / "share" / "bash-completion" / "completions" / "evtrace.bash"
        return run("bash", "-c", script, completions, *words).stdout.split()

    assert set(commands) <= set(complete(""))
    assert complete("timeline", "--b") == ["--by"]
    assert complete("timeline", "--by", "t") == ["thread"]
