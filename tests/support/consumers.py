"""Loads exports into the programs that they are meant for, and reads back what those show."""

import base64
import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterator

from node_packages import node_modules
from support.browser import Browser

# A function's self and total weight.
Weights = dict[str, tuple[float, float]]

PATIENCE_SECONDS = 120
MILLISECONDS = {"": 1, "ns": 1e-6, "µs": 1e-3, "ms": 1, "s": 1e3}


def pprof(path: Path, *options: str) -> str:
    command = ["go", "tool", "pprof", *options, str(path)]
    environment = {**os.environ, "PPROF_TMPDIR": str(path.parent)}
    return subprocess.run(command, env=environment, check=True, capture_output=True,
                          text=True).stdout


def pprof_weights(path: Path, *options: str) -> Weights:
    """Times are in milliseconds."""
    unit = [] if "-sample_index=samples" in options else ["-unit=ms"]
    rows = re.findall(r"^ *([\d.]+)(?:ms)? +\S+% +\S+% +([\d.]+)(?:ms)? +\S+%  (.*)$",
                      pprof(path, "-top", "-nodefraction=0", *unit, *options), re.MULTILINE)
    return {re.sub(r" \((partial-)?inline\)$", "", name): (float(own), float(total))
            for own, total, name in rows}


def open_in_speedscope(browser: Browser, path: Path) -> None:
    """As speedscope's own command does it, in the view that has a table of functions."""
    script = path.with_suffix(".js")
    contents = base64.b64encode(path.read_bytes()).decode()
    script.write_text(f"speedscope.loadFileFromBase64({json.dumps(path.name)}, '{contents}')")
    browser.open(node_modules() / "speedscope/dist/release/index.html",
                 f"localProfilePath={script}&view=sandwich")
    browser.wait_for("/Symbol Name|went wrong/.test(document.body.innerText)")
    assert "went wrong" not in browser.evaluate("document.body.innerText"), browser.errors()


def _speedscope_value(cell: str) -> float:
    match = re.match(r"([\d.,]+)(\w*)", cell)
    assert match, cell
    return float(match[1].replace(",", "")) * MILLISECONDS[match[2]]


def speedscope_weights(browser: Browser) -> Weights:
    """Of the thread that is shown. Times are in milliseconds."""
    rows = browser.wait_for("""(rows => rows.length && rows)(
        [...document.querySelectorAll('tr')]
            .filter(row => row.querySelector('td')?.textContent.endsWith('%)'))
            .map(row => [...row.cells].map(cell => cell.textContent)))""")
    return {name: (_speedscope_value(own), _speedscope_value(total)) for total, own, name in rows}


@contextlib.contextmanager
def firefox_profiler(path: Path) -> Iterator[Callable[..., Any]]:
    """Yields a function that runs a query of profiler-cli on the file, and returns its JSON."""
    with tempfile.TemporaryDirectory(dir="/tmp") as sessions:  # a socket's path has to be short
        def run(*words: str) -> "subprocess.CompletedProcess[str]":
            return subprocess.run(
                [node_modules() / ".bin/profiler-cli", *words, "--session", "only"],
                env={**os.environ, "PROFILER_CLI_SESSION_DIR": sessions}, capture_output=True,
                text=True, timeout=PATIENCE_SECONDS,
            )

        def query(*words: str) -> Any:
            result = run(*words, "--json")
            assert result.returncode == 0, result.stderr
            return json.loads(result.stdout)

        try:
            loading = run("load", str(path))
            # It gives its daemon half a second to start, which a busy machine does not meet.
            if "did not become ready" in loading.stderr:
                deadline = time.monotonic() + PATIENCE_SECONDS
                while run("profile", "info").returncode and time.monotonic() < deadline:
                    time.sleep(0.2)
            else:
                assert loading.returncode == 0, loading.stderr
            yield query
        finally:
            run("stop")


def firefox_weights(query: Callable[..., Any], thread: str = "t-0") -> Weights:
    functions = query("thread", "functions", "--thread", thread, "--limit", "1000")["functions"]
    return {row["name"]: (row["selfSamples"], row["totalSamples"]) for row in functions}
