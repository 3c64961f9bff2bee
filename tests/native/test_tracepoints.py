"""The fields of tracepoints, live and from perf's files."""

import os
import shutil
import subprocess

import pytest

from support.importing import dumped
from support.programs import build_program
from support.tracepoints import EVENTS, SECRET, check_writer, raw_bytes, tally

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="the fields are for root")


@pytest.fixture(scope="module")
def writer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("writer")
    return build_program(folder, "native", "writer.c").symbols / "writer"


@pytest.mark.parametrize("options", [[], ["--off-cpu"], ["-e", "cpu-clock", "--call-graph", "fp"]])
def test_fields_come_with_their_samples(farstack, writer, options):
    path = farstack.record([writer], "-e", EVENTS, *options).path
    assert tally(farstack, path, "syscalls:sys_enter_write", "field:count") == {(7,): 3, (11,): 2}
    if "fp" not in options:
        farstack.run("resolve", path)
        check_writer(farstack, path, writer)


def test_a_programs_data_leaves_only_with_raw_stacks(farstack, writer):
    def fields_of(path):
        [write] = dumped(farstack, path, "tracepoint")
        return [field["name"] for field in write["fields"]]

    plain = farstack.record([writer], "-e", "syscalls:sys_enter_write")
    assert fields_of(plain.path) == ["__syscall_nr", "fd", "count"]
    assert "unless you give --raw-stacks: buf" in plain.stderr
    raw = farstack.record([writer], "-e", "syscalls:sys_enter_write", "--raw-stacks")
    [(address,)] = tally(farstack, raw.path, "syscalls:sys_enter_write", "field:buf")
    assert int(address, 16) and SECRET not in raw_bytes(farstack, plain.path)
    # Only newer kernels copy what is written.
    assert (SECRET in raw_bytes(farstack, raw.path)) == ("__buf_val" in fields_of(raw.path))


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
def test_perfs_files_have_the_same_fields(farstack, writer):
    subprocess.run(
        ["unshare", "--mount", "perf", "record", "--no-buildid", "--no-bpf-event", "-e", EVENTS,
         "--call-graph", "dwarf", "-o", "perf.data", writer],
        cwd=farstack.folder, env={**farstack.environment, "HOME": str(farstack.folder)},
        check=True, capture_output=True)
    check_writer(farstack, farstack.folder / "perf.data", writer)
