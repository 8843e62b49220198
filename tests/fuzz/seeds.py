"""The inputs that fuzzing starts from, made from the frozen samples and the GHC logs of the tests."""
import itertools
import pathlib
import re
import struct
import sys
from collections.abc import Iterable, Iterator

import zstandard

ROOT = pathlib.Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))
import spec_reader  # noqa: E402

SAMPLES = ROOT / "format-spec" / "samples" / "v1"
# Every command of commands.c, then some of them through a pipe, in a window and filtered.
CHOICES = [*range(20), 0x60, 0x62, 0x82, 0x8B, 0xA2, 0xAB, 0xAD, 0xC2, 0xE5]
PIECE_BUFFER_HEADER, PIECE_CHUNK = 0x21, 0x22


def piece(kind: int, head: bytes, body: bytes) -> bytes:
    return struct.pack("<BBH", kind, len(head), len(body)) + head + body


def lay_bare(log: pathlib.Path) -> Iterator[bytes]:
    """The pieces that fuzz_native.c takes."""
    compressed = (spec_reader.HEADER, spec_reader.BLOCK, spec_reader.TABLE)
    for part in itertools.islice(spec_reader.parts(log.read_bytes()), 1, None):
        yield piece(part.type, part.head,
                    spec_reader.inflate(part.body) if part.type in compressed else part.body)
    path = log.with_name(log.name + ".buf.zst")
    if not path.exists():
        return
    buffers = zstandard.decompress(path.read_bytes())
    yield piece(PIECE_BUFFER_HEADER, buffers[:96], b"")
    for at in range(spec_reader.BUFFER_HEADER_SIZE, len(buffers), spec_reader.CHUNK_SIZE):
        size, slots = struct.unpack_from("<II", buffers, at)
        if slots:
            data = buffers[at + spec_reader.CHUNK_DATA_AT:][:size]
            yield piece(PIECE_CHUNK, buffers[at:at + 64], buffers[at + 64:][:2 * slots] + data)


def every_ghc_event(fill: int) -> bytes:
    """One event of each id in GHC's table, with a payload of small bytes."""
    sizes = {18: 14}
    for number, fields in re.findall(r"^GHC\((\d+),(.*(?:\n +.*)*)",
                                     (ROOT / "eventlog/ghc_events.def").read_text(), re.M):
        fixed = sum(int(bits) // 8 for bits in re.findall(r"\bU(\d+)", fields))
        sizes.setdefault(int(number), 0xFFFF if re.search("TEXT|CSTR|STACK", fields) else fixed)
    header = b"".join(b"etb\0" + struct.pack(">HHII", number, size, 0, 0) + b"ete\0"
                      for number, size in sizes.items())
    events = b"".join(
        struct.pack(">HQ", number, 1000 * number) +
        (struct.pack(">H", 24) + bytes([0, fill] * 12) if size == 0xFFFF else bytes([0, fill] * size)[:size])
        for number, size in sizes.items() if number != 18)
    marker = struct.pack(">HQIQH", 18, 0, 24 + len(events), 0, 0)
    return b"hdrbhetb" + header + b"hetehdredatb" + marker + events + b"\xff\xff"


def with_choices(logs: Iterable[bytes]) -> list[bytes]:
    return [bytes([choice]) + log for log in logs for choice in CHOICES]


def native() -> list[bytes]:
    return with_choices(b"".join(lay_bare(log)) for log in sorted(SAMPLES.glob("*.evlog")))


def ghc() -> list[bytes]:
    logs = [path.read_bytes() for path in sorted((ROOT / "tests/data/ghc").glob("*.eventlog"))]
    made = [every_ghc_event(0), every_ghc_event(1)]
    return with_choices([*(log for log in logs if len(log) < 12000), *made, zstandard.compress(made[0])])


def text() -> list[bytes]:
    written = (
        b'\xef\xbb\xbf# facts\r\n{"origin":"ghc","classes":"sched,gc",'
        b'"start_ns":5,"end_ns":"1ms","abrupt":true}\n'
        b'{"time_ns":"2us","event":"gap","until_ns":3e3,"events":2}\n'
        b'{"event":"thread_status","thread":2,"state":"running","restated":true}\n'
        b'{"event":"method_call","method":{"name":"f","owner":"A","file":"a.rb","line":1},"restated":true}\n'
        b'{"event":"heap_sample_stack","bytes":"1k","stack":[1,2]}\n'
        b'{"event":"user_message","text":"START x","text.cut":true}\n')
    lines = [path.read_bytes().splitlines(keepends=True) for path in sorted(SAMPLES.glob("*.jsonl"))]
    return with_choices([written, *(b"".join(each[at:at + 30]) for each in lines for at in (0, 30))])


def flags() -> list[bytes]:
    source = (ROOT / "rts/trace/flags.c").read_text()
    names = sorted({"+trace", *re.findall(r"\+trace-[a-z-]+", source)})
    values = ["", "=sched,gc,-user", "=all", "=1.5MB", "=10ms", "=USR1", "=a\\ b.%p", "=4m,3"]
    return [
        f"{name}{value} +trace-drop"[:end].encode() for name in names for value in values
        for end in (None, -12)]
