"""32-bit tasks, beyond the table of shapes."""

import shutil

import pytest

from foreign import tree
from support.farstack import count
from support.programs import build_program
from support.real_work import sqlite_work


@pytest.mark.parametrize("mode", ["-marm", "-mthumb"])
def test_stacks_pass_through_both_kinds_of_frame_in_the_signal_page(mode, board, record, tmp_path):
    build = build_program(tmp_path, "armhf", "signal_page.c", mode)
    recording = record([board.copy(build.stripped / "signal_page")], "--symbols", build.symbols)
    spinning = [stack for stack in recording.stacks if stack.user_frames[-1:] == ("spin",)]
    assert count(spinning) >= 5
    for stack in spinning:
        assert (stack.mark, stack.user_frames[0]) == ("", "_start"), stack
        main, load, _, on_fault, _, on_trap, _ = stack.user_frames[-7:]
        assert (main, load, on_fault, on_trap) == ("main", "load", "on_fault", "on_trap")


def test_debians_sqlite_gives_whole_stacks_without_unwind_tables(board, record, tmp_path):
    root = tree("sqlite-armhf")
    names = "libsqlite3.so.0", "libreadline.so.8", "libtinfo.so.6", "libz.so.1"
    libraries = [next(root.glob(f"**/{name}")) for name in names]
    for library in libraries:
        shutil.copy(library, tmp_path)  # without its symbolic link
    folder = "/tmp/sqlite-armhf"
    board.copy(root / "usr/bin/sqlite3", *(tmp_path / name for name in names), to=folder)
    recording = record(["/bin/sh", "-c", f'LD_LIBRARY_PATH={folder} exec {folder}/sqlite3 "$@"',
                        "sh", ":memory:", sqlite_work(20_000)])
    info = recording.info
    print(f"{info['complete']} of {info['samples']} complete; {info['cut']}")
    assert recording.stdout.split() == ["1000", "20000"]
    assert info["complete"] / info["samples"] >= 0.98, info["cut"]
    working = [stack for stack in recording.stacks if "sqlite3VdbeExec" in stack.frames]
    assert count(working) > info["samples"] / 2
    for stack in working:
        callers = stack.frames[: stack.frames.index("sqlite3VdbeExec")]
        assert callers[-1:] == ("sqlite3_step",), stack
