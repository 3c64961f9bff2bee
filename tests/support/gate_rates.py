"""Measures how often `farstack diff --fail-above 10` is wrong."""

import abc
import argparse
import collections
import json
import random
import sys
import tempfile
from pathlib import Path
from typing import Callable, NamedTuple

from support.farstack import Farstack, Word
from support.page import Frame, Run, make_capture
from support.programs import build_program

SAMPLES = 20_000
SLOWDOWN = 30
OUTCOMES = {0: "passed", 1: "failed", 3: "undecided"}
QUERY = """
with recursive n(i) as (select 1 union all select i + 1 from n limit {})
select count(distinct printf('%x', i * 2654435761 % 1000003)) from n
"""


class Workload(NamedTuple):
    # From an amount of work, and the percentage by which `tenth` is to be slower.
    command: Callable[[int, int], list[Word]]
    trial_amount: int
    has_tenth: bool = True


def workloads(split: Path) -> dict[str, Workload]:
    def of_split(order: str, rounds: int, trial_steps: int) -> Workload:
        return Workload(lambda steps, slow: [split, order, str(rounds), str(steps), str(slow)],
                        trial_steps)

    return {
        "rounds": of_split("ordered", 300, 500),
        "drawn": of_split("drawn", 10_000, 10),
        "phases": of_split("ordered", 1, 150_000),
        "sqlite": Workload(lambda work, _: ["sqlite3", ":memory:", QUERY.format(work)], 200_000,
                           has_tenth=False),
    }


class Bench(abc.ABC):
    """Makes captures in a folder, and compares them. Those already there are used again."""

    def __init__(self, folder: Path, has_tenth: bool = True) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.farstack, self.has_tenth = Farstack(folder), has_tenth

    @abc.abstractmethod
    def make(self, path: Path, slowdown: int) -> None:
        """Writes a capture in which `tenth` is slower by that percentage."""

    def capture(self, name: str, slowdown: int = 0) -> str:
        path = self.farstack.folder / f"{name}.fstk"
        if not path.exists():
            self.make(path, slowdown)
        return path.name

    def side(self, name: str, numbers: range, slowdown: int) -> str:
        return ",".join(self.capture(f"{name}-{number}", slowdown) for number in numbers)

    def judge(self, pairs: int, per_side: int, slowdown: int) -> "collections.Counter[str]":
        tally: collections.Counter[str] = collections.Counter()
        for first in range(0, pairs * per_side, per_side):
            numbers = range(first, first + per_side)
            base = self.side("base", numbers, 0)
            new = self.side("slow" if slowdown else "equal", numbers, slowdown)
            result = self.farstack.run("diff", base, new, "--fail-above", "10", "--json",
                                       check=False)
            if result.returncode not in OUTCOMES:
                sys.exit(result.stderr)
            answer = json.loads(result.stdout)
            blamed = [row["function"] for row in answer["functions"]
                      if row["verdict"] == "regressed"]
            tally[OUTCOMES[result.returncode]] += 1
            tally["caught"] += "tenth" in blamed
            tally["samples"] += answer["base"]["samples"]
        return tally


class Recorded(Bench):
    def __init__(self, folder: Path, workload: Workload, frequency: int) -> None:
        super().__init__(folder, workload.has_tenth)
        self.workload, self.frequency, self.work = workload, frequency, workload.trial_amount
        for trial in ("trial-1", "trial-2"):
            info = self.farstack.run("info", self.capture(trial), "--json").stdout
            self.work = round(self.work * SAMPLES / json.loads(info)["samples"])

    def make(self, path: Path, slowdown: int) -> None:
        command = self.workload.command(self.work, slowdown)
        options = ["-e", "cpu-clock", "-F", str(self.frequency)]
        self.farstack.record(command, *options).path.rename(path)


class Simulated(Bench):
    """No recording: independent draws from 60 functions, seeded by the capture's name."""

    def make(self, path: Path, slowdown: int) -> None:
        shares = {"tenth": 100 + slowdown, **{f"f{i}": 50 if i < 9 else 9 for i in range(59)}}
        draws = random.Random(path.name).choices(list(shares), list(shares.values()), k=SAMPLES)
        make_capture(path, [Run([Frame("main"), Frame(name)], count)
                            for name, count in collections.Counter(draws).items()])


def measure(name: str, bench: Bench, pairs: int, per_side: int) -> bool:
    """Prints a line each for equal and slower runs, and tells whether both are in bounds."""
    good = True
    for slowdown in (0, SLOWDOWN) if bench.has_tenth else (0,):
        tally = bench.judge(pairs, per_side, slowdown)
        outcomes = ", ".join(f"{tally[outcome]} {outcome}" for outcome in OUTCOMES.values())
        print(f"{name}, {f'{slowdown}% slower' if slowdown else 'equal'}: {pairs} pairs of "
              f"{per_side} a side, {tally['samples'] // pairs:,} samples a side: {outcomes}"
              + (f"; tenth named in {tally['caught']}" if slowdown else ""), flush=True)
        good &= tally["caught"] >= 0.95 * pairs if slowdown else tally["failed"] <= 0.01 * pairs
    return good


def main() -> int:
    parser = argparse.ArgumentParser("scripts/check-diff-gate", description=__doc__)
    parser.add_argument("workload", nargs="*", default=["rounds", "drawn"],
                        help="rounds and drawn (the default), phases, sqlite or simulated")
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--per-side", type=int, default=1, help="captures on each side")
    parser.add_argument("--frequency", type=int, default=20_000)
    parser.add_argument("--keep", type=Path, help="a folder for the captures, to use them again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.keep or Path(temporary)).absolute()
        known = workloads(build_program(folder, "native", "split.c").symbols / "split")
        if not set(arguments.workload) <= {*known, "simulated"}:
            parser.error(f"the workloads are {', '.join(known)} and simulated")
        results = []
        for name in arguments.workload:
            bench = (Recorded(folder / name, known[name], arguments.frequency) if name in known
                     else Simulated(folder / name))
            results.append(measure(name, bench, arguments.pairs, arguments.per_side))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
