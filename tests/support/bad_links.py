"""What scripts/check-link runs: the checks of the link that depend on timing or take long."""

import contextlib
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator, NamedTuple

from support.farstack import Farstack
from support.lab import Bench, let_run, record_with_stops, with_ballast
from support.programs import build_program
from support.waiting import wait_until


class Fault(NamedTuple):
    name: str
    gap: int = 0
    rate: int = 0
    state: str = ""  # of the proxy, from just before Ctrl-C


FAULTS = [
    Fault("cut every 200 kB", 200_000),
    Fault("cut every 20 kB", 20_000),
    Fault("cut every 200 kB, at 100 kB/s", 200_000, 100_000),
    Fault("cut every 20 kB, at 100 kB/s", 20_000, 100_000),
    Fault("down", rate=100_000, state="down"),
    Fault("silent", rate=100_000, state="silent"),
]


@contextlib.contextmanager
def new_bench() -> Iterator[Bench]:
    """With an empty cache, and a program of 5 MB."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        farstack = Farstack(folder)
        program = build_program(folder, "native", "phases.c").symbols / "phases"
        with Bench(farstack, farstack.keygen(),
                   with_ballast(program, folder / "large", 5_000_000)) as bench:
            yield bench


def interrupt(bench: Bench, fault: Fault) -> bool:
    target, proxy = bench.phases(), bench.proxy(bench.agent().port)
    proxy.rate = fault.rate
    if fault.gap:
        proxy.cut_every(fault.gap)
    host = bench.record("--device", proxy.url, "-p", str(target.pid))
    let_run(target.pid, 3)
    wait_until(lambda: int(bench.capture().info["samples"]))
    if fault.state:
        setattr(proxy, fault.state, True)
        time.sleep(0.2)
    start = time.monotonic()
    status = host.stop()
    seconds, info = time.monotonic() - start, bench.capture().info
    warnings = host.stderr.count("lost the link")
    print(f"{fault.name}: ended {seconds:.1f} s after Ctrl-C with status {status}; {proxy.cuts} "
          f"cuts, {warnings} warning, {info['samples']} samples, {info['lost']} lost", flush=True)
    return seconds < 5 and warnings <= 1 and bool(status == (2 if fault.state else 0))


def main() -> None:
    all_right = True
    for fault in FAULTS:
        with new_bench() as bench:
            all_right &= interrupt(bench, fault)
    with new_bench() as bench:
        for side, recording in zip(("host", "agent"), record_with_stops(bench, 30)):
            info = recording.info
            print(f"{side} stopped for 30 s: {info['samples']} samples, {info['lost']} lost")
            all_right &= not info["ended_early"]
    sys.exit(0 if all_right else 1)


if __name__ == "__main__":
    main()
