"""Builds and judges tests/programs/jit/reuse.c, whose callers tell which name is right."""

import re
from pathlib import Path

from support.farstack import Recording
from support.programs import build_program


def build_reuse(folder: Path, target: str) -> Path:
    flags = ["-fno-omit-frame-pointer", "-fno-stack-protector"]
    return build_program(folder, target, "jit/reuse.c", *flags).symbols / "reuse"


def named_share(recording: Recording) -> float:
    """Of the samples in generated code. No name may be wrong, and `info` must count the rest."""
    named = nameless = 0
    for stack in recording.folded("--no-inline"):
        path = ";".join(stack.frames)
        assert not re.search(r"from_(\d);code_(?!\1)", path), stack
        named += stack.samples * ("code_" in path)
        nameless += stack.samples * ("[unknown]_[j]" in path)
    counts = recording.info["generated_code"]
    assert (counts["samples"], counts["nameless"]) == (named + nameless, nameless)
    assert sum(counts["reasons"].values()) == nameless
    assert named + nameless >= 50
    return named / (named + nameless)
