"""Repeats a real recording of Python until it has 2 GB, and measures how farstack reads that."""

import json
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from support.farstack import BIN, Farstack

SIZE = 2 << 30
LIMIT_MB = 300
SAMPLE, FINISHED_ROUND, TIME_OFFSET = 9, 68, 24


def enlarge(recording: bytes, path: Path) -> int:
    """Leaves out the ends of rounds, which is the worst case. Returns the number of samples."""
    samples, size, time, offset = [], 0, 0, 16
    with open(path, "wb") as out:
        out.write(recording[:offset])
        while offset < len(recording):
            kind, _, length = struct.unpack_from("<IHH", recording, offset)
            record = bytearray(recording[offset:offset + length])
            offset += length
            if kind == SAMPLE:
                samples.append(record)
                time = max(time, struct.unpack_from("<Q", record, TIME_OFFSET)[0])
            elif kind != FINISHED_ROUND:
                out.write(record)
        count = 0
        while size < SIZE:
            sample = samples[count % len(samples)]
            count += 1
            struct.pack_into("<Q", sample, TIME_OFFSET, time + count * 1000000)
            size += out.write(sample)
    return count


def main() -> int:
    recording = subprocess.run(
        ["perf", "record", "-q", "-e", "cpu-clock:u", "--call-graph", "dwarf", "-o", "-", "--",
         "/usr/bin/python3", "-c", "import json\nfor n in range(50000): json.dumps([n])"],
        stdout=subprocess.PIPE, check=True,
    ).stdout
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "perf.data"
        written = enlarge(recording, path)
        with subprocess.Popen([BIN / "farstack", "info", path, "--json"], stdout=subprocess.PIPE,
                              env=Farstack(Path(folder)).environment) as reader:
            assert reader.stdout
            info = json.load(reader.stdout)
            usage = os.wait4(reader.pid, 0)[2]
    peak_mb = usage.ru_maxrss * 1024 / 1e6
    print(f"{info['samples']} of {written} samples read, {info['complete']} complete; "
          f"peak resident memory {peak_mb:.0f} MB; {usage.ru_utime + usage.ru_stime:.1f} s of CPU")
    return int(info["samples"] != written or peak_mb >= LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
