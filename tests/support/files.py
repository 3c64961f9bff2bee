"""The program and library in tests/programs/files, and what a recording of them has to show."""

import re
import struct
import subprocess
import zipfile
from pathlib import Path
from typing import Any

from support.farstack import PROGRAMS, Recording, Word, count
from support.programs import Build, build_program

LOCAL_HEADER_SIZE = 30
LIBRARY = "libwork.so"
CALLERS = ("main", "drive", "work_entry")
WITH_NAMES = (*CALLERS, "hot_static")
WITH_INLINES = (*WITH_NAMES, "count_up_[i]")
ARCHIVES = {"base.apk": f"lib/arm64-v8a/{LIBRARY}", "entry.hap": f"libs/arm64-v8a/{LIBRARY}"}


def build_library(folder: Path, target: str, *flags: str) -> Path:
    options = ["-shared", "-fPIC", "-fno-toplevel-reorder", "-Wl,--build-id", *flags]
    work = build_program(folder, target, "files/work.c", *options).symbols / "work"
    (folder / "stripped/work").rename(folder / "stripped" / LIBRARY)
    return work.rename(work.with_name(LIBRARY))


def build_app(folder: Path, target: str) -> Build:
    build_library(folder, target)
    return build_program(folder, target, str(PROGRAMS / "files/app.c"))


def output(*command: Word) -> str:
    return subprocess.check_output(command, text=True)


def build_id(file: Path) -> str:
    return str(re.findall(r"Build ID: (\w+)", output("llvm-readelf", "-n", file))[0])


def address_of(file: Path, symbol: str) -> int:
    return int(re.findall(rf"(\w+) . {symbol}$", output("llvm-nm", file), re.MULTILINE)[0], 16)


def pack(archive: Path, library: Path, build: Build) -> list[str]:
    """Stores the library page-aligned, as zipalign does. Returns app's arguments for it."""
    offset, member = 1 << 16, zipfile.ZipInfo(ARCHIVES[archive.name])
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("manifest", "app" * 1000, zipfile.ZIP_DEFLATED)
        padding = offset - writer.start_dir - LOCAL_HEADER_SIZE - len(member.filename) - 4
        member.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
        writer.writestr(member, library.read_bytes())
    entry = address_of(build.symbols / LIBRARY, "work_entry")
    return [str(offset), str(library.stat().st_size), str(entry)]


def whole_hot_stack(recording: Recording) -> tuple[str, ...]:
    """The user frames that most samples in the library have, which must reach the root."""
    inside = [stack for stack in recording.stacks if "work_entry" in stack.frames]
    assert count(inside) >= 5 and not any(stack.mark for stack in inside), recording.stacks
    return max(inside, key=lambda stack: stack.samples).user_frames


def hot_stack(recording: Recording) -> tuple[str, ...]:
    frames = whole_hot_stack(recording)
    return frames[frames.index("main"):]


def file_info(recording: Recording, ending: str = LIBRARY) -> Any:
    [file] = [file for file in recording.info["files"] if file["path"].endswith(ending)]
    return file


def outcomes(recording: Recording, ending: str = LIBRARY) -> dict[str, str]:
    lookups = file_info(recording, ending)["lookups"]
    return {lookup["place"]: lookup["outcome"] for lookup in lookups}


def warnings(recording: Recording) -> list[str]:
    """Those about files. A machine without counters also warns that it cannot sample cycles."""
    lines = recording.stderr.splitlines()
    return [line for line in lines
            if re.search("warning: (cannot (use|bundle)|no answer from)", line)]


def without_profile(recording: Recording) -> Recording:
    """A copy that is cut in its stored profile, so that nothing can be taken over from that."""
    path = recording.path.with_name("bare.fstk")
    path.write_bytes(recording.path.read_bytes()[:-1])
    return Recording(recording.farstack, path, 0, "", "")
