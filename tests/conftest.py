"""Fixtures for the end-to-end tests. docs/internals/testing.md describes them."""

import contextlib
import os

import pytest

pytest.register_assert_rewrite("support")

import foreign  # noqa: E402
from support.board import Board, BoardError  # noqa: E402
from support.farstack import BIN, Farstack  # noqa: E402

TAINT_DIED_OR_WARNED = 1 << 7 | 1 << 9

os.environ.pop("DEBUGINFOD_URLS", None)
# Tests move XDG_CACHE_HOME, and what they start must still find the ARM packages.
os.environ["FARSTACK_DEV_CACHE"] = str(foreign.CACHE)


@pytest.fixture
def farstack(tmp_path):
    return Farstack(tmp_path)


@pytest.fixture
def record(farstack):
    """record(command, *options) on this machine. In tests/board it records on the board."""
    return farstack.record


@pytest.fixture(scope="session")
def key_file(tmp_path_factory):
    return Farstack(tmp_path_factory.mktemp("key")).keygen()


@pytest.fixture(scope="session")
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def boards(cleanup, tmp_path_factory):
    """boards(model) boots that board when it is first asked for, and again if it has crashed."""
    running = {}

    def is_sound(board):
        try:
            taint = int(board.run("cat /proc/sys/kernel/tainted").output)
            return taint & TAINT_DIED_OR_WARNED == 0
        except (OSError, BoardError):
            return False

    def boot(model):
        if model not in running or not is_sound(running[model]):
            running[model] = cleanup.enter_context(Board(model, tmp_path_factory.mktemp("board")))
            running[model].run("dmesg -n 5")  # so that console.log has the kernel's warnings
        return running[model]

    return boot


@pytest.fixture
def board(request, boards):
    """The 6.1 board. For others: @pytest.mark.parametrize("board", MODELS, indirect=True)."""
    return boards(getattr(request, "param", "6.1"))


@pytest.fixture
def agent(board, key_file):
    """A fresh agent that runs as root on the board."""
    with board.agent(BIN / f"farstack-agent-{board.model.target}", key_file) as running:
        yield running
        print(running.log())
