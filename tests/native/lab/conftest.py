import pytest

from support.lab import Bench
from support.programs import build_program


@pytest.fixture(scope="session")
def phases_program(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("phases"), "native", "phases.c").symbols / "phases"


@pytest.fixture
def bench(farstack, key_file, phases_program):
    with Bench(farstack, key_file, phases_program) as started:
        yield started
