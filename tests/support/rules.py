"""Compares rules that are read off the code with the compiler's CFI, at every instruction.

As a command: python3 -m support.rules FILE, in tests/ with scripts/ in PYTHONPATH.
"""

import collections
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

from support.farstack import BIN, Word
from support.programs import TRIPLETS

INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+?) *\t([a-z].*)$", re.MULTILINE)
CALL = re.compile(r"bl[xr]?(eq|ne|cs|cc|mi|pl|hi|ls|ge|lt|gt|le)?\t|call ")
LEAVES = re.compile(r"(b|b\.[nw]|bx|br|ret)(\t|$)")
MOVES_LR = re.compile(r"(push|pop|(ld|st)[mrp]).*\b(lr|x30)\b")
SP_AND_LR = {"armhf": (13, 14), "arm64": (31, 30), "x86-64": (7, 16)}
FRAME_POINTERS = {"armhf": (7, 11), "arm64": (29,), "x86-64": (6,)}
TOOLS = {**TRIPLETS, "x86-64": "x86_64-linux-gnu"}
# x86-64 code is read with its neighbours' CFI in mind, so the reader must not have any.
NO_CFI = ["--rename-section=.eh_frame=.unread", "--remove-section=.eh_frame_hdr"]
PADDING = re.compile(r"(data16 |cs )*nop|udf|brk|int3|xchg +%ax,%ax")


class Place(NamedTuple):
    query: str
    text: str
    lr_in_both: bool  # just saved or restored, so a rule may take it from the register or the slot


class Rule(NamedTuple):
    base: int
    offset: int
    saved: dict[int, int]


class Comparison(NamedTuple):
    """Places by verdict: "same", "other base", "unknown" or "differs"."""

    places: dict[str, list[str]]

    @property
    def total(self) -> int:
        return sum(map(len, self.places.values()))

    def share(self, *verdicts: str) -> float:
        return sum(len(self.places[verdict]) for verdict in verdicts) / self.total

    def __str__(self) -> str:
        counts = [f"{len(found)} {verdict}" for verdict, found in sorted(self.places.items())]
        return f"{self.total} places: {', '.join(counts)}"


def output(*command: Word, text: str = "") -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def places(file: Path, target: str) -> Iterator[Place]:
    """Every instruction but padding and traps, and every return address."""
    listing = output(f"{TOOLS[target]}-objdump", "-d", "--wide", file)
    lr_in_both = False
    for digits, code, text in INSTRUCTION.findall(listing):
        address, is_thumb = int(digits, 16), len(code.split()[0]) == 4
        if not PADDING.match(text):
            yield Place(f"{address:x}", text, lr_in_both)
        if CALL.match(text):
            after = address + len(code.replace(" ", "")) // 2 + is_thumb
            yield Place(f"{after:x} r", f"after {text}", False)
        if CALL.match(text) or LEAVES.match(text) or re.search(r"\b(lr|[xw]30)\b", text):
            lr_in_both = bool(MOVES_LR.match(text))


def parse_rule(text: str) -> Optional[Rule]:
    numbers = [int(number) for number in re.findall(r"-?\d+", text)]
    if not numbers:
        return None
    return Rule(numbers[0], numbers[1], dict(zip(numbers[2::2], numbers[3::2])))


def verdict_on(place: Place, expected: Rule, found: Optional[Rule], target: str) -> str:
    if not found:
        return "unknown"
    sp, lr = SP_AND_LR[target]
    slots = set(expected.saved) & set(found.saved) & {lr, *FRAME_POINTERS[target]}
    if any(expected.saved[number] != found.saved[number] for number in slots):
        return "differs"
    if expected.base != found.base:
        return "other base"
    is_popped = found.base == sp and expected.saved.get(lr, 0) < -found.offset
    lr_agrees = (lr in expected.saved) == (lr in found.saved) or is_popped or place.lr_in_both
    return "same" if expected.offset == found.offset and lr_agrees else "differs"


def compare(file: Path, target: str, *removals: str, most: int = 20_000) -> Comparison:
    """`removals` tell objcopy what the reader must do without.

    Of a file with more than `most` places, a seeded choice is compared.
    """
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy")
        output(f"{TOOLS[target]}-objcopy", "--strip-debug", *removals, file, copy)
        asked = list(places(file, target))
        if len(asked) > most:
            asked = sorted(random.Random(1).sample(asked, most))
        answers = output(BIN / "compare-rules", file, copy,
                         text="".join(f"{place.query}\n" for place in asked))
    verdicts = collections.defaultdict(list)
    for place, answer in zip(asked, answers.splitlines(), strict=True):
        expected, found = map(parse_rule, answer.split("\t")[1:])
        if expected:
            verdicts[verdict_on(place, expected, found, target)].append(f"{answer}\t{place.text}")
    return Comparison(verdicts)


def main(file: Path) -> None:
    header = output("readelf", "-h", file)
    target = "arm64" if "AArch64" in header else "x86-64" if "X86-64" in header else "armhf"
    choices: list[list[str]] = [[], ["--strip-all"]]
    if target == "x86-64":
        choices = [[*choice, *NO_CFI] for choice in choices]
    for removals in choices:
        comparison = compare(file, target, *removals)
        heading = "stripped:" if "--strip-all" in removals else "with symbols:"
        for verdict in "differs", "unknown":
            for place in comparison.places[verdict]:
                print(heading, verdict, place)
        print(heading, comparison, file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
