"""A reader of format version 1 that follows format-spec/FORMAT.md and shares nothing with libevlog.

It reads undamaged logs, with their LOG.buf, and asserts what the specification promises.
"""
import collections
import io
import pathlib
import struct

import cbor2
import xxhash
import zstandard

HEADER, BLOCK, MARK, END, TABLE = 1, 2, 3, 4, 5
EVENTS, DEFINITIONS, RESTATED = 0, 1, 2
NO_CAP = 0xFFFF
MASK = (1 << 64) - 1
HEAD = struct.Struct("<HHHHIIQQQQQ")
Head = collections.namedtuple("Head",
                              "process cap stream role slots data_size position lost base_ns last_ns rate")
Part = collections.namedtuple("Part", "offset type head body")
CHUNK = struct.Struct("<IIQQQQIIHH4xQ")
CHUNK_SIZE, CHUNK_DATA_AT, BUFFER_HEADER_SIZE = 131072, 32832, 65536
REASONS = (
    "none heap_overflow stack_overflow yield blocked finished foreign lock channel sleep io join condition "
    "message mvar mvar_read black_hole stm throw_to io_read io_write").split()
STATES = "unknown runnable running blocked finished".split()


def parts(log):
    assert log[:12] == b"\x89EVLOG\r\n\x01\x00\xfe\xff"
    offset = 12
    while offset + 24 <= len(log):
        sync, head_check, kind, head_size, body_size, body_check = struct.unpack_from(
            "<4sIBB2xIQ", log, offset)
        body_at = offset + 24 + head_size
        body = log[body_at:body_at + body_size]
        if body_at + body_size > len(log):
            return
        assert sync == b"\xe7EVP"
        assert xxhash.xxh3_64_intdigest(log[offset + 8:body_at]) & 0xFFFFFFFF == head_check
        assert xxhash.xxh3_64_intdigest(body) == body_check
        yield Part(offset, kind, log[offset + 24:body_at], body)
        offset = body_at + body_size


def inflate(body):
    return zstandard.ZstdDecompressor().stream_reader(io.BytesIO(body), read_across_frames=True).readall()


def varint(source):
    value = shift = 0
    while (byte := source.read(1)[0]) >= 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return (value | byte << shift) & MASK


def unzigzag(value):
    return (value >> 1) ^ -(value & 1)


def is_text(word):
    return word.startswith("text") or word == "list"


def little(planes, count):
    return [low | high << 8 for low, high in zip(planes[:count], planes[count:2 * count])]


def column(directory, area, count, word):
    coding, base = directory.read(1)[0], varint(directory)
    firsts = area.read(count) if coding & 0x80 else bytes(count)
    rest = io.BytesIO(area.read(varint(directory)))
    text = io.BytesIO(area.read(varint(directory)) if is_text(word) else b"")
    values = []
    for first in firsts:
        stored = first if first < 0x80 else first & 0x7F | varint(rest) << 7
        value = (base + ((unzigzag(stored) if coding & 0x40 else stored) << (coding & 0x3F))) & MASK
        base = value if coding & 0x40 else base
        values.append((text.read(value >> 1), value & 1) if is_text(word) else value)
    return values


def string(data):
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"hex": data.hex()}


class Log:
    """`events` is what `show --json` prints, but for the order of ties. `lost` counts the events dropped."""

    def __init__(self, path):
        self.types = {}
        self.symbols = {}
        self.records = []
        self.streams = {}
        self.header = self.end = None
        self.lost = self.mark_ns = 0
        self.lost_earlier = collections.Counter()
        for part in parts(pathlib.Path(path).read_bytes()):
            self.take(part)
        buffers = pathlib.Path(f"{path}.buf")
        if not self.end and buffers.exists():
            self.take_buffers(buffers.read_bytes())
        self.lost += sum(head.lost for head in self.streams.values() if head.role == EVENTS)
        self.events = [self.show(*record) for record in sorted(self.records, key=lambda record: record[0])]

    def take(self, part):
        if part.type == HEADER:
            self.header = cbor2.loads(inflate(part.body))
            self.types.update((row[0], row) for row in self.header["events"])
        elif part.type == END:
            self.end = struct.unpack_from("<QI", part.head)
        elif part.type == MARK:
            (self.mark_ns,) = struct.unpack_from("<Q", part.head)
        elif part.type in (BLOCK, TABLE):
            head = Head(*HEAD.unpack_from(part.head))
            if not head.slots and head.last_ns < self.header["processes"][0].get("start_ns", 0):
                self.lost_earlier[head.stream] = head.lost
                head = head._replace(lost=0)
            unpacked = inflate(part.body)
            assert len(unpacked) == 2 * head.slots + head.data_size
            take = self.take_block if part.type == BLOCK else self.take_table
            take(head, little(unpacked, head.slots), unpacked[2 * head.slots:])
            self.streams[head.stream] = head

    def add(self, time_ns, process, cap, is_event, row, values):
        fields = {name: value for (name, *_), value in zip(row[3], values)}
        if row[1] == "define_symbol":
            self.symbols[process, fields["symbol"]] = fields["name"][0]
        elif row[1] == "define_type":
            defined = cbor2.loads(fields["cbor"][0])
            self.types[defined[0]] = defined
        elif row[1] == "gap":
            self.lost += fields["events"]
        elif is_event:
            self.records.append((time_ns, process, cap, row, values))

    def take_block(self, head, slots, data, known=0, floor_ns=0):
        source = io.BytesIO(data)
        ticks = 0
        for index, slot in enumerate(slots):
            if index >= known:
                ticks += (slot & 0x7FFF) << 15 if slot & 0x8000 else slot
            if slot & 0x8000:
                continue
            row = self.types[varint(source)]
            values = []
            for _, word, *_ in row[3]:
                value = varint(source)
                values.append((source.read(value >> 1), value & 1) if is_text(word)
                              else unzigzag(value) & MASK if word == "int" else value)
            time_ns = head.base_ns + (ticks * head.rate >> 32)
            assert time_ns <= head.last_ns
            time_ns = max(time_ns, floor_ns)
            self.add(time_ns, head.process, head.cap, head.role == EVENTS and index >= known, row, values)
        assert not source.read()

    def take_table(self, head, order, data):
        size = int.from_bytes(data[:4], "little")
        directory, area = io.BytesIO(data[4:size]), io.BytesIO(data[size:])
        types, shapes = [], []
        for _ in range(varint(directory)):
            tag = varint(directory)
            if tag == len(types):
                types.append(cbor2.loads(directory.read(varint(directory))))
            cap, flags, count = varint(directory), varint(directory), varint(directory)
            words = ["ns", *(field[1] for field in types[tag][3])]
            shapes.append(
                (types[tag], cap, flags, zip(*[column(directory, area, count, word) for word in words])))
        assert not area.read()
        times = collections.defaultdict(int)
        for number in order:
            row, cap, flags, rows = shapes[number]
            step, *values = next(rows)
            times[cap] = (times[cap] + step) & MASK
            assert head.base_ns <= times[cap] <= head.last_ns
            self.add(times[cap], head.process, cap, head.role == EVENTS and not flags & 1, row, values)

    def take_buffers(self, buffers):
        magic, version, _, run, _, current = struct.unpack_from("<8sII16sQQ", buffers)
        assert (magic, version, run) == (b"\x89EVBUF\r\n", 1, self.header["run"])
        base_tick, base_ns, rate = struct.unpack_from("<QQQ", buffers, 48 + 24 * (current % 2))
        chunks = [(CHUNK.unpack_from(buffers, at), at)
                  for at in range(BUFFER_HEADER_SIZE, len(buffers), CHUNK_SIZE)]
        chunks.sort(key=lambda chunk: (chunk[0][9] != DEFINITIONS, chunk[0][7], chunk[0][3]))
        for (size, count, tick, position, dropped, unwritten, drained, stream, cap, role, _), at in chunks:
            last = self.streams.get(stream)
            known = max(last.position + last.slots - position, 0) if last else 0
            if (size, count) == (0, 0) or known > count:
                continue
            if unwritten or (not last and self.header["processes"][0]["start_ns"]):
                known = max(known, drained)
            slots = struct.unpack_from(f"<{count}H", buffers, at + CHUNK.size)
            steps = [(slot & 0x7FFF) << 15 if slot & 0x8000 else slot for slot in slots]
            distance = tick + sum(steps[:known]) - base_tick
            start_ns = base_ns + (distance * rate >> 32 if distance >= 0 else -(-distance * rate >> 32))
            floor_ns = max(self.mark_ns, last.last_ns if last else 0)
            lost = dropped + unwritten - self.lost_earlier[stream]
            head = Head(0, cap, stream, role, count, size, position, lost, start_ns,
                        start_ns + (sum(steps[known:]) * rate >> 32), rate)
            self.take_block(head, slots, buffers[at + CHUNK_DATA_AT:][:size], known, floor_ns)
            self.streams[stream] = head._replace(last_ns=max(head.last_ns, floor_ns))

    def value(self, process, word, value):
        if word == "texts":
            return [string(item) for item in value[0].removesuffix(b"\0").split(b"\0")] if value[0] else []
        if word == "list":
            return list(struct.unpack_from(f"<{len(value[0]) // 4}I", value[0]))
        if is_text(word):
            return string(value[0])
        if word in ("int", "float"):
            return struct.unpack("<q" if word == "int" else "<d", struct.pack("<Q", value))[0]
        if word == "address" or (word == "object" and value >> 32):
            return hex(value)
        if word == "symbol" and (process, value) in self.symbols:
            return string(self.symbols[process, value])
        words = {"reason": REASONS, "state": STATES}.get(word, [])
        return words[value] if value < len(words) else value

    def show(self, time_ns, process, cap, row, values):
        event = {"time_ns": time_ns, "cap": None if cap == NO_CAP else cap, "event": row[1]}
        if len(self.header["processes"]) > 1:
            event["process"] = process
        for (name, word, *_), value in zip(row[3], values):
            event[name] = self.value(process, word, value)
            if is_text(word) and value[1]:
                event["text.cut"] = True
        return event
