"""Reads each tool's stacks of one perf.data, in a form that can be compared.

A stack is its user frames, leaf first. A frame is its offset within a page, because the tools give
run-time addresses, file offsets or relative addresses. A return address is stepped back by one.
"""

import json
import struct
import subprocess
from pathlib import Path
from typing import Iterator, Sequence

from benchmarks import peers
from benchmarks.bench import farstack
from benchmarks.timing import failure_of
from support.farstack import Word

Stack = tuple[int, ...]
PAGE, KERNEL = 4096, 1 << 63


def scripted(command: Sequence[Word]) -> Iterator[Stack]:
    """From the format of `perf script`."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        frames: list[int] = []
        for line in process.stdout:
            if line[:1] == b"\t":
                frames.append(int(line.split(None, 1)[0], 16))
            elif line == b"\n":
                yield tuple(frame % PAGE for frame in frames if frame < KERNEL)
                frames = []
    if process.returncode:
        raise failure_of(command, process.returncode, "")


def of_farstack(perf_data: Path) -> list[Stack]:
    command = farstack("export", perf_data, "--format", "perf-script", "--no-inline", "--no-join")
    return [stack[:1] + tuple((frame - 1) % PAGE for frame in stack[1:])
            for stack in scripted(command)]


def of_perf(perf_data: Path) -> list[Stack]:
    return list(scripted(peers.perf("script", "-i", perf_data, "--no-inline", "--max-stack",
                                    peers.MAX_FRAMES, "-F", "tid,ip")))


def of_samply(path: Path) -> list[Stack]:
    profile = json.loads(path.read_text())
    kernel = [category["name"] for category in profile["meta"]["categories"]].index("Kernel")
    timed: list[tuple[float, Stack]] = []
    for thread in profile["threads"]:
        frames, table = thread["frameTable"], thread["stackTable"]
        stacks: list[Stack] = []
        for prefix, frame in zip(table["prefix"], table["frame"]):
            own = () if frames["category"][frame] == kernel else (frames["address"][frame] % PAGE,)
            # It drops the middle of a very deep stack, which then counts as cut there.
            name = thread["stringArray"][thread["funcTable"]["name"][frames["func"][frame]]]
            stacks.append(() if "frames elided" in name
                          else own + (() if prefix is None else stacks[prefix]))
        samples = thread["samples"]
        timed += [(time, () if stack is None else stacks[stack])
                  for time, stack in zip(samples["time"], samples["stack"])]
    return [stack for _, stack in sorted(timed, key=lambda sample: sample[0])]


def of_perfparser(path: Path) -> list[Stack]:
    """Its stream is a magic and a version, then events in Qt's big-endian QDataStream."""
    location_definition, sample = 3, 13
    data = path.read_bytes()
    addresses: dict[int, int] = {}
    stacks = []
    offset = len(b"QPERFSTREAM\0") + 4
    while offset < len(data):
        size, kind = struct.unpack_from("<IB", data, offset)
        if kind == location_definition:
            location, address = struct.unpack_from(">iQ", data, offset + 5)
            addresses[location] = address
        elif kind == sample:
            count = struct.unpack_from(">IIQII", data, offset + 5)[-1]
            *locations, guessed = struct.unpack_from(f">{count}iB", data, offset + 29)
            # Where a snapshot gives out, it makes up the rest from earlier samples.
            frames = [addresses[each] for each in locations[:count - guessed]]
            stacks.append(tuple(frame % PAGE for frame in frames if frame < KERNEL))
        offset += 4 + size
    return stacks
