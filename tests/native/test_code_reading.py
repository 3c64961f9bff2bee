"""Rules read off ARM, Thumb, arm64 and x86-64 code, against gcc's own CFI at every instruction."""

import platform
import re
import subprocess
from pathlib import Path

import pytest

from support import rules
from support.programs import compiler

ROOT = Path(__file__).parents[2]
SOURCES = [
    *(f"shared/{name}.c" for name in (
        "base/buffer binary/elf_probe base/error perf/kallsyms perf/perf_record binary/zip".split()
    )),
    *(f"tests/programs/shapes/{name}.c" for name in ("frames", "signals")),
]
BUILDS = {
    "arm-ehabi": ("armhf", "-marm -funwind-tables"),
    "thumb-ehabi": ("armhf", "-mthumb -funwind-tables"),
    "arm-bare": ("armhf", "-marm"),
    "thumb-bare": ("armhf", "-mthumb"),
    "arm64": ("arm64", "-fomit-frame-pointer"),
}
# gcc takes a large frame down in two additions, and its CFI passes over the first.
SECOND_ADDITION = re.compile(r"\tadd\tsp, (sp, )?#\d+")


@pytest.mark.parametrize("target, flags", BUILDS.values(), ids=BUILDS)
def test_every_instruction_has_the_rule_that_gcc_gives_it(target, flags, tmp_path):
    library = tmp_path / "library.so"
    subprocess.run(
        [*compiler(target), *flags.split(), *"-O2 -g1 -D_GNU_SOURCE -I. -shared -fPIC".split(),
         *SOURCES, "-o", library],
        cwd=ROOT, check=True,
    )
    for removals, least_known in ([], 1), (["--strip-all"], 0.98):
        comparison = rules.compare(library, target, *removals)
        print(removals, comparison)
        assert comparison.total > 3000
        assert not [row for row in comparison.places["differs"] if not SECOND_ADDITION.search(row)]
        assert 1 - comparison.share("unknown") >= least_known, comparison.places["unknown"]
        assert comparison.share("other base") < 0.02


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it takes this machine's compilers")
@pytest.mark.parametrize("command", ["gcc", "clang -fno-omit-frame-pointer -fuse-ld=lld"])
def test_every_x86_instruction_has_the_rule_that_the_compiler_gives_it(command, tmp_path):
    library = tmp_path / "library.so"
    subprocess.run(
        [*command.split(), *"-O2 -g1 -D_GNU_SOURCE -I. -shared -fPIC".split(), *SOURCES,
         "-o", library],
        cwd=ROOT, check=True,
    )
    for removals, least_known in ([], 0.99), (["--strip-all"], 0.85):
        comparison = rules.compare(library, "x86-64", *rules.NO_CFI, *removals)
        print(removals, comparison)
        assert comparison.total > 3000
        assert not comparison.places["differs"]
        assert 1 - comparison.share("unknown") >= least_known, comparison.places["unknown"]
