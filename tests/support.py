"""What the tests share: running the built programs, and finding sample logs."""
import json
import os
import pathlib
import subprocess

import pytest

ROOT = pathlib.Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data"
# A larger corpus of GHC logs, which is tested when it lies beside the checkout.
CORPUS = ROOT.parent / "shared" / "ghc"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the GHC corpus is not beside the checkout")

SANITIZER_STATUS = 97
for sanitizer in ("ASAN", "UBSAN", "TSAN"):
    os.environ[f"{sanitizer}_OPTIONS"] = f"exitcode={SANITIZER_STATUS}:die_after_fork=0"


def corpus(name):
    """The path of a log in the corpus's runs/."""
    return CORPUS / "runs" / f"{name}.eventlog"


def run(*words, status=0, timeout=300, env=None, text=True, **options):
    """Runs a program, and checks its exit status: one, a tuple of them, or None for any."""
    decoding = {"encoding": "utf-8", "errors": "surrogateescape"} if text else {}
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    done = subprocess.run([str(word) for word in words], timeout=timeout, env={**os.environ, **(env or {})},
                          **decoding, **options)
    allowed = status if isinstance(status, tuple) else (status,)
    assert done.returncode != SANITIZER_STATUS, done.stderr
    assert status is None or done.returncode in allowed, f"{words} exited {done.returncode}:\n{done.stderr}"
    return done


class Build:
    def __init__(self, folder):
        self.folder = folder
        self.kind = folder.name
        self.command = folder / "analyzer" / "evtrace"

    def program(self, name):
        """A program of tests/programs, tests/bench or tests/unit."""
        return self.folder / "tests" / name

    def example(self, name):
        return self.folder / "rts" / "examples" / name

    def evtrace(self, *words, **options):
        return run(self.command, *words, **options)

    def json(self, *words, **options):
        return json.loads(self.evtrace(*words, "--json", **options).stdout)

    def metrics(self, *words, **options):
        return self.json("stats", *words, **options)["metrics"]

    def events(self, *words, **options):
        lines = self.evtrace("show", "--json", *words, **options).stdout.split("\n")
        return [json.loads(line) for line in lines if line]

    def assemble(self, events, name="log.jsonl"):
        """Writes dicts as the text form, which every command reads, and returns the path.

        Omitted fields and `cap` are 0, `cap` None is global, and an omitted `time_ns` is the line before's.
        A dict without "event" gives facts: origin, classes, program, pid, wall_ns, start_ns, end_ns, abrupt.
        """
        path = pathlib.Path(name)
        path.write_text("".join(json.dumps(event) + "\n" for event in events))
        return path

    def trace(self, program, *words, log="run.evlog", **options):
        """Runs a program with +trace-out, and returns the log's path."""
        run(program, f"+trace-out={log}", *words, **options)
        return pathlib.Path(log)
