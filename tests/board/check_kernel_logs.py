"""For scripts/check-kernel-lines: real backtraces of the kernel, against LLVM and faddr2line."""

import os
import re
import subprocess

import pytest

from foreign import cached, tree
from support import names
from support.logs import symbolize
from support.programs import build_program

PLACE = re.compile(r"([\w.]+)\+(0x\w+)/(0x\w+)")
UNDEFINED = bytes(4)


@pytest.fixture
def debug():
    return tree("vmlinux") / "usr/lib/debug"


def faddr2line(file, places):
    """The lines of each place, the innermost first."""
    def unpack(folder):
        (partial := folder.with_name(f"partial-{folder.name}")).mkdir(exist_ok=True)
        subprocess.run(["tar", "-xf", archive, "-C", partial, "--occurrence",
                        "--strip-components=2", "linux-source-6.1/scripts/faddr2line"], check=True)
        partial.rename(folder)
    archive = tree("linux-source") / "usr/src/linux-source-6.1.tar.xz"
    script = cached("faddr2line", bytes(archive), unpack) / "faddr2line"
    text = subprocess.check_output([script, file, *places], text=True,
                                   env=os.environ | {"CROSS_COMPILE": "aarch64-linux-gnu-"})
    return [[int(line) for line in re.findall(r" at .*:(\d+)", block)]
            for block in text.strip().split("\n\n")]


def check(frames, file, is_pc, with_faddr2line):
    """Each tool is given the instruction that the log means, which `is_pc` knows."""
    starts = {(s.name, s.size): s.start for s in names.code_symbols(file)}
    ours, places, addresses = [], [], []
    for frame in frames:
        name, offset, size = PLACE.search(frame["text"]).groups()
        inside = int(offset, 16) - (0 if is_pc(frame) else 4)
        start = max((s, at) for (n, s), at in starts.items() if n == name and s <= int(size, 16))[1]
        ours.append([item["line"] for item in frame["functions"]])
        places.append(f"{name}+{inside:#x}")
        addresses.append(start + inside)
    if not file.name.endswith(".ko"):  # LLVM 14 cannot tell a module's sections apart
        theirs = [[f.line for f in reversed(reply)] for reply in names.ask_llvm(file, addresses)]
        assert ours == theirs
    if with_faddr2line:
        known = [i for i, place in enumerate(places) if not place.startswith("el0t_64_sync+")]
        # faddr2line finds no match for that assembly entry.
        assert [ours[i] for i in known] == faddr2line(file, [places[i] for i in known])
    print(f"{len(ours)} frames in {file.name} agree, {sum(len(o) > 1 for o in ours)} with inlines")


def test_every_tasks_backtrace_has_llvms_lines(agent, board, farstack, debug):
    log = board.run("dmesg -c >/dev/null; echo t >/proc/sysrq-trigger; dmesg").output
    frames, missing = symbolize(farstack, log, *agent.device_options, "--symbols", debug)
    frames = [frame for frame in frames if frame["file"] == "vmlinux"]
    assert len(frames) > 200 and "vmlinux" not in missing
    interrupted = {id(frame) for before, frame in zip(frames, frames[1:])
                   if re.search(r" el1h_64_(irq|sync)\+", before["text"])}
    check(frames, next(debug.glob("boot/vmlinux-*")), lambda frame: id(frame) in interrupted, False)


def test_an_oops_in_a_module_has_faddr2lines_lines(board, farstack, debug, tmp_path):
    """Debian's module, with one instruction made undefined and so without its signature."""
    module, vmlinux = next(debug.rglob("wp512.ko")), next(debug.glob("boot/vmlinux-*"))
    image = bytearray(board.module_file("wp512").read_bytes())
    sections = "\n".join(names.output_lines(["llvm-readelf", "-SW", board.module_file("wp512")]))
    text = int(re.search(r"\] \.text +PROGBITS +\w+ (\w+)", sections)[1], 16)
    at = text + 0x40 + next(s.start for s in names.code_symbols(module)
                            if s.name == "wp512_process_buffer")
    image[at:at + 4] = UNDEFINED
    (tmp_path / "wp512.ko").write_bytes(image.removesuffix(b"~Module signature appended~\n"))
    build = build_program(tmp_path, "arm64", "kernel_hash.c")
    board.load_modules("af_alg", "algif_hash")
    board.copy(tmp_path / "wp512.ko", build.stripped / "kernel_hash")
    log = board.run("insmod wp512.ko; dmesg -c >/dev/null; ./kernel_hash wp512; dmesg").output

    frames, missing = symbolize(farstack, log, "--vmlinux", vmlinux, "--symbols", debug)
    text = farstack.run("symbolize", "crash.log", "--vmlinux", vmlinux, "--symbols", debug).stdout
    print(text)
    assert missing == {"algif_hash.ko": "not-found"}
    assert re.search(r"-> 10: (udf|\.inst|\.byte|\.word).*<- pc", text)
    for file, name, least in ((module, "wp512.ko", 3), (vmlinux, "vmlinux", 8)):
        own = [frame for frame in frames if frame["file"] == name]
        assert len(own) >= least
        check(own, file, lambda frame: "wp512_process_buffer+0x40/" in frame["text"], True)
