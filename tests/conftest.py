"""Runs each test against each build, and ends with the line that CI reads."""
import pytest

from support import ROOT, Build


def pytest_addoption(parser):
    parser.addoption("--builds", default="release", help="the folders of build/ to test")


def pytest_generate_tests(metafunc):
    if "build" not in metafunc.fixturenames:
        return
    marked = metafunc.definition.get_closest_marker
    wanted = {"release": True, "asan": not marked("release_only"), "tsan": marked("tsan"),
              "aarch64": marked("portable")}
    kinds = [kind for kind in metafunc.config.getoption("builds").split(",") if wanted.get(kind)]
    metafunc.parametrize("build", kinds, indirect=True)


@pytest.fixture
def build(request, tmp_path, monkeypatch):
    """The programs of one build, run in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for variable in ("EVTRACE", "NO_COLOR", "COLUMNS"):
        monkeypatch.delenv(variable, raising=False)
    return Build(ROOT / "build" / request.param)


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    passed, failed, errors, skipped = (len(reporter.stats.get(key, []))
                                       for key in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
