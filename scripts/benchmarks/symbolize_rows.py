"""How fast `symbolize` names addresses, with lines and inlined calls, beside llvm-symbolizer."""

import random
from collections import Counter
from pathlib import Path

from benchmarks.bench import Bench, farstack
from benchmarks.table import Goal, Row, figure
from benchmarks.timing import Failure, output_of
from foreign import tree
from support import names
from support.farstack import Word


def fed(path: Path, command: list[Word]) -> list[Word]:
    return ["sh", "-c", 'exec "$@" <"$0"', path, *command]


def addresses(bench: Bench) -> list[Row]:
    program = tree("python-dbg") / "usr/bin/python3.11d"
    listed = bench.scratch / "addresses"
    listed.write_text("".join(f"{at:#x}\n" for at in names.seeded_addresses(program, 200_000)))
    ours, theirs = bench.costs(fed(listed, farstack("symbolize", "--exe", program)),
                               fed(listed, ["llvm-symbolizer", "--obj", program]))
    goal = Goal(f"`symbolize --exe`, against llvm-symbolizer, by {bench.clock}", "x", 5, 10)
    return [Row(goal, "200,000 addresses in python3.11d",
                bench.seconds(theirs) / bench.seconds(ours), str(ours), str(theirs))]


def oops(bench: Bench) -> list[Row]:
    """Of seeded functions. llvm-symbolizer is spared the look-up of their names."""
    vmlinux = next(tree("vmlinux").glob("usr/lib/debug/boot/vmlinux-*"))
    symbols = names.code_symbols(vmlinux)
    uses = Counter(symbol.name for symbol in symbols)
    functions = [symbol for symbol in symbols if symbol.size >= 64 and uses[symbol.name] == 1]
    frames = [(symbol, symbol.size // 8 * 4) for symbol in random.Random(1).sample(functions, 30)]
    release = vmlinux.name.removeprefix("vmlinux-")
    log = bench.scratch / "oops"
    log.write_text(f"CPU: 0 PID: 1 Comm: init Not tainted {release} #1\nCall trace:\n" + "".join(
        f" {symbol.name}+{offset:#x}/{symbol.size:#x}\n" for symbol, offset in frames))
    command = farstack("symbolize", log, "--vmlinux", vmlinux)
    if sum(" at " in line and "(inlined)" not in line
           for line in output_of(*command).splitlines()) != len(frames):
        raise Failure("symbolize did not find a line for every frame")
    listed = [hex(symbol.start + offset - 1) for symbol, offset in frames]
    ours, theirs = bench.costs(command, ["llvm-symbolizer", "--obj", vmlinux, *listed])
    workload = "a 30-frame oops, Debian's vmlinux"
    speed = Goal(f"`symbolize`, against llvm-symbolizer, by {bench.clock}", "x", 5)
    memory = Goal("its share of llvm-symbolizer's memory", "", 0.25, more_is_better=False)
    return [
        Row(speed, workload, bench.seconds(theirs) / bench.seconds(ours), str(ours), str(theirs)),
        Row(memory, workload, ours.megabytes / theirs.megabytes, f"{figure(ours.megabytes)} MB",
            f"{figure(theirs.megabytes)} MB"),
    ]
