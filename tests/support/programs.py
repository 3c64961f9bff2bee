"""Compiles test programs, and parts their symbols from them."""

import platform
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from foreign import tree
from support.farstack import PROGRAMS, Word

TRIPLETS = {"arm64": "aarch64-linux-gnu", "armhf": "arm-linux-gnueabihf"}
# The flags of a release build on a device. Without tail calls, stacks are as they were written.
RELEASE = "-O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls -D_GNU_SOURCE -pthread".split()


def is_arm64(target: str) -> bool:
    return target == "arm64" or (target == "native" and platform.machine() == "aarch64")


def compiler(target: str, family: str = "gcc") -> list[str]:
    """The start of a command that compiles for "native", or for the board's C libraries."""
    if target == "native":
        return [family]
    triplet = TRIPLETS[target]
    root = tree(f"sysroot-{target}")
    command = [f"{triplet}-gcc"]
    if family == "clang":
        command = ["clang", f"--target={triplet}", "--gcc-toolchain=/usr", "-Qunused-arguments"]
    return command + [
        f"--sysroot={root}", "-U_TIME_BITS",
        f"-isystem{root}/usr/include/{triplet}", f"-isystem{root}/usr/include",
        f"-B{root}/usr/lib/{triplet}", f"-L{root}/usr/lib/{triplet}",
    ]


class Build(NamedTuple):
    symbols: Path  # the folder of full files, for --symbols
    stripped: Path  # the folder of stripped copies, for the device

    @classmethod
    def create(cls, folder: Path) -> "Build":
        build = cls(folder / "symbols", folder / "stripped")
        for part in build:
            part.mkdir(parents=True, exist_ok=True)
        return build

    def strip(self, target: str) -> None:
        """Makes a stripped copy of each full file."""
        tool = "strip" if target == "native" else f"{TRIPLETS[target]}-strip"
        for full in self.symbols.iterdir():
            shutil.copy(full, self.stripped)
            subprocess.run([tool, self.stripped / full.name], check=True)


def build_program(folder: Path, target: str, source: str, *more: Word) -> Build:
    """Builds tests/programs/SOURCE, signing return addresses on arm64. `more` goes to gcc."""
    build = Build.create(folder)
    protection = ["-mbranch-protection=standard"] if is_arm64(target) else []
    output = build.symbols / Path(source).stem
    subprocess.run(
        [*compiler(target), *RELEASE, *protection, "-o", output, source, *more],
        cwd=PROGRAMS, check=True,
    )
    build.strip(target)
    return build
