"""Runs commands, and times them in turns."""

import contextlib
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any, Iterator, Sequence

from benchmarks.table import figure
from support.farstack import Word


class Failure(Exception):
    """One row cannot be measured. The message gives the cause."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def failure_of(command: Sequence[Word], status: int, errors: str) -> Failure:
    return Failure(f"{shlex.join(map(str, command))} returned {status}:\n{errors[-2000:]}")


def output_of(*command: Word) -> str:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                            errors="replace")
    if result.returncode:
        raise failure_of(command, result.returncode, result.stderr)
    return result.stdout


@contextlib.contextmanager
def running(*command: Word, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """A process that lasts no longer than the `with` block."""
    quiet: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, text=True, **{**quiet, **options}) as process:
        try:
            yield process
        finally:
            process.terminate()


def cpu_seconds(pid: int) -> float:
    """Of all threads of a running process, without its children: clock_getcpuclockid(3)."""
    return time.clock_gettime(~pid << 3 | 2)


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float  # the peak of resident memory

    def __str__(self) -> str:
        return f"{figure(self.wall * 1000)} ms wall, {figure(self.cpu * 1000)} ms CPU"


def cost_of(command: Sequence[Word]) -> Cost:
    # A child of this process would start with its peak of memory, so GNU time stands between.
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        start = time.monotonic()
        process = subprocess.Popen(["/usr/bin/time", "-f", "\n%M", *command], stderr=errors,
                                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        if status:
            raise failure_of(command, process.returncode, errors.read())
        kibibytes = int(errors.read().split()[-1])
    return Cost(wall, usage.ru_utime + usage.ru_stime, kibibytes * 1024 / 1e6)


def median_costs(runs: int, *commands: Sequence[Word]) -> list[Cost]:
    """The commands take turns, so that a slow spell of the machine falls on each."""
    rounds = [[cost_of(command) for command in commands] for _ in range(runs)]
    return [
        Cost(statistics.median(cost.wall for cost in costs),
             statistics.median(cost.cpu for cost in costs),
             statistics.median(cost.megabytes for cost in costs))
        for costs in zip(*rounds)
    ]
