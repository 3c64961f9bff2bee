"""A smoke test of the newest kernel and of a 32-bit one. The phone runs 5.10."""

import pytest

from support.board import Board
from support.farstack import BIN, count
from support.programs import build_program
from support.targets import EACH_FAULT, by_thread


@pytest.mark.parametrize("model", ["sid", "armhf"])
def test_stacks_are_whole_and_the_kernel_is_named(model, farstack, key_file, tmp_path):
    with Board(model, tmp_path, ["board-base"]) as board:
        target = board.model.target
        build = build_program(tmp_path, target, "targets.c")
        program = board.copy(build.stripped / "targets")
        with board.agent(BIN / f"farstack-agent-{target}", key_file) as agent:
            options = (*agent.device_options, "--symbols", build.symbols)
            faults = farstack.record([program, "touch=30"], *options, *EACH_FAULT)
            calls = farstack.record("dd if=/dev/zero of=/dev/null bs=64k count=5000", *options,
                                    "-e", "cpu-clock")
    assert by_thread(stack for stack in faults.stacks if not stack.mark)["targets"] == 30
    assert count([stack for stack in calls.stacks if "vfs_read_[k]" in stack.frames]) > 0
