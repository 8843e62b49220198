"""Rewrites the tables at the end of FORMAT.md from events.def and evtrace_events.h."""
import pathlib
import re
from collections.abc import Iterable, Sequence

FOLDER = pathlib.Path(__file__).resolve().parent
SPEC = FOLDER / "FORMAT.md"
DIVIDER = "python3 format-spec/tables.py -->\n"


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (titles, *rows)]
    return "\n".join([lines[0], "|---" * len(titles) + "|", *lines[1:]]) + "\n"


def events() -> str:
    source = re.sub(r"/\*.*?\*/", "", (FOLDER / "events.def").read_text(), flags=re.S)
    rows = []
    for number, name, word, sentence, rest in re.findall(
            r'^EVENT\((\d+), (\w+), (\w+),\s+"(.*?)",(.*(?:\n +.*)*)', source, re.M):
        fields = [f"`{field}` {kind}" for kind, field in re.findall(r"FIELD\((\w+), (\w+)\)", rest)
                  if kind != "transient"]
        rows.append((number, f"`{name}`", word.lower(), ", ".join(fields), sentence))
    return table(("Id", "Name", "Class", "Fields", "As a line"), rows)


def listed(macro: str, header: str) -> list[tuple[str, str, str]]:
    body = header.split(f"#define {macro}(X)")[1].split("\n\n")[0]
    return [(number, f"`{word}`", phrase)
            for word, number, phrase in re.findall(r'X\(\w+, (\w+), (\d+), "(.*?)"', body)]


def current() -> str:
    """FORMAT.md as it should be."""
    header = (FOLDER / "evtrace_events.h").read_text()
    states = re.findall(r"^    EVT_THREAD_(\w+),", header, re.M)
    return "\n".join([
        SPEC.read_text().split(DIVIDER)[0] + DIVIDER, "## Classes\n",
        table(("Bit", "Class", "Events"), listed("EVT_CLASSES", header)), "## Reasons and states\n",
        table(("Reason", "Word", "Meaning"), listed("EVT_STOP_REASONS", header)),
        "After reasons 0 to 3 a thread is runnable, after 5 finished, and after any other blocked. "
        "The states are "
        + ", ".join(f"{number} `{state.lower()}`" for number, state in enumerate(states)) + ".\n",
        "## Events\n", "The comments in `events.def` say more of what each means.\n",
        events()])


if __name__ == "__main__":
    SPEC.write_text(current())
