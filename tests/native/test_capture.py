"""Captures that are cut or damaged, and what `resolve` does to them."""

import gzip
import json
import random
import re

import pytest

from support import pins
from support.captures import CHUNK, HEADER_SIZE, blocks, without_profile
from support.farstack import BIN, Farstack, count, parse_folded
from support.faults import pinned_capture


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Raw stacks at a high rate fill a segment, so that the capture has several."""
    work = "def f(n): return n and sum(map(f, [n - 1]))\nfor _ in range(60000): f(100)"
    return Farstack(tmp_path_factory.mktemp("capture")).record(
        ["/usr/bin/python3", "-c", work], "--raw-stacks", "-F", "2000"
    )


def info(farstack, data):
    (farstack.folder / "changed.fstk").write_bytes(data)
    result = farstack.run("info", "changed.fstk", "--json", "--no-inline")
    return json.loads(result.stdout), result.stderr


def test_a_capture_cut_anywhere_opens_with_what_it_has(recording, farstack):
    data = recording.path.read_bytes()
    cuts = sorted(random.Random(1).sample(range(HEADER_SIZE, len(data)), 8))
    samples = [info(farstack, data[:cut])[0]["samples"] for cut in [HEADER_SIZE, *cuts, -1]]
    assert samples == sorted(samples)
    assert (samples[0], samples[-1]) == (0, recording.info["samples"])


@pytest.mark.parametrize("offset", [0, 9, HEADER_SIZE + 60], ids=["marker", "size", "contents"])
def test_damage_costs_only_the_rest_of_its_segment(offset, recording, farstack):
    whole = recording.path.read_bytes()
    data = bytearray(without_profile(whole))
    data[next(block.start for block in blocks(whole) if block.kind == CHUNK) + offset] ^= 0x40
    events = farstack.run("dump", recording.path).stdout
    first_segment = events.split('{"type":"segment"}')[1].count('"type":"sample"')

    summary, warnings = info(farstack, data)
    assert "the capture is damaged" in warnings
    assert 0 < summary["samples"] == recording.info["samples"] - first_segment
    assert summary["losses"]["damaged_capture"] == first_segment
    assert summary["complete"] > 0.9 * summary["samples"]


def folded_of(farstack, path):
    return farstack.run("export", path, "--format", "folded")


def test_damage_to_any_block_is_reported_and_outlives_resolving(farstack):
    whole, path = pinned_capture().read_bytes(), farstack.folder / "profile.fstk"
    expected = pinned_capture().with_suffix(".folded").read_text()
    samples = count(parse_folded(expected))
    kinds = {block.message["type"]: block for block in blocks(whole)}
    for block in kinds.values():
        data = bytearray(whole)
        data[(block.start + block.end) // 2 + HEADER_SIZE // 2] ^= 1
        path.write_bytes(data)
        opened = folded_of(farstack, path)
        assert opened.stdout in (expected, pins.resolved(pinned_capture().stem))
        assert re.search("damaged|checksum", opened.stderr)

        farstack.run("resolve")
        assert path.with_suffix(".fstk.old").read_bytes() == data
        stream, _ = info(farstack, without_profile(path.read_bytes()))
        assert any("damaged" in notice for notice in stream["notices"])
        assert stream["samples"] + stream["lost"] == samples
        assert count(parse_folded(folded_of(farstack, path).stdout)) == samples


def test_resolve_keeps_an_input_that_has_the_name_of_the_old_output(farstack):
    data = pinned_capture().read_bytes()[:-1]
    (farstack.folder / "x.fstk.old").write_bytes(data)
    (farstack.folder / "x.fstk").write_text("earlier")
    farstack.run("resolve", "x.fstk.old", "-o", "x.fstk")
    assert (farstack.folder / "x.fstk.old").read_bytes() == data


def test_resolve_keeps_a_perf_data_that_has_the_name_of_the_old_output(farstack):
    data = b"PERFILE2" + (16).to_bytes(8, "little")
    (farstack.folder / "x.old").write_bytes(data)
    (farstack.folder / "x").write_text("earlier")
    result = farstack.run("resolve", "x.old", "-o", "x", check=False)
    assert result.returncode == 2 and "never overwritten" in result.stderr
    assert (farstack.folder / "x.old").read_bytes() == data


def test_resolve_does_not_replace_a_capture_that_is_being_recorded(farstack):
    script = (f"until test -e recording-1.fstk; do sleep 0.01; done; '{BIN}/farstack' resolve "
              f"recording-1.fstk -o copy.fstk && exec '{BIN}/farstack' resolve recording-1.fstk")
    recording = farstack.record(["sh", "-c", script], check=False)
    assert recording.status == 2 and "it is still being recorded" in recording.stderr
    assert recording.info["exit_status"] == 2 and (farstack.folder / "copy.fstk").exists()


def test_resolve_keeps_a_compressed_capture_that_is_cut(farstack):
    data = gzip.compress(pinned_capture().read_bytes())[:-1000]
    (farstack.folder / "x.gz").write_bytes(data)
    farstack.run("resolve", "x.gz")
    assert (farstack.folder / "x.gz.old").read_bytes() == data
