"""What tests/programs/edges.c must give, here and on the board."""

from support.farstack import Recording, count

LAZY_BINDING = ["env", "LD_BIND_NOT=1"]


def check_lazy_binding(recording: Recording) -> None:
    inside = [stack for stack in recording.stacks if "binds" in stack.frames[:-2]]
    exact = [
        stack for stack in inside
        if not stack.mark and "main;binds;" in ";".join(stack.frames)
        and stack.frames.count("binds") == 1
    ]
    assert count(inside) >= 50
    assert count(exact) >= 0.99 * count(inside)
