"""Reads the samples of a record stream as the first release did.

It stands for the hosts that are out there, so it is never changed to suit a newer agent.
"""

import itertools
from dataclasses import dataclass, field
from typing import Any, Iterable, Iterator

import zstandard

from support.captures import read_varint, unzigzag
from support.wire import Message

SAMPLE, THREAD = 1, 2
SNAPSHOT, KERNEL_CHAIN, USER_CHAIN, CPU, PERIOD, EVENT, EXTENSION = (1 << bit for bit in range(7))
NARROW_ARCHITECTURES = (2, 4)


@dataclass
class Slot:
    pid: int
    tid: int
    time: int
    interval: int = 0
    cpu: int = 0
    period: int = 0
    event: int = 0
    end: int = 0
    words: dict[int, int] = field(default_factory=dict)  # by address


class Segment:
    def __init__(self) -> None:
        self.zstd = zstandard.ZstdDecompressor(max_window_size=8 << 20).decompressobj()
        self.slots: dict[int, Slot] = {}
        self.addresses = [0]
        self.time = 0
        self.data: Iterator[int] = iter(b"")

    def number(self) -> int:
        return read_varint(self.data)

    def plus(self, base: int) -> int:
        return (base + unzigzag(self.number())) % 2**64

    def take(self) -> bytes:
        return bytes(itertools.islice(self.data, self.number()))

    def value(self, place: int = 0, raw: bool = False) -> int:
        code = self.number()
        if raw:
            return code
        if code & 1:
            return (place + unzigzag(code >> 1)) % 2**64
        if not code:
            self.addresses.append(self.plus(self.addresses[-1]))
        return self.addresses[code >> 1 or -1]

    def chain(self) -> list[str]:
        return [hex(self.value()) for _ in range(self.number())]

    def run(self, place: int, size: int, raw: bool) -> Iterator[tuple[int, int]]:
        while step := self.number():
            place -= step * size
            yield place, self.value(place, raw) % 2**(8 * size)

    def snapshot(self, slot: Slot) -> dict[str, Any]:
        form = next(self.data)
        raw, size = bool(form & 64), 4 if form & 15 in NARROW_ARCHITECTURES else 8
        end, pc = self.plus(slot.end), self.value()
        sp = end - size * self.number()
        while next(self.data):
            self.value(sp, raw)
        kept = self.number()
        kept_end = min(end, slot.end) if kept else end
        kept_start = kept_end - kept * size
        words = {at: word for at, word in slot.words.items() if kept_start <= at < kept_end}
        words.update(self.run(end, size, raw) if kept_end < end else ())
        words.update(self.run(kept_start, size, raw))
        slot.end, slot.words = end, words
        stack = b"".join(words.get(at, 0).to_bytes(size, "little") for at in range(sp, end, size))
        return {"pc": hex(pc), "sp": hex(sp), "stack": stack.hex()}

    def sample(self) -> dict[str, Any]:
        slot, flags = self.slots[next(self.data)], next(self.data)
        slot.interval = self.plus(slot.interval)
        slot.time = (slot.time + slot.interval) % 2**64
        slot.cpu = self.number() if flags & CPU else slot.cpu
        slot.period = self.plus(slot.period) if flags & PERIOD else slot.period
        slot.event = self.number() if flags & EVENT else slot.event
        keys = ("pid", "tid", "time", "cpu", "period", "event")
        sample = {key: getattr(slot, key) for key in keys}
        for flag, key in ((KERNEL_CHAIN, "kernel_chain"), (USER_CHAIN, "user_chain")):
            sample[key] = self.chain() if flags & flag else []
        sample.update(self.snapshot(slot) if flags & SNAPSHOT else {})
        if flags & EXTENSION:
            self.take()
        return sample

    def read(self, chunk: Message) -> Iterator[dict[str, Any]]:
        self.data = iter(self.zstd.decompress(chunk["data"]))
        for tag in self.data:
            if tag == SAMPLE:
                yield self.sample()
                continue
            body = iter(self.take())
            self.time = (self.time + unzigzag(read_varint(body))) % 2**64
            pid, tid = read_varint(body), read_varint(body)
            if tag == THREAD:
                self.slots[next(body)] = Slot(pid, tid, self.time)


def read_samples(chunks: Iterable[Message]) -> Iterator[dict[str, Any]]:
    """With the keys and forms of `farstack dump`."""
    segment = Segment()
    for chunk in chunks:
        segment = segment if chunk["index"] else Segment()
        yield from segment.read(chunk)
