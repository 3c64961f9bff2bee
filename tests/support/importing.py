"""Runs farstack on a perf.data."""

import json
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from support.farstack import BIN, Farstack, Word, parse_folded


def stacks_of(farstack: Farstack, path: Path, *options: Word) -> dict[str, int]:
    """The count of each stack, as its frames between semicolons."""
    counts: dict[str, int] = {}
    for stack in parse_folded(farstack.run("export", path, "--format", "folded", *options).stdout):
        key = ";".join(stack.frames)
        counts[key] = counts.get(key, 0) + stack.samples
    return counts


def info_of(farstack: Farstack, path: Path, *options: Word) -> Any:
    return json.loads(farstack.run("info", path, "--json", *options).stdout)


def dumped(farstack: Farstack, path: Path, kind: str) -> list[Any]:
    objects = map(json.loads, farstack.run("dump", path).stdout.splitlines())
    return [item for item in objects if item["type"] == kind]


def piped(farstack: Farstack, data: bytes, *arguments: Word) -> str:
    return subprocess.run(
        [BIN / "farstack", *arguments], input=data, env=farstack.environment, cwd=farstack.folder,
        stdout=subprocess.PIPE, check=True, timeout=300,
    ).stdout.decode()


class ScriptSample(NamedTuple):
    heading: list[str]
    frames: list[tuple[int, str, str]]  # address, function and file, leaf first


def parse_script(text: str) -> list[ScriptSample]:
    """The output of `perf script`, and of what imitates it."""
    samples = []
    for paragraph in text.strip("\n").split("\n\n"):
        heading, *lines = paragraph.strip("\n").split("\n")
        frames = []
        for line in lines:
            address, _, rest = line.strip().partition(" ")
            function, _, file = rest.rpartition(" (")
            frames.append((int(address, 16), function.split("+0x")[0], file[:-1]))
        samples.append(ScriptSample(heading.split(), frames))
    return samples
