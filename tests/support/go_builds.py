"""Builds a Go program in each way that moves its table, and checks the names of a stripped copy.

Run as a program, it checks every build.
"""

import itertools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import foreign
from support import names
from support.farstack import PROGRAMS

TRIPLETS = {
    "amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu", "arm": "arm-linux-gnueabihf"
}


class GoBuild(NamedTuple):
    release: str  # "debian" or "1.26"
    arch: str = foreign.NATIVE
    mode: str = "exe"
    linker: str = "go"

    def __str__(self) -> str:
        return "-".join(self)

    def make(self, folder: Path) -> Path:
        """Returns the full program. Its stripped copy is in the folder `stripped` beside it."""
        go = "go"
        if self.release != "debian":
            go = str(foreign.tree("go-1.26") / "usr/lib/go-1.26/bin/go")
        external = self.linker != "go"
        # The tiny limit splits the code into several sections, as a large program's is.
        flags = f"-linkmode=external -extldflags=-fuse-ld={self.linker} -debugtextsize=200000"
        environment = {
            "GOARCH": self.arch, "GOCACHE": str(foreign.CACHE / "go"), "GOROOT": "",
            "GOTOOLCHAIN": "local", "GOPATH": str(folder / "gopath"),
            "CGO_ENABLED": str(int(external)), "CC": f"clang --target={TRIPLETS[self.arch]}",
        }
        program = folder / "table"
        subprocess.run(
            [go, "build", f"-buildmode={self.mode}", f"-ldflags={flags if external else ''}",
             "-o", program, PROGRAMS / "names/table.go"],
            env={**os.environ, **environment}, check=True,
        )
        (folder / "stripped").mkdir()
        subprocess.run(["llvm-strip", program, "-o", folder / "stripped/table"], check=True)
        return program


def without_type_arguments(frames: list[names.Frame]) -> list[tuple[str, str, int]]:
    """The table has "[...]" in their place before Go 1.21, and DWARF's paths are normalized."""
    return [(re.sub(r"\[.*\]|\.abi0$", "", f.function), os.path.basename(f.file), f.line)
            for f in frames]


def agreement(program: Path) -> names.Agreement:
    """Between the stripped copy, and llvm-symbolizer on the full one, within Go's functions."""
    symbols = [s for s in names.code_symbols(program)
               if re.match(r"(main|runtime)\.", s.name) and "tramp" not in s.name]
    addresses = [address for symbol in symbols
                 for address in range(symbol.start, symbol.start + symbol.size,
                                      4 if symbol.name.startswith("main.") else 124)]
    ours = names.name_addresses(addresses, program.parent / "stripped/table")
    pairs = [(address, without_type_arguments(answer.frames), without_type_arguments(reply))
             for address, answer, reply in zip(addresses, ours, names.ask_llvm(program, addresses))
             if reply[-1].line]  # Go's DWARF lacks the first line of some functions
    differences = [f"{address:#x}\n  farstack {got}\n  llvm     {wanted}"
                   for address, got, wanted in pairs if got != wanted]
    return names.Agreement(len(pairs), len(pairs),
                           sum(len(wanted) > 1 for _, _, wanted in pairs), 0, differences)


def main() -> int:
    links = [("exe", "go"), ("pie", "go"), ("exe", "bfd"), ("pie", "bfd"), ("pie", "lld"),
             ("c-shared", "lld")]
    builds = [GoBuild(release, arch, *link) for release, arch, link
              in itertools.product(["debian", "1.26"], ["amd64", "arm64"], links)]
    worst = 1.0
    for build in [*builds, GoBuild("debian", "arm"), GoBuild("1.26", "arm")]:
        with tempfile.TemporaryDirectory() as folder:
            result = agreement(build.make(Path(folder)))
        print(f"{build}: {result}", flush=True)
        worst = min(worst, result.share)
    return int(worst < 0.999)


if __name__ == "__main__":
    sys.exit(main())
