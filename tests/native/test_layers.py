"""The build's check of the direction of dependencies, on a project of three folders."""

import re
import subprocess

import pytest

from support.farstack import ROOT

PROJECT = {
    "CMakeLists.txt": f"""
        cmake_minimum_required(VERSION 3.18)
        project(layered LANGUAGES C)
        include_directories(.)
        include([[{ROOT}/scripts/layers.cmake]])
        add_subdirectory(low)
        add_subdirectory(middle)
        add_subdirectory(high)
        target_link_libraries(farstack_middle PUBLIC farstack_low)
        target_link_libraries(farstack_high PUBLIC farstack_middle)
        farstack_check_layers()
        """,
    "low/low.c": "int low(void) { return 1; }\n",
    "middle/middle.c": "int middle(void) { return 2; }\n",
    "high/high.c": '#include "low/low.h"\nint high(void) { return low(); }\n',
}


def build(root):
    result = subprocess.run(["cmake", "--build", root / "build"], capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("two words")
    for name in "low", "middle", "high":
        (root / name).mkdir()
        (root / name / "CMakeLists.txt").write_text("farstack_library()\n")
        (root / name / f"{name}.h").write_text(f"int {name}(void);\n")
    for path, text in PROJECT.items():
        (root / path).write_text(text)
    subprocess.run(["cmake", "-G", "Ninja", "-S", root, "-B", root / "build"], check=True)
    return root


@pytest.fixture
def change(project):
    """change(path, text) puts the text at the top of that file, for one test."""
    originals = {}

    def prepend(path, text):
        originals[path] = (project / path).read_text()
        (project / path).write_text(f"{text}\n{originals[path]}")

    yield prepend
    for path, text in originals.items():
        (project / path).write_text(text)


def test_a_folder_may_use_what_it_links_indirectly(project):
    status, output = build(project)
    assert status == 0, output


@pytest.mark.parametrize("path, text, complaint", [
    ("low/low.c", '#include "middle/middle.h"',
     "low/low.c includes middle/middle.h, but low may not use middle"),
    ("low/low.h", "#include <high/high.h>", "low/low.h includes high/high.h, but low may not"),
    ("low/low.c", '#include "../high/high.h"', "write the path from the project's root"),
    ("middle/middle.c", "int high(void); int up(void) { return high(); }",
     "middle needs the symbol high, but middle may not use high"),
    ("low/CMakeLists.txt", "cmake_language(DEFER CALL target_link_libraries farstack_low PUBLIC "
     "farstack_high)", "links itself through others"),
], ids=["include", "include in a header", "relative include", "call", "link"])
def test_a_dependency_that_goes_upward_fails_the_build(project, change, path, text, complaint):
    change(path, text)
    status, output = build(project)
    assert status != 0
    assert complaint in output


def reached_from(folder):
    uses = re.search(r"USES([^)]*?)(LINKS|\))", (ROOT / folder / "CMakeLists.txt").read_text())
    return {folder}.union(*map(reached_from, uses[1].split() if uses else []))


def test_resolving_a_file_needs_no_code_for_ssh_adb_or_tls():
    assert "shared/link" in reached_from("host/session")
    assert not reached_from("host/resolve") & {"host/device", "shared/link", "shared/signals"}
