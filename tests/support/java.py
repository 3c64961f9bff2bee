"""Real dex files, and a program that stands in for ART."""

import struct
import subprocess
import zipfile
from pathlib import Path
from typing import Iterator, Sequence

from support.farstack import PROGRAMS, Stack, count
from support.programs import Build, build_program

MAPPING = PROGRAMS / "java/mapping.txt"
OBFUSCATED = ("main", "a.b.a_[j]", "invoke_b", "a.b.b_[j]", "invoke_c", "a.b.c_[j]", "native_leaf")


def assemble(output: Path, source: Path = PROGRAMS / "java/Work.smali") -> Path:
    subprocess.run(["smali", "assemble", "-o", output, source], check=True)
    assert output.exists()
    return output


def make_apk(path: Path, dex: Path, compression: int = zipfile.ZIP_STORED) -> Path:
    """A stored classes.dex starts at byte 5120: aligned as by zipalign, but not to a page."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("asset", bytes(5120 - 2 * 30 - len("asset") - len("classes.dex")))
        archive.writestr("classes.dex", dex.read_bytes(), compression)
    return path


def make_vdex(path: Path, *files: bytes) -> Path:
    """Only the magic number and the alignment are ART's."""
    body = b"".join(bytes(4) + file + bytes(-len(file) % 4) for file in files)
    path.write_bytes(b"vdex027\0" + bytes(52) + body)
    return path


def place_of(data: bytes, number: int) -> int:
    """The offset of the instruction of Work.smali that loads 0x5151000N."""
    return data.index(struct.pack("<I", 0x51510000 + number)) - 2


def build_tiny_art(folder: Path, target: str) -> Build:
    return build_program(folder, target, "java/tiny_art.c", "java/interpreter.S", "-rdynamic")


def share_with(stacks: Sequence[Stack], frames: tuple[str, ...]) -> float:
    """Of the samples in native_leaf, those whose whole stack ends in these frames."""
    in_leaf = [stack for stack in stacks if stack.user_frames[-1:] == ("native_leaf",)]
    assert count(in_leaf) > 20
    fitting = [stack for stack in in_leaf
               if not stack.mark and stack.user_frames[-len(frames):] == frames]
    return count(fitting) / count(in_leaf)


def leb(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + leb(value >> 7)


def read_lebs(data: bytes, at: int) -> Iterator[int]:
    while True:
        value = shift = 0
        while data[at] > 127:
            value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
        yield value | data[at] << shift
        at += 1


def compact_members(dex: bytes, offset: int, data: bytearray, programs: dict[int, int]) -> bytes:
    """Appends the code of a class to `data` in the compact form, and returns its new members."""
    numbers = read_lebs(dex, offset)
    counts = [next(numbers) for _ in range(4)]
    members = counts + [next(numbers) for _ in range(2 * (counts[0] + counts[1]))]
    for total in counts[2:]:
        method = 0
        for _ in range(total):
            step, flags, code = next(numbers), next(numbers), next(numbers)
            method += step
            if code:
                registers, ins, programs[method], units = struct.unpack_from("<2H4x2I", dex, code)
                is_large = units >= 1 << 11
                data += bytes(len(data) % 2)
                data += struct.pack("<2H", units >> 16, units & 0xffff) if is_large else b""
                instructions, code = dex[code + 16:code + 16 + 2 * units], len(data)
                data += struct.pack("<2H", registers - ins << 12 | ins << 8,
                                    1 << 4 if is_large else units << 5) + instructions
            members += [step, flags, code]
    return b"".join(map(leb, members))


def compact(dex: bytes) -> tuple[bytes, int]:
    """The compact form that dex2oat would make, and what dexdump's offsets in it lack.

    The whole original is the start of the data section, so that most offsets stay as they are.
    """
    header_size, growth = 136, 136 - 112
    fields = list(struct.unpack_from("<20I", dex, 32))
    tables, data = bytearray(dex[:fields[17] + 32 * fields[16]]), bytearray(dex)
    programs: dict[int, int] = {}
    for at in range(fields[17] + 24, len(tables), 32):
        members = compact_members(dex, struct.unpack_from("<I", dex, at)[0], data, programs)
        struct.pack_into("<I", tables, at, len(data))
        data += members
    data += bytes(-len(data) % 4)
    blocks, starts, base = len(data), [], min(filter(None, programs.values()))
    for first in range(0, fields[14], 16):
        present = {bit: programs[first + bit] for bit in range(16) if programs.get(first + bit)}
        starts.append(len(data) - blocks)
        data += struct.pack(">H", sum(1 << bit for bit in present))
        offsets = [base, *present.values()]
        data += b"".join(leb((to - at) % 2**32) for at, to in zip(offsets, offsets[1:]))
    data += bytes(-len(data) % 4)
    table = len(data) - blocks
    data += struct.pack(f"<{len(starts)}I", *starts)
    for index in range(7, 18, 2):
        fields[index] += growth
    size = len(tables) + growth
    fields[:2], fields[18:] = [size, header_size], [len(data), size]
    header = b"cdex001\0" + dex[8:32] + struct.pack("<26I", *fields, 0, blocks, table, base, 0, 0)
    return header + tables[112:] + data, size - 12
