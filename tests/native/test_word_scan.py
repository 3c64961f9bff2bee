"""The encoder's scans in SSE2, in NEON and in plain C."""

import subprocess

import pytest

from support.farstack import ROOT
from support.programs import build_program


@pytest.mark.parametrize(
    "target, runner", [("native", []), ("arm64", ["qemu-aarch64"]), ("armhf", ["qemu-arm"])],
    ids=["native", "arm64", "armhf"],
)
def test_vector_and_scalar_scans_give_the_known_answers(target, runner, tmp_path):
    build = build_program(tmp_path, target, "word_scans.c", ROOT / "shared/stream/word_scan.c",
                          f"-I{ROOT}", "-static")
    scans, wrong = subprocess.check_output([*runner, build.symbols / "word_scans"]).split()
    assert int(scans) > 100_000 and int(wrong) == 0
