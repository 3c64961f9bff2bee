"""Bytes and sizes on ARM64, from the emulated board."""

import os
from pathlib import Path

from benchmarks.agent_rows import MEMORY, memory_watch, peak_megabytes
from benchmarks.bench import Bench
from benchmarks.table import Goal, Row
from benchmarks.timing import output_of
from benchmarks.workloads import python
from support.board import Board
from support.farstack import BIN, ROOT, Farstack

SECONDS = 10


def built_agent() -> Path:
    if not os.environ.get("FARSTACK_BIN"):
        output_of(ROOT / "scripts/build", "arm64")
    return BIN / "farstack-agent-arm64"


def arm64(bench: Bench) -> list[Row]:
    program, farstack = built_agent(), Farstack(bench.scratch)
    with Board("6.1", bench.scratch) as board:
        with board.agent(program, farstack.keygen("board.key")) as agent:
            farstack.record("true", *agent.device_options)  # caches kallsyms
            board.run(f"({memory_watch(agent.pid)}) </dev/null >/tmp/memory 2>/dev/null &")
            info = farstack.record(python(bench.scratch), *agent.device_options,
                                   "--duration", str(SECONDS)).info
            watched = board.run("cat /tmp/memory").output
    return [
        Row(Goal("bytes a sample", " B", 90, 50, False), "python on ARM64",
            info["sample_bytes"] / info["samples"],
            f"{info['samples']:,} samples, {info['complete']:,} complete"),
        Row(MEMORY, "python on ARM64", peak_megabytes(watched)),
    ]


def size(_: Bench) -> list[Row]:
    size = built_agent().stat().st_size
    return [Row(Goal("the arm64 agent, stripped", " MB", 2.2, 1, False), "", size / 1e6,
                f"{size:,} bytes")]
