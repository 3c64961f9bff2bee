"""Places where the system's own unwind tables mislead."""

import platform

import pytest

from support.edges import LAZY_BINDING, check_lazy_binding
from support.farstack import count
from support.programs import build_program
from support.targets import EACH_FAULT


@pytest.fixture(scope="module", params=["bfd", "lld"])
def edges(request, tmp_path_factory):
    flags = ["-Wl,-z,lazy", f"-fuse-ld={request.param}"]
    build = build_program(tmp_path_factory.mktemp("edges"), "native", "edges.c", *flags)
    return build.symbols / "edges"


def test_stacks_pass_through_the_lazy_resolver(edges, record):
    check_lazy_binding(record([*LAZY_BINDING, edges, "bind"]))


def test_a_thread_that_is_inside_clone_has_its_callers(edges, record):
    stacks = record([edges, "clone"]).stacks
    cloning = [stack for stack in stacks if "kernel_clone_[k]" in stack.frames]
    if not any("_[k]" in frame for stack in stacks for frame in stack.frames):
        pytest.skip("the kernel cannot be sampled")
    assert count(cloning) >= 5
    assert all(not stack.mark and "clones" in stack.frames for stack in cloning)


def test_a_librarys_init_has_its_callers(record, tmp_path):
    """Its first instruction takes the library's first page fault."""
    build_program(tmp_path, "native", "shapes/relay.c", "-shared", "-fPIC", "-DRELAY=late")
    build = build_program(tmp_path, "native", "targets.c")
    recording = record([build.symbols / "targets", f"load={build.symbols}/relay"], *EACH_FAULT)
    inside = [stack for stack in recording.stacks if stack.user_frames[-1:] == ("_init",)]
    assert not [stack for stack in inside if stack.mark]
    assert [stack for stack in inside if "run_step" in stack.frames]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is x86-64 assembly")
def test_code_without_a_frame_record_borrows_none_from_its_neighbour(edges, record):
    stacks = [s for s in record([edges, "frameless"]).stacks if "frameless" in s.frames]
    assert count(stacks) >= 50
    assert all(stack.mark == "[truncated]" or "skipped" in stack.frames for stack in stacks)
