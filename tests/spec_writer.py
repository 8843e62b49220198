"""Builds logs byte by byte, as another writer might: a newer one, or a faulty one."""
import pathlib
import struct

import cbor2
import xxhash
import zstandard

from spec_reader import BLOCK, END, EVENTS, HEAD, HEADER, MARK, Head

PREAMBLE = b"\x89EVLOG\r\n\x01\x00\xfe\xff"
RUN, STOP, GC_BEGIN, GC_END, MESSAGE = 16, 17, 32, 33, 80
TYPES = [[RUN, "thread_run", "sched", [["thread", "thread"]]],
         [STOP, "thread_stop", "sched", [["thread", "thread"], ["reason", "reason"]]],
         [GC_BEGIN, "gc_begin", "gc", []], [GC_END, "gc_end", "gc", []],
         [MESSAGE, "user_message", "user", [["text", "text"]]]]


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def part(kind, head=b"", body=b"", stated_size=None):
    size = len(body) if stated_size is None else stated_size
    checked = struct.pack("<BB2xIQ", kind, len(head), size, xxhash.xxh3_64_intdigest(body)) + head
    return b"\xe7EVP" + struct.pack("<I", xxhash.xxh3_64_intdigest(checked) & 0xFFFFFFFF) + checked + body


def header(types=TYPES, processes=({},), **more):
    contents = {"run": bytes(16), "processes": list(processes), "events": types, **more}
    return PREAMBLE + 2 * part(HEADER, body=zstandard.compress(cbor2.dumps(contents)))


def block(records, cap=0, position=0, appended=b"", **overrides):
    """Each record is a time, a tag, then numbers or bytes. No step in time may reach 2^15 ns."""
    times = [record[0] for record in records]
    steps = [later - earlier for earlier, later in zip(times[:1] + times, times)]
    data = b"".join(varint(value) if isinstance(value, int) else varint(2 * len(value)) + value
                    for record in records for value in record[1:])
    head = Head(0, cap, cap, EVENTS, len(steps), len(data), position, 0, times[0], times[-1], 1 << 32)
    planes = bytes(step & 0xFF for step in steps) + bytes(step >> 8 for step in steps)
    return part(BLOCK, HEAD.pack(*head._replace(**overrides)) + appended, zstandard.compress(planes + data))


def mark(time_ns):
    return part(MARK, struct.pack("<QI", time_ns, 0))


def end(time_ns):
    return part(END, struct.pack("<QI", time_ns, 0), struct.pack("<I", 40))


def save(*pieces, name="made.evlog"):
    path = pathlib.Path(name)
    path.write_bytes(b"".join(pieces))
    return path
