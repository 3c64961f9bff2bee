"""Measures how often `farstack diff --fail-above 10` is wrong."""

import abc
import argparse
import collections
import itertools
import json
import random
import sys
import tempfile
from pathlib import Path

from support.farstack import Farstack
from support.gate_workloads import Workload, workloads
from support.page import Frame, Run, make_capture
from support.programs import build_program

OUTCOMES = {0: "passed", 1: "failed", 3: "undecided"}


class Bench(abc.ABC):
    """Makes captures in a folder, and compares them. Those already there are used again."""

    is_noisy = False

    def __init__(self, folder: Path, planted: str, arguments: argparse.Namespace) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.farstack, self.planted, self.arguments = Farstack(folder), planted, arguments
        self.slowdowns = (0, arguments.slowdown) if planted else (0,)

    @abc.abstractmethod
    def make(self, path: Path, slowdown: int) -> None:
        """Writes a capture in which the planted function is slower by that percentage."""

    def capture(self, name: str, slowdown: int = 0) -> str:
        path = self.farstack.folder / f"{name}.fstk"
        if not path.exists():
            self.make(path, slowdown)
        return path.name

    def sides(self) -> dict[int, list[str]]:
        """For each slowdown, the arguments that can stand for a side. No two share a capture."""
        count, per_side = self.arguments.captures, self.arguments.per_side
        names = {(slowdown, number): self.capture(f"slower-{slowdown}-{number}", slowdown)
                 for number in range(count) for slowdown in self.slowdowns}
        return {slowdown: [",".join(names[slowdown, first + i] for i in range(per_side))
                           for first in range(0, count - per_side + 1, per_side)]
                for slowdown in self.slowdowns}

    def judge(self, bases: list[str], news: list[str]) -> "collections.Counter[str]":
        tally: collections.Counter[str] = collections.Counter()
        for base, new in itertools.product(bases, news):
            if base == new:
                continue
            result = self.farstack.run("diff", base, new, "--fail-above", "10", "--json",
                                       *["--absolute"] * self.arguments.absolute, check=False)
            if result.returncode not in OUTCOMES:
                sys.exit(result.stderr)
            answer = json.loads(result.stdout)
            tally["pairs"] += 1
            tally[OUTCOMES[result.returncode]] += 1
            tally["caught"] += any(row["function"] == self.planted and row["verdict"] == "regressed"
                                   for row in answer["functions"])
            tally["samples"] += answer["base"]["samples"]
        return tally


class Recorded(Bench):
    def __init__(self, folder: Path, workload: Workload, arguments: argparse.Namespace) -> None:
        super().__init__(folder, workload.planted, arguments)
        self.workload, self.work = workload, workload.trial_amount
        self.is_noisy = workload.is_noisy
        for trial in ("trial-1", "trial-2"):
            info = self.farstack.run("info", self.capture(trial), "--json").stdout
            self.work = round(self.work * arguments.samples / json.loads(info)["samples"])

    def make(self, path: Path, slowdown: int) -> None:
        command = self.workload.command(self.work, slowdown)
        options = ["-e", "cpu-clock", "-F", str(self.arguments.frequency)]
        self.farstack.record(command, *options).path.rename(path)


class Simulated(Bench):
    """No recording: independent draws from 60 functions, seeded by the capture's name."""

    def make(self, path: Path, slowdown: int) -> None:
        shares = {"tenth": 100 + slowdown, **{f"f{i}": 50 if i < 9 else 9 for i in range(59)}}
        draws = random.Random(path.name).choices(list(shares), list(shares.values()),
                                                 k=self.arguments.samples)
        make_capture(path, [Run([Frame("main"), Frame(name)], len(list(run)))
                            for name, run in itertools.groupby(draws)])


def measure(name: str, bench: Bench) -> bool:
    """Prints a line each for equal and slower runs, and tells whether both are in bounds."""
    good, sides = True, bench.sides()
    for slowdown in bench.slowdowns:
        tally = bench.judge(sides[0], sides[slowdown])
        pairs = tally["pairs"]
        outcomes = ", ".join(f"{tally[outcome]} {outcome}" for outcome in OUTCOMES.values())
        print(f"{name}, {f'{slowdown}% slower' if slowdown else 'equal'}: {pairs} pairs, "
              f"{tally['samples'] // pairs:,} samples a side: {outcomes}"
              + (f"; {bench.planted} named in {tally['caught']}" if slowdown else ""), flush=True)
        if not slowdown:
            good &= tally["failed"] <= 0.01 * pairs
        elif not bench.is_noisy:
            good &= tally["caught"] >= 0.95 * pairs
    return good


def main() -> int:
    parser = argparse.ArgumentParser("scripts/check-diff-gate", description=__doc__)
    parser.add_argument("workload", nargs="*", default=["rounds", "drawn", "sqlite", "python"],
                        help="rounds, drawn, sqlite and python (the default), phases, sqlite-join, "
                             "python-phases or simulated")
    parser.add_argument("--captures", type=int, default=15,
                        help="how many to make of each build; each is compared with all others")
    parser.add_argument("--per-side", type=int, default=1, help="captures on each side")
    parser.add_argument("--samples", type=int, default=20_000, help="to aim at in each capture")
    parser.add_argument("--slowdown", type=int, default=30, help="the percentage to plant")
    parser.add_argument("--frequency", type=int, default=20_000)
    parser.add_argument("--absolute", action="store_true", help="give diff that option")
    parser.add_argument("--keep", type=Path, help="a folder for the captures, to use them again")
    arguments = parser.parse_args()
    if not 0 < 2 * arguments.per_side <= arguments.captures:
        parser.error("--captures must be enough for two sides")
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.keep or Path(temporary)).absolute()
        known = workloads(build_program(folder, "native", "split.c").symbols / "split")
        if not set(arguments.workload) <= {*known, "simulated"}:
            parser.error(f"the workloads are {', '.join(known)} and simulated")
        results = [measure(name, Recorded(folder / name, known[name], arguments) if name in known
                           else Simulated(folder / name, "tenth", arguments))
                   for name in arguments.workload]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
