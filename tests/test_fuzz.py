"""A short run of each fuzz target, with a fixed seed. `./dev fuzz` runs them for longer."""
import re
import sys

import pytest

from support import ROOT

sys.path.insert(0, str(ROOT / "tests" / "fuzz"))
import run as fuzzing  # noqa: E402


@pytest.mark.parametrize("target, edges", [("native", 2000), ("ghc", 2000), ("text", 2000), ("flags", 50)])
def test_a_short_run_finds_nothing(request, tmp_path, target, edges):
    if "fuzz" not in request.config.getoption("builds").split(","):
        pytest.skip("needs the fuzz build")
    done = fuzzing.fuzz(target, tmp_path, ["-seed=1", "-runs=1500"])
    assert done.returncode == 0, done.stderr[-6000:]
    assert int(re.search(r"DONE\s+cov: (\d+)",
                         done.stderr)[1]) > edges, "the seeds no longer reach the decoders"
