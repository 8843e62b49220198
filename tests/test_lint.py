"""The linters, the formatter and the type checker, over all sources."""
import concurrent.futures
import json
import os
import shutil
import sys

import pytest

from support import ROOT, run

pytestmark = pytest.mark.lint


def sources(*patterns):
    found = (path for pattern in patterns for path in ROOT.rglob(pattern))
    return sorted(path for path in found if not {"build", "node_modules"} & set(path.relative_to(ROOT).parts))


def check(*words):
    done = run(*words, status=None, cwd=ROOT, timeout=1200)
    return "" if done.returncode == 0 else done.stdout + done.stderr


def test_clang_format():
    assert not check("clang-format", "--dry-run", "--Werror", *sources("*.c", "*.h", "*.cpp"))


def test_clang_tidy():
    release = ROOT / "build" / "release"
    commands = json.loads((release / "compile_commands.json").read_text())
    built = {(release / entry["file"]).resolve() for entry in commands}
    includes = [f"-I{ROOT / folder}" for folder in ("format-spec", "eventlog", "rts/trace")]

    def tidy(path):
        flags = ["-p", release] if path in built else ["--", "-D_GNU_SOURCE", *includes]
        if path.parent.name == "fuzz":
            flags = ["-p", ROOT / "build" / "fuzz"]
        return check("clang-tidy", "--quiet", "--extra-arg=-Wno-unknown-warning-option", path, *flags)

    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        faults = "".join(pool.map(tidy, sources("*.c")))
    assert not faults, faults


def test_flake8():
    assert not check(sys.executable, "-m", "flake8")


@pytest.mark.parametrize("folder", ["format-spec", "tests/bench", "tests/fuzz", "docs/pictures",
                                    "analyzer/page"])
def test_mypy(folder):
    assert not check(sys.executable, "-m", "mypy", "--cache-dir=build/mypy", folder)


def test_prettier():
    assert not check("node_modules/.bin/prettier", "--check", *sources("*.js"))


def test_eslint():
    assert not check("node_modules/.bin/eslint", "--max-warnings=0", *sources("*.js"))


def test_tsc():
    assert not check("node_modules/.bin/tsc", "--project", "analyzer/page")


def test_rubocop():
    assert not check("rubocop", "--cache", "false")


def test_rbs():
    version = run("ruby", "-e", "print RUBY_VERSION[/\\d+\\.\\d+/]").stdout
    rbs = shutil.which("rbs") or f"rbs{version}"
    assert not check(rbs, "-I", "rts/adapters/ruby/sig", "validate", "--silent")


def test_shellcheck():
    assert not check("shellcheck", "dev", ".ci/run", *sources("*.sh"))
