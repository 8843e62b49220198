"""Remakes the README's pictures, from a run of one of the runtime's examples."""
import json
import pathlib
import subprocess
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build" / "release"
EVTRACE = BUILD / "analyzer" / "evtrace"
EXAMPLE = [BUILD / "rts" / "examples" / "faults", "gc-sync-stall", "-N2"]
SCREENSHOT_HEIGHT = 640


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        def run(*words: object) -> None:
            subprocess.run([str(word) for word in words], cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run(*EXAMPLE, "+trace", "+trace-out=faults.evlog")
        run(EVTRACE, "plot", "timeline", "-o", HERE / "timeline.png", "faults.evlog")
        run(EVTRACE, "report", "-o", "report.html", "faults.evlog")
        steps = [["open", "report.html"], ["screenshot", str(HERE / "report.png"), SCREENSHOT_HEIGHT]]
        run("node", ROOT / "tests" / "browser" / "drive.js", json.dumps(steps))


if __name__ == "__main__":
    main()
