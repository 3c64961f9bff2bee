"""Runs the fuzz targets in turns, and counts their CPU time in a ledger."""

import argparse
import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

ROOT = Path(__file__).resolve().parent.parent
TURN_SECONDS = 60
SEPARATOR = b"\n~~\n"  # of an input's parts, as in tests/fuzz/fuzz.c
LIMITS = ["-timeout=0", "-rss_limit_mb=2048", "-malloc_limit_mb=512", "-report_slow_units=600"]
FUZZING = ["-DFARSTACK_SANITIZE=address,undefined",
           "-DCMAKE_C_FLAGS=-O1 -gline-tables-only -fsanitize=fuzzer-no-link"]
COVERAGE = ["-DCMAKE_C_FLAGS=-fprofile-instr-generate -fcoverage-mapping"]


@dataclass
class Total:
    seconds: float = 0
    runs: int = 0


@dataclass
class Turn:
    target: str
    process: subprocess.Popen[bytes]


class Campaign:
    """A folder with the program, each target's corpus, log and findings, and the ledger."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.program = folder / "farstack-fuzz"
        self.ledger = folder / "ledger.txt"
        self.subfolder("scratch")
        self.ledger.touch()

    def subfolder(self, *parts: str) -> Path:
        path = self.folder.joinpath(*parts)
        path.mkdir(parents=True, exist_ok=True)
        return path

    def install(self, program: Path) -> None:
        """Fuzzers that are running keep the old copy."""
        shutil.copy(program, self.folder / "next")
        (self.folder / "next").rename(self.program)

    def max_sizes(self) -> dict[str, str]:
        lines = subprocess.check_output([self.program, "--list"], text=True).splitlines()
        return dict(line.split() for line in lines)

    def total(self, target: str) -> Total:
        rows = [line.split() for line in self.ledger.read_text().splitlines()]
        own = [row for row in rows if row[0] == target]
        return Total(sum(float(row[1]) for row in own), sum(int(row[2]) for row in own))

    def log(self, target: str) -> Path:
        return self.subfolder("logs") / f"{target}.log"

    def start(self, target: str, seconds: int) -> Turn:
        corpus, seeds = self.subfolder("corpus", target), self.subfolder("seeds", target)
        command = [str(self.program), f"--target={target}"]
        subprocess.run([*command, f"--seeds={seeds}"], check=True)
        command += [f"--cpu-seconds={seconds}", f"-max_len={self.max_sizes()[target]}", *LIMITS,
                    "-print_final_stats=1", "-len_control=0", "-entropic_scale_per_exec_time=1",
                    f"-artifact_prefix={self.subfolder('findings', target)}/",
                    str(corpus), str(seeds)]
        with self.log(target).open("w") as log:
            return Turn(target, subprocess.Popen(command, stdout=log, stderr=log))

    def account(self, target: str, seconds: float) -> None:
        text = self.log(target).read_text(errors="replace")
        runs = re.findall(r"(?:^#|number_of_executed_units: +)(\d+)(?:\t|$)", text, re.MULTILINE)
        with self.ledger.open("a") as ledger:
            print(target, f"{seconds:.1f}", runs[-1] if runs else 0, file=ledger)


def build(name: str, options: list[str]) -> Path:
    folder = ROOT / "build" / name
    subprocess.run(["cmake", "-G", "Ninja", "-S", str(ROOT), "-B", str(folder),
                    "-DCMAKE_C_COMPILER=clang", "-DCMAKE_BUILD_TYPE=Fuzz", "-DFARSTACK_TESTS=ON",
                    "-DFARSTACK_FUZZ=ON", *options], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["ninja", "-C", str(folder), "farstack-fuzz"], check=True)
    return folder / "bin" / "farstack-fuzz"


def compile_elf_seeds(folder: Path) -> None:
    """What a compiler writes is too much to spell out in the target's own seeds."""
    triplets = ["aarch64-linux-gnu", "armv7-linux-gnueabihf", "x86_64-linux-gnu"]
    variants = [["-gdwarf-5"], ["-gdwarf-4", "-fno-asynchronous-unwind-tables"],
                ["-gdwarf-5", "-gz", "-funwind-tables", "-Wl,--hash-style=gnu"], ["-s"],
                ["-g", "-c", "-Qunused-arguments"], ["-g", "-gsplit-dwarf=single"]]
    for number, (triplet, variant) in enumerate(itertools.product(triplets, variants)):
        path = folder / f"compiled-{number}"
        subprocess.run(["clang", f"--target={triplet}", "-Os", "-fPIC", "-shared", "-nostdlib",
                        "-fuse-ld=lld", "-Wl,-z,max-page-size=16,--build-id,-e,_ZN4seed5entryEi",
                        *variant, str(ROOT / "tests/programs/fuzz_seed.c"), "-o", str(path)],
                       check=True)
        image = path.read_bytes()
        sample = b"\0" + image[24:26] + bytes(4) + image[24:26] * 20  # all at its entry
        path.write_bytes(SEPARATOR.join([sample, b"", image]))


def fuzz(campaign: Campaign, goals: dict[str, float], jobs: int) -> list[str]:
    """Returns the targets with a finding. The next turn goes to the one that is owed most."""
    running: dict[int, Turn] = {}
    failed: list[str] = []

    def stop(number: int, frame: FrameType | None) -> None:
        goals.clear()
        for turn in running.values():
            os.kill(turn.process.pid, signal.SIGUSR1)

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    while True:
        busy = failed + [turn.target for turn in running.values()]
        owed = {target: goal - campaign.total(target).seconds
                for target, goal in goals.items() if target not in busy}
        target = max(owed, key=lambda name: owed[name], default="")
        if target and owed[target] > 0 and len(running) < jobs:
            turn = campaign.start(target, min(int(owed[target]) + 1, TURN_SECONDS))
            running[turn.process.pid] = turn
            continue
        if not running:
            return failed
        pid, status, usage = os.wait4(-1, 0)
        turn = running.pop(pid)
        turn.process.returncode = os.waitstatus_to_exitcode(status)
        campaign.account(turn.target, usage.ru_utime + usage.ru_stime)
        if status and goals:
            failed.append(turn.target)
            print(f"{turn.target}: a finding; see {campaign.log(turn.target)}", flush=True)


def print_coverage(campaign: Campaign, targets: list[str]) -> None:
    """Of each of the product's files that the corpora reach."""
    program = str(build("fuzz-coverage", COVERAGE))
    counts = [str(campaign.subfolder("coverage") / f"{target}.profraw") for target in targets]
    for target, path in zip(targets, counts):
        inputs = [str(campaign.subfolder(kind, target)) for kind in ("corpus", "seeds")]
        subprocess.run([program, f"--target={target}", "-runs=0", *LIMITS, *inputs], check=True,
                       env={**os.environ, "LLVM_PROFILE_FILE": path}, stderr=subprocess.DEVNULL)
    merged = str(campaign.folder / "coverage" / "all.profdata")
    subprocess.run(["llvm-profdata", "merge", "-o", merged, *counts], check=True)
    report = subprocess.check_output(["llvm-cov", "report", program, f"-instr-profile={merged}",
                                      "-ignore-filename-regex=/tests/|^/usr/"], text=True)
    for row in (line.split() for line in report.splitlines()):
        if row and row[0].endswith(".c") and row[7] != row[8]:
            print(f"{row[0]:40} {row[9]:>8} of {row[7]} lines")
    print(f"line by line: llvm-cov show {program} -instr-profile={merged} FILE")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="default: all")
    parser.add_argument("--seconds", type=int, default=600, metavar="N",
                        help="CPU time for each target; default 600")
    parser.add_argument("--resume", action="store_true",
                        help="count the time that the ledger already has")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), metavar="N",
                        help="targets at once; default: one for each core")
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "fuzz-work", metavar="DIR",
                        help="for corpora, findings and the ledger; default build/fuzz-work")
    parser.add_argument("--no-build", action="store_true", help="use the program that is in DIR")
    parser.add_argument("--coverage", action="store_true",
                        help="afterwards, list the lines that the corpora reach")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    campaign = Campaign(arguments.work.resolve())
    os.environ["TMPDIR"] = str(campaign.subfolder("scratch"))
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    if not arguments.no_build:
        campaign.install(build("fuzz", FUZZING))
    known = campaign.max_sizes()
    targets = arguments.targets or list(known)
    for target in set(targets) - set(known):
        sys.exit(f"there is no target {target}; choose from {', '.join(known)}")

    if "elf" in targets and not arguments.no_build:
        compile_elf_seeds(campaign.subfolder("seeds", "elf"))
    goals = {target: arguments.seconds + (0 if arguments.resume else campaign.total(target).seconds)
             for target in targets}
    failed = fuzz(campaign, goals, arguments.jobs)
    print(f"{'target':10} {'CPU seconds':>11} {'runs':>12}")
    for target in targets:
        total = campaign.total(target)
        verdict = "  FAILED" if target in failed else ""
        print(f"{target:10} {total.seconds:11.0f} {total.runs:12,}{verdict}")
    if arguments.coverage and not failed:
        print_coverage(campaign, targets)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
