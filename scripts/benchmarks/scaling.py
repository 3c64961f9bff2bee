"""Whether time grows in line with the samples, and memory only with what is distinct."""

import contextlib
import ctypes
from pathlib import Path
from typing import Iterator

from benchmarks.bench import Bench, farstack, kept, record, samples_in
from benchmarks.table import Goal, Row, figure
from benchmarks.timing import cost_of, output_of
from benchmarks.workloads import short_processes
from support.farstack import BIN

# For ten times the input, with room for noise and for the processor's caches.
IN_LINE, STANDING_STILL = 12, 1.25

FORMATS = ("folded", "perf-script", "pprof", "speedscope", "firefox", "trace", "svg", "html")


def growth(bench: Bench, what: str, workload: str, paths: list[Path], memory: float) -> list[Row]:
    more, less = bench.costs(*(bench.resolve(path, "--no-inline") for path in paths))
    return [
        Row(Goal(f"`resolve --no-inline` of {what}: {bench.clock}", "x", IN_LINE, None, False),
            workload, bench.seconds(more) / bench.seconds(less), str(more), str(less)),
        Row(Goal("the same: peak memory", "x", memory, None, False), workload,
            more.megabytes / less.megabytes, f"{figure(more.megabytes)} MB",
            f"{figure(less.megabytes)} MB"),
    ]


def samples(bench: Bench) -> list[Row]:
    return growth(bench, "10 million samples, against 1 million", bench.long_workload,
                  [bench.long_capture(10), bench.long_capture(1)], STANDING_STILL)


@contextlib.contextmanager
def small_pages() -> Iterator[None]:
    """Whether a heap reaches into another huge page is chance, and can be a third of its size."""
    set_thp_disable = 41
    prctl = ctypes.CDLL(None).prctl
    prctl(set_thp_disable, 1, 0, 0, 0)
    try:
        yield
    finally:
        prctl(set_thp_disable, 0, 0, 0, 0)


def peaks(bench: Bench, millions: int) -> dict[str, float]:
    """The peak memory of each command that reads a whole profile."""
    path = bench.scratch / "resolved.fstk"
    commands = {
        "resolve": bench.resolve(bench.long_capture(millions)),
        "report": farstack("report", path),
        "report --time": farstack("report", path, "--time", "1,"),
        "diff": farstack("diff", path, bench.capture(bench.long_workload)),
        **{f"export --format {name}": farstack("export", path, "--format", name, "--no-inline")
           for name in FORMATS},
    }
    with small_pages():
        return {name: cost_of(command).megabytes for name, command in commands.items()}


def memory(bench: Bench, millions: int = 10) -> list[Row]:
    less, more = peaks(bench, 1), peaks(bench, millions)
    return [
        Row(Goal(f"peak memory of `{name}`: {millions} million samples, against 1 million", "x",
                 STANDING_STILL, None, False), bench.long_workload, more[name] / less[name],
            f"{figure(more[name])} MB", f"{figure(less[name])} MB")
        for name in less
    ]


def callers(bench: Bench) -> list[Row]:
    path = bench.scratch / "large.fstk"
    stacks = output_of(BIN / "large-profile", path, "300000").split()[0]
    tree, flat = bench.costs(farstack("report", path, "--callers"), farstack("report", path))
    return [Row(Goal("peak memory of `report --callers`, against `report`", "x", 2, None, False),
                f"{int(stacks):,} synthetic stacks", tree.megabytes / flat.megabytes,
                f"{figure(tree.megabytes)} MB", f"{figure(flat.megabytes)} MB")]


def capture_of_processes(bench: Bench, count: int) -> Path:
    return kept(bench.captures / f"ls-{count}.fstk",
                lambda path: output_of(*record(path, short_processes(count))))


def processes(bench: Bench) -> list[Row]:
    paths = [capture_of_processes(bench, count) for count in (10000, 1000)]
    return growth(bench, "10,000 short processes, against 1,000",
                  f"ls, {samples_in(paths[0]):,} and {samples_in(paths[1]):,} samples", paths,
                  IN_LINE)
