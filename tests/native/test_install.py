"""`cmake --install`. scripts/check-install covers the package and the other ways to build."""

import subprocess

import pytest

from support.farstack import ROOT
from support.installed import MACHINES, check_installation, run


def test_an_installation_is_whole_and_works_after_it_is_moved(tmp_path):
    first, moved, scratch = tmp_path / "first place", tmp_path / "moved", tmp_path / "scratch"
    # Naming the only component spares the manifest of a real installation.
    build = ROOT / "build/native"
    run("cmake", "--install", build, "--prefix", first, "--component", "Unspecified")
    manifest = (build / "install_manifest_Unspecified.txt").read_text().splitlines()
    assert set(manifest) == {str(path) for path in first.rglob("*") if not path.is_dir()}
    unit = (first / "lib/systemd/system/farstack-agent.service").read_text()
    assert f'ExecStart="{first}/bin/farstack-agent" --connect ${{FARSTACK_SERVER}}' in unit

    first.rename(moved)
    scratch.mkdir()
    built = [name for name in MACHINES if (ROOT / f"build/bin/farstack-agent-{name}").exists()]
    check_installation(moved, built, scratch)


@pytest.mark.parametrize("words", [["--prefix"], ["--prefix", ""], ["/opt"], ["--deb="]])
def test_the_script_refuses_what_it_does_not_understand(words):
    result = subprocess.run([ROOT / "scripts/install", *words], capture_output=True, text=True)
    assert (result.returncode, result.stderr.partition(" [")[0]) == (2, "usage: scripts/install")
