"""Captures that are cut, damaged, newer, or from an earlier release."""

import json
import random
import struct

import pytest

from support.farstack import ROOT, Farstack, count, parse_folded

CHUNK, PROFILE = 2, 3
HEADER_SIZE = 24


def blocks(data):
    """Yields each block's kind, start and end, as docs/capture-format.md lays them out."""
    start = HEADER_SIZE
    while start < len(data):
        _, kind, size = struct.unpack_from("<III", data, start)
        yield kind, start, start + HEADER_SIZE + size
        start += HEADER_SIZE + size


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
    data = bytearray(whole[:next(start for kind, start, _ in blocks(whole) if kind == PROFILE)])
    data[next(start for kind, start, _ in blocks(whole) if kind == CHUNK) + offset] ^= 0x40
    events = farstack.run("dump", recording.path).stdout
    first_segment = events.split('{"type":"segment"}')[1].count('"type":"sample"')

    summary, warnings = info(farstack, data)
    assert "the capture is damaged" in warnings
    assert 0 < summary["samples"] == recording.info["samples"] - first_segment
    assert summary["losses"]["damaged_capture"] > 0
    assert summary["complete"] > 0.9 * summary["samples"]


def test_a_newer_format_is_refused_with_the_release_that_it_takes(farstack):
    (farstack.folder / "new.fstk").write_bytes(struct.pack("<8sI12s", b"FARSTACK", 99, b"7.1.0"))
    result = farstack.run("report", "new.fstk", check=False)
    assert result.returncode == 2
    assert "use farstack 7.1.0 or later" in result.stderr


@pytest.mark.parametrize("path", sorted((ROOT / "tests/captures").glob("*.fstk")), ids=str)
def test_a_capture_of_each_format_version_opens_whole(path, farstack):
    expected = path.with_suffix(".folded").read_text()
    assert count(parse_folded(expected)) > 100
    assert farstack.run("export", path, "--format", "folded").stdout == expected

    # Without the stored profile, the same stacks must come from the stream and the bundled files.
    data = path.read_bytes()
    stream = data[:next(start for kind, start, _ in blocks(data) if kind == PROFILE)]
    (farstack.folder / "stream.fstk").write_bytes(stream)
    assert farstack.run("export", "stream.fstk", "--format", "folded").stdout == expected
