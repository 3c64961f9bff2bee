"""`farstack symbolize` on core files that this machine's kernel and GDB wrote."""

import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from support.farstack import BIN
from support.programs import build_program
from support.stops import CRASHES, check_against_gdb, check_crash, own_functions


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("stops"), "native", "stops.c")


@pytest.fixture
def dump(build, tmp_path):
    def crash(how, limit=resource.RLIM_INFINITY, program=build.stripped / "stops"):
        if Path("/proc/sys/kernel/core_pattern").read_text().strip() != "core":
            pytest.skip("this machine puts its core files elsewhere")
        subprocess.run([program, how], cwd=tmp_path,
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (limit, limit)))
        return next(tmp_path.glob("core*"))

    return crash


@pytest.fixture
def name(farstack, build):
    return lambda core: json.loads(farstack.run(
        "symbolize", core, "--symbols", build.symbols, "--json").stdout.splitlines()[0])


@pytest.mark.parametrize("how", CRASHES)
def test_a_core_gives_the_stack_of_its_crash(dump, name, how):
    check_crash(name(dump(how))["crashes"], how)


def test_every_thread_is_as_gdb_has_it_and_equal_ones_are_shown_once(dump, name, farstack, build):
    core = dump("sleepers-handler-altstack")
    check_against_gdb(name(core)["threads"], build.symbols / "stops", core)
    text = farstack.run("symbolize", core, "--symbols", build.symbols).stdout
    assert "died of SIGABRT" in text and "3 threads" in text and text.count(" sleeper at ") == 1


def test_a_core_that_gdb_wrote_is_read_too(name, build, tmp_path):
    subprocess.run(["gdb-multiarch", "-nx", "-batch", "-ex", "run", "-ex", "gcore core", "--args",
                    build.stripped / "stops", "fault"], cwd=tmp_path, capture_output=True)
    check_crash(name(tmp_path / "core")["crashes"], "fault")


@pytest.mark.parametrize("tool", ["zstd", "xz", "lz4"])
def test_a_compressed_core_gives_the_same_as_a_plain_one(dump, name, tool, tmp_path):
    core, packed = dump("sleepers-handler-altstack"), tmp_path / "packed"
    packed.write_bytes(subprocess.check_output([tool, "-1", "-c", core]))
    assert name(packed) == name(core)


def test_a_core_can_come_through_a_pipe(dump, name, farstack, build):
    core = dump("sleepers")
    text = subprocess.check_output(
        [BIN / "farstack", "symbolize", "--json", "--symbols", build.symbols],
        input=core.read_bytes(), env=farstack.environment)
    assert json.loads(text.splitlines()[0]) == name(core)


def test_a_truncated_core_gives_what_it_has_and_says_so(dump, name, farstack):
    core = dump("fault", limit=128 << 10)
    [crash] = name(core)["crashes"]
    assert own_functions(crash) == ["store", "fault"] and not crash["complete"]
    assert "truncated" in farstack.run("symbolize", core).stderr
    os.truncate(core, 200)
    assert "before the first thread" in farstack.run("symbolize", core, check=False).stderr


def test_little_is_read_of_a_core_of_ten_gigabytes(dump, farstack, build, tmp_path):
    core, log = dump("huge"), tmp_path / "reads"
    assert core.stat().st_size > 10 << 30
    text = subprocess.check_output(
        ["strace", "-o", log, "-P", core, "-e", "read,pread64,mmap", BIN / "farstack", "symbolize",
         core, "--symbols", build.symbols, "--json"], env=farstack.environment)
    core.unlink()
    check_crash(json.loads(text.splitlines()[0])["crashes"], "fault")
    results = [line.rpartition("= ")[2] for line in log.read_text().splitlines() if "= " in line]
    assert 0 < sum(map(int, results)) < 2 << 20


def test_another_build_at_the_same_path_gives_no_names(dump, farstack, build, tmp_path):
    core = dump("fault", program=shutil.copy(build.symbols / "stops", tmp_path))
    other = build_program(tmp_path / "other", "native", "stops.c", "-O1")
    shutil.copy(other.symbols / "stops", tmp_path)
    result = farstack.run("symbolize", core, "--symbols", other.symbols)
    assert "stops.c" not in result.stdout and f"{tmp_path}/stops, build ID" in result.stderr
