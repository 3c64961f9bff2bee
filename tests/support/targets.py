"""Drives tests/programs/targets.c, and reads what the tests of targets and events get back."""

import json
from collections import Counter
from typing import Any, Iterable

from support.farstack import Farstack, Stack, Word

THREAD_FAULTS = 5
RELAY_FAULTS = 40
# One sample for each page fault. Frame pointers make them too small to overflow a ring.
EACH_FAULT = ("-e", "page-faults:u", "-c", "1")
EACH_FAULT_BRIEFLY = (*EACH_FAULT, "--call-graph", "fp")


def release(*pids: int) -> list[str]:
    """A command that lets waiting targets go on, and lasts as long as they do."""
    waits = "".join(
        f"; while grep -qs '^State:.[^Z]' /proc/{pid}/task/*/status; do sleep 0.05; done"
        for pid in pids
    )
    return ["sh", "-c", f"kill -USR1 {' '.join(map(str, pids))}{waits}"]


def by_thread(stacks: Iterable[Stack], leaf: str = "touch") -> "Counter[str]":
    """How many samples each thread has in the function `leaf`."""
    counts: Counter[str] = Counter()
    for stack in stacks:
        if stack.user_frames[-1:] == (leaf,):
            counts[stack.thread] += stack.samples
    return counts


def stat(farstack: Farstack, *arguments: Word) -> list[Any]:
    """The intervals and then the totals of `farstack stat --json`."""
    lines = farstack.run("stat", "--json", *arguments).stdout.splitlines()
    return [json.loads(line) for line in lines]


def values(sheet: Any, key: str = "event") -> dict[Any, Any]:
    return {count[key]: count["value"] for count in sheet["counts"]}
