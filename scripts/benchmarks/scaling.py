"""Whether time grows in line with the samples, and memory only with what is distinct."""

from pathlib import Path

from benchmarks.bench import Bench, kept, record, samples_in
from benchmarks.table import Goal, Row, figure
from benchmarks.timing import output_of
from benchmarks.workloads import short_processes

# For ten times the input, with room for noise and for the processor's caches.
IN_LINE, STANDING_STILL = 12, 2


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


def capture_of_processes(bench: Bench, count: int) -> Path:
    return kept(bench.captures / f"ls-{count}.fstk",
                lambda path: output_of(*record(path, short_processes(count))))


def processes(bench: Bench) -> list[Row]:
    paths = [capture_of_processes(bench, count) for count in (10000, 1000)]
    return growth(bench, "10,000 short processes, against 1,000",
                  f"ls, {samples_in(paths[0]):,} and {samples_in(paths[1]):,} samples", paths,
                  IN_LINE)
