"""A build ID is only a label: what the device measured decides which file gives the names."""

import os
import shutil
import subprocess
import threading

import pytest

from support import captures
from support.files import file_info, outcomes, without_profile
from support.twins import NO_ID, ONE_ID, build_patched, build_twin, share
from support.wire import pack


@pytest.mark.parametrize("difference", [[], ["-DPAD"]])
def test_a_program_gets_no_names_from_another_with_its_build_id(record, tmp_path, difference):
    build_twin(tmp_path / "old/app", "alpha", ONE_ID)
    app = build_twin(tmp_path / "new/app", "beta", ONE_ID, *difference)
    recording = record(app, "--symbols", tmp_path / "old")
    assert share(recording, "beta") > 0.9
    assert "it has the same build ID, but" in outcomes(recording, "app")[str(tmp_path / "old/app")]


def test_a_program_that_is_rebuilt_during_a_recording_is_two_files(record, tmp_path):
    build_twin(tmp_path / "app", "alpha", ONE_ID)
    build_twin(tmp_path / "next", "beta", ONE_ID)
    recording = record(["sh", "-c", "./app && mv next app && ./app"])
    assert 0.3 < share(recording, "alpha") < 0.7
    assert 0.3 < share(recording, "beta") < 0.7


@pytest.mark.parametrize("difference", [[], ["-DPAD"]])
def test_resolving_after_a_rebuild_keeps_the_names(record, tmp_path, difference):
    recording = record(build_twin(tmp_path / "app", "alpha", ONE_ID))
    build_twin(tmp_path / "app", "beta", ONE_ID, *difference)
    assert recording.resolve().stacks == recording.stacks
    assert "beta" not in str(without_profile(recording).stacks)


def drop_fingerprints(path):
    """Leaves only labels in the capture, as 0.1.0 wrote them, and no profile."""
    data = captures.without_profile(path.read_bytes())
    parts = [data[:captures.HEADER_SIZE]]
    for block in captures.blocks(data):
        contents = block.contents
        if block.message["type"] == "identity":
            identity = block.message["identity"]
            label = bytes([identity[0] & 127]) + identity[49:]
            contents = pack({"type": "identity", "file": block.message["file"], "identity": label})
        parts.append(captures.block(block.kind, contents))
    path.write_bytes(b"".join(parts))


@pytest.mark.parametrize("difference", [[], ["-DPAD"]])
def test_so_it_does_without_a_fingerprint(record, tmp_path, difference):
    recording = record(build_twin(tmp_path / "app", "alpha", ONE_ID))
    drop_fingerprints(recording.path)
    recording.farstack.run("resolve", recording.path)
    build_twin(tmp_path / "app", "beta", ONE_ID, *difference)
    resolved = recording.resolve()
    assert "it is another build; the stored names are kept" in resolved.stderr
    assert share(resolved, "alpha") > 0.9


@pytest.mark.parametrize("stripped", [False, True])
def test_libraries_with_equal_code_and_no_build_id_keep_their_names(record, tmp_path, stripped):
    for name in "alpha", "beta":
        library = build_twin(tmp_path / f"symbols/lib{name}.so", name, NO_ID, "-shared", "-fPIC")
        shutil.copy(library, tmp_path)
        if stripped:
            subprocess.run(["strip", tmp_path / library.name], check=True)
    script = "import ctypes\nfor n in 'alpha', 'beta': ctypes.CDLL(f'./lib{n}.so').twin_run()"
    recording = record(["/usr/bin/python3", "-c", script], *["--symbols", "symbols"] * stripped)
    hashes = {file_info(recording, f"lib{name}.so")["code_hash"] for name in ("alpha", "beta")}
    assert len(hashes) == 1
    assert 0.3 < share(recording, "alpha") < 0.7
    assert 0.3 < share(recording, "beta") < 0.7


def test_code_that_patchelf_has_moved_is_named_from_the_original(record, tmp_path):
    recording = record(build_patched(tmp_path), "--symbols", "symbols")
    assert share(recording, "alpha") > 0.9


def test_so_it_is_in_a_perf_data(farstack, tmp_path):
    command = ["perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", "999"]
    subprocess.run(
        [*command, "--call-graph", "dwarf", build_patched(tmp_path)], cwd=tmp_path, check=True
    )
    farstack.run("resolve", "perf.data", "--symbols", "symbols", "-o", "imported.fstk")
    assert share(farstack.open(tmp_path / "imported.fstk"), "alpha") > 0.9


def test_a_large_file_that_is_overwritten_during_resolve_does_not_fail_it(farstack, tmp_path):
    app = build_twin(tmp_path / "app", "alpha", "-DBIG")
    recording = farstack.record(app)
    done = threading.Event()

    def keep_touching():
        while not done.is_set():
            os.utime(app)

    writer = threading.Thread(target=keep_touching)
    writer.start()
    try:
        for _ in range(5):
            assert recording.resolve().stacks == recording.stacks
    finally:
        done.set()
        writer.join()
