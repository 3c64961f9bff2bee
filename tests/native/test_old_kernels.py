"""The fallbacks for kernels and PMUs that we lack, forced by refusing what those would refuse."""

import pytest

from support.programs import build_program
from support.targets import EACH_FAULT, by_thread, stat, values


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    build_program(folder, "native", "old_kernel.c")
    return build_program(folder, "native", "targets.c").symbols


@pytest.mark.parametrize("kernel", ["409", "419", "apple"])
def test_every_event_is_still_sampled_and_counted(kernel, farstack, programs):
    command = [programs / "targets", "cpu=0", "touch=30"]
    farstack.prefix = [programs / "old_kernel", kernel]
    recording = farstack.record(command, *EACH_FAULT)
    assert int(recording.stderr.split("refused")[-1]) > 0
    assert by_thread(stack for stack in recording.stacks if not stack.mark)["targets"] == 30
    counted = values(stat(farstack, "-e", "page-faults:u", "--", *command)[-1])
    assert 30 < counted["page-faults:u"] < 200
