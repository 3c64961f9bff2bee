"""A link that is cut, falls silent, or leads to a peer that is gone."""

import json
import os
import signal
import socket
from pathlib import Path

import pytest

from support.lab import Process, let_run, phases_of
from support.farstack import BIN
from support.waiting import wait_until


def dumped_samples(farstack):
    events = map(json.loads, farstack.run("dump", "profile.fstk").stdout.splitlines())
    return [(event["tid"], event["time"]) for event in events if event["type"] == "sample"]


def resources(pid):
    return len(os.listdir(f"/proc/{pid}/fd")), len(os.listdir(f"/proc/{pid}/task"))


def test_100_seeded_cuts_lose_and_double_nothing(bench, farstack):
    target, agent = bench.phases(), bench.agent()
    proxy = bench.proxy(agent.port)
    host = bench.record("--device", proxy.url, "-p", str(target.pid), "-F", "4000")
    bench.control("mark", "settled")
    proxy.cut_at_random(seed=1, count=100)
    for number in range(10):
        bench.control("mark", f"cut-{number}")
    target.enter("second")
    wait_until(lambda: proxy.cuts == 100)
    # The host fails unless it has as many samples as the agent says that it encoded.
    assert host.stop() == 0, host.stderr

    capture, samples = bench.capture(), dumped_samples(farstack)
    assert len(set(samples)) == len(samples) == capture.info["samples"]
    assert set(capture.info["losses"]) <= {"ring_overflow"}
    assert 50 < capture.info["reconnects"] <= 100
    assert [marker["name"] for marker in capture.info["markers"]][1:] == [
        f"cut-{number}" for number in range(10)]
    assert sum(phases_of(capture.stacks).values()) > 0.99 * len(samples)


def test_a_cut_between_the_greeting_and_the_start_runs_the_command_once(bench, farstack):
    agent = bench.agent()
    proxy = bench.proxy(agent.port)
    proxy.cut_before_answer = True
    recording = farstack.record("sh -c 'echo ran >> runs; exit 7'", "--device", proxy.url,
                                "--key-file", bench.key, check=False)
    assert "reconnecting" in recording.stderr
    assert recording.status == 7
    assert (farstack.folder / "runs").read_text() == "ran\n"


def test_past_the_replay_buffer_losses_are_counted_and_later_stacks_are_right(bench):
    target, agent = bench.phases(), bench.agent()
    proxy = bench.proxy(agent.port)
    host = bench.record("--device", proxy.url, "-p", str(target.pid), "--replay-buffer", "1K")
    proxy.down = True
    let_run(target.pid, 1.5)
    target.enter("second")
    proxy.down = False
    bench.control("mark", "back")
    let_run(target.pid, 0.8)
    assert host.stop() == 0, host.stderr

    capture = bench.capture()
    assert capture.info["losses"]["agent_backlog"] > 300
    assert capture.info["samples"] + capture.info["lost"] > 2000
    later = capture.folded("--marker", "back")
    assert phases_of(later)["second"] > 0.99 * sum(stack.samples for stack in later)


def test_a_silent_peer_is_noticed_by_both_sides_and_the_agent_frees_everything(bench):
    agent = bench.agent()
    proxy = bench.proxy(agent.port)
    idle = resources(agent.pid)
    host = bench.record("--device", proxy.url, "--reconnect-for", "0.001", "--", bench.program)
    command = int(wait_until(lambda: host.stdout.split()[:1])[0])
    wait_until(lambda: proxy.passed > 3000)
    proxy.silent = True

    wait_until(lambda: "no answer for 8 seconds" in host.stderr)
    wait_until(lambda: not Path(f"/proc/{command}").exists())
    proxy.down = True
    assert host.wait() == 125
    wait_until(lambda: resources(agent.pid) == idle)


def test_an_agent_whose_host_was_killed_stops_sampling(bench):
    target, agent = bench.phases(), bench.agent()
    host = bench.record("--device", agent.url, "--reconnect-for", "0.2", "-p", str(target.pid))
    assert resources(agent.pid)[1] > 1
    host.kill()
    wait_until(lambda: resources(agent.pid)[1] == 1)
    wait_until(lambda: "perf_event" not in Path(f"/proc/{agent.pid}/maps").read_text())
    assert target.popen.poll() is None
    assert agent.stop(signal.SIGTERM) == 0


def test_a_device_that_reboots_leaves_a_good_capture(bench):
    target, agent = bench.phases(), bench.agent()
    host = bench.record("--device", agent.url, "-p", str(target.pid), "--symbols", bench.program,
                        "--sysroot", "/")
    let_run(target.pid, 0.7)
    bench.control("mark", "before")
    agent.kill()
    bench.agent(port=agent.port)
    assert host.wait() == 2
    assert "has rebooted" in host.stderr and "what had arrived is in profile.fstk" in host.stderr
    assert phases_of(bench.capture().stacks)["first"] > 200
    assert any("ended early" in notice for notice in bench.capture().info["notices"])


def test_peers_that_stall_in_the_handshake_block_nobody(bench, farstack):
    agent = bench.agent()
    for _ in range(40):
        stranger = bench.enter_context(socket.create_connection(("127.0.0.1", agent.port)))
        stranger.sendall(b"\x16\x03\x03")
    recording = farstack.record("echo served", "--device", agent.url, "--key-file", bench.key)
    assert recording.stdout == "served\n"


def test_no_exec_refuses_a_command_and_allows_attaching(bench, farstack):
    target, agent = bench.phases(), bench.agent("--no-exec")
    device = ("--device", agent.url, "--key-file", bench.key)
    refused = farstack.record("touch ran", *device, check=False)
    assert refused.status == 126 and "--no-exec" in refused.stderr
    assert not (farstack.folder / "ran").exists()
    farstack.run("record", *device, "-p", str(target.pid), "--duration", "0.3")
    assert phases_of(bench.capture().stacks)["first"]


def test_another_key_is_refused(bench, farstack):
    recording = farstack.record("touch ran", "--device", bench.agent().url,
                                "--key-file", farstack.keygen("other"), check=False)
    assert recording.status == 125 and "different keys" in recording.stderr


@pytest.mark.parametrize("encode", [
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: text.encode("utf-8-sig"),
    lambda text: text.encode("utf-16"),
    lambda text: (text + "\n").encode(),
    lambda text: text.strip().encode(),
], ids=["crlf", "bom", "utf-16", "blank-line", "no-newline"])
def test_a_key_works_however_an_editor_saved_it(bench, farstack, encode):
    saved = farstack.folder / "saved.key"
    saved.touch(0o600)
    saved.write_bytes(encode(bench.key.read_text()))
    recording = farstack.record("echo served", "--device", bench.agent().url, "--key-file", saved)
    assert recording.stdout == "served\n"


@pytest.mark.parametrize("mode", [0o640, 0o604], ids=oct)
def test_a_key_that_others_can_read_is_refused_by_all(bench, farstack, mode):
    key = bench.keygen("open")
    key.chmod(mode)
    host = bench.start(Process, BIN / "farstack", "record", "--device", "tcp://127.0.0.1:1",
                       "--key-file", key, "-a")
    for process in (bench.agent(key=key), bench.serve(), host):
        assert process.wait() == 2
        assert "chmod 600" in process.stderr
