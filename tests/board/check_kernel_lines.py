"""For scripts/check-kernel-lines; too large a download for the suite."""

import posixpath
import re

import pytest

from foreign import tree
from support.names import ask_llvm, code_symbols

# A frame of perf-script with lines: its inlined functions, innermost first, and then itself.
FRAME = re.compile(r"(?:\t.* \(inlined\)\n  .*\n)*\t *(\w+) .* \(\[kernel.kallsyms]\)\n  .*\n")
WORK = "for i in $(seq 30); do ls -lR /sys/devices/platform | gzip | wc; done >/dev/null"


@pytest.fixture
def vmlinux():
    return next(tree("vmlinux").glob("usr/lib/debug/boot/vmlinux-*"))


def test_lines_under_kaslr_are_llvms(board, farstack, record, vmlinux):
    running = int(board.run("grep ' _stext$' /proc/kallsyms").output.split()[0], 16)
    slide = running - next(s.start for s in code_symbols(vmlinux) if s.name == "_stext")
    assert slide
    path = record(["sh", "-c", WORK], "--vmlinux", vmlinux).path
    text = farstack.run("export", path, "--format", "perf-script", "--lines").stdout
    ours = {
        int(frame[1], 16) - slide: [
            posixpath.normpath(line.strip()) for line in reversed(frame[0].splitlines()[1::2])
        ]
        for frame in FRAME.finditer(text)
    }
    # A caller's address is given less one, or as it is; either way the call has to be named.
    replies = [ask_llvm(vmlinux, [address - back for address in ours]) for back in (0, 1)]
    differences = [
        (hex(address), lines) for (address, lines), *choices in zip(ours.items(), *replies)
        if lines not in [[f"{frame.file}:{frame.line}" for frame in reply] for reply in choices]
    ]
    inlined = sum(len(lines) > 1 for lines in ours.values())
    print(f"{len(ours) - len(differences)} of {len(ours)} agree, {inlined} with inlined frames")
    assert len(ours) >= 500 and not differences


@pytest.mark.parametrize("board", ["6.12-16k"], indirect=True)
def test_another_kernels_vmlinux_is_refused(board, record, vmlinux):
    recording = record(["sh", "-c", WORK], "--vmlinux", vmlinux)
    assert str(vmlinux) in recording.stderr and "build ID" in recording.stderr
    frames = {frame for stack in recording.stacks for frame in stack.frames}
    assert "el0_svc_[k]" in frames
    assert not [frame for frame in frames if "_[k]" in frame and "_[i]" in frame]
