"""Writes Arm SPE packets, and the perf.data that a recorder would put around them."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

# tests/tools/fake_spe.c has the same.
PERIOD, NS_PER_TICK, TIME_ZERO = 1024, 40, 10**16
PMU_TYPE = 8
NOBODY = 0xFFFFFFFF
TRUNCATED, PARTIAL, COLLISION = 1, 4, 8
EVENTS = ("exception retired l1d-access l1d-miss tlb-access tlb-miss not-taken branch-miss "
          "llc-access llc-miss remote-access misaligned").split()
OPERATIONS = {"other": b"\x48\x00", "load": b"\x49\x00", "store": b"\x49\x01",
              "branch": b"\x4a\x01"}


def packet(header: int, value: Optional[int]) -> bytes:
    """Bits 4 and 5 of a header give the size of its payload."""
    if value is None:
        return b""
    return bytes([header]) + value.to_bytes(1 << (header >> 4 & 3), "little")


def operation(pc: int, tick: Optional[int], events: str = "", latency: int = 1,
              context: Optional[int] = None, kind: str = "load", middle: bytes = b"") -> bytes:
    """One record. `middle` is further packets."""
    level = 2 if pc >> 63 else 0
    return b"".join([
        packet(0xB0, pc & (1 << 56) - 1 | level << 61 | 1 << 63), packet(0x65, context),
        OPERATIONS[kind], packet(0x52, sum(1 << EVENTS.index(name) for name in events.split())),
        packet(0x98, latency), middle, packet(0x71, tick) or b"\x01",
    ])


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def text(value: str) -> bytes:
    data = padded(value.encode() + b"\0")
    return struct.pack("<I", len(data)) + data


@dataclass
class Task:
    pid: int
    tid: int
    cpu: int = 0


class Recorder:
    """Times are in ticks of the timer."""

    def __init__(self, hiperf: bool = False) -> None:
        self.hiperf = hiperf
        self.data = bytearray()
        self.offsets = [0, 0]
        if not hiperf:
            self.add(79, struct.pack("<5Q2B6x", 4, NS_PER_TICK << 4, TIME_ZERO, 0, 0, 1, 0))
            self.add(70, struct.pack("<IIQQ", 4, 0, PMU_TYPE, 1))

    def add(self, kind: int, body: bytes, misc: int = 0) -> None:
        self.data += struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    def add_for(self, task: Task, tick: int, kind: int, body: bytes, misc: int = 2) -> None:
        time = TIME_ZERO + tick * NS_PER_TICK
        trailer = struct.pack("<II3Q", task.pid, task.tid, time, task.cpu, 1)
        self.add(kind, padded(body) + (b"" if self.hiperf else trailer), misc)

    def execute(self, task: Task, tick: int, name: str) -> None:
        body = struct.pack("<II", task.pid, task.tid) + name.encode() + b"\0"
        self.add_for(task, tick, 3, body, 1 << 13)

    def map(self, task: Task, tick: int, start: int, path: Path, build_id: bytes) -> None:
        body = struct.pack("<II3QB3x20sII", task.pid, task.tid, start, 1 << 16, 0, len(build_id),
                           build_id, 5, 2)
        self.add_for(task, tick, 10, body + bytes(path) + b"\0", 2 | 1 << 14)

    def start(self, task: Task, tick: int) -> None:
        self.add_for(task, tick, 12, struct.pack("<II", task.pid, task.tid))

    def switch(self, old: Task, new: Task, tick: int) -> None:
        self.add_for(old, tick, 14, b"", 1 << 13)
        self.add_for(new, tick, 14, b"", 0)

    def trace(self, task: Task, tick: int, packets: bytes, flags: int = 0) -> None:
        """The packets that `task`'s CPU has written by then."""
        packets = padded(packets)
        offset = self.offsets[task.cpu]
        self.offsets[task.cpu] += len(packets)
        tid, pid = (task.tid, task.pid) if self.hiperf else (NOBODY, 0)
        self.add(71, struct.pack("<3Q4I", len(packets), offset, 0, task.cpu, tid, task.cpu, pid))
        self.data += packets
        if not self.hiperf:
            self.add_for(task, tick, 11, struct.pack("<3Q", offset, len(packets), flags), 0)
            self.add(68, b"")

    def write(self, path: Path) -> Path:
        sample_type = 1 | 2 | 4 | 128 | 1 << 16  # ip, tid, time, cpu, identifier
        attr = struct.pack("<II5Q", PMU_TYPE, 128, 1, PERIOD, sample_type, 0, 1 << 18)
        attr = attr.ljust(128, b"\0")
        name = "arm_spe_0" if self.hiperf else "arm_spe_0//"
        features = {
            6: text("aarch64"),
            12: struct.pack("<II", 1, 128) + attr + struct.pack("<I", 1) + text(name)
            + struct.pack("<Q", 1),
        }
        if self.hiperf:
            features[192] = struct.pack("<I", 0)  # its symbol files: none
        front = struct.pack("<Q", 1) + attr + struct.pack("<QQ", 104, 8)
        start = 104 + len(front)
        header = b"PERFILE2" + struct.pack("<8Q", 104, 144, 112, 144, start, len(self.data), 0, 0)
        header += sum(1 << bit for bit in features).to_bytes(32, "little")
        table, place = b"", start + len(self.data) + 16 * len(features)
        for body in features.values():
            table += struct.pack("<QQ", place, len(body))
            place += len(body)
        path.write_bytes(header + front + self.data + table + b"".join(features.values()))
        return path
