#!/usr/bin/python3
"""Records this whole machine while processes come and go, and watches the agent's footprint.

It fails unless the agent's memory and descriptors stay flat after the first quarter of the time.
Run scripts/build first. It needs root, or kernel.perf_event_paranoid of 0 or less.
"""

import argparse
import contextlib
import itertools
import json
import mmap
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, Iterator, NamedTuple

BIN = Path(os.environ.get("FARSTACK_BIN") or Path(__file__).resolve().parents[1] / "build/bin")
READINGS = 120
ALLOWED_GROWTH_KIB = 1024
ALLOWED_GROWTH_DESCRIPTORS = 8


class Reading(NamedTuple):
    heap_kib: int
    resident_kib: int
    descriptors: int
    threads: int

    @classmethod
    def take(cls, pid: int) -> "Reading":
        status = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
        return cls(int(status["RssAnon"]), int(status["VmRSS"]),
                   len(os.listdir(f"/proc/{pid}/fd")), int(status["Threads"]))


def act_as_jit() -> None:
    """In a child: maps code, names it as a JIT does, and lives long enough to be noticed."""
    names = Path(f"/tmp/perf-{os.getpid()}.map")
    with names.open("x") as file, mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 7):
        print("1000 10 generated", file=file, flush=True)
        time.sleep(0.3)
    names.unlink()


def churn_once(folder: Path, number: int) -> None:
    """An exec, a fork and a thread. Each fifth time, also a JIT and a program never seen before."""
    program = Path(shutil.which("true") or "/bin/true")
    is_fifth = number % 5 == 0
    if is_fifth:
        program = Path(shutil.copy(program, folder / f"program-{number}"))
    subprocess.run([program], check=True)
    if is_fifth:
        program.unlink()
    thread = threading.Thread(target=sum, args=[range(20000)])
    thread.start()
    thread.join()
    if not os.fork():
        try:
            if is_fifth:
                act_as_jit()
        finally:
            os._exit(0)
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            continue


@contextlib.contextmanager
def running(*command: Any, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def watch(agent: int, options: argparse.Namespace, folder: Path) -> tuple[list[Reading], int]:
    readings: list[Reading] = []
    start = time.monotonic()
    for rounds in itertools.count(1):
        churn_once(folder, rounds)
        elapsed = time.monotonic() - start
        if elapsed >= options.seconds * (len(readings) + 1) / READINGS:
            readings.append(Reading.take(agent))
            print(f"{elapsed:6.0f} s  {readings[-1]}", file=sys.stderr)
        if len(readings) == READINGS:
            break
        time.sleep(max(0, rounds / options.rounds - elapsed))
    return readings, rounds


def measure(options: argparse.Namespace, folder: Path) -> dict[str, Any]:
    key = folder / "key"
    subprocess.run([BIN / "farstack", "keygen", "-o", key], check=True)
    with running(BIN / "farstack-agent", "--listen", "127.0.0.1:0", "--key-file", key,
                 stderr=subprocess.PIPE) as agent:
        assert agent.stderr
        address = agent.stderr.readline().split()[-1]
        with running(BIN / "farstack", "record", "--device", f"tcp://{address}", "--key-file", key,
                     "-a", "-F", options.frequency, "--no-inline", "--json", "-o",
                     folder / "soak.fstk", *options.record_options, stdout=subprocess.PIPE) as host:
            readings, rounds = watch(agent.pid, options, folder)
            host.send_signal(signal.SIGINT)
            summary = json.loads(host.communicate()[0])
    size = READINGS // 4
    quarters = [readings[start:start + size] for start in range(0, READINGS, size)]
    columns = [dict(zip(Reading._fields, zip(*quarter))) for quarter in quarters]
    return {
        "rounds": rounds,
        **{key: summary[key] for key in ("samples", "lost", "reconnects")},
        **{name: {"least": [min(column[name]) for column in columns],
                  "most": [max(column[name]) for column in columns]}
           for name in Reading._fields},
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1200)
    parser.add_argument("--rounds", type=float, default=5, help="of churn, each second")
    parser.add_argument("--frequency", type=int, default=199)
    parser.add_argument("record_options", nargs="*", help="after --: more options for record")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(2))  # so that its children are ended
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
        os.environ.pop("DEBUGINFOD_URLS", None)
        result = measure(options, Path(folder))
    # The peaks follow whatever else the machine runs. A leak raises the floor.
    growth = {name: result[name]["least"][3] - result[name]["least"][1] for name in Reading._fields}
    result["flat"] = (growth["heap_kib"] <= ALLOWED_GROWTH_KIB and growth["threads"] <= 0
                      and growth["descriptors"] <= ALLOWED_GROWTH_DESCRIPTORS)
    print(json.dumps(result))
    return 0 if result["flat"] and result["samples"] else 1


if __name__ == "__main__":
    sys.exit(main())
