"""Judges recordings of tests/programs/waits.c by the times that the program itself measured."""

import json
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Sequence

from support.farstack import BIN, Farstack, Word

MARGINS = {"compute": 0.05, "doze": 0.05, "take_mutex": 0.05, "phases": 0.02}


def measured(output: str) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, output.splitlines())}


def rows_of(farstack: Farstack, path: Path, state: str, keys: str, *options: Word) -> list[Any]:
    report = farstack.run(
        "report", path, "--state", state, "--sort", keys, "--children", "--json", *options)
    [event] = json.loads(report.stdout)["events"]
    lacks_wakeups = state == "blocked" and "waiting" in event["states"]
    assert (event["name"], event["unit"]) == ("waiting" if lacks_wakeups else state, "nanoseconds")
    return list(event["rows"])


def totals_of(farstack: Farstack, path: Path, state: str, *options: Word) -> dict[str, int]:
    rows = rows_of(farstack, path, state, "function", *options)
    return {row["function"]: row["total"] for row in rows}


def least_sleep(seconds: float) -> float:
    """Half of what doze() asks for: its timer also runs while the thread is held up on its way."""
    return seconds / 4 * 1e9


def check_phases(farstack: Farstack, path: Path, output: str, seconds: float) -> None:
    """The machine may be busy, so how a phase divides between running and runnable is open."""
    expected = measured(output)
    wall = totals_of(farstack, path, "wall")
    for phase, margin in MARGINS.items():
        least, most = (1 - margin) * expected[phase], (1 + margin) * expected[f"{phase}_outer"]
        assert least <= wall[phase] <= most, (phase, wall[phase], expected)
    blocked = totals_of(farstack, path, "blocked")
    assert blocked.get("compute", 0) < 0.05 * expected["compute"], blocked
    assert blocked["doze"] > least_sleep(seconds), blocked


def main_waker(farstack: Farstack, path: Path, function: str) -> str:
    rows = rows_of(farstack, path, "blocked", "waker", "--function", function)
    return str(rows[0]["waker"])


def watch(farstack: Farstack, run: Callable[[], str], *options: Word,
          prefix: Sequence[Word] = ()) -> tuple[Any, dict[str, int]]:
    """What `sched` makes of the time that `run` takes, and what the program measured."""
    capture = farstack.folder / "sched.fstk"
    with subprocess.Popen(
        [*prefix, BIN / "farstack", "sched", "--duration", "600", "--json", "-o", capture,
         *options], env=farstack.environment, stdout=subprocess.PIPE,
    ) as host:
        try:
            while not capture.exists() and host.poll() is None:
                time.sleep(0.01)
            output = run()
        finally:
            host.terminate()
        result = host.communicate(timeout=300)[0]
    assert host.returncode == 0
    return json.loads(result), measured(output)


def check_spin(result: Any, expected: dict[str, int], window: float) -> None:
    spins = {spin["name"]: spin for spin in result["spins"]}
    assert "spinner" in spins, result
    spin = spins["spinner"]
    assert (spin["process"], spin["function"]) == ("waits", "spin_here"), spin
    assert "spin_late" in [frame["function"] for frame in spin["stack"]]
    assert spin["worst"]["end_ns"] - spin["worst"]["start_ns"] >= window * 1e9
    # A machine that stands still while the thread has the CPU makes it a true spin.
    assert "halfling" not in spins or expected["longest_round"] > window / 2 * 1e9

    threads = {thread["name"]: thread for thread in result["threads"]}
    assert 0.8 * window * 1e9 < threads["spinner"]["runtime_ns"]
    latency = threads["halfling"]["latency"]
    assert 0 < latency["median_ns"] <= latency["p99_ns"] <= latency["worst_ns"]
    assert result["agent"]["runtime_ns"] > 0
    assert result["agent"]["pid"] not in [process["pid"] for process in result["processes"]]
