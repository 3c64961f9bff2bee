#!/usr/bin/python3
"""Measures the HTML page of a million samples: its size, its first drawing, and each interaction.

    scripts/bench_viewer.py [CAPTURE]

Without a capture it makes one up; see tests/tools/large_profile.c. Run scripts/build first. It
fails if the page takes 20 MB, or if the median load takes 2 s.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.browser import Browser, open_browser  # noqa: E402
from support.farstack import BIN  # noqa: E402
from support.page import Page  # noqa: E402

LOADS = 5
SIZE_LIMIT, SECONDS_LIMIT = 20e6, 2


def time_load(path: Path) -> float:
    """Seconds from the start of navigation to the first frame with all views, in a new browser."""
    with open_browser() as browser:
        Page(browser, path)
        return float(browser.wait_for("performance.getEntriesByName('drawn')[0]?.startTime")) / 1e3


def time_interactions(browser: Browser, path: Path) -> None:
    page = Page(browser, path)

    def report(name: str) -> None:
        cost = browser.evaluate("performance.getEntriesByName('render')[0].duration")
        print(f"{name:24}{cost:6.0f} ms")

    page.click(page.box(0.05, 9))
    report("select a function")
    page.press("\n")
    report("zoom")
    page.drag(page.point("#overview canvas", 0.1), page.point("#overview canvas", 0.9))
    report("choose a range")
    page.click(page.point("#tracks-0 .track-name"))
    report("choose a thread")
    page = Page(browser, path)
    for key, name in ("i", "invert"), ("2", "list the functions"), ("3", "list the lines"):
        page.press(key)
        report(name)
    page.press("1", "/", "e")
    report("search")


def main(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        capture = Path(arguments[0]) if arguments else Path(scratch) / "large.fstk"
        path = Path(scratch) / "page.html"
        if not arguments:
            subprocess.run([BIN / "large-profile", capture, "1000000"], check=True)
        subprocess.run([BIN / "farstack", "export", capture, "-f", "html", "-o", path], check=True)
        size = path.stat().st_size
        loads = sorted(time_load(path) for _ in range(LOADS))
        median = statistics.median(loads)
        print(f"{size / 1e6:.1f} MB, drawn in {median:.2f} s ({loads[0]:.2f} to {loads[-1]:.2f})")
        with open_browser() as browser:
            time_interactions(browser, path)
    if size >= SIZE_LIMIT or median >= SECONDS_LIMIT:
        sys.exit("that is over 20 MB or 2 s")


if __name__ == "__main__":
    main(sys.argv[1:])
