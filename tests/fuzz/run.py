"""./dev fuzz [SECONDS [TARGET...]]: fuzzes each target, two at a time. Inputs are kept in build/fuzz/work."""
import concurrent.futures
import os
import pathlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence

import seeds

BUILD = seeds.ROOT / "build" / "fuzz"
TARGETS = {"native": seeds.native, "ghc": seeds.ghc, "text": seeds.text, "flags": seeds.flags}
LIMITS = ["-rss_limit_mb=1024", "-malloc_limit_mb=256", "-timeout=20", "-max_len=20000", "-entropic=0"]


def fuzz(target: str, work: pathlib.Path, options: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """A finding makes the exit status non-zero, and leaves its input in `work`."""
    corpus = work / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(TARGETS[target]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    words = [str(BUILD / "tests" / "fuzz" / f"fuzz_{target}"), *LIMITS, *options, "-close_fd_mask=3",
             f"-artifact_prefix={work}/{target}-", str(corpus)]
    with tempfile.TemporaryDirectory() as scratch:
        # Freed memory is held back to catch its use, and counts against the cap.
        env = {
            **os.environ, "TMPDIR": scratch,
            "ASAN_OPTIONS": "quarantine_size_mb=64",
            "UBSAN_OPTIONS": "print_stacktrace=1",
            "G_SLICE": "always-malloc",
            "G_DEBUG": "fatal-criticals"}
        return subprocess.run(words, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, text=True, errors="replace")


def report(target: str, seconds: int) -> bool:
    done = fuzz(target, BUILD / "work", [f"-max_total_time={seconds}"])
    last = re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", done.stderr, re.M)
    if done.returncode == 0 and last:
        print(f"{target}: nothing found in {last[1]} inputs, which reached {last[2]} edges", flush=True)
        return True
    lines = [line for line in done.stderr.splitlines() if not re.match(r"#\d+\s|\s+NEW_FUNC|INFO", line)]
    print(f"{target}: FAILED", *(line[:200] for line in lines[:40]), lines[-1][:200], sep="\n", flush=True)
    return False


def main(words: Sequence[str]) -> int:
    targets = words[1:] or list(TARGETS)
    if (words and (not words[0].isdigit() or int(words[0]) == 0)) or not set(targets) <= set(TARGETS):
        print(f"usage: ./dev fuzz [SECONDS [{'|'.join(TARGETS)}...]]", file=sys.stderr)
        return 2
    seconds = int(words[0]) if words else 600
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        return 0 if all(list(pool.map(lambda target: report(target, seconds), targets))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
