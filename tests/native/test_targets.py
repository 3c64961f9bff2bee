"""Attaching and counting, on this machine."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.attach import FORMS, local_bench, tally, try_record, try_stat
from support.farstack import BIN, Recording
from support.programs import build_program
from support.targets import (
    EACH_FAULT, EACH_FAULT_BRIEFLY, THREAD_FAULTS, by_thread, release, stat, values,
)
from support.waiting import wait_until


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    build = build_program(tmp_path_factory.mktemp("targets"), "native", "targets.c")
    return build.symbols / "targets"


@pytest.fixture
def spawn(farstack):
    children = []

    def start(*command, **options):
        children.append(subprocess.Popen(
            command, cwd=farstack.folder, env=farstack.environment, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options,
        ))
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.communicate()


@pytest.fixture
def running(spawn, program):
    """running(*steps) is the program, once it waits."""

    def start(*steps, name=None):
        child = spawn(name or program, *steps, executable=program)
        assert child.stdout.readline().startswith("ready")
        return child

    return start


def threads_of(pid, count):
    """Names to IDs, once each thread has named itself."""
    while True:
        tasks = Path(f"/proc/{pid}/task").iterdir()
        names = {(task / "comm").read_text().strip(): int(task.name) for task in tasks}
        if len(names) > count:
            return names
        time.sleep(0.01)


def test_a_running_process_has_whole_stacks_in_every_thread(record, running):
    pid = running("threads=8").pid
    recording = record(release(pid), "-p", str(pid), *EACH_FAULT)
    whole = [stack for stack in recording.stacks if not stack.mark and "take_turn" in stack.frames]
    assert by_thread(whole) == {f"t{i}": THREAD_FAULTS for i in range(8)}


def test_only_the_named_threads_are_sampled(record, running):
    pid = running("threads=4").pid
    tids = threads_of(pid, 4)
    chosen = f"{tids['t1']},{tids['t3']},{tids['t1']}"
    recording = record(release(pid), "-t", chosen, *EACH_FAULT)
    assert by_thread(recording.stacks) == {"t1": THREAD_FAULTS, "t3": THREAD_FAULTS}


def test_threads_that_start_during_the_attach_are_sampled_once(farstack, record, running):
    child = running("churn=200")
    recording = record(release(child.pid), "-p", str(child.pid), *EACH_FAULT_BRIEFLY)
    # The first of these may have had its turn before the events were enabled.
    _, *tids = map(int, child.stdout.read().split())
    events = map(json.loads, farstack.run("dump", recording.path).stdout.splitlines())
    samples = [event for event in events if event["type"] == "sample" and event["tid"] in tids]
    [(touch, _)] = Counter(sample["pc"] for sample in samples).most_common(1)
    faults = Counter(sample["tid"] for sample in samples if sample["pc"] == touch)
    assert len(tids) == 199 and faults == dict.fromkeys(tids, THREAD_FAULTS)


@pytest.mark.parametrize("attempt", [try_record, try_stat])
def test_no_thread_of_a_relay_is_missed_or_measured_twice(attempt):
    times = 3 * len(FORMS)
    with local_bench(unprivileged=False) as bench:
        assert tally(bench, attempt, times) == {"right": times}


def test_a_process_whose_leader_has_exited_is_attached(record, running):
    pid = running("abdicate", "name=heir", "wait", "touch=30").pid
    while "State:\tZ" not in Path(f"/proc/{pid}/status").read_text():
        time.sleep(0.01)
    recording = record(release(pid), "-p", str(pid), *EACH_FAULT)
    assert by_thread(stack for stack in recording.stacks if not stack.mark) == {"heir": 30}


@pytest.mark.parametrize("command", ["record", "stat"])
def test_it_ends_when_the_attached_process_does(spawn, running, command):
    child = running("wait")
    host = spawn(BIN / "farstack", command, "-p", str(child.pid), "-e", "page-faults:u,cpu-clock:u",
                 "-I0.01" if command == "stat" else "-ox.fstk")
    if command == "stat":
        host.stdout.readline()
    while command == "record" and not Path(f"/proc/{host.pid}/cwd/x.fstk").exists():
        time.sleep(0.01)
    child.send_signal(signal.SIGUSR1)
    host.communicate(timeout=120)
    assert host.returncode == 0


def test_a_duration_leaves_an_attached_process_running(farstack, running):
    child = running("wait")
    result = farstack.run("record", "-p", str(child.pid), "--duration", "0.2", "--json")
    assert json.loads(result.stdout)["duration"] >= 0.19
    assert child.poll() is None


def test_an_app_is_found_with_its_child_processes(record, running):
    app = f"com.example.game{os.getpid()}"
    names = {"main": app, "service": f"{app}:service", "other": f"{app}.other"}
    pids = [running(f"name={thread}", "wait", "touch=9", name=name).pid
            for thread, name in names.items()]
    recording = record(release(*pids), "--app", app, *EACH_FAULT)
    assert by_thread(recording.stacks) == {"main": 9, "service": 9}


@pytest.mark.parametrize("command, more", [("record", []), ("record", ["--off-cpu"]), ("stat", [])])
def test_a_process_that_joins_an_app_later_is_followed(farstack, spawn, running, command, more):
    app, path = f"com.example.game{os.getpid()}", farstack.folder / "profile.fstk"
    main = running("name=main", "wait", "touch=9", name=app)
    options = ["--json", "-I0.01", "--per-thread", "-epage-faults:u"]
    host = spawn(BIN / "farstack", command, "--app", app, *more,
                 *(options if command == "stat" else ["-ecpu-clock:u"]))
    wait_until(host.stdout.readline if command == "stat" else path.exists, "it has begun")
    late = running("name=service", "wait", "spin=600000", name=f"{app}:service")
    late.send_signal(signal.SIGUSR1)
    wait_until(lambda: "service" in (
        host.stdout.readline() if command == "stat"
        else farstack.run("export", "--format", "folded").stdout), "the service is measured")
    # The recording lasts as long as any process of the app.
    main.kill()
    main.wait()
    with pytest.raises(subprocess.TimeoutExpired):
        host.communicate(timeout=0.3)
    late.kill()
    assert "skipped" not in host.communicate(timeout=120)[1] and host.returncode == 0


@pytest.mark.parametrize("ending", ["", "&"], ids=["child", "orphan"])
def test_a_descendant_with_the_apps_name_is_sampled_once(farstack, spawn, program, ending):
    app, path = f"com.example.game{os.getpid()}", farstack.folder / "profile.fstk"
    spawn(app, "-c", f"""until [ -e {path} ]; do sleep 0.02; done
          ( (exec -a {app} {program} cpu=0 spin=400 touch=50) {ending} ); :""", executable="bash")
    farstack.run("record", "--app", app, *EACH_FAULT_BRIEFLY)
    assert by_thread(farstack.open(path).stacks).total() == 50


def test_an_app_is_waited_for(farstack, spawn, running):
    name, path = f"late{os.getpid()}", farstack.folder / "late.fstk"
    host = spawn(BIN / "farstack", "record", "--app", name, *EACH_FAULT, "-o", path)
    assert f"waiting for {name}" in host.stderr.readline()
    child = running(f"name={name}", "wait", "touch=12")
    while not path.exists() and host.poll() is None:
        time.sleep(0.01)
    child.send_signal(signal.SIGUSR1)
    assert host.wait(120) == 0
    assert by_thread(Recording(farstack, path, 0, "", "").stacks) == {name: 12}


@pytest.mark.parametrize("command", ["record", "stat"])
def test_one_interrupt_ends_the_wait_for_an_app(farstack, spawn, command):
    host = spawn(BIN / "farstack", command, "--app", "never.there")
    assert "waiting for never.there" in host.stderr.readline()
    host.send_signal(signal.SIGINT)
    assert host.wait(120) == 2
    assert not list(farstack.folder.glob("*.fstk*"))


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1])
def test_a_stop_signal_ends_a_count_with_its_totals(spawn, running, send, number):
    host = spawn(BIN / "farstack", "stat", "--json", "-I", "0.05", "-e", "task-clock",
                 "-p", str(running("wait").pid), start_new_session=True,
                 preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    assert not json.loads(host.stdout.readline())["total"]
    send(host.pid, number)
    assert json.loads(host.stdout.read().splitlines()[-1])["total"]
    assert host.wait(120) == 0


def test_under_nohup_a_hangup_ends_neither_the_count_nor_its_command(spawn):
    host = spawn("nohup", BIN / "farstack", "stat", "--", "sh", "-c",
                 "kill -HUP 0; sleep 0.1; exit 7", start_new_session=True)
    assert host.wait(120) == 7


@pytest.mark.parametrize("arguments, message", [
    ("record -p 2147483647", "there is no process 2147483647"),
    ("stat -t 2147483647", "there is no thread 2147483647"),
    ("stat --cpu 8000 true", "there is no CPU 8000; choose among 0"),
    ("stat -e cpu-clock,,cs true", "an event's name is missing"),
    ("record -e cycels true", 'there is no event "cycels"; `farstack list`'),
    ("stat -p 1 --cwd /", "need a command"),
    ("stat -a --per-thread", "--per-thread needs"),
    ("stat -a -I 0.001", "the shortest is 0.01"),
])
def test_a_bad_request_is_explained(farstack, arguments, message):
    result = farstack.run(*arguments.split(), check=False)
    assert message in result.stderr
    assert result.returncode == (125 if arguments.endswith("true") and ",," not in arguments else 2)


def test_time_that_short_lives_hide_is_told_of_and_found_with_a(farstack, record):
    command = ["sh", "-c", "for i in $(seq 800); do (:); done"]
    options = ["-e", "cpu-clock", "-F", "500"]
    missed = record(command, *options)
    [notice] = [text for text in missed.info["notices"] if "were skipped" in text]
    assert re.match(r"up to \d+% of the periods of cpu-clock .* 80\d threads ended", notice)
    for view in (missed.stderr, farstack.run("report", missed.path).stdout):
        assert notice[1:] in " ".join(view.split())
    own = sum(stack.samples for stack in missed.stacks)
    busy = record("sh -c 'i=0; while [ $((i+=1)) -lt 50000 ]; do :; done'", *options)
    assert "skipped" not in busy.stderr
    if not os.geteuid():
        found = record(command, *options, "-a", "--call-graph", "fp")
        assert sum(stack.samples for stack in found.stacks if stack.thread == "sh") > 2 * own


def test_a_fixed_period_holds_for_a_software_event(record, program):
    recording = record([program, "cpu=0", "touch=1000"], "-e", "page-faults:u", "-c", "50")
    assert by_thread(recording.stacks)["targets"] == 20
    assert recording.info["events"][0]["weight"] == 50 * recording.info["samples"]


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is the reference")
def test_counts_agree_with_perf_stat(farstack, program):
    command = ["sh", "-c", f"{program} touch=20000; {program} touch=10000"]
    events = "page-faults:u,minor-faults:u"
    ours = values(stat(farstack, "-e", events, "--", *command)[-1])
    theirs = subprocess.run(["perf", "stat", "-x,", "-e", events, "--", *command],
                            capture_output=True, text=True, check=True).stderr
    reference = {name: int(count) for count, name in re.findall(r"^(\d+),,([^,]+)", theirs, re.M)}
    assert ours == pytest.approx(reference, rel=0.002)
    assert 30000 < ours["page-faults:u"] < 30600


def test_intervals_add_up_to_the_totals(farstack, program):
    *intervals, totals = stat(farstack, "-I", "0.02", "-e", "page-faults:u,task-clock:u", "--",
                              program, "touch=500", "spin=200", "touch=500")
    assert totals["total"] and len(intervals) > 2
    assert [each["from"] for each in intervals] == [0] + [each["to"] for each in intervals[:-1]]
    for event, total in values(totals).items():
        assert sum(values(each)[event] for each in intervals) == total
    assert values(totals)["task-clock:u"] >= 190e6


def test_threads_are_counted_apart(farstack, running):
    pid = running("threads=3", "touch=700").pid
    tids = threads_of(pid, 3)
    totals = stat(farstack, "-p", str(pid), "--per-thread", "-e", "page-faults:u", "--",
                  *release(pid))[-1]
    assert {count["thread"]: count["tid"] for count in totals["counts"]} == tids
    faults = values(totals, "thread")
    assert 700 <= faults.pop("targets") < 750
    assert all(THREAD_FAULTS <= count < 50 for count in faults.values())


@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "echo said; exit 7"], 7), (["sh", "-c", "echo said; kill $$"], 143),
])
def test_stat_passes_on_the_commands_output_and_status(farstack, command, status):
    result = farstack.run("stat", "--", *command, check=False)
    assert result.returncode == status
    assert re.match(r"said\nCounts for sh.*\n.*Event.*\n.* task-clock ", result.stdout)


def test_each_default_event_is_counted_or_said_to_be_absent(farstack):
    result = farstack.run("stat", "--json", "true")
    listed = json.loads(farstack.run("list", "hardware", "--json").stdout)["events"]
    wanted = {"cycles", "instructions", "branches", "branch-misses"}
    absent = wanted - set(values(json.loads(result.stdout)))
    said = re.findall("cannot count (.*): this device has no such counter", result.stderr)
    assert set(re.findall("[a-z-]+", "".join(said))) == absent
    assert not absent & {event["name"] for event in listed} and "doctor" not in result.stderr


def test_every_listed_event_can_be_counted(farstack):
    listed = json.loads(farstack.run("list", "software", "--json").stdout)["events"]
    names = [event["name"] for event in listed]
    assert {"cpu-clock", "page-faults"} <= set(names)
    assert list(values(stat(farstack, "-e", ",".join(names), "true")[-1])) == names
