"""Stripped Go programs are unwound and named by their own table."""

import pytest

from support.farstack import count
from support.go_builds import GoBuild, agreement

# scripts/check-go tries every architecture, mode and linker.
BUILDS = [GoBuild("debian"), GoBuild("1.26"), GoBuild("1.26", "arm64", "pie", "lld")]


@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_a_stripped_copy_has_the_names_lines_and_inlined_calls_of_the_dwarf(build, tmp_path):
    result = agreement(build.make(tmp_path))
    assert result.with_inlines > 100 and result.share >= 0.999, str(result)


@pytest.mark.parametrize("release", ["debian", "1.26"])
def test_a_leaf_without_a_frame_keeps_its_caller(release, record, tmp_path):
    GoBuild(release).make(tmp_path)
    recording = record(tmp_path / "stripped/table")
    busy = [stack for stack in recording.stacks if "main.outer" in stack.frames]
    assert count(busy) > 20
    for stack in busy:
        callers = stack.frames[:stack.frames.index("main.outer")]
        assert not stack.mark and [name.partition("[")[0] for name in callers] == [
            "runtime.goexit", "runtime.main", "main.main", "main.apply", "main.main.func1"]
    assert any(stack.frames[-2:] == ("main.middle_[i]", "main.(*counter).add_[i]")
               for stack in busy)
    assert "symbols" not in recording.stderr
