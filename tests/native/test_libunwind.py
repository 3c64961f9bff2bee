"""The second engine on this machine. scripts/check-libunwind is the long comparison."""

import subprocess

import pytest

from support.engines import (
    REQUIRED_SHARE, compare, gxx, libunwind_shapes, python, resolve_with_libunwind, sqlite,
)
from support.farstack import BIN, count
from support.shapes import arguments, faults
from support.variants import VARIANTS, build_variant


@pytest.mark.parametrize("program", ["g++", "python3", "sqlite3"])
def test_the_engines_agree_on_real_programs(program, record, tmp_path):
    commands = {"g++": gxx(tmp_path, "-fsyntax-only"), "python3": python(0.5),
                "sqlite3": sqlite(100_000)}
    recording = record(commands[program], "--no-join", "-e", "cpu-clock", "-F", "4999")
    agreement = compare(recording, resolve_with_libunwind(recording))
    assert agreement.compared >= max(500, 0.98 * agreement.samples), agreement
    assert agreement.share >= REQUIRED_SHARE, agreement


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return build_variant(VARIANTS[0]._replace(protection="none"), "native",
                         tmp_path_factory.mktemp("shapes"))


@pytest.mark.parametrize("options", [[], ["--raw-stacks"]], ids=["sieved", "raw"])
def test_libunwind_gives_the_stacks_that_the_shapes_were_written_to_have(options, build, record):
    shapes = libunwind_shapes(VARIANTS[0], "native")
    if options:
        shapes = [shape for shape in shapes if shape.name in ("recursion", "signal", "thread")]
    recording = record([build.stripped / "shapes", *arguments(shapes)],
                       "--symbols", build.symbols, "--unwinder", "libunwind", *options)
    if found := faults(recording, shapes):
        pytest.fail("\n".join(found), pytrace=False)


def test_a_withheld_return_address_is_not_taken_for_the_root(record, tmp_path):
    program = tmp_path / "forged"
    subprocess.run(["gcc", "-O2", "-fno-omit-frame-pointer", "-xc", "-", "-o", program], text=True,
                   check=True, input="""
        #include <time.h>
        #include <unistd.h>
        __attribute__((noipa)) void forge(void) {
            ((volatile long *)__builtin_frame_address(0))[1] = 0x1234;
            while (clock() < CLOCKS_PER_SEC / 5) for (volatile int i = 0; i < 100000; i++);
            _exit(0);
        }
        int main(void) { forge(); return 1; }""")
    recording = record(program, "--unwinder", "libunwind", "--no-join")
    forged = [stack for stack in recording.stacks if stack.frames[:1] == ("forge",)]
    assert count(forged) >= 100
    assert {stack.mark for stack in forged} == {"[truncated]"}
    assert recording.info["cut"]["word_withheld"] >= count(forged)


def test_libunwind_is_not_linked_so_the_process_keeps_its_own_unwinder():
    libraries = subprocess.check_output(["ldd", BIN / "farstack"], text=True)
    assert "libdw" in libraries and "libunwind" not in libraries


def test_a_libunwind_that_cannot_be_loaded_gets_one_message(farstack, record, tmp_path):
    recording = record("true")
    for architecture in "x86_64", "aarch64":
        (tmp_path / f"libunwind-{architecture}.so.8").touch()
    farstack.environment["LD_LIBRARY_PATH"] = str(tmp_path)
    result = farstack.run("report", recording.path, "--unwinder", "libunwind", check=False)
    assert result.returncode == 2
    [message] = result.stderr.splitlines()
    assert "install libunwind8" in message
