"""Builds and judges tests/programs/jit/copied.c."""

from pathlib import Path

from support.farstack import Recording, count
from support.programs import build_program

WAYS = ("moved", "writable", "other")


def build_copied(folder: Path, target: str, *flags: str) -> Path:
    one_segment = "-Wl,-z,max-page-size=65536"
    return build_program(folder, target, "jit/copied.c", one_segment, *flags).symbols / "copied"


def assert_named_only_if_copied(recording: Recording, how: str) -> None:
    stacks = recording.folded("--no-inline")
    named = count([stack for stack in stacks if "leaf" in stack.frames])
    whole = count([s for s in stacks if not s.mark and ";main;middle;leaf" in ";".join(s.frames)])
    nameless = recording.info["generated_code"]["nameless"]
    if how == "other":
        assert named == 0 and nameless >= 20, stacks
    else:
        assert named == whole >= 20 and nameless == 0, stacks
