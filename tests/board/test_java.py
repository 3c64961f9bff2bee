"""Interpreted Java on ARM64, through a stand-in for ART."""

import zipfile

import pytest

from support.java import OBFUSCATED, assemble, build_tiny_art, make_apk, share_with


@pytest.mark.parametrize("place", ["file", "memory"])
def test_bytecode_is_fetched_or_found_by_its_hash(place, board, record, tmp_path):
    build = build_tiny_art(tmp_path, "arm64")
    dex = assemble(build.stripped / "work.dex")
    make_apk(build.stripped / "base.apk", dex)
    if place == "memory":
        make_apk(build.symbols / "app-debug.apk", dex, zipfile.ZIP_DEFLATED)
    folder = board.copy(build.stripped, to=f"/run/{tmp_path.name}")
    path = f"{folder}/{'base.apk' if place == 'file' else 'work.dex'}"
    recording = record([f"{folder}/tiny_art", place, path], "--symbols", build.symbols)
    # A dex in memory is known only once the agent has read ART's list.
    assert share_with(recording.stacks, OBFUSCATED) >= (1 if place == "file" else 0.3)
    [file] = [file for file in recording.info["files"] if file["kind"] == "script"]
    source = "the device" if place == "file" else str(build.symbols / "app-debug.apk")
    assert [lookup["place"] for lookup in file["lookups"]] in ([source], ["the cache"])
