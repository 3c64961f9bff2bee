"""Compares the main unwinder with libunwind on real programs. scripts/check-libunwind runs this."""

import collections
import platform
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from foreign import tree
from support.board import Board
from support.farstack import BIN, Farstack, Recording, Word
from support.real_work import sqlite_work
from support.shapes import CUT, Shape, shapes_for
from support.variants import Variant

REQUIRED_SHARE = 0.999

PYTHON_WORK = """
import decimal, hashlib, json, re, sys, threading, time, zlib

def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

def work():
    while time.process_time() < float(sys.argv[1]):
        rows = [{"id": i, "name": f"probe{i}", "value": fibonacci(i % 12)} for i in range(200)]
        text = json.dumps(sorted(rows, key=lambda row: row["value"]))
        assert len(re.findall(r"probe\\d+", text)) == len(json.loads(text))
        hashlib.sha256(zlib.compress(text.encode())).hexdigest()
        compile(text, "rows", "eval")
        decimal.Decimal(len(text)).ln()

threading.Thread(target=work).start()
work()
"""
CPP_WORK = """
#include <regex>
bool is_probe(const std::string &name) { return std::regex_match(name, std::regex("probe[0-9]+")); }
"""


def python(seconds: float) -> list[Word]:
    return ["/usr/bin/python3", "-c", PYTHON_WORK, str(seconds)]


def sqlite(rows: int) -> list[Word]:
    return ["/usr/bin/sqlite3", ":memory:", sqlite_work(rows)]


def gxx(folder: Path, *options: str) -> list[Word]:
    (folder / "probe.cc").write_text(CPP_WORK)
    return ["g++", *options, "-c", folder / "probe.cc", "-o", folder / "probe.o"]


def libunwind_shapes(variant: Variant, machine: str) -> list[Shape]:
    """One shape for each way through the engine."""
    names = (
        "calls recursion noreturn alloca expression signal nested_signal sigaltstack qsort plt "
        "framed_library huge_frame no_progress thread dlopen after_dlclose"
    ).split()
    return [
        shape._replace(marks=CUT) if shape.name == "framed_library" else shape
        for shape in shapes_for(variant, machine) if shape.name in names
    ]


def run_on_arm64(farstack: Farstack, *arguments: Word) -> "subprocess.CompletedProcess[str]":
    """Runs the arm64 build of farstack under qemu-user, in the same folder and cache."""
    command: list[Word] = ["qemu-aarch64", "-L", tree("sysroot-host-arm64"), BIN / "farstack-arm64"]
    return subprocess.run(
        [*command, *arguments], cwd=farstack.folder, env=farstack.environment, timeout=1800,
        stdin=subprocess.DEVNULL, capture_output=True, text=True,
    )


def resolve_with_libunwind(recording: Recording, *options: Word, arm64: bool = False) -> Recording:
    farstack, path = recording.farstack, recording.path.with_suffix(".libunwind.fstk")
    words: list[Word] = ["resolve", recording.path, "--unwinder=libunwind", "--no-join", "-o", path]
    if arm64:
        result = run_on_arm64(farstack, *words, *options)
    else:
        result = farstack.run(*words, *options)
    assert result.returncode == 0, result.stderr
    return Recording(farstack, path, result.returncode, result.stdout, result.stderr)


@dataclass
class Agreement:
    samples: int = 0
    complete: int = 0  # by the main engine
    compared: int = 0  # the stacks that libunwind completes
    agreed: int = 0
    # Keyed by how each walk ended, and by the frame at which the two part or end.
    others: "collections.Counter[str]" = field(default_factory=collections.Counter)

    @property
    def share(self) -> float:
        return self.agreed / max(self.compared, 1)

    def add(self, line: str) -> None:
        our_end, their_end, *stacks = line.split("\t")
        self.samples += 1
        self.complete += our_end == "complete"
        self.compared += their_end == "complete"
        if not stacks:
            self.agreed += 1
            return
        ours, theirs = (stack.split(";")[:-1] for stack in stacks)
        shared = 0
        while shared < min(len(ours), len(theirs)) and ours[shared] == theirs[shared]:
            shared += 1
        verb = "part after" if shared < min(len(ours), len(theirs)) else "alike up to"
        place = ours[shared - 1] if shared else "the leaf"
        if ours == theirs and our_end == their_end:
            place = "the same frame"
        self.others[f"main {our_end}, libunwind {their_end}: {verb} {place}"] += 1

    def __str__(self) -> str:
        heading = (
            f"{self.samples} samples; the main engine completes {self.complete} and libunwind "
            f"{self.compared}, of which {self.agreed} agree ({self.share:.3%})"
        )
        return heading + "".join(f"\n  {n:6} {kind}" for kind, n in self.others.most_common())


def compare(ours: Recording, theirs: Recording) -> Agreement:
    """`ours` must have been recorded with --no-join."""
    agreement = Agreement()
    command = [BIN / "compare-stacks", ours.path, theirs.path]
    for line in subprocess.check_output(command, text=True).splitlines():
        agreement.add(line)
    return agreement


def measure(farstack: Farstack, command: list[Word], *options: Word, arm64: bool) -> Agreement:
    recording = farstack.record(command, "--no-join", "-e", "cpu-clock", *options)
    agreement = compare(recording, resolve_with_libunwind(recording, arm64=arm64))
    print(f"{'arm64' if arm64 else platform.machine()} {Path(command[0]).name}: {agreement}",
          flush=True)
    return agreement


def measure_all(folder: Path) -> list[Agreement]:
    farstack = Farstack(folder)
    native = [gxx(folder, "-O2"), python(6), sqlite(1_500_000)]
    results = [measure(farstack, command, "-F", "9973", arm64=False) for command in native]
    with Board("6.1", folder) as board:
        with board.agent(BIN / "farstack-agent-arm64", farstack.keygen()) as agent:
            return results + [
                measure(farstack, command, *agent.device_options, arm64=True)
                for command in (python(12), sqlite(120_000))
            ]


def main(kept_folder: list[str]) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(kept_folder[0] if kept_folder else scratch).absolute()
        folder.mkdir(exist_ok=True)
        results = measure_all(folder)
    compared = sum(result.compared for result in results)
    print(f"In all, {sum(result.agreed for result in results)} of {compared} agree")
    return 0 if compared >= 100_000 and all(r.share >= REQUIRED_SHARE for r in results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
