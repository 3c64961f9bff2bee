"""Profiles whose samples lie in many blocks, and do not fit in the memory that they are given."""

import json
import subprocess

import pytest

from support import captures
from support.farstack import BIN
from support.page import BLOCKED, MILLISECOND, OFF_CPU, Frame, Run, make_capture

COUNT = 1_500_000  # 48 MB as an array
LIMIT = 40 << 20
RUNS = [
    Run([Frame("main"), Frame("parse")], COUNT - 500_000),
    Run([Frame("main"), Frame("pack")], 500_000, 300_000 * MILLISECOND, thread="worker", tid=11),
    Run([Frame("main"), Frame("sleep")], 1, 0, 7 * MILLISECOND, event=OFF_CPU, state=BLOCKED),
]


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return make_capture(tmp_path_factory.mktemp("long") / "long.fstk", RUNS)


def run_within_limit(*arguments):
    return subprocess.run(["prlimit", f"--data={LIMIT}", BIN / "farstack", *arguments], check=True,
                          stdout=subprocess.PIPE, text=True)


def self_samples(result):
    return {row["function"]: row["self_samples"]
            for row in json.loads(result.stdout)["events"][0]["rows"]}


def test_report_and_its_filters_are_exact(capture):
    whole = run_within_limit("report", capture, "--json")
    assert self_samples(whole) == {"parse": 1_000_000, "pack": 500_000}
    part = run_within_limit("report", capture, "--json", "--time", "299,302")
    assert self_samples(part) == {"parse": 3000, "pack": 2000}


def test_an_export_by_thread_sorts_on_the_disk(capture):
    result = run_within_limit("export", capture, "--format", "speedscope", "--weight",
                              "samples", "--state", "on-cpu")
    assert [track["weights"] for track in json.loads(result.stdout)["profiles"]] == [
        [1_000_000], [500_000]]


def test_a_damaged_block_of_samples_is_no_profile(farstack, capture):
    data = bytearray(capture.read_bytes())
    block = next(block for block in captures.blocks(bytes(data)) if block.kind == captures.ROWS)
    data[block.end - 1] ^= 1
    (farstack.folder / "damaged.fstk").write_bytes(data)
    result = farstack.run("report", "damaged.fstk", check=False)
    assert "some of its blocks are missing" in result.stderr and "parse" not in result.stdout


def test_a_profile_of_format_1_that_claims_many_samples_takes_little_memory(tmp_path):
    small = make_capture(tmp_path / "small.fstk", [Run([Frame("main")], 1)])
    [head] = [block.message for block in captures.blocks(small.read_bytes())]
    rows = 1 << 22
    zeros = captures.compress(bytes(rows), 1)
    (tmp_path / "many.fstk").write_bytes(captures.header() + captures.profile_block(
        {**head, "version": 1, "samples": {"rows": rows, "time": zeros}}))
    result = run_within_limit("info", tmp_path / "many.fstk", "--json")
    assert json.loads(result.stdout)["samples"] == rows
