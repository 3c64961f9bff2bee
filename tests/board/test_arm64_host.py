"""farstack built for arm64, under qemu-user: its libunwind, and its profiles against ours."""

import platform

import pytest

from support.engines import (
    REQUIRED_SHARE, compare, libunwind_shapes, resolve_with_libunwind, run_on_arm64, sqlite,
)
from support.farstack import Recording, count
from support.files import without_profile
from support.shapes import arguments, faults
from support.variants import VARIANTS, build_variant

SOME_SHAPES = "inlined nested_signal vdso join thread".split()
# A busy workstation makes the board skip most of its timer's ticks.
RATE = ("-F", "2999")


def test_libunwind_gives_the_stacks_that_the_shapes_were_written_to_have(board, record, tmp_path):
    build = build_variant(VARIANTS[0]._replace(protection="none"), board.name, tmp_path)
    shapes = libunwind_shapes(VARIANTS[0], board.name)
    program = board.copy(build.stripped, to="/tmp/unsigned") + "/shapes"
    recording = record([program, *arguments(shapes)], "--symbols", build.symbols, *RATE)
    resolved = resolve_with_libunwind(recording, "--symbols", build.symbols, arm64=True)
    if found := faults(resolved, shapes):
        pytest.fail("\n".join(found), pytrace=False)


def test_the_engines_agree_on_sqlite(record):
    recording = record(sqlite(10_000), "--no-join")
    agreement = compare(recording, resolve_with_libunwind(recording, arm64=True))
    assert agreement.compared >= max(200, 0.95 * agreement.samples), agreement
    assert agreement.share >= REQUIRED_SHARE, agreement


def assert_both_hosts_give_one_profile(recording, *options):
    bare = without_profile(recording)
    ours = bare.resolve(*options)
    result = run_on_arm64(bare.farstack, "resolve", bare.path, *options, "-o", "arm64.fstk")
    assert result.returncode == 0, result.stderr
    theirs = Recording(bare.farstack, bare.path.with_name("arm64.fstk"), 0, "", "")
    assert count([stack for stack in theirs.stacks if "inner_inline_[i]" in stack.frames]) >= 50
    assert theirs.stacks == ours.stacks
    assert theirs.info == ours.info
    assert theirs.path.read_bytes() == ours.path.read_bytes()


def assert_refused(result, architecture):
    assert result.returncode == 2
    [message] = result.stderr.splitlines()
    assert f"cannot unwind {architecture} samples with libunwind" in message


def test_a_signed_arm64_capture_on_both_hosts(board, record, farstack, tmp_path):
    build = build_variant(VARIANTS[0], board.name, tmp_path)
    program = board.copy(build.stripped, to="/tmp/signed") + "/shapes"
    recording = record([program, *SOME_SHAPES], "--symbols", build.symbols, *RATE)
    assert_both_hosts_give_one_profile(recording, "--symbols", build.symbols)

    # libunwind 1.6 rejects the signing opcode, and would go on by guessing.
    resolved = resolve_with_libunwind(recording, "--symbols", build.symbols, arm64=True)
    signed = [stack for stack in resolved.stacks if stack.thread == "inlined"]
    assert count(signed) >= 50
    assert {(stack.mark, stack.user_frames[0]) for stack in signed} == {
        ("[truncated]", "shape_inlined")
    }
    assert resolved.info["cut"]["no_unwind_info"] >= count(signed)

    if platform.machine() != "aarch64":
        result = farstack.run("report", recording.path, "--unwinder", "libunwind", check=False)
        assert_refused(result, "arm64")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it records an x86-64 program here")
def test_an_x86_64_capture_on_both_hosts(farstack, tmp_path):
    build = build_variant(VARIANTS[0], "native", tmp_path)
    recording = farstack.record([build.stripped / "shapes", *SOME_SHAPES])
    assert_both_hosts_give_one_profile(recording, "--symbols", build.symbols)
    result = run_on_arm64(farstack, "report", recording.path, "--unwinder", "libunwind")
    assert_refused(result, "x86-64")
