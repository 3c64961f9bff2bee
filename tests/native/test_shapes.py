"""The table of shapes, across the table of builds, on this machine."""

import pytest

from support.farstack import count
from support.programs import build_program
from support.shapes import SHAPES, arguments, faults, shapes_for
from support.variants import VARIANTS, build_variant, variants_on


@pytest.mark.parametrize("variant", variants_on("native"), ids=lambda variant: variant.name)
def test_every_shape_has_the_stack_it_was_written_to_have(variant, record, tmp_path):
    build = build_variant(variant, "native", tmp_path)
    shapes = shapes_for(variant, "native")
    recording = record(
        [build.stripped / "shapes", *arguments(shapes)],
        "--symbols", build.symbols, *variant.record_options.split(),
        "--env", "SHAPE_SECONDS=0.08", "-F", "3001",
    )
    if found := faults(recording, shapes):
        pytest.fail("\n".join(found), pytrace=False)


def test_a_cut_stack_is_joined_only_on_request_and_resolve_takes_that_back(record, tmp_path):
    build = build_variant(VARIANTS[0], "native", tmp_path)
    recording = record([build.stripped / "shapes", "join"], "--symbols", build.symbols)
    cut = next(shape for shape in SHAPES if shape.name == "join_cut")
    assert faults(recording, [cut._replace(marks=("[truncated]",), kept=3)]) == []
    assert recording.info["joined"] == 0
    joined = recording.resolve("--symbols", build.symbols, "--join")
    assert faults(joined, [cut._replace(marks=("[joined]",), reasons="")]) == []
    again = joined.resolve("--symbols", build.symbols)
    assert faults(again, [cut._replace(marks=("[truncated]",), kept=3)]) == []
    assert again.info["joined"] == 0


def test_a_50_ms_program_keeps_its_last_samples(record, tmp_path):
    build = build_program(tmp_path, "native", "brief.c")
    stacks = record(build.stripped / "brief", "--symbols", build.symbols).stacks
    assert count([stack for stack in stacks if "last_half" in stack.frames]) >= 15
