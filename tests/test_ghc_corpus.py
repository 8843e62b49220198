"""Logs of every GHC since 6.12, of Eden and of Mercury give the counts that are recorded beside them."""
import collections
import json
import re

import pytest

from support import CORPUS, ROOT, needs_corpus

NAMES = {int(number): name for number, name in
         re.findall(r"^GHC\((\d+), (\w+)", (ROOT / "eventlog" / "ghc_events.def").read_text(), re.M)}
# Mercury used two ids in 2011 that GHC later gave to sparks.
MERCURY_NAMES = {**NAMES, 39: "intern_string", 40: "main_call"}


@needs_corpus
@pytest.mark.parametrize("folder", ["public", "edge"])
def test_counts(build, folder):
    expectations = json.loads((CORPUS / folder / "expected.json").read_text())
    assert set(expectations) == {path.name for path in (CORPUS / folder).glob("*.eventlog")}
    for name, expected in expectations.items():
        status = 3 if expected["truncated"] else 0
        events = build.events(CORPUS / folder / name, status=status)
        names = MERCURY_NAMES if "-mmc-" in name else NAMES
        by_name = collections.Counter()
        for number, count in expected["by_id"].items():
            by_name[names.get(int(number), f"ghc_event_{number}")] += count
        assert collections.Counter(event["event"] for event in events) == by_name, name
        assert collections.Counter(str(event["cap"]).lower() for event in events) == expected["by_cap"], name
        times = [event["time_ns"] for event in events]
        assert times == sorted(times), name
        assert (min(times, default=None), max(times,
                                              default=None)) == (expected["first_ns"], expected["last_ns"])
        assert build.metrics(CORPUS / folder / name,
                             status=status)["events.total"] == expected["events"], name
