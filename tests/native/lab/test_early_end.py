"""Every view says what is missing from a recording, and no gate passes on one that ended early."""

import gzip
import json
import os
import re
import signal
import subprocess

import pytest

from support import captures
from support.faults import pinned_capture
from support.lab import let_run
from support.perf_data import USER_PART, PerfData
from support.waiting import wait_until

SAID = re.compile("ended early|damaged")
TEXT_FORMATS = "perf-script speedscope firefox trace svg".split()


def perf_data(samples):
    data = PerfData(arch="aarch64")
    data.name(7, "worker")
    for time in range(samples):
        data.sample(7, time + 1, [USER_PART, 0x1000])
    return data


def with_facts(data, *facts):
    return data + captures.capture(*facts)[captures.HEADER_SIZE:]


def spoiled(how):
    whole = pinned_capture().read_bytes()
    last = [block for block in captures.blocks(whole) if block.kind == captures.CHUNK][-1]
    start = whole[:last.start]
    return {
        "no end": start,
        "no end after a notice": with_facts(start, {"type": "notice", "text": "a remark"}),
        "cut": whole[:last.end - 1],
        "damaged": start + bytes(4) + captures.without_profile(whole)[last.start + 4:],
        "cut perf.data": perf_data(100).pipe_form()[:-3],
    }[how]


def assert_is_said_everywhere(farstack, path, function):
    for words in ["report"], ["report", "--callers"], ["info"], ["annotate", function]:
        assert SAID.search(farstack.run(*words, path).stdout), words
        assert json.loads(farstack.run(*words, path, "--json").stdout)["ended_early"], words
    assert SAID.search(farstack.run("export", path, "--format", "folded").stderr)
    for name in TEXT_FORMATS:
        assert SAID.search(farstack.run("export", path, "--format", name).stdout), name
    farstack.run("export", path, "--format", "pprof", "-o", "out.pb.gz")
    assert b"ended early" in gzip.decompress((farstack.folder / "out.pb.gz").read_bytes())


def assert_gate_is_undecided(farstack, *arguments):
    for options in [], ["--absolute"]:
        result = farstack.run("diff", *arguments, "--fail-above", "10", "--json", *options,
                              check=False)
        assert result.returncode == 3
        assert {row["verdict"] for row in json.loads(result.stdout)["functions"]} <= {
            "undecided", "untested"}
    return json.loads(result.stdout)


@pytest.mark.parametrize("victim", ["host", "agent"])
def test_a_killed_recording_says_so_in_every_view_and_export(victim, bench):
    host = bench.record("--", bench.program)
    command = int(wait_until(lambda: host.stdout.split()[:1])[0])
    agent = int(subprocess.check_output(["ps", "-o", "ppid=", str(command)]))
    let_run(command, 0.3)
    wait_until(lambda: json.loads(bench.farstack.run("info", "--json").stdout)["samples"] > 50)
    os.kill(host.pid if victim == "host" else agent, signal.SIGKILL)
    host.wait()

    assert_is_said_everywhere(bench.farstack, "profile.fstk", "main")
    assert_gate_is_undecided(bench.farstack, "profile.fstk", "profile.fstk")
    for name in "table markdown junit svg".split():
        assert SAID.search(bench.farstack.run("diff", "profile.fstk", "profile.fstk", "--format",
                                              name).stdout), name


@pytest.mark.parametrize("how", ["no end", "no end after a notice", "cut", "damaged",
                                 "cut perf.data"])
def test_a_spoiled_file_stays_marked_when_it_is_resolved_or_merged(how, farstack):
    (farstack.folder / "in").write_bytes(spoiled(how))
    farstack.run("resolve", "in", "-o", "out.fstk")
    for files in ["in"], ["out.fstk"], [pinned_capture(), "out.fstk"]:
        assert json.loads(farstack.run("report", *files, "--json").stdout)["ended_early"], files
    answer = assert_gate_is_undecided(farstack, pinned_capture(), "out.fstk", "--threshold", "50")
    assert (answer["base"]["ended_early"], answer["new"]["ended_early"]) == (False, True)


def test_a_whole_capture_gets_no_mark(farstack):
    assert not json.loads(farstack.run("info", pinned_capture(), "--json").stdout)["ended_early"]
    for name in TEXT_FORMATS:
        result = farstack.run("export", pinned_capture(), "--format", name)
        assert not SAID.search(result.stdout + result.stderr)


def test_a_command_that_was_killed_is_not_taken_for_a_faster_one(record, farstack):
    whole, killed = (record(["sh", "-c", end], check=False).path.rename(farstack.folder / name)
                     for name, end in [("whole.fstk", "true"), ("killed.fstk", "kill -9 $$")])
    assert "with 137 in" in assert_gate_is_undecided(farstack, whole, killed)["summary"]


@pytest.mark.parametrize("last, is_idle", [
    ([{"type": "finished"}], True),
    ([], False),
    ([{"type": "notice", "text": "the recording ended early: No space left on device"}], False),
    ([{"type": "control", "action": "pause"}, {"type": "finished"}], False),
    ([{"type": "notice", "text": "9 bytes of hardware trace (AUX data) were skipped"},
      {"type": "finished"}], False),
])
def test_an_empty_profile_is_blamed_on_the_target_only_if_nothing_is_missing(last, is_idle,
                                                                             farstack):
    started = {"type": "started", "events": [{"name": "cpu-clock", "is_clock": True}]}
    (farstack.folder / "profile.fstk").write_bytes(captures.capture(started, *last))
    assert ("idle" in farstack.run("report").stdout) == is_idle


def test_the_error_for_a_marker_lists_each_name_once(farstack):
    marks = [{"type": "control", "action": "mark", "name": name, "time": time}
             for time, name in enumerate(["run2", "run", "run2"])]
    (farstack.folder / "profile.fstk").write_bytes(captures.capture(*marks))
    assert farstack.run("report", "--marker", "x", check=False).stderr.endswith("has run2, run\n")
