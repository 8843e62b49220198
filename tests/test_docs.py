"""Runs the commands and programs in the documentation, and checks its links."""
import os
import pathlib
import re
import shutil

import pytest

from support import DATA, ROOT, run

pytestmark = pytest.mark.release_only

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "format-spec" / "FORMAT.md"]
COMMANDS = sorted(path.stem for path in (ROOT / "analyzer" / "commands").glob("*.c"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)],
                                   ids=lambda page: page.name)


@pytest.fixture
def desk(build, monkeypatch):
    """A folder with the programs and logs that the examples name."""
    monkeypatch.setenv("PATH", f"{build.command.parent}:{build.example('')}:{os.environ['PATH']}")
    os.symlink(build.example("server"), "server")
    for name in ("server", "server.4242", "old-1", "old-2", "new-1", "new-2"):
        build.trace("./server", "-N2", "--seed", 1, log=f"{name}.evlog")
    shutil.copy(DATA / "ghc" / "server.eventlog", ".")
    return build


@pages_with("sh")
def test_the_commands_run(desk, page):
    for block in blocks(page, "sh"):
        run("bash", "-e", "-o", "pipefail", "-c", block)


@pages_with("c")
def test_the_programs_build_and_run(desk, page):
    libraries = [desk.folder / "rts" / "trace", desk.folder / "eventlog"]
    flags = [f"-I{ROOT / folder}" for folder in ("format-spec", "eventlog", "rts/trace")]
    flags += [flag for folder in libraries for flag in (f"-L{folder}", f"-Wl,-rpath,{folder}")]
    for block in blocks(page, "c"):
        pathlib.Path("example.c").write_text(block)
        run("cc", "-Wall", "-Werror", "example.c", "-o", "example", *flags, "-levtrace", "-levlog", "-pthread")
        if "evlog_open" in block:
            assert run("./example", "server.evlog").stdout
        elif "evt_start" in block:
            desk.evtrace("validate", desk.trace("./example"))
        else:
            assert run("./example").stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_an_example_that_parses(build, command):
    example = re.search(r"Example:\n  evtrace (.*)", build.evtrace(command, "--help").stdout)[1]
    assert example.startswith(command)
    known = build.evtrace(command, "--help").stdout.split("Example:")[0]
    assert all(option in known for option in re.findall(r" (--?[a-z-]+)", example.split(" -- ")[0]))


def test_the_reference_is_current(build):
    assert (ROOT / "docs" / "commands.md").read_text() == build.evtrace("--manual", "markdown").stdout, \
        "run: evtrace --manual markdown > docs/commands.md"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
