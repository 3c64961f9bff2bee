"""`sched` and `record --off-cpu` on both kernels."""

import pytest

from support.farstack import BIN
from support.programs import build_program
from support.waits import check_phases, check_spin, least_sleep, main_waker, rows_of, watch

KERNELS = pytest.mark.parametrize("board", ["6.1", "6.12-16k"], indirect=True)
PARANOIA = "/proc/sys/kernel/perf_event_paranoid"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("waits"), "arm64", "waits.c")


@pytest.fixture
def waits(board, build):
    return board.copy(build.stripped / "waits")


@KERNELS
def test_a_late_spin_is_found_with_its_function_and_half_duty_is_none(
    board, agent, farstack, build, waits
):
    result, expected = watch(farstack, lambda: board.run(f"{waits} spin 1.5").output,
                             *agent.device_options, "--symbols", build.symbols)
    check_spin(result, expected, window=1)


@KERNELS
def test_computing_sleeping_and_waiting_are_charged_to_their_stacks(
    board, record, farstack, build, waits
):
    recording = record(f"{waits} phases 1", "--off-cpu", "-F", "499", "--symbols", build.symbols)
    check_phases(farstack, recording.path, recording.stdout, seconds=1)
    assert main_waker(farstack, recording.path, "take_mutex") == "holder"
    assert main_waker(farstack, recording.path, "doze") == "[interrupt]"


def test_a_user_who_may_not_sample_the_kernel_gets_waits_without_stacks(
    board, farstack, key_file, waits
):
    before = int(board.run(f"cat {PARANOIA}; echo 2 >{PARANOIA}").output)
    try:
        with board.agent(BIN / "farstack-agent-arm64", key_file, user="user") as agent:
            recording = farstack.record(f"{waits} phases 0.4", *agent.device_options, "--off-cpu")
            refusal = farstack.run("sched", *agent.device_options, check=False)
    finally:
        board.run(f"echo {before} >{PARANOIA}")
    assert "wakers are missing" in recording.stderr
    assert "time off the CPU has no stacks" in recording.stderr
    [row] = rows_of(farstack, recording.path, "blocked", "function", "--thread", "waits")
    assert row["function"] == "[unknown]"
    assert least_sleep(0.4) < row["total"] < recording.info["duration"] * 1e9
    assert refusal.returncode == 2 and "kernel.perf_event_paranoid is 2" in refusal.stderr
