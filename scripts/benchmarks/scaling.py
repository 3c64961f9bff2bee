"""Whether time grows in line with the samples, and memory only with what is distinct."""

from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.table import Goal, Row, figure
from support.farstack import Word


def growth(bench: Bench, what: str, workload: str, large: Path, small: Path) -> list[Row]:
    """`large` has ten times as much in it as `small`."""
    more, less = bench.costs(*(bench.resolve(path, "--no-inline") for path in (large, small)))
    return [
        Row(Goal(f"`resolve --no-inline` of {what}: {bench.clock}", "x", 12, 10, False), workload,
            bench.seconds(more) / bench.seconds(less), str(more), str(less)),
        Row(Goal("the same: peak memory", "x", 10, 2, False), workload,
            more.megabytes / less.megabytes, f"{figure(more.megabytes)} MB",
            f"{figure(less.megabytes)} MB"),
    ]


def samples(bench: Bench) -> list[Row]:
    return growth(bench, "10 million samples, against 1 million", bench.long_workload,
                  bench.long_capture(10), bench.long_capture(1))


def short_processes(count: int) -> list[Word]:
    return ["sh", "-c", f"for i in $(seq {count}); do /bin/ls /; done >/dev/null"]


def processes(bench: Bench) -> list[Row]:
    return growth(bench, "10,000 short processes, against 1,000", "ls",
                  bench.record("ls-10000", lambda: short_processes(10000)),
                  bench.record("ls-1000", lambda: short_processes(1000)))
