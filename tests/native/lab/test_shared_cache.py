"""Several devices and one cache."""

from pathlib import Path

from support.files import outcomes
from support.twins import ONE_ID, build_twin, share


def test_a_file_from_one_device_serves_another_only_if_that_has_the_same_bytes(bench, tmp_path):
    honest = build_twin(tmp_path / "honest/app", "alpha", ONE_ID)
    # The fingerprint covers neither DWARF's strings nor data.
    forged = tmp_path / "forged/app"
    forged.parent.mkdir()
    forged.write_bytes(honest.read_bytes().replace(b"GNU C17", b"GNU C99"))
    forged.chmod(0o755)
    assert forged.read_bytes() != honest.read_bytes()

    def places(program):
        recording = bench.farstack.record(
            program, "--device", bench.agent().url, "--key-file", bench.key
        )
        assert share(recording, "alpha") > 0.9
        return [place for place, use in outcomes(recording, "app").items() if "used" in use]

    assert places(forged) == ["the device"]
    assert places(honest) == ["the device"]
    [cached] = places(honest)
    assert cached.startswith(str(tmp_path / "cache"))
    assert Path(cached).read_bytes() == honest.read_bytes()
