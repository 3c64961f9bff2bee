"""A recursion with two roots, one of whose stacks are all cut."""

import pytest

from support.farstack import count
from support.programs import build_program


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("roots"), "native", "two_roots.c")


@pytest.fixture
def run(record, build):
    def run(*options, arguments=()):
        return record([build.stripped / "two_roots", *arguments], "--symbols", build.symbols,
                      "--stack-size", "16384", "-F", "4999", *options)
    return run


def invented(recording):
    return count([stack for stack in recording.stacks if {"near", "far_leaf"} <= set(stack.frames)])


def test_no_caller_is_invented_by_default(run):
    recording = run()
    assert recording.info["cut"]["window_too_small"] > 20
    assert (recording.info["joined"], invented(recording)) == (0, 0)


def test_join_refuses_a_function_that_was_reached_from_two_roots(run):
    recording = run("--join", arguments=["far is seen whole too"])
    assert recording.info["cut"]["window_too_small"] > 20
    assert (recording.info["joined"], invented(recording)) == (0, 0)
