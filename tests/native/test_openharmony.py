"""The agent, on a process of this machine that maps a .hap as an OpenHarmony app does."""

import mmap
import zipfile

from support.importing import dumped

MAPPER = """import mmap, sys
file = open(sys.argv[1], "rb")
maps = [mmap.mmap(file.fileno(), 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC,
                  offset=int(offset)) for offset in sys.argv[2:]]
sum(range(10**6))
"""


def test_a_haps_library_is_a_file_and_its_bytecode_is_not(farstack, tmp_path):
    hap = tmp_path / "entry.hap"
    with zipfile.ZipFile(hap, "w") as archive:
        archive.writestr("ets/modules.abc", b"PANDA" + bytes(3 * mmap.PAGESIZE))
        archive.write("/usr/bin/true", "libs/libentry.so")
    in_library = (hap.read_bytes().index(b"\x7fELF") // mmap.PAGESIZE + 1) * mmap.PAGESIZE
    recording = farstack.record(
        ["/usr/bin/python3", "-c", MAPPER, hap, str(mmap.PAGESIZE), str(in_library)])
    kinds = {item["path"]: item["kind"] for item in dumped(farstack, recording.path, "map")}
    assert kinds[str(hap)] == "anonymous"
    assert kinds[f"{hap}!/libs/libentry.so"] == "file"
