"""As tests/native/test_cuts.py, on ARM."""

import functools

import pytest

from foreign import tree
from support import cuts

REMEDIES = [remedy for remedy in cuts.REMEDIES if remedy.only_on != "x86-64"]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return functools.cache(
        lambda target, flags: cuts.build(tmp_path_factory.mktemp("build"), target, flags))


@pytest.fixture
def run(build, board, record, farstack):
    def build_and_record(setup, *shapes, target="arm64", more=()):
        built = build(target, setup.flags)
        folder = board.copy(built.stripped, to=f"/tmp/{built.stripped.parent.name}")
        farstack.environment["XDG_CACHE_HOME"] += "-again"
        return record(
            [f"{folder}/shapes", *shapes], *setup.options.split(), *more, "-F", "2003",
            *(["--symbols", built.symbols] if setup.has_symbols else []),
        )

    return build_and_record


@pytest.mark.parametrize("remedy", REMEDIES, ids=lambda remedy: remedy.name)
def test_the_printed_remedy_makes_the_stack_whole(remedy, run):
    cuts.check_remedy(run, remedy)


@pytest.mark.parametrize("target", ["arm64", "armhf"])
def test_a_fiber_is_whole(target, run):
    # Debian's armhf libc has neither a symbol nor an unwind entry for the fiber's root.
    root = "[unknown]" if target == "armhf" else "<makecontext>"
    fibers = [shape._replace(stack=shape.stack.replace("<makecontext>", root))
              for shape in cuts.FIBERS]
    cuts.check_shapes(functools.partial(run, target=target), cuts.PLAIN, fibers)


def test_generated_code_without_a_frame_record_loses_no_caller(run):
    cuts.check_shapes(run, cuts.FRAMED, cuts.generated_shapes(is_arm64=True))


def test_a_system_call_that_ends_a_function_is_that_functions(run):
    cuts.check_final_call(run)


def test_a_thread_whose_memory_is_gone_is_not_cut(run):
    stacks = run(cuts.PLAIN, "execs", more=["-a"]).stacks
    cuts.check_no_memory_left(stacks, "do_exit", "load_elf_binary")


def test_luajits_traces_have_their_callers(board, record):
    cuts.check_luajit(record, board.copy(tree("runtimes-arm64") / "usr/bin/luajit"))


def test_gos_system_stacks_are_whole(board, record, tmp_path):
    cuts.check_go_system_stacks(record(board.copy(cuts.build_scheduler(tmp_path, "arm64"))))
