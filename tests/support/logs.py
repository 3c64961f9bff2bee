"""Crash logs of tests/programs/crashes.c, and what `farstack symbolize` must make of them."""

import json
import re
from pathlib import Path
from typing import Any

from support import names
from support.farstack import ROOT, Farstack, Word

SOURCE = (ROOT / "tests/programs/crashes.c").read_text().splitlines()
LINES = {match[1]: number for number, text in enumerate(SOURCE, 1)
         if (match := re.search(r"/\* line: (\w+)", text))}
# Each frame's functions and lines, the innermost first.
STACK = [[(name, LINES[name]) for name in frame]
         for frame in (["store", "fault"], ["relay", "work"], ["main"])]
HANDLER = [("print_backtrace", LINES["handler"])]


def symbolize(farstack: Farstack, log: str, *options: Word) -> tuple[list[Any], dict[str, str]]:
    """The JSON of each frame, and the cause for each missing file by its base name."""
    path = farstack.folder / "crash.log"
    path.write_text(log)
    *lines, last = map(json.loads, farstack.run("symbolize", path, "--json", *options)
                       .stdout.splitlines())
    missing = {Path(item["file"]).name: item["cause"] for item in last["missing"]}
    return [line for line in lines if "file" in line], missing


def places(frames: list[Any], file: str = "crashes") -> list[list[tuple[str, int]]]:
    """The functions and lines of those frames in a file that have a line."""
    return [[(item["function"], item["line"]) for item in frame["functions"]] for frame in frames
            if file in frame["file"] and any(item["line"] for item in frame["functions"])]


def assert_agrees_with_llvm(frames: list[Any], file: Path) -> None:
    ours = [frame for frame in frames if Path(frame["file"]).name == file.name]
    theirs = names.ask_llvm(file, [int(frame["address"], 16) for frame in ours])
    assert ours
    assert [[frame[1:] for frame in names.frames_of(frame) if frame.line] for frame in ours] == [
        [frame[1:] for frame in reply if frame.line] for reply in theirs]
