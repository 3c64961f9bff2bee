"""The fields of tracepoints, and a tracefs that is not mounted, on both kernels."""

import pytest

from support.farstack import BIN
from support.programs import build_program
from support.tracepoints import EVENTS, check_writer, raw_bytes, tally

TRACEFS = "/sys/kernel/tracing"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("writer"), "arm64", "writer.c")


@pytest.mark.parametrize("board", ["6.1", "6.12-16k"], indirect=True)
def test_root_gets_fields_without_a_mounted_tracefs(board, record, farstack, build):
    writer = board.copy(build.stripped / "writer")
    board.run(f"umount {TRACEFS}")
    try:
        recording = record(str(writer), "-e", EVENTS, "--symbols", build.symbols)
        assert "tracefs" not in board.run("cat /proc/mounts").output
    finally:
        board.run(f"mount -t tracefs tracefs {TRACEFS}")
    check_writer(farstack, recording.path, writer)


def test_what_a_custom_probe_fetches_stays_on_the_device(board, record, farstack, build):
    writer = board.copy(build.stripped / "writer")
    board.run(f"echo 'p:mine/open do_sys_openat2 path=+0($arg2):ustring' >>{TRACEFS}/kprobe_events")
    try:
        plain = record(str(writer), "-e", "mine:open")
        raw = record(str(writer), "-e", "mine:open", "--raw-stacks")
    finally:
        board.run(f"echo '-:mine/open' >>{TRACEFS}/kprobe_events")
    assert "--raw-stacks: path" in plain.stderr
    assert b"/dev/null" not in raw_bytes(farstack, plain.path)
    assert tally(farstack, raw.path, "mine:open", "field:path")["/dev/null",] == 1


def test_a_user_who_may_not_read_fields_still_gets_samples(board, farstack, key_file):
    paranoia = "/proc/sys/kernel/perf_event_paranoid"
    readable = f"{TRACEFS} {TRACEFS}/events {TRACEFS}/events/sched"
    before = int(board.run(f"cat {paranoia}; echo 1 >{paranoia}; chmod a+rx {readable}\n"
                           f"chmod -R a+rX {TRACEFS}/events/sched/sched_process_exec").output)
    try:
        with board.agent(BIN / "farstack-agent-arm64", key_file, user="user") as agent:
            recording = farstack.record("sh -c :", *agent.device_options,
                                        "-e", "sched:sched_process_exec")
    finally:
        board.run(f"echo {before} >{paranoia}; chmod 700 {TRACEFS}")
    assert "the fields of tracepoints are missing" in recording.stderr
    assert recording.info["samples"] > 0
