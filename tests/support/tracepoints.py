"""Judges recordings of the system calls of tests/programs/writer.c."""

import json
from pathlib import Path
from typing import Any

from support.farstack import Farstack, Word

EVENTS = "syscalls:sys_enter_write,syscalls:sys_enter_openat,sched:sched_process_exec"
SECRET = b"hunter2"
AT_FDCWD = -100


def tally(farstack: Farstack, path: Path, event: str, keys: str, *options: Word) -> dict[Any, int]:
    """The total weight for each tuple of the keys' values."""
    report = farstack.run("report", path, "--event", event, "--sort", keys, "--json", *options)
    [section] = json.loads(report.stdout)["events"]
    return {tuple(row.get(key) for key in keys.split(",")): row["total"] for row in section["rows"]}


def check_writer(farstack: Farstack, path: Path, program: Word, *options: Word) -> None:
    write, openat, execute = EVENTS.split(",")
    assert tally(farstack, path, write, "field:fd,field:count") == {(42, 7): 3, (42, 11): 2}
    written = tally(farstack, path, write, "function", "--weight", "field:count", "--children",
                    *options)
    assert (written["few",], written["many",]) == (3 * 7, 2 * 11)
    assert set(tally(farstack, path, openat, "field:dfd")) == {(AT_FDCWD,)}
    assert tally(farstack, path, execute, "field:filename") == {(str(program),): 1}


def raw_bytes(farstack: Farstack, path: Path) -> bytes:
    events = map(json.loads, farstack.run("dump", path).stdout.splitlines())
    return b"".join(bytes.fromhex(event.get("raw", "")) for event in events)
