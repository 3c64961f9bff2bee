"""farstack's rows of CFI against libdw's, at every byte of code."""

import pytest

import foreign
from support.farstack import BIN
from support.programs import TRIPLETS, build_program
from support.rules import output


def agreeing_rows(file):
    *differing, agreeing = output(BIN / "compare-rows", file).splitlines()
    assert differing == []
    return int(agreeing)


def test_this_machines_libraries_have_libdws_rows():
    for name in "libc.so.6", "libstdc++.so.6":
        assert agreeing_rows(output("gcc", f"-print-file-name={name}").strip()) > 500_000


@pytest.mark.parametrize("path", ["lib/{}/libc.so.6", "usr/lib/{}/libstdc++.so.6"])
def test_arm64_libraries_have_libdws_rows(path):
    library = foreign.tree("sysroot-arm64") / path.format(TRIPLETS["arm64"])
    assert agreeing_rows(library) > 500_000


@pytest.mark.parametrize("target", ["native", "arm64", "armhf"])
@pytest.mark.parametrize("flags", ["-fno-asynchronous-unwind-tables -fno-unwind-tables",
                                   "-Wl,--no-eh-frame-hdr"])
def test_tables_without_the_linkers_index_have_libdws_rows(target, flags, tmp_path):
    build = build_program(tmp_path, target, "edges.c", *flags.split())
    assert agreeing_rows(build.symbols / "edges") > 100
