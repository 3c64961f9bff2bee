"""What `record` does about a device that refuses, and what the sieve does to the stacks."""

import json
import subprocess

import pytest

from support.edges import LAZY_BINDING, check_lazy_binding
from support.farstack import BIN, count
from support.programs import build_program
from support.shapes import arguments, shapes_for
from support.variants import VARIANTS, build_variant

AGENT = BIN / "farstack-agent-arm64"


def only_line(text):
    assert len(text.splitlines()) == 1, text
    return text


def test_without_the_key_nothing_is_run(board, agent, farstack):
    wrong = farstack.keygen("wrong")
    recording = farstack.record(
        "touch /tmp/intruder", "--device", agent.url, "--key-file", wrong, check=False
    )
    assert recording.status == 125
    assert "different keys; give --key-file the same key" in only_line(recording.stderr)
    assert board.run("test -e /tmp/intruder", check=False).status == 1
    assert not recording.path.exists()


def test_a_denied_perf_event_open_names_the_setting_and_the_remedy(board, farstack, key_file):
    assert board.run("cat /proc/sys/kernel/perf_event_paranoid").output.strip() == "3"
    with board.agent(AGENT, key_file, user="user") as agent:
        recording = farstack.record("touch /tmp/denied", *agent.device_options, check=False)
    assert recording.status == 125
    assert "kernel.perf_event_paranoid is 3; run the agent as root" in only_line(recording.stderr)
    assert board.run("test -e /tmp/denied", check=False).status == 1


def test_the_commands_output_and_status_come_back(record):
    recording = record(["sh", "-c", "echo 'out  put'; echo err >&2; exit 7"], check=False)
    assert (recording.status, recording.stdout) == (7, "out  put\n")
    assert "err\n" in recording.stderr


@pytest.mark.parametrize("workload", ["shapes", "python3"])
def test_sieved_and_raw_snapshots_unwind_to_the_same_stacks(
    workload, board, record, farstack, tmp_path
):
    build = build_variant(VARIANTS[0], board.name, tmp_path)
    command = ["python3", "-c", "import json, re; [json.dumps([n] * 50) for n in range(20000)]"]
    if workload == "shapes":
        folder = board.copy(build.stripped, to="/tmp/sieve")
        command = [f"{folder}/shapes", *arguments(shapes_for(VARIANTS[0], board.name))]
    raw = record(command, "--raw-stacks", "--symbols", build.symbols, "--no-join").path
    sieved = tmp_path / "sieved.fstk"
    subprocess.run([BIN / "sieve-capture", raw, sieved], check=True, env=farstack.environment)

    def read(command, path, *options):
        return farstack.run(command, path, "--symbols", build.symbols, "--no-join", *options).stdout

    assert '"sieved":false' not in farstack.run("dump", sieved).stdout
    scripts = [read("export", path, "--format", "perf-script") for path in (raw, sieved)]
    assert scripts[0].count("\n\n") > 500
    assert scripts[0].split("\n\n") == scripts[1].split("\n\n")
    # Only a raw snapshot can show the zero that some roots end with.
    whole, kept = (json.loads(read("info", path, "--json"))["complete"] for path in (raw, sieved))
    assert 0.998 * whole <= kept <= whole


def test_stacks_pass_through_the_lazy_resolver(board, record, tmp_path):
    build = build_program(tmp_path, "arm64", "edges.c", "-Wl,-z,lazy")
    command = [*LAZY_BINDING, board.copy(build.stripped / "edges"), "bind"]
    check_lazy_binding(record(command, "--symbols", build.symbols))


def test_a_user_only_counter_shows_no_kernel_frames(record):
    stacks = record("dd if=/dev/zero of=/dev/null bs=1 count=20000", "-e", "cycles:u").stacks
    assert stacks and all(stack.frames == stack.user_frames for stack in stacks)


def test_a_new_thread_does_not_get_its_parents_callers(board, record, tmp_path):
    build = build_program(tmp_path, "arm64", "edges.c")
    stacks = record([board.copy(build.stripped / "edges"), "clone"]).stacks
    newborn = [s for s in stacks if "ret_from_fork_[k]" in s.frames and s.user_frames]
    assert count(newborn) > 0
    assert {(s.mark, s.user_frames) for s in newborn} == {("", ("clone",))}
