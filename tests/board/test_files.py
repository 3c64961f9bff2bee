"""Files that come from the board, and Debian's debug package for its C library."""

import pytest

from foreign import tree
from support.files import (
    ARCHIVES, CALLERS, LIBRARY, WITH_INLINES, build_app, file_info, hot_stack, outcomes, pack,
    whole_hot_stack,
)
from support.twins import ONE_ID, build_patched, build_twin, share


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return build_app(tmp_path_factory.mktemp("build"), "arm64")


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_library_in_an_archive_is_fetched_and_later_named(name, board, record, build, tmp_path):
    member = pack(tmp_path / name, build.stripped / LIBRARY, build)
    archive = board.copy(tmp_path / name)
    command = [board.copy(build.stripped / "app"), archive, *member]
    recording = record(command, "--symbols", build.symbols / "app")
    assert file_info(recording)["path"] == f"{archive}!/{ARCHIVES[name]}"
    assert outcomes(recording)["the device"].startswith("used for code")
    assert hot_stack(recording)[:-1] == CALLERS
    assert hot_stack(recording.resolve("--symbols", build.symbols)) == WITH_INLINES


def test_an_unpacked_dbg_package_names_the_c_library(board, record, build):
    def callers_of_main(recording):
        return whole_hot_stack(recording)[:-len(WITH_INLINES)]

    command = [board.copy(build.stripped / "app"), board.copy(build.stripped / LIBRARY)]
    recording = record(command, "--symbols", build.symbols)
    assert callers_of_main(recording)[-1].startswith("libc.so.6+0x")
    for option in "--symbols", "--sysroot":
        resolved = recording.resolve(option, tree("libc-dbg-arm64"), "--symbols", build.symbols)
        assert callers_of_main(resolved)[-1] == "__libc_start_call_main"
        assert file_info(resolved, "libc.so.6")["symbols"] == "full"
        assert hot_stack(resolved) == WITH_INLINES


def test_the_boards_own_copy_decides_among_files_with_one_build_id(board, record, tmp_path):
    patched = board.copy(build_patched(tmp_path, "arm64"))
    assert share(record([patched], "--symbols", tmp_path / "symbols"), "alpha") > 0.9
    for name in "alpha", "beta":
        twin = board.copy(build_twin(tmp_path / name, name, ONE_ID, target="arm64"))
        assert share(record([twin], "--symbols", tmp_path / "alpha"), name) > 0.9
