"""Tracing leaves a program's errno, signals and files as they were, and outlasts its jumps."""
import json
import os
import pathlib
import select
import signal
import stat

import pytest

from recording import (LOG, OUT, STATUS, files, held, play, problems, readback, running, wait_until)
from support import run


def mishap(build, *words, status=STATUS, **options):
    return run(build.program("mishaps"), *words, status=status, **options)


@pytest.mark.tsan
def test_contention_for_the_global_capability_keeps_errno(build):
    mishap(build, "errno", OUT)
