"""The flight recorder, steering from a script, gates, and several devices at once."""

import json
import signal
import socket

import pytest

from support.farstack import count, parse_folded
from support.lab import let_run, phases_of
from support.waiting import wait_until


@pytest.mark.parametrize("ending", ["SIGINT", "SIGUSR2", "agent", "exit"])
def test_a_flight_recorder_sends_only_the_recent_past(bench, ending):
    target, agent = bench.phases(), bench.agent()
    host = bench.record("--device", agent.url, "-p", str(target.pid), "--last", "0.3")
    let_run(target.pid, 0.1)
    target.enter("second")
    target.enter("third")
    let_run(target.pid, 1)
    assert '"sample"' not in bench.farstack.run("dump", "profile.fstk").stdout
    if ending == "agent":
        agent.popen.terminate()
    elif ending == "exit":
        target.stop(signal.SIGUSR1)
    else:
        host.popen.send_signal(getattr(signal, ending))
    assert host.wait() == 0, host.stderr

    capture = bench.capture()
    assert set(phases_of(capture.stacks)) == {"third"}
    assert capture.info["duration"] >= 0.29
    assert capture.info["lost"] == 0


def test_a_flight_recorder_forgets_what_came_before_an_idle_stretch(bench, record):
    recording = record(["sh", "-c", f"{bench.program} 0.03; sleep 2"], "--last", "0.3")
    assert not phases_of(recording.stacks)


def test_a_flight_recorder_that_runs_out_of_room_says_so(bench, record):
    recording = record([bench.program, "0.4"], "--last", "60", "--replay-buffer", "1K")
    assert any("--replay-buffer" in notice for notice in recording.info["notices"])
    assert "third" in phases_of(recording.stacks) and "first" not in phases_of(recording.stacks)


def test_markers_choose_samples_and_a_pause_takes_none(bench, farstack):
    target = bench.phases()
    host = bench.record("-p", str(target.pid))
    bench.control("mark", "one")
    let_run(target.pid, 0.1)
    bench.control("pause")
    target.enter("second")
    let_run(target.pid, 0.1)
    target.enter("third")
    bench.control("mark", "log in")
    bench.control("resume")
    let_run(target.pid, 0.1)
    bench.control("mark", "end")
    bench.control("stop")

    capture = bench.capture()
    assert set(phases_of(capture.stacks)) == {"first", "third"}
    assert set(phases_of(capture.folded("--marker", "one"))) == {"first"}
    assert set(phases_of(capture.folded("--marker", "log in"))) == {"third"}
    assert set(phases_of(capture.folded("--marker", "one,end"))) == {"first", "third"}
    assert "third" not in farstack.run("report", "--marker", "one").stdout
    unknown = farstack.run("report", "--marker", "two", check=False)
    assert unknown.returncode == 2 and "has one, log in, end" in unknown.stderr
    assert host.wait() == 0
    assert not (farstack.folder / "ctl").exists()


def test_a_command_that_starts_paused_is_still_named(bench):
    host = bench.record("--paused", "--", bench.program)
    pid = int(wait_until(lambda: "first" in host.stdout and host.stdout.split())[0])
    let_run(pid, 0.1)
    bench.farstack.run("control", "ctl", "mark", "late")
    bench.control("resume")
    let_run(pid, 0.1)
    bench.control("stop")
    capture = bench.capture()
    assert phases_of(capture.stacks)["first"] > 50
    assert count(capture.folded("--marker", "late")) == capture.info["samples"]


def test_the_control_socket_answers_any_client_and_outlives_bad_lines(bench, farstack):
    host = bench.record("-p", str(bench.phases().pid))
    for line, start in [(b"dance\n", b"error: "), (b"x" * 256, b"error: "), (b"mark a\r\n", b"ok")]:
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(farstack.folder / "ctl"))
            client.sendall(line)
            assert client.recv(256).startswith(start)
    assert host.stop() == 0
    assert "no recording answers" in farstack.run("control", "ctl", "pause", check=False).stderr


def test_gates_fail_a_profile_that_cannot_be_trusted(bench, farstack, record):
    command = [bench.program, "0.05"]
    assert record(command, "--min-complete", "50", "--max-lost", "50%").status == 0
    cut = record(command, "--min-complete", "50", "--stack-size", "8", check=False)
    assert cut.status == 1 and "fails --min-complete" in cut.stderr
    assert cut.info["samples"] > 0
    lossy = record([bench.program, "0.3"], "--max-lost", "0", "--replay-buffer", "1", check=False)
    assert lossy.status == 1 and "fails --max-lost" in lossy.stderr
    assert record("true", "-c", "9000000000", "--max-lost", "0", check=False).status == 3


def test_several_devices_share_a_clock_and_outlive_each_others_failure(bench, farstack):
    target, own_key = bench.phases(), farstack.keygen("own")
    one, two, three = bench.agent(), bench.agent(key=own_key), bench.agent()
    host = bench.record("--device", one.url, "--device", two.url, "--key-file", own_key,
                        "--device", three.url, "--device", "tcp://no port",
                        "-p", str(target.pid), "--json")
    three.kill()
    bench.agent(port=three.port)
    wait_until(lambda: "has rebooted" in host.stderr)
    let_run(target.pid, 0.2)
    target.enter("second")
    let_run(target.pid, 0.2)
    assert host.stop() == 2
    assert "2 of 4 devices failed" in host.stderr

    summary = json.loads(host.stdout)
    assert ["error" in device for device in summary["devices"]] == [False, False, True, True]
    parts = [bench.capture(f"profile-{number}.fstk") for number in (1, 2, 3)]
    assert all(set(phases_of(part.stacks)) == {"first", "second"} for part in parts[:2])
    assert all(part.info["clock_error"] for part in parts)
    assert summary["samples"] == sum(part.info["samples"] for part in parts)
    merged = farstack.run("export", *(part.path for part in parts), "--format", "folded").stdout
    assert sorted(parse_folded(merged)) == sorted(bench.capture().stacks)


def test_merged_captures_add_up(bench, farstack, record):
    runs = [record([bench.program, "0.03"], "--label", "a=1", "--label", f"b={n}") for n in (1, 2)]
    paths = [run.path for run in runs]
    merged = parse_folded(farstack.run("export", *paths, "--format", "folded").stdout)
    assert phases_of(merged) == {
        name: sum(phases_of(run.stacks)[name] for run in runs)
        for name in ("first", "second", "third")}
    assert "work" in farstack.run("report", *paths).stdout
    assert "given twice" in farstack.run("report", paths[0], paths[0], check=False).stderr
