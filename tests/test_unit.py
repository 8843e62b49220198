"""Runs the cmocka programs of tests/unit."""
import subprocess

import pytest

from support import ROOT, run


@pytest.mark.tsan
@pytest.mark.portable
@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests" / "unit").glob("*.c")))
def test_unit(build, name):
    assert "PASSED" in run(build.program(name), stderr=subprocess.STDOUT).stdout
