"""Short logs for the gates' tests, a line for each event: "TIME CAP EVENT field=value ...".

TIME is in microseconds and CAP may be "-". A bare number is the thread, and a bare word the reason. Lines may
also be separated by semicolons.
"""
import re
import shlex

SHORT = {"run", "stop", "create", "wakeup", "runnable", "label", "migrate"}


def parse(line):
    time, cap, event, *words = shlex.split(line)
    fields = {"time_ns": round(float(time) * 1000), "cap": None if cap == "-" else int(cap),
              "event": f"thread_{event}" if event in SHORT else event}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals:
            key, value = "thread" if word.isdigit() else "reason", word
        fields[key] = int(value) if value.isdigit() else value
    return fields


def story(build, text, name="log.jsonl", **facts):
    events = [parse(line) for line in re.split(r"[;\n]", text) if line.strip()]
    return build.assemble(([facts] if facts else []) + events, name)
