"""`record` on this machine: exit statuses, messages, signals, and the output file."""

import json
import os
import pty
import select
import signal
import socket
import subprocess

import pytest

from support.farstack import BIN, count
from support.programs import build_program

SPIN = ["sh", "-c", "echo spinning; while :; do :; done"]


@pytest.fixture
def precious(tmp_path):
    """An output file that a failed start has to leave alone."""
    path = tmp_path / "out" / "precious.fstk"
    path.parent.mkdir()
    path.write_text("yesterday's profile")
    yield path
    assert path.read_text() == "yesterday's profile"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "words, status, message",
    [
        (["--", "/no/such/program"], 127, "No such file or directory; give a command that exists"),
        (["--", "/etc/passwd"], 126, "Permission denied; check that it is an executable"),
        (["-e", "bogus", "--", "true"], 125, "bogus"),
        (["--frequency", "fast", "--", "true"], 125, "fast"),
        (["--symbols", "/no/such/folder", "--", "true"], 125, "/no/such/folder"),
        (["--device", "ftp://board", "--", "true"], 125, "is not a device"),
        (["--device", "tcp://127.0.0.1:1", "--", "true"], 125, "needs a key"),
        (["-p", "4194303"], 2, "there is no process 4194303"),
        ([], 2, "say what to record"),
    ],
)
def test_a_failed_start_gets_one_message_and_keeps_the_old_output(
    words, status, message, farstack, precious
):
    result = farstack.run("record", "-o", precious, *words, check=False)
    assert result.returncode == status
    [line] = result.stderr.splitlines()
    assert message in line


def test_an_unreachable_agent_gets_the_command_that_starts_one(farstack, key_file, precious):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        result = farstack.run("record", "--device", url, "--key-file", key_file, "-o", precious,
                              "--", "true", check=False)
    assert result.returncode == 125
    [line] = result.stderr.splitlines()
    assert "Connection refused" in line and "farstack-agent --listen" in line


@pytest.mark.parametrize("output", ["/no/such/folder/a.fstk", "/proc/a.fstk", "."])
def test_an_unwritable_output_is_found_before_the_command_runs(output, farstack, tmp_path):
    result = farstack.run("record", "-o", output, "--", "touch", "ran", check=False)
    assert result.returncode == 125
    [line] = result.stderr.splitlines()
    assert f"cannot write {output}" in line and "-o" in line
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -9 $$", 137)])
def test_record_returns_the_commands_status(script, status, record):
    recording = record(["sh", "-c", script], check=False)
    assert (recording.status, recording.info["exit_status"]) == (status, status)


def test_an_existing_output_becomes_the_old_one(farstack, tmp_path):
    (tmp_path / "profile.fstk").write_text("earlier")
    farstack.run("record", "--", "true")
    assert (tmp_path / "profile.fstk.old").read_text() == "earlier"
    assert "Command: true" in farstack.run("info").stdout


def test_duration_ends_even_a_command_that_ignores_sigterm(record):
    recording = record(["sh", "-c", "trap '' TERM; while :; do :; done"], "--duration", "0.3")
    assert recording.info["exit_status"] == 128 + signal.SIGKILL
    assert 0 < recording.info["samples"] < 1000


def test_json_goes_to_standard_output_alone(record):
    recording = record(["echo", "hello"], "--json", "--label", "job=17")
    summary = json.loads(recording.stdout)
    assert {"samples", "lost", "complete", "reconnects", "sample_bytes"} <= set(summary)
    assert summary["labels"] == {"job": "17"}
    assert "hello" in recording.stderr


def test_a_terminal_shows_progress_and_ctrl_c_leaves_a_good_capture(farstack):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", "--wait", BIN / "farstack", "record", "--", *SPIN],
        stdin=theirs, stdout=theirs, stderr=theirs, cwd=farstack.folder,
        env={**farstack.environment, "TERM": "xterm"},
    )
    os.close(theirs)
    screen = b""

    def read_until(text):
        nonlocal screen
        while text not in screen:
            assert select.select([ours], [], [], 60)[0], screen
            screen += os.read(ours, 4096)

    read_until(b"% complete, 0 lost")
    os.write(ours, b"\x03")
    read_until(b"Wrote profile.fstk")
    assert process.wait(60) == 128 + signal.SIGINT
    os.close(ours)

    result = farstack.run("info", "--json")
    assert result.stderr == ""
    assert json.loads(result.stdout)["samples"] > 0


def test_the_views_agree_on_a_real_capture(record, farstack, tmp_path):
    build = build_program(tmp_path, "native", "brief.c")
    recording = record(build.stripped / "brief")
    assert str(build.stripped / "brief") in recording.stderr  # among the files that lack symbols
    named = recording.resolve("--symbols", build.symbols)
    samples = named.info["samples"]

    events = [json.loads(line) for line in farstack.run("dump", named.path).stdout.splitlines()]
    assert sum(event["type"] == "sample" for event in events) == samples == count(named.stacks)
    script = farstack.run("export", named.path, "--format", "perf-script").stdout
    assert len(script.strip().split("\n\n")) == samples
    tree = farstack.run("report", named.path, "--callers", "last_half").stdout
    assert tree.index("last_half") < tree.index("main")
    assert "brief.c:" in farstack.run("report", named.path, "--sort", "line").stdout
