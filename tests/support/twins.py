"""Builds that share a build ID or their code, for the tests of identity."""

import subprocess
from pathlib import Path

from support.farstack import PROGRAMS, Recording, count
from support.programs import compiler

ONE_ID = "-Wl,--build-id=0x" + "5a" * 20
NO_ID = "-Wl,--build-id=none"


def build_twin(path: Path, name: str, *more: str, target: str = "native") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    source = PROGRAMS / "files/twin.c"
    options = ["-O1", "-g", "-fno-toplevel-reorder", f"-DNAME={name}", *more]
    if target != "native":
        options.append("-DMILLISECONDS=1000")  # the board takes fewer samples
    subprocess.run([*compiler(target), *options, source, "-o", path], check=True)
    return path


def build_patched(folder: Path, target: str = "native") -> Path:
    """A stripped program whose code patchelf has moved. The full one is in `folder`/symbols."""
    full = build_twin(folder / "symbols/app", "alpha", "-no-pie", "-Wl,--build-id", target=target)
    app = folder / "app"
    subprocess.run(["llvm-strip", full, "-o", app], check=True)
    subprocess.run(["patchelf", "--set-rpath", "$ORIGIN/" + "x" * 500, app], check=True)
    assert code_offset(app) != code_offset(full)
    return app


def code_offset(path: Path) -> str:
    table = subprocess.run(["readelf", "-SW", path], check=True, capture_output=True, text=True)
    words = table.stdout.split()
    return words[words.index(".text") + 3]


def share(recording: Recording, name: str) -> float:
    """Of the samples under twin_run(), the part that is in `name`."""
    under = [stack for stack in recording.stacks if "twin_run" in stack.frames]
    assert count(under) > 20
    return count([stack for stack in under if name in stack.frames]) / count(under)
