"""Recordings of a current perf, and records that older ones do not have."""

import os
import subprocess

import pytest

import foreign
from support.farstack import PROGRAMS, count
from support.importing import dumped, info_of, stacks_of
from support.perf_data import (
    IN_KERNEL, IP, KERNEL_PART, RAW, TID, TIME, USER_PART, PerfData, attr, counted, ints, record,
    words,
)

DEFERRED_PART = 2**64 - 640
KERNEL, CODE = 0xFFFFFFC010000000, 0x7000000000


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("program") / "reads"
    subprocess.run(["gcc", "-O0", PROGRAMS / "reads.c", "-o", path], check=True)
    return path


@pytest.fixture
def perf(tmp_path):
    """The perf of Debian's unstable release, with its own C library."""
    tree = foreign.tree("perf-sid")
    [loader] = tree.glob("usr/lib/*-linux-gnu/ld-linux-*")

    def run(*arguments):
        return subprocess.run(
            [loader, "--library-path", loader.parent, tree / "usr/bin/perf", *arguments],
            cwd=tmp_path, env={**os.environ, "HOME": str(tmp_path)}, stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, text=True, check=True, timeout=300,
        ).stdout

    if os.geteuid() != 0:
        pytest.skip("perf may not record the kernel as this user")
    return run


@pytest.mark.parametrize("options", [
    "--call-graph fp,defer", "-z --call-graph dwarf", "--threads -z -g", "--latency -g",
])
def test_every_sample_is_read_with_its_callers(options, perf, program, farstack, tmp_path):
    perf("record", "-e", "cpu-clock", *options.split(), "-o", "perf.data", "--", program)
    recording = farstack.open(tmp_path / "perf.data")
    assert recording.info["notices"] == []
    assert recording.info["samples"] == len(perf("script", "-G", "-F", "tid").split())
    for leaf in "spin", "vfs_read_[k]":
        stacks = [stack for stack in recording.stacks if leaf in stack.frames]
        with_caller = [stack for stack in stacks if "main" in stack.frames]
        assert count(with_caller) > 0.9 * count(stacks) > 9


def add_deferred_sample(data, tid, time, cookie):
    data.sample(tid, time, [KERNEL_PART, KERNEL, DEFERRED_PART, cookie], misc=IN_KERNEL)


def add_chain(data, tid, time, cookie, *addresses):
    data.records.append(
        record(22, words(cookie, len(addresses), *addresses) + ints(tid, tid) + words(time)))


def test_a_deferred_chain_goes_to_the_samples_with_its_thread_and_cookie(farstack, tmp_path):
    data = PerfData()
    add_deferred_sample(data, 7, 1, cookie=1)
    add_deferred_sample(data, 8, 2, cookie=1)
    add_deferred_sample(data, 7, 3, cookie=1)
    add_chain(data, 8, 4, 1, CODE + 8)
    add_chain(data, 7, 5, 1, CODE + 7, CODE)
    add_deferred_sample(data, 7, 6, cookie=1)  # between the chain and the return to user space
    add_deferred_sample(data, 7, 7, cookie=2)  # its chain is lost
    add_deferred_sample(data, 7, 8, cookie=3)
    add_chain(data, 7, 9, 3, CODE + 9)
    add_deferred_sample(data, 8, 10, cookie=2)  # the recording ends first
    (tmp_path / "perf.data").write_bytes(data.file_form())
    chains = [(sample["time"], [int(address, 16) - CODE for address in sample["user_chain"]])
              for sample in dumped(farstack, "perf.data", "sample")]
    lost = [2 - CODE]
    assert chains == [(1, [7, 0]), (2, [8]), (3, [7, 0]), (6, [7, 0]), (7, lost), (8, [9]),
                      (10, lost)]
    info = info_of(farstack, "perf.data")
    assert info["complete"] == 0 and info["notices"][0].startswith("2 samples lack their user")


def test_a_long_sleep_does_not_lose_a_deferred_chain(farstack, tmp_path):
    data = PerfData()
    add_deferred_sample(data, 7, 1, cookie=1)
    data.records += [record(7, bytes(60_000) + ints(8, 8) + words(2))] * 700
    add_chain(data, 7, 3, 1, CODE)
    (tmp_path / "perf.data").write_bytes(data.file_form())
    [sample] = dumped(farstack, "perf.data", "sample")
    assert sample["user_chain"] == [hex(CODE)]


def named_event(name, attributes):
    return ints(1, 128) + attributes + ints(0) + counted(name)


def test_an_off_cpu_sample_is_the_waiting_threads(farstack, tmp_path):
    bpf_output = attr(IP | TID | TIME | RAW, config=10)
    data = PerfData(bpf_output)
    data.features[12] = named_event("offcpu-time", bpf_output)
    data.name(7, "sleeper", time=5)
    data.map(7, CODE, 4096, "/bin/sleeper", time=5)
    raw = ints(7, 7) + words(600_000_000, 2, USER_PART, CODE + 16, 0) + ints(0)
    for time in 5, 2**64 - 2**32:
        body = words(KERNEL) + ints(0, 0) + words(time) + ints(len(raw)) + raw
        data.records.append(record(9, body, IN_KERNEL))
    (tmp_path / "perf.data").write_bytes(data.file_form())
    assert [(sample["tid"], sample["time"], sample["period"], sample["user_chain"])
            for sample in dumped(farstack, "perf.data", "sample")] == 2 * [
        (7, 5, 600_000_000, [hex(CODE + 16)])]
    assert "_[k]" not in "".join(stacks_of(farstack, "perf.data"))


def test_a_trace_that_is_not_decoded_is_not_called_idle(farstack, tmp_path):
    data = PerfData()
    data.records.append(record(71, words(64, 0, 0, 0, 0)) + bytes(64))
    (tmp_path / "perf.data").write_bytes(data.file_form())
    result = farstack.run("report", "perf.data", check=False)
    assert "hardware trace" in result.stdout + result.stderr
    assert "idle" not in result.stdout + result.stderr
